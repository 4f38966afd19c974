"""The four people's flows, in Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import tallycam
from tallycam.attendance.people.courses import join_course
from tallycam.attendance.people.details import set_person
from tallycam.faces.liveness.challenge import Challenge
from tallycam.live.status import DoorScreen
from tallycam.media.photo import read_photo
from tests.support import cameras, people
from tests.support.browser import PHONE, choose_files, look_at, press
from tests.support.cameras import SECRET, mjpeg_camera
from tests.support.crossroads import scene_text
from tests.support.web import eventually, jpeg, lesson_now, ok

pytestmark = pytest.mark.slow


def test_a_teacher_goes_from_photo_to_finished_sheet(browse, faces, tmp_path):
    lesson = lesson_now()
    # A face that is both b's and c's must be reviewed.
    people.enroll_named(tmp_path, {"c": 1}, twins=True, replace=True)
    page = browse("teacher", size=PHONE)
    look_at(page, "today")
    choose_files(page, "Take the roll", people.saved(people.row(0, 1, 7), tmp_path / "room.jpg"))
    expect(page.locator(".face span")).to_have_text(["Ada Abara", re.compile(r" or .*\?")], use_inner_text=True)
    assert (
        page.locator("form.review img").evaluate_all("all => Promise.all(all.map(img => img.decode()))") == [None] * 4
    )
    look_at(page, "lesson-review")
    page.locator("form.review", has_text="Bo Berg").get_by_text("Yes, present").click()
    expect(page.locator("form.review")).to_have_count(1)
    page.get_by_text("No, absent").click()
    expect(page.get_by_text("The sheet is finished")).to_be_visible()
    expect(page.locator(".face.present span")).to_have_count(2)

    page.locator("#excused-3").press("Enter")
    expect(page.locator("#excused-3")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#excused-3")).to_be_focused()
    press(page, "Export")
    with page.expect_download() as download:
        press(page, "Moodle")
    assert Path(download.value.path()).read_text() == "idnumber,status\na,P\nb,P\nc,E\n"
    assert page.url.endswith(f"/lessons/{lesson.id}")
    page.locator("#more-1").click()
    page.get_by_label("Note", exact=True).fill("left early")
    look_at(page, "lesson-note")
    press(page, "Save")
    expect(page.locator("[data-person=a]")).to_contain_text("left early")


def test_a_teacher_drops_a_photo_and_takes_another_by_webcam(browse, faces):
    lesson = lesson_now()
    page = browse("teacher", clip=[people.row(1, 7)])
    page.goto(f"/lessons/{lesson.id}")
    carry = "b => { const t = new DataTransfer(); t.items.add(new File([new Uint8Array(b)], 'a.jpg')); return t }"
    page.dispatch_event(".dropzone", "drop", {"dataTransfer": page.evaluate_handle(carry, list(jpeg(people.row(0))))})
    expect(page.locator(".face span")).to_have_text(["Ada Abara"])
    press(page, "Webcam")
    press(page, "Take the photo")
    expect(page.locator(".face.present span")).to_have_text(["Ada Abara", "Bo Berg"])


def test_a_registrar_imports_enrols_and_reads_the_reports(browse, need, tmp_path):
    need("yunet", "sface")
    page = browse("registrar", clip=[people.scene(320, 240, (people.face(4, scale=1.5), 160, 120))])
    (tmp_path / "class.csv").write_text("Student ID;Name\np1;Pia Park\np2;Pau Puig\np3;Pim Post\n")
    page.goto("/roster?course=E")
    page.locator("[type=file]").set_input_files(tmp_path / "class.csv")
    expect(page.locator("#preview")).to_contain_text("Pia Park (p1)Pau Puig (p2)Pim Post (p3)")
    with pytest.raises(tallycam.TallycamError, match="no course"):
        tallycam.term_grid("E")
    look_at(page, "roster")
    press(page, "Import")
    press(page, "Next: enrol portraits", "link")

    page.get_by_label("How was consent given?").fill("Signed forms")
    portraits = {"p1": people.portrait(0), "p2": people.portrait(1), "p9": people.portrait(2)}
    choose_files(
        page, "Choose photos", [people.saved(portrait, tmp_path / f"{id}.jpg") for id, portrait in portraits.items()]
    )
    expect(page.locator("#outcome")).to_contain_text(re.compile("Enrolled 2 people.*p9 is not on the roster"))
    press(page, "Start the webcam")
    expect(page.locator("#advice")).to_have_text("This will do well")
    page.get_by_label("Person's id").fill("p3")
    look_at(page, "enrol")
    press(page, "Take and enrol")
    expect(page.locator("#outcome")).to_contain_text("Enrolled p3")

    press(page, "People", "link")
    page.wait_for_url("**/people")  # and so for its script, which would miss what is typed sooner
    page.get_by_role("searchbox").fill("pim")
    expect(page.locator(".rows li")).to_have_count(1)
    look_at(page, "people")
    press(page, "Pim Post", "link")
    look_at(page, "person")
    press(page, "Withdraw")
    page.get_by_role("dialog").get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("no portrait")).to_be_visible()
    for path, words in {"risk": "At risk", "grid?course=C": "Ada Abara", "log": "withdrawn"}.items():
        page.goto(f"/reports/{path}")
        expect(page.locator("#report")).to_contain_text(words)
        look_at(page, f"report-{path[:3]}")
    for path in ("reports", "courses", "course?course=C", "account", "settings"):
        page.goto(f"/{path}")
        look_at(page, f"registrar-{path.partition('?')[0]}")


def test_an_engineer_uploads_draws_counts_moves_a_line_and_corrects(browse, crossroads, tmp_path):
    page = browse("analyst")
    press(page, "New study")
    page.get_by_label("Name").fill("Crossroads")
    press(page, "Start")
    choose_files(page, "Choose videos", crossroads)
    expect(page.get_by_text("2026-03-02 08:00:00")).to_be_visible()
    look_at(page, "study-videos")
    press(page, "Next: what to count", "link")

    def drag(*points):
        page.locator("#canvas").scroll_into_view_if_needed()
        scale, left, top = page.evaluate("(({a, e, f}) => [a, e, f])(canvas.getScreenCTM())")
        for step, (x, y) in zip((page.mouse.down, page.mouse.up), points, strict=True):
            page.mouse.move(left + scale * x, top + scale * y, steps=3)
            step()

    drag((250, 100), (390, 100))
    page.get_by_label("Detector").select_option("motion")
    press(page, "Save and count")
    expect(page.locator("#counting")).to_be_visible()
    look_at(page, "study-counting")
    crossings = page.locator(".figures div", has_text="Crossings").locator("dd")
    expect(crossings).to_have_text("2")

    press(page, "2. What to count", "link")
    expect(page.locator("#live-counts td")).to_have_text(["Line 1", "1", "1"])
    drag((355, 100), (355, 390))  # to the south road, which one leaves by and one comes from
    drag((250, 390), (318, 390))  # and then to its northbound lane alone
    expect(page.locator("#live-counts td")).to_have_text(["Line 1", "0", "1"])
    page.get_by_role("button", name="+ Ground point").press("Enter")
    page.keyboard.press("Shift+ArrowLeft")
    expect(page.locator(":focus")).to_have_attribute("cx", "300")
    expect(page.locator("#live-counts")).to_contain_text("four points or more")
    (tmp_path / "scene.toml").write_text(scene_text())
    page.locator("#scene-file").set_input_files(tmp_path / "scene.toml")
    expect(page.locator("#live-counts")).to_contain_text("fit no movement")
    look_at(page, "study-scene")
    page.locator("[name=interval]").select_option("10s")
    press(page, "Save and count")

    page.get_by_role("button", name="N to S: 1").press("Enter")
    expect(page.locator("#events tbody tr")).to_have_count(1)
    page.locator(".strip circle").first.click()
    eventually(lambda: page.evaluate("document.querySelector('dialog video')?.currentTime > 1"))
    look_at(page, "study-watch")
    page.get_by_role("dialog").locator("[name=to_leg]").select_option("E")
    page.get_by_role("dialog").locator("[name=kind]").select_option("bus")
    press(page, "Save")
    expect(page.get_by_role("button", name="N to E: 1")).to_be_attached()
    page.locator("#choose-Place").select_option(label="north road")
    page.locator(".strip image").click(position={"x": 400, "y": 30})
    page.get_by_role("dialog").locator("[name=kind]").select_option(label="Another…")
    page.keyboard.type("tractor")
    page.get_by_label("Direction at north road").select_option("southbound")
    look_at(page, "study-add")
    press(page, "Add")
    expect(crossings).to_have_text("3")
    page.locator("#events tr", has_text="tractor").get_by_role("button").click()
    expect(page.get_by_role("dialog").locator("[name=kind]")).to_have_value("tractor")
    press(page, "Close")
    look_at(page, "study-results")
    with page.expect_download() as download:
        press(page, "turns.csv", "link")
    assert "N,E,left,SBL,1,0,0,1,0" in Path(download.value.path()).read_text()
    press(page, "Traffic", "link")
    look_at(page, "studies")


def test_a_student_checks_in_at_a_kiosk(browse, need, data, monkeypatch):
    need("yunet", "sface", "face-mesh")
    set_person("y", add=True, name="Yan")
    join_course("C", ["y"])
    people.enroll(data / "yale/subject03.happy", person="y")
    lesson = lesson_now()
    monkeypatch.setattr(Challenge, "random", lambda: Challenge(["open-mouth"]))
    shut, wide = (read_photo(data / f"yale/subject03.{look}").frame.pixels[:242] for look in ("normal", "surprised"))
    page = browse("admin", clip=[shut] * 12 + [wide] * 10)
    press(page, "Settings", "link")
    press(page, "Add kiosk")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("Room A1")
    dialog.get_by_label("Room", exact=True).fill("A1")
    dialog.get_by_label("Ask for an id").check()
    press(page, "Add")
    link = page.locator("#secret").input_value()
    press(page, "Done")
    look_at(page, "settings")
    page.goto(link)
    page.get_by_label("Your id").fill("y")
    look_at(page, "kiosk")
    press(page, "Check in")
    expect(page.locator("#text")).to_have_text("Welcome, Yan")
    look_at(page, "kiosk-welcome")
    assert tallycam.sheet("C", lesson.starts_at).marks["y"].status == "present"
    assert page.request.get("/api/me").status == 401  # The admin who set it up is signed out.


def test_an_admin_adds_cameras_and_a_doors_screen(browse, school, monkeypatch):
    page = browse("admin")
    with mjpeg_camera(people.scene(640, 360)) as address:
        page.goto("/cameras/new")
        for name, value in {
            "name": "Gate",
            "source": f"http://{address}",
            "username": "viewer",
            "password": SECRET,
        }.items():
            page.locator(f"[name={name}]").fill(value)
        page.get_by_label("Job").select_option("traffic")
        press(page, "Test the camera")
        expect(page.locator("#verdict")).to_contain_text("640 × 360")  # noqa: RUF001
        page.locator("#preview svg").drag_to(page.locator("#preview svg"), target_position={"x": 20, "y": 20})
        look_at(page, "camera-new")
        press(page, "Add")
        press(page, "Test")
        expect(page.locator(".screen img")).to_be_visible()
        door = {"name": "Lab", "role": "door", "allow": ["a"], "source": f"http://{address}"}
        ok(school("admin").post("/api/cameras", json=door))
    expect(page.get_by_text("Make its screen")).to_be_visible()
    assert SECRET not in page.content()
    look_at(page, "cameras")
    press(page, "Make its screen")
    monkeypatch.setattr(
        "tallycam.web.routes.kiosk.fetch_door_screen", lambda name, site: DoorScreen("challenge", name, 2, 4)
    )
    page.goto(page.locator("#secret").input_value())
    expect(page.locator("#text")).to_have_text("Lab")
    expect(page.locator("#steps .passed")).to_have_count(1)
    look_at(page, "door")


def test_a_watched_camera_shows_its_health_its_gaps_and_its_counts(browse):
    with cameras.webcam() as webcam:
        road = {"role": "traffic", "source": webcam.address, "lines": ["0,50,100,50"], "detector": "motion"}
        with cameras.watching({"Road": road}):
            page = browse("admin")
            press(page, "Cameras", "link")
            expect(page.locator(".screen img")).to_be_visible()
            showing, webcam.show = webcam.show, lambda: None
            expect(page.locator(".badge")).to_have_text("down")
            webcam.show = showing
            expect(page.locator(".badge")).to_have_text("watching")
            expect(page.locator(".figures dd").first).to_have_text(re.compile(r"^[1-9]"))
            expect(page.get_by_text("Latest gaps")).to_be_visible()
            look_at(page, "cameras-watched")
    press(page, "Counts", "link")
    expect(page.locator("#report")).to_contain_text("Outages")
    look_at(page, "counter")
