import pytest

import tallycam
from tallycam.attendance.timetable import add_weekly


@pytest.fixture(autouse=True)
def _lessons(enrolled):
    for starts in ("09:00", "10:00"):
        add_weekly("C", ["mon"], starts, "2021-03-01", "2021-03-01", minutes=60, room="A1")


def test_late_after_the_grace_period(enrolled):
    tallycam.withdraw_consent("d")
    assert tallycam.check_in("a", "2021-03-01T08:50", room="A1").status == "present"
    assert tallycam.check_in("b", "2021-03-01T09:06", room="A1", kind="door").status == "late"
    assert enrolled.marks("2021-03-01T09:00") == {"a": "present", "b": "late", "c": "by_hand", "d": "by_hand"}


def test_sightings_may_come_twice_or_out_of_order(enrolled):
    for minute in ("20", "02", "02", "30"):
        mark = tallycam.check_in("a", f"2021-03-01T09:{minute}", course="C")
    assert (mark.status, mark.seen_at.minute) == ("present", 2)


def test_the_door_never_makes_late_someone_in_the_photo(enrolled):
    tallycam.check_in("b", "2021-03-01T09:00", room="A1")
    enrolled.call("2021-03-01T09:30", "a")
    assert tallycam.check_in("a", "2021-03-01T09:20", room="A1").status == "present"


def test_arriving_just_before_the_next_lesson(enrolled):
    assert tallycam.check_in("a", "2021-03-01T09:55", room="A1").lesson.label == "2021-03-01 10:00"
    with pytest.raises(tallycam.TallycamError, match="no lesson in A1"):
        tallycam.check_in("a", "2021-03-01T15:00", room="A1")
