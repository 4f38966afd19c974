"""Importing a roster and correcting a timetable, in Chromium."""

import os

import pytest
from playwright.sync_api import expect

import tallycam
from tallycam.attendance.people.courses import join_course
from tallycam.attendance.reports.lists import course_list, roster_list
from tallycam.attendance.schedule.lessons import list_lessons
from tests.support.browser import look_at, press
from tests.support.calendars import event, text_of

pytestmark = pytest.mark.slow


def answer(page, title, button):
    page.get_by_role("dialog", name=title).get_by_role("button", name=button, exact=True).click()


def labels():
    return [lesson.label[5:] for lesson in list_lessons("C")]


def test_a_roster_is_imported_as_it_was_previewed(browse, tmp_path):
    page, path = browse("registrar"), tmp_path / "class.csv"
    preview = page.locator("#preview")
    page.goto("/roster?course=C")
    path.write_text("id,name\na,Ada Abara\n,Dan de la Rue")
    page.locator("[type=file]").set_input_files(path)
    expect(preview).to_contain_text("line 3: this person has no id")

    path.write_text("id,name,status\na,Ada Abara,\nb,Bo Berg,Active\nd,Dan de la Rue,Deferred\ne,Eva Ek,Left\nTotal: 4")
    os.utime(path, (1, 1))
    with page.expect_file_chooser() as opened:
        press(page, "Preview")
    expect(preview).to_contain_text("class.csv has changed since you chose it")
    opened.value.set_files(path)
    for words in (
        "status “Deferred”",
        "line 5: Eva Ek (e)",
        "line 6: Total: 4",
        "王芳 (c) on C",
        "Answer the questions",
    ):
        expect(preview).to_contain_text(words)
    look_at(page, "roster-question")
    press(page, "Yes, import them")
    expect(preview).to_contain_text("Dan de la Rue (d) on C")

    join_course("C", "x")
    press(page, "Import, and drop 1")
    expect(preview).to_contain_text("Nothing was imported")
    expect(preview).to_contain_text("Xi Xu (x) on C")
    assert [row[0] for row in roster_list("C").table.rows] == ["a", "b", "c", "x"]
    look_at(page, "roster-outdated")
    press(page, "Import, and drop 2")
    expect(preview).to_contain_text("Imported")


def test_a_timetable_and_its_course_are_corrected(browse, tmp_path):
    page = browse("registrar")
    page.goto("/course?course=C")
    rules, lessons = (page.get_by_role("list", name=name).get_by_role("listitem") for name in ("Rules", "Lessons"))

    def add_rule(starts):
        press(page, "Weekly")
        form = page.locator("#weekly")
        form.get_by_label("Mon").check()
        for label, value in {"Starts": starts, "From": "2026-03-02", "To": "2026-03-16"}.items():
            form.get_by_label(label, exact=True).fill(value)
        answer(page, "Add weekly lessons", "Add")

    add_rule("09:00")
    expect(lessons).to_have_count(3)
    add_rule("10:00")
    expect(page.get_by_role("dialog", name="replace earlier")).to_contain_text("C at 2026-03-09 09:00")
    look_at(page, "timetable-question")
    press(page, "Replace them")
    expect(page.get_by_role("dialog", name="Preview")).to_contain_text("2026-03-02 has marks")
    look_at(page, "timetable-preview")
    press(page, "Apply")
    expect(rules).to_contain_text(["Mon at 10:00"])
    press(page, "OK")

    rules.get_by_role("button", name="Edit").click()
    page.locator("dialog[open]").get_by_label("Starts").fill("11:00")
    look_at(page, "timetable-rule")
    press(page, "Save")
    press(page, "Apply")
    expect(rules).to_contain_text(["Mon at 11:00"])
    press(page, "OK")
    lessons.nth(2).get_by_role("button", name="Edit").click()
    page.locator("#lesson-edit").get_by_label("Starts").fill("2026-03-17T12:00")
    look_at(page, "timetable-lesson")
    press(page, "Save")
    expect(lessons.nth(2)).to_contain_text("Tue 17 Mar")
    assert labels() == ["03-02 09:00", "03-09 11:00", "03-17 12:00"]
    look_at(page, "timetable")

    for row in (1, 0):
        lessons.nth(row).get_by_role("button", name="Edit").click()
        answer(page, "Edit a lesson", "Delete")
        answer(page, "Delete the lesson", "Delete")
        expect(lessons).to_have_count(2)
    expect(page.locator("#lesson-edit")).to_contain_text("has marks, so it was not deleted")
    press(page, "Cancel")
    rules.get_by_role("button", name="Delete").click()
    answer(page, "Delete 1 lesson?", "Delete")
    expect(lessons).to_have_count(1)
    press(page, "OK")
    assert tallycam.sheet("C", "2026-03-02").marks["a"].status == "present"

    (tmp_path / "term.ics").write_bytes(text_of(event("x", "01T0900"), "UID:h\nSUMMARY:Rest\nDTSTART:20210302"))
    press(page, "From a file")
    page.locator("#calendar [type=file]").set_input_files(tmp_path / "term.ics")
    press(page, "Preview")
    expect(page.get_by_role("dialog", name="Preview")).to_contain_text("Rest on 2021-03-02")
    press(page, "Apply")
    expect(lessons).to_have_count(4)

    page.goto("/courses")
    press(page, "Add a course")
    page.get_by_label("Code").fill("c")
    page.get_by_label("Title", exact=True).fill("Another")
    press(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("There already is a course C")
    page.goto("/course?course=C")
    page.locator("#open-details").click()
    page.get_by_label("Code", exact=True).fill("CH 1")
    press(page, "Save")
    page.wait_for_url("**/course?course=CH+1")
    page.locator(".top").get_by_role("button", name="Delete").click()
    question = page.get_by_role("dialog", name="Delete CH 1?")
    expect(question).to_contain_text("3 students, 4 lessons and 3 marks")
    expect(question.get_by_role("button", name="Delete")).to_be_disabled()
    question.get_by_role("checkbox").check()
    look_at(page, "course-deletion")
    answer(page, "Delete CH 1?", "Delete")
    page.wait_for_url("**/courses")
    assert [row[0] for row in course_list().table.rows] == ["D"]
