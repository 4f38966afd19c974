"""A timetable that the release stored can be corrected, and follows its campus's zone."""

import shutil
from pathlib import Path

import pytest

from tallycam.attendance.people.courses import set_course
from tallycam.attendance.people.places import set_campus
from tallycam.attendance.schedule.lessons import list_lessons
from tallycam.attendance.schedule.timetable import change_weekly, list_series
from tallycam.store.site import Site
from tallycam.store.web_tables import tokens

pytestmark = pytest.mark.slow


def test_a_released_weekly_rule(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("site.zip"), tmp_path)
    site = tmp_path / "site"
    set_campus("North", "Asia/Tokyo", site=site)
    (series,) = list_series("C", site=site)
    change_weekly("C", series.number, starts="10:00", site=site)
    set_course("C", new_code="E", site=site)
    lessons = [
        (f"{lesson.starts_at:%d %H %Z}", lesson.room, lesson.cancelled) for lesson in list_lessons("E", site=site)
    ]
    assert lessons == [("02 09 CET", "A1", False), ("09 10 JST", "A1", False), ("16 10 JST", "A1", True)]
    with Site(site).reading() as db:
        assert [kiosk.options["course"] for kiosk in db.execute(tokens.select().filter_by(kind="kiosk"))] == ["E"]
