"""Today is the day on the campus, which may not be the site's."""

from datetime import UTC, datetime

import pytest

from tallycam.attendance.people.courses import set_course
from tallycam.attendance.people.places import set_campus
from tallycam.attendance.schedule.timetable import add_weekly
from tests.support.web import ok


@pytest.fixture
def sunday_night_at_the_site(monkeypatch):
    monkeypatch.setattr(
        "tallycam.attendance.schedule.lesson_zones.now", lambda: datetime(2021, 3, 7, 23, 30, tzinfo=UTC)
    )


@pytest.mark.slow
def test_today_shows_each_campuss_own_day(school, sunday_night_at_the_site):
    set_campus("East", "Asia/Tokyo")
    set_course("C", campus="East")
    teacher, admin = school("teacher"), school("admin")
    assert "Monday, 8 March 2021" in teacher.get("/today").text
    for course in "CD":
        add_weekly(course, ["sun", "mon"], "08:30", "2021-03-01", "2021-03-14")
    lessons = ok(admin.get("/api/lessons"))
    assert [lesson["starts_at"] for lesson in lessons] == ["2021-03-07T08:30:00Z", "2021-03-08T08:30:00+09:00"]
    page = teacher.get("/today").text
    assert (
        "Monday, 8 March 2021" in page and page.count('/roll"') == page.count(f"/lessons/{lessons[1]['id']}/roll") > 0
    )
    assert "Asia/Tokyo time" in admin.get("/today").text
    assert len(ok(admin.get("/api/lessons?day=2021-03-08"))) == 2
