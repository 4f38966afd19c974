from datetime import timedelta

import pytest

import tallycam
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.people.details import set_person
from tallycam.attendance.roll.kiosk import KioskPlace, record_failed_attempt
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.attendance.schedule.timetable import add_weekly
from tallycam.faces.portrait import read_portrait
from tallycam.media.photo import read_photo
from tallycam.store.site import Site
from tests.support.databases import only_sqlite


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


@only_sqlite
def test_a_check_in_after_the_end_earns_nothing(enrolled):
    with pytest.raises(tallycam.TallycamError, match="no lesson in A1"):
        tallycam.check_in("a", "2021-03-01T11:10", room="A1")
    assert enrolled.marks("2021-03-01T10:30")["a"] == "by_hand"


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "after_the_end"), [("kiosk", "absent"), ("door", "by_hand")])
def test_nobody_else_is_absent_until_the_end_and_then_only_at_a_kiosk(enrolled, days_pass, kind, after_the_end):
    lesson = add_lesson("C", "now", room="B2")
    set_person("d", by_hand="veil")
    for person in "ab":
        tallycam.check_in(person, lesson.starts_at, room="B2", kind=kind)
    assert enrolled.marks(lesson.starts_at) == {"a": "present", "b": "present", "c": "by_hand", "d": "by_hand"}
    days_pass(0.1)
    assert enrolled.marks(lesson.starts_at) == {"a": "present", "b": "present", "c": after_the_end, "d": "by_hand"}


@only_sqlite
def test_a_check_in_by_someone_marked_absent_goes_to_the_teacher(enrolled):
    tallycam.check_in("a", "2021-03-01T09:00", room="A1")
    tallycam.mark("C", "2021-03-01T09:00", "absent", ["a", "b"])
    assert not tallycam.check_in("a", "2021-03-01T09:00", room="A1").queued  # the same sighting again
    for person in "ab":
        mark = tallycam.check_in(person, "2021-03-01T09:20", room="A1")
        assert (mark.status, mark.queued) == ("absent", True)


@pytest.mark.slow
@only_sqlite
@pytest.mark.parametrize(
    ("face", "claimed", "after_the_end"),
    [
        ("d", None, "by_hand"),
        (None, "D", "by_hand"),
        ("j", None, "by_hand"),
        (None, None, "by_hand"),
        ("a", None, "absent"),
    ],
)
def test_whoever_the_kiosk_may_have_turned_away_is_not_absent(
    enrolled, studio, days_pass, face, claimed, after_the_end
):
    lesson, site = add_lesson("C", "now", room="B2"), Site.open(None)
    methods, at = FaceModels.load(site, None, None, "cpu"), lesson.starts_at
    crop = face and read_portrait(read_photo(studio.faces[face][1]), methods.detector).crops[0]
    record_failed_attempt(crop, at, KioskPlace(room="B2"), methods, claimed=claimed, by="kiosk", site=site)
    for person in "abc":
        assert tallycam.check_in(person, at + timedelta(minutes=1), room="B2").status == "present"
    days_pass(0.1)
    sheet = tallycam.sheet("C", at)
    assert sheet.marks["d"].status == after_the_end
    assert sheet.marks["d"].unconfirmed == ("turned someone away" in "".join(sheet.advice)) == (face != "a")
