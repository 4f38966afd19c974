import pytest
from playwright.sync_api import expect

import tallycam
from tallycam.attendance.schedule.lessons import add_lesson, list_lessons
from tests.support import people
from tests.support.browser import PHONE, choose_files, look_at, press
from tests.support.web import ok


def add_labs():
    """Returns the ids of their lessons, which are at the same time."""
    tallycam.add_to_group("C", "Lab A", ["a", "b"])
    tallycam.add_to_group("C", "Lab B", "c")
    return [add_lesson("C", "2026-03-09T09:00", group=group).id for group in ("Lab A", "Lab B")]


def test_each_of_two_simultaneous_lessons_is_marked_exported_and_cancelled_alone(school):
    teacher, (first, second) = school("teacher"), add_labs()
    sheet = ok(teacher.post(f"/api/lessons/{second}/marks", json={"status": "absent", "rest": True}))
    assert (sheet["lesson"]["group"], [mark["id"] for mark in sheet["marks"]]) == ("Lab B", ["c"])
    export = teacher.post("/api/course/exports/moodle?course=C", json={"at": "2026-03-09T09:00", "group": "Lab B"})
    assert ok(export).text.split() == ["idnumber,status", "c,A"]
    ok(teacher.put(f"/api/lessons/{second}/cancelled", json={"cancelled": True}))
    assert [lesson.id for lesson in list_lessons() if lesson.cancelled] == [second]
    for url, body in {
        "/api/course/groups?course=C": {"group": "Lab A", "people": ["x"]},
        f"/api/lessons/{first}/visits": {"person": "x"},
        f"/api/lessons/{first}/visitors": {"person": "x"},
    }.items():
        answer = teacher.post(url, json=body)
        assert answer.is_client_error and "Xu" not in answer.text


@pytest.mark.slow
def test_groups_and_their_timetable_in_a_browser(browse, tmp_path):
    page = browse("registrar", size=PHONE)
    page.goto("/course?course=C")
    press(page, "Groups", "link")
    for name in ("Lab A", "Lab <b>"):
        press(page, "New group")
        page.locator("#new-group").get_by_label("Name").fill(name)
        page.keyboard.press("Enter")
        expect(page.get_by_role("region", name=name)).to_be_visible()
    for name in ("Ada", "Bo"):
        page.get_by_role("checkbox", name=name).check()
    press(page, "Add to a group")
    page.locator("#add select").select_option("Lab A")
    press(page, "Add")
    lab = page.get_by_role("region", name="Lab A")
    lab.get_by_role("checkbox", name="Bo").check()
    lab.get_by_role("button", name="Move").click()
    look_at(page, "group-move")
    page.locator("#move").get_by_role("button", name="Move").click()
    expect(page.get_by_role("region", name="Lab <b>")).to_contain_text("Bo Berg")
    look_at(page, "groups")

    (tmp_path / "times.csv").write_text(
        "Day,Start,End,Room,Group\nTue,09:00,10:30,L1,Lab A\nTue,9:00,10:30,L2,Lab <b>\n"
    )
    page.goto("/course?course=C")
    press(page, "From a file")
    page.locator("#calendar [type=file]").set_input_files(tmp_path / "times.csv")
    press(page, "Preview")
    expect(page.get_by_role("alert")).to_contain_text("Fill in From and To")
    page.locator("#calendar [name=first_day]").fill("2026-03-02")
    page.locator("#calendar [name=last_day]").fill("2026-03-15")
    look_at(page, "timetable-file")
    press(page, "Preview")
    expect(page.get_by_role("dialog", name="Preview")).to_contain_text("C at 2026-03-10 09:00 (Lab <b>)")
    look_at(page, "timetable-file-preview")
    press(page, "Apply")
    lessons = page.get_by_role("list", name="Lessons").get_by_role("listitem")
    expect(lessons).to_have_count(5)
    look_at(page, "course-with-groups")
    lessons.last.get_by_role("button", name="Edit").click()
    page.locator("#lesson-details [name=group]").select_option("")
    page.locator("#lesson-edit").get_by_role("button", name="Save").click()
    expect(lessons.last).not_to_contain_text("Lab")


@pytest.mark.slow
def test_a_visitor_is_credited_in_a_browser(browse, faces, tmp_path):
    first, second = add_labs()
    page = browse("teacher", size=PHONE)
    page.goto(f"/lessons/{second}")
    press(page, "Add a visitor")
    page.get_by_label("Their id").fill("a")
    page.keyboard.press("Enter")
    press(page, "Do not credit")
    expect(page.locator("[data-visitor]")).to_have_count(0)
    page.goto(f"/lessons/{first}")
    choose_files(page, "Take the roll", people.saved(people.row(0, 1, 2), tmp_path / "room.jpg"))
    expect(page.get_by_role("button", name="王芳 (visitor)")).to_be_visible()
    look_at(page, "visitor")
    press(page, "Credit the visit")
    expect(page.locator("#visitors")).to_contain_text("Credited for Mon 9 Mar, 09:00, Lab B")
    look_at(page, "visitor-credited")
    page.goto(f"/lessons/{second}")
    expect(page.locator("#sheet")).to_contain_text("attended 2026-03-09 09:00 (Lab A) instead")
    page.goto("/reports/grid?course=C")
    expect(page.locator("#report")).to_contain_text("(Lab B)")
    look_at(page, "grid-with-groups")
