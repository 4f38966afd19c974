"""Leave, closures, open registers, leavers and retention in the web app."""

import pytest
from playwright.sync_api import expect

import tallycam
from tallycam.admin.retention import erase_old_marks, read_retention
from tallycam.attendance.people.places import set_campus
from tallycam.web.scheduler import JOBS
from tests.support.browser import PHONE, look_at, press
from tests.support.web import ok

DAY = "2026-03-02"


def test_a_teacher_sees_that_someone_has_leave_but_not_why(school):
    leave = {"person": "c", "first_day": DAY, "last_day": DAY, "reason": "Chickenpox", "course": "C"}
    ok(school("registrar").post("/api/leave", json=leave))
    teacher = school("teacher")
    assert "on leave" in teacher.get("/lessons/1").text
    for path in ("/lessons/1", "/api/lessons/1", "/api/reports/log", "/api/reports/student", "/api/reports/sheet"):
        assert "Chickenpox" not in teacher.get(path, params={"course": "C", "person": "c", "at": DAY}).text
    answer = ok(teacher.post("/api/lessons/1/marks", json={"status": "absent", "people": ["c"]}))
    assert "stays excused" in answer["message"]
    assert ok(school("registrar").get("/api/leave"))[0]["reason"] == "Chickenpox"


def test_the_api_erases_nothing_that_was_not_confirmed(school):
    admin = school("admin")
    assert admin.put("/api/settings/retention", json={"days": 30}).status_code == 409
    assert admin.post("/api/leavers/erase", json={"ids": ["a"], "expect": "other"}).status_code == 409
    assert read_retention() is None and len(ok(admin.get("/api/people"))) == 4
    assert erase_old_marks in [job.run for job in JOBS]


def confirm(page, question, verb):
    page.get_by_role("dialog", name=question).get_by_role("button", name=verb, exact=True).click()


@pytest.mark.slow
def test_a_registrars_week_on_a_phone(browse, tmp_path):
    set_campus("North")
    page = browse("admin", size=PHONE)
    page.goto("/person?id=c")
    press(page, "Leave", "link")
    press(page, "Give leave")
    for label, value in {"First day": DAY, "Last day": "2026-03-06", "Reason": "<b>Flu</b>"}.items():
        page.get_by_label(label).fill(value)
    look_at(page, "leave-form")
    press(page, "Excuse")
    expect(page.locator("#leave-1")).to_contain_text("<b>Flu</b>")
    press(page, "Change the end")
    page.get_by_role("dialog").get_by_label("Last day").fill("2027-12-31")
    press(page, "Save")
    expect(page.locator("#leave-1 strong")).to_contain_text("2027-12-31")
    look_at(page, "leave")
    page.goto("/lessons/1")
    look_at(page, "leave-sheet")
    page.go_back()
    press(page, "Take back")
    confirm(page, "Take back the leave", "Take back")
    expect(page.get_by_text("No leave")).to_be_visible()

    page.goto("/reports")
    page.get_by_text("Open registers").click()
    page.get_by_label("From").fill("2026-03-01")
    press(page, "Show")
    expect(page.get_by_text("1 to review")).to_be_visible()
    look_at(page, "open-registers")
    press(page, "other", "link")
    expect(page.get_by_text("1 to review")).to_have_count(0)

    page.goto("/courses")
    press(page, "Closures", "link")
    press(page, "Add a closure")
    page.get_by_label("First day").fill(DAY)
    press(page, "Add the closure")
    expect(page.get_by_text("These lessons still count")).to_be_visible()
    look_at(page, "closure-preview")
    confirm(page, "Close the whole site", "Add the closure")
    expect(page.locator("#closure-1")).to_contain_text("Lessons cancelled: 1. Still on: 1.")
    look_at(page, "closures")
    press(page, "Reopen")
    confirm(page, "Reopen the whole site", "Reopen")
    expect(page.get_by_text("No closures")).to_be_visible()

    page.goto("/people")
    look_at(page, "people")
    press(page, "Erase leavers", "link")
    page.get_by_label("Ids").first.fill("x\nnobody")
    (tmp_path / "leavers.csv").write_text("id,name\na,Ada Abara\nb,Someone Else\n")
    page.locator("[type=file]").set_input_files(tmp_path / "leavers.csv")
    press(page, "Preview")
    expect(page.get_by_text("is Bo Berg here")).to_be_visible()
    look_at(page, "leavers")
    press(page, "Erase 2 people")
    confirm(page, "Erase 2 people for good?", "Erase")
    expect(page.get_by_text("Erased 2 people")).to_be_visible()
    assert list(tallycam.sheet("C", DAY).marks) == ["b", "c"]

    page.goto("/settings")
    press(page, "Retention period", "link")
    page.get_by_label("Days to keep a mark").fill("30")
    press(page, "Set the period")
    page.get_by_label("I have checked this").check()
    look_at(page, "retention-preview")
    confirm(page, "Keep marks for 30 days?", "Set the period")
    expect(page.get_by_role("button", name="Stop erasing")).to_be_visible()
    look_at(page, "retention")
    assert read_retention() == 30
