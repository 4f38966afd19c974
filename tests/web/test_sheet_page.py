"""A large lecture's sheet, in pages."""

import pytest
from playwright.sync_api import expect

import tallycam
from tallycam.attendance.code_check_in.code_screen import start_code_check_in
from tests.support.browser import PHONE, look_at
from tests.support.registers import Register
from tests.support.web import lesson_now


@pytest.mark.slow
def test_a_long_sheet_is_paged_and_searched(school, browse, tmp_path):
    rows = "".join(f"s{number:03},Student Ö{number}\n" for number in range(250))
    tallycam.import_roster(Register(tmp_path).file(f"id,name\n{rows}"), course="BIG")
    lesson, page = lesson_now("BIG"), browse("admin", size=PHONE)
    start_code_check_in(school.site, lesson, by="admin")
    page.goto(f"/lessons/{lesson.id}")
    expect(page.locator("[data-person]")).to_have_count(200)
    name = page.evaluate("import('/static/sheet.js').then(({ findRow }) => findRow('s249').dataset.name)")
    assert name == "Student Ö249"  # A face in a photo is named, whichever page its row is on.
    page.get_by_role("link", name="Next").click()
    expect(page.locator("[data-person]")).to_have_count(50)
    page.wait_for_load_state()
    page.get_by_label("Find by name or id").fill("o17 s017")
    expect(page.locator("[data-person]")).to_have_count(1)
    page.get_by_role("button", name="late", exact=True).click()
    expect(page.get_by_text("249 unmarked:")).to_be_visible()
    look_at(page, "long-sheet")
    assert tallycam.sheet("BIG", lesson.starts_at).having("late") == ["s017"]
