from datetime import UTC, datetime, timedelta

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

import tallycam
from tallycam.attendance.schedule.lessons import list_lessons
from tallycam.attendance.schedule.timetable import add_weekly
from tests.support import people
from tests.support.browser import choose_files, look_at, press
from tests.support.web import lesson_now

pytestmark = pytest.mark.slow


def dated(pixels, path, taken_at):
    tags = Image.Exif()
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken_at:%Y:%m:%d %H:%M:%S}"
    Image.fromarray(pixels).save(path, exif=tags, quality=95)
    return path


def test_a_dark_photo_leaves_the_register_unfinished_until_one_tap(browse, faces, tmp_path):
    lesson, page = lesson_now(), browse("teacher")
    page.goto("/today")
    choose_files(page, "Take the roll", people.saved(people.row(0, 2) // 4, tmp_path / "dark.png"))
    expect(page.locator("#unfinished")).to_contain_text("1 unmarked. The photo is too dark")
    look_at(page, "unfinished-lesson")
    page.goto("/today")
    expect(page.locator("article.lesson")).to_contain_text("Unfinished")
    look_at(page, "unfinished-today")
    page.goto(f"/lessons/{lesson.id}")
    press(page, "Confirm 1 absence")
    page.locator(".toast").get_by_role("button", name="Undo").click()
    press(page, "Confirm 1 absence")
    expect(page.get_by_text("The sheet is finished")).to_be_visible()
    page.locator("[data-person=b] [data-more]").click()
    expect(page.locator("#evidence")).to_contain_text("2 faces seen")
    look_at(page, "evidence-of-absence")
    assert tallycam.sheet("C", lesson.starts_at).having("absent") == ["b"]


def test_an_older_photo_goes_to_its_own_day_and_off_the_timetable_asks(browse, faces, tmp_path):
    last_week = (datetime.now(UTC) - timedelta(days=7)).replace(hour=9, minute=0, second=0, microsecond=0)
    add_weekly("C", [f"{last_week:%a}".lower()], "09:00", last_week.date(), last_week.date())
    page = browse("teacher")
    page.goto("/today")
    choose_files(page, "Take the roll now", dated(people.row(0, 2), tmp_path / "1.jpg", last_week))
    expect(page.locator("#tallies")).to_contain_text("2 present")
    assert tallycam.sheet("C", last_week).having("absent") == ["b"] and len(list_lessons("C")) == 2
    page.goto("/today")
    choose_files(page, "Take the roll now", dated(people.row(0, 1), tmp_path / "2.jpg", last_week + timedelta(days=1)))
    expect(page.get_by_text("Which lesson is this?")).to_be_visible()
    look_at(page, "which-lesson")
    assert len(list_lessons("C")) == 2
    press(page, "Add an extra lesson")
    expect(page.locator("#tallies")).to_contain_text("2 present")
    assert list_lessons("C")[-1].starts_at == last_week + timedelta(days=1)
