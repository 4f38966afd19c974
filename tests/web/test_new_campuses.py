"""Naming a campus that the site does not have yet."""

from tallycam.attendance.people.places import set_campus
from tallycam.attendance.reports.lists import campus_list
from tests.support.web import ok

TIMETABLE = "Course,Date,Start,End,Room,Campus\nC,2026-03-03,09:00,10:00,101,North\nD,2026-03-03,09:00,10:00,7,South\n"


def campuses():
    return {row[0] for row in campus_list().table.rows}


def test_a_campus_is_added_wherever_something_is_put_on_it(school):
    admin, files = school("admin"), {"file": ("timetable.csv", TIMETABLE)}
    preview = ok(admin.post("/api/timetable", files=files, data={"dry_run": True}))
    assert "The campus North is new, and uses the site's time zone." in preview["notices"] and not campuses()
    ok(admin.post("/api/timetable", files=files))
    assert ok(admin.post("/api/courses", json={"code": "E", "campus": "Main"}))["notices"]
    assert not ok(admin.post("/api/courses", json={"code": "F", "campus": "main"}))["notices"]
    ok(admin.post("/api/rooms", json={"room": "1", "campus": "Annexe"}))
    assert campuses() == {"North", "South", "Main", "Annexe"}


def test_where_campuses_have_their_own_zones_a_misspelt_one_is_refused(school):
    set_campus("Tokyo", "Asia/Tokyo")
    refusal = school("admin").post("/api/courses", json={"code": "E", "campus": "Tokio"}).json()["detail"]
    assert "This site has: Tokyo. An admin can add it" in refusal and campuses() == {"Tokyo"}
