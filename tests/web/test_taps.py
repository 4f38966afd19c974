"""In Chromium: a tap does what it showed, once, and can be undone."""

import zipfile
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import tallycam
from tallycam.admin import accounts
from tallycam.attendance.marks.roll_call_edits import undo_roll_call
from tallycam.attendance.people.courses import set_course
from tallycam.attendance.people.details import set_person
from tallycam.attendance.policy import change_setting, read_settings
from tallycam.attendance.schedule.lessons import add_lesson, list_lessons
from tallycam.live.config import change_camera, find_camera
from tallycam.store.site import Site
from tests.support import people
from tests.support.browser import PHONE, choose_files, look_at, press
from tests.support.registers import Register
from tests.support.web import lesson_now, ok

pytestmark = pytest.mark.slow
AT, LATER = "2026-03-02T09:00", "2026-03-09T09:00"
TOUCH = {"size": PHONE, "has_touch": True, "is_mobile": True}


@pytest.fixture
def register(school, tmp_path):
    return Register(tmp_path)


def slow_down(page, latency_ms):
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    limits = {"offline": False, "latency": latency_ms, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", limits)


def centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def undo(page, message):
    page.locator(".toast", has_text=message).get_by_role("button", name="Undo").click()


def test_a_second_tap_on_a_review_answers_no_other_and_the_answer_can_be_undone(browse, register):
    register.call(LATER, review="abc")
    page = browse("teacher", **TOUCH)
    page.goto("/lessons/3")
    yes = centre(page.get_by_text("Yes, present").first)
    page.touchscreen.tap(*yes)
    page.touchscreen.tap(*yes)
    expect(page.locator(".answered")).to_contain_text("Marked present")
    page.touchscreen.tap(*yes)  # However late it comes.
    page.locator("form.review", has_text="Bo Berg").get_by_text("No, absent").press("Enter")
    expect(page.locator(".answered")).to_have_count(2)
    page.keyboard.press("Enter")
    look_at(page, "reviews-answered")
    undo(page, "Bo Berg: absent")
    expect(page.locator("form.review")).to_have_count(2)
    assert register.marks(LATER) == {"a": "present", "b": "review", "c": "review"}
    assert page.request.get("/api/lessons/3/faces/seen?person=b").body() == b"crop"


def test_no_tap_is_lost_on_a_slow_network_and_no_row_moves(browse, register):
    codes = [f"s{number:02}" for number in range(40)]
    register.course(codes, "E")
    lesson = add_lesson("E", AT)
    page = browse("registrar", size=PHONE)
    page.goto(f"/lessons/{lesson.id}")
    slow_down(page, 120)
    for row in range(1, 41):
        button = page.locator(f"#present-{row}")
        point = centre(button)
        # A finger takes time, during which the page is redrawn. The first taps are each followed by a redraw.
        page.mouse.click(*point, delay=80)
        if row <= 2:
            expect(page.locator("#tallies")).to_contain_text(f"{row} present")
            assert centre(button) == pytest.approx(point, abs=1)
    expect(page.locator("#tallies")).to_have_text("40 present")
    assert register.marks(AT, "E") == dict.fromkeys(codes, "present")

    slow_down(page, 400)
    page.locator("#absent-40").click()
    page.locator("#late-40").click()
    expect(page.locator("#tallies")).to_have_text("39 present 1 late")
    look_at(page, "sheet-tapped")
    undo(page, "s39: late")
    expect(page.locator("#tallies")).to_have_text("39 present 1 absent")


def test_a_redraw_spares_a_pressed_button_and_an_open_dialog_and_notes_stay(browse, register):
    def note():
        return tallycam.sheet("C", AT).marks["a"].note

    tallycam.mark("C", AT, "late", "a", note="bus")
    page = browse("teacher")
    page.goto("/lessons/1")
    redraw = "import('/static/api.js').then((api) => api.refresh())"
    page.mouse.move(*centre(page.locator("#excused-1")))
    page.mouse.down()
    tallycam.mark("C", AT, "present", "a")
    page.evaluate(redraw)
    page.mouse.up()
    expect(page.locator("#tallies")).to_contain_text("1 excused")
    assert note() == "bus"

    page.locator("#more-1").click()
    field = page.get_by_label("Note", exact=True)
    expect(field).to_have_value("bus")
    page.get_by_role("combobox", name="Mark").select_option("late")
    press(page, "Save")
    expect(page.locator("#tallies")).to_contain_text("1 late")
    assert note() == "bus"
    page.locator("#more-1").click()
    field.fill("")
    page.evaluate(redraw)
    press(page, "Save")
    expect(page.locator("[data-person=a]")).not_to_contain_text("bus")

    page.context.set_offline(True)
    page.locator("#absent-1").click()
    page.locator("#excused-3").click()
    expect(page.locator(".toast.warning").first).to_contain_text("Ada Abara was not marked absent")
    expect(page.locator(".toast.warning")).to_have_count(2)
    expect(page.locator("[data-person=a] [aria-pressed=true]")).to_have_id("late-1")


def test_a_roll_by_hand_starts_from_today_and_all_absent_can_be_undone(browse, register):
    page = browse("teacher", size=PHONE)
    look_at(page, "today-by-hand")
    page.get_by_role("button", name="Mark by hand").dblclick()
    page.locator("#present-1").click()
    expect(page.get_by_text("2 unmarked:")).to_be_visible()
    (_, lesson) = list_lessons("C")
    tallycam.mark("C", lesson.starts_at, "camera", "a")  # The button showed two people, and marks only those.
    page.get_by_role("button", name="All absent").dblclick()
    expect(page.locator("#tallies")).to_contain_text("2 absent")
    look_at(page, "all-absent")
    page.locator("#late-3").click()
    undo(page, "2 people: absent")
    expect(page.locator(".toast.warning")).to_contain_text("changed again since, and stay: c")
    assert register.marks(lesson.starts_at) == {"a": "by_hand", "b": "by_hand", "c": "late"}
    page.goto("/today")
    look_at(page, "today-lesson")
    press(page, "Mark by hand", "link")
    page.wait_for_url(f"**/lessons/{lesson.id}#sheet")


def test_an_export_shows_every_warning_and_the_term_comes_as_excel(browse, register):
    numbers = [register.call(f"2026-04-{day:02}T09:00", "abc") for day in range(1, 8)]
    page = browse("teacher")
    page.goto("/course?course=C")

    def export(target):
        press(page, "Export")
        with page.expect_download() as download:
            page.get_by_role("button", name=target).dblclick()
        return download.value

    assert len(zipfile.ZipFile(export("Moodle").path()).namelist()) == 8
    press(page, "OK")
    workbook = export("Excel")
    assert workbook.suggested_filename == "C attendance.xlsx"
    assert "xl/workbook.xml" in zipfile.ZipFile(workbook.path()).namelist()
    press(page, "OK")
    for number in numbers:
        undo_roll_call(number)
    for _ in range(2):
        press(page, "Export")
        page.get_by_label("Only what has changed").check()
        look_at(page, "export-term")
        press(page, "Moodle")
        expect(page.get_by_role("dialog").get_by_text("clear them in the LMS: a, b, c")).to_have_count(7)
        look_at(page, "export-warnings")
        press(page, "OK")


def test_a_merge_names_both_people_and_warns_if_they_look_like_two(browse, school, register):
    register.call(LATER, "ab")
    page = browse("registrar", size=PHONE)
    page.goto("/person?id=a")
    press(page, "Merge")
    page.get_by_label("The id that stays").fill("b")
    form = page.get_by_role("dialog", name="Merge into another record")
    form.get_by_role("button", name="Merge").dblclick()
    question = page.get_by_role("dialog", name="Merge Ada Abara (a) into Bo Berg (b)?")
    expect(question).to_contain_text("Their names differ")
    expect(question.get_by_role("button", name="Merge")).to_be_disabled()
    look_at(page, "merge")
    press(page, "Go back")
    ok(school("registrar").get("/api/person?id=a"))

    set_person("a2", add=True, name="abara, ada")
    page.get_by_label("The id that stays").fill("a2")
    form.get_by_role("button", name="Merge").click()
    page.get_by_role("dialog", name="(a2)?").get_by_role("button", name="Merge").click()
    undo(page, "Merged Ada Abara (a) into abara, ada (a2).")
    expect(page.locator(".toast")).to_contain_text("two people again")

    page.goto("/person?id=a")
    press(page, "Merge")
    page.get_by_label("The id that stays").fill("b")
    form.get_by_role("button", name="Merge").click()
    question.get_by_role("checkbox").check()
    question.get_by_role("button", name="Merge").click()
    page.wait_for_url("**/person?id=b")
    look_at(page, "merged")
    page.reload()
    press(page, "Undo the merge of a")
    page.get_by_role("dialog").get_by_role("button", name="Undo the merge of a").click()
    expect(page.locator(".toast")).to_contain_text("two people again")
    assert register.marks(AT) == {"a": "present", "b": "review", "c": "absent"}


def test_the_api_merges_two_names_only_if_told_to_and_refuses_a_clashing_edit(school):
    registrar = school("registrar")
    assert registrar.post("/api/person/merge?id=a", json={"into": "b"}).status_code == 409
    back = ok(registrar.post("/api/person/merge?id=a", json={"into": "b", "anyway": True}))["undo"]
    ok(registrar.request(back["method"], back["url"], json=back["values"]))
    set_person("a", by_hand="veil")
    clash = registrar.patch("/api/person?id=a", json={"name": "Ada", "by_hand": "", "expected": {"by_hand": ""}})
    assert clash.status_code == 409 and "by hand: veil" in clash.json()["detail"]
    ok(registrar.patch("/api/person?id=a", json={"email": "a@x.example", "expected": {"email": None}}))
    person = ok(registrar.get("/api/person?id=a"))
    assert (person["name"], person["email"], person["by_hand"]) == ("Ada Abara", "a@x.example", "veil")


def test_a_form_keeps_what_someone_else_saved_meanwhile(browse, school):
    def stored():
        person = ok(school("registrar").get("/api/person?id=a"))
        return person["name"], person["email"], person["by_hand"]

    page = browse("admin")
    page.goto("/person?id=a")
    page.get_by_label("Email").fill("ada@school.example")
    set_person("a", by_hand="veil")
    press(page, "Drop")  # This redraws the page under the half-filled form.
    page.get_by_role("dialog", name="Drop Ada Abara (a) from C").get_by_role("button", name="Drop").click()
    expect(page.get_by_text("until 2026-03-02")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_label("Always mark by hand")).to_have_value("veil")
    assert stored() == ("Ada Abara", "ada@school.example", "veil")

    page.get_by_label("Name", exact=True).fill("Ada Berg")
    set_person("a", name="Ada Okafor")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("“Name” to “Ada Okafor”")
    look_at(page, "edit-clash")
    assert stored()[0] == "Ada Okafor"
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Ada Berg")

    page.goto("/settings")
    change_setting("crop-days", "3")
    page.get_by_label("Grace minutes").fill("9")
    press(page, "Save")
    expect(page.get_by_label("Crop days")).to_have_value("3")
    assert (read_settings().grace_minutes, read_settings().crop_days) == (9, 3)
    page.locator("li", has_text="Teacher of C").get_by_role("button", name="Role").click()
    accounts.set_role("teacher", "teacher", ["C", "D"])
    page.get_by_role("dialog").get_by_role("button", name="Save").click()
    expect(page.get_by_text("Teacher of C, D")).to_be_visible()


def test_a_save_that_comes_between_the_pages_check_and_its_own_is_not_overwritten(browse, school):
    def save(path, meanwhile, told):
        def hold(route):
            meanwhile()
            route.continue_()

        page.route(lambda url: urlsplit(url).path == path, hold, times=1)
        dialog = page.get_by_role("dialog")
        (dialog if dialog.count() else page).get_by_role("button", name="Save").click()
        expect(page.get_by_role("alert")).to_contain_text(told)

    page = browse("admin")
    page.goto("/settings")
    page.get_by_label("Grace minutes").fill("9")
    page.get_by_label("Crop days").fill("4")
    save("/api/settings", lambda: change_setting("crop-days", "3"), "-> 3")
    assert read_settings().crop_days == 3 and read_settings().grace_minutes != 9
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("“Crop days” to “3”")
    press(page, "Save")
    expect(page.get_by_text("Saved the settings")).to_be_visible()
    assert (read_settings().grace_minutes, read_settings().crop_days) == (9, 4)

    page.locator("li", has_text="Teacher of C").get_by_role("button", name="Role").click()
    page.get_by_role("dialog").get_by_label("A teacher's courses").fill("C, D")
    save("/api/account", lambda: accounts.set_role("teacher", "registrar"), "role: teacher -> registrar")

    page.goto("/course?course=C")
    page.locator("#open-details").click()
    page.get_by_role("dialog").get_by_label("Code").fill("C2")
    save("/api/courses", lambda: set_course("C", title="Optics"), "Optics")

    (Site().folder / "cameras.toml").write_text(
        '[cameras.lab]\nrole = "door"\nsource = "usb:0"\nallow = ["b", "a"]\nrelay_pin = 4'
    )
    page.goto("/cameras/edit?name=lab")
    page.get_by_label("Who may enter").fill("a, b, c")
    page.get_by_label("Seconds unlocked").fill("5")
    page.get_by_label("Relay's GPIO pin").fill("")
    page.get_by_label("The relay switches on a low level").check()
    save("/api/camera", lambda: change_camera("lab", {"allow": ["a"]}), "changed lab: allow: b, a -> a.")
    assert find_camera("lab").allow == ("a",)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("“Who may enter” to “a”")
    press(page, "Save")
    expect(page.get_by_text("Saved lab")).to_be_visible()


def test_an_unknown_face_is_enrolled_only_after_its_person_is_named(browse, faces, tmp_path):
    lesson = lesson_now()
    people.enroll_named(tmp_path, {"c": 1}, twins=True, replace=True)  # Their review keeps the photo.
    page = browse("registrar")
    page.goto(f"/lessons/{lesson.id}")
    choose_files(page, "Take the roll", people.saved(people.row(0, 1, 7), tmp_path / "room.jpg"))
    press(page, "An unknown face")
    page.get_by_label("Their id").fill("x")
    page.get_by_label("How was consent given?").fill("Form")
    press(page, "Enrol and mark present")
    expect(page.get_by_role("dialog", name="Enrol this face as Xi Xu (x)?")).to_be_visible()
    press(page, "Go back")
    assert "x" not in tallycam.sheet("C", lesson.starts_at).marks


def test_moving_a_roll_call_says_where_to_and_who_is_lost(browse, register):
    page = browse("registrar")
    page.goto("/lessons/1")
    press(page, "Move")
    page.get_by_label("Course", exact=True).fill("D")
    page.get_by_role("dialog").get_by_role("button", name="Move").click()
    question = page.get_by_role("dialog", name="from C at 2026-03-02 09:00 to D at 2026-03-02 09:00?")
    expect(question).to_contain_text("Ada Abara (a), Bo Berg (b)")
    look_at(page, "move")
    assert register.marks(AT)["a"] == "present"
    question.get_by_role("checkbox").check()
    question.get_by_role("button", name="Move").click()
    page.wait_for_url("**/lessons/2")
