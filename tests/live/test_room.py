from datetime import timedelta

import pytest

import tallycam
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson
from tallycam.live import room
from tallycam.store.rows import now
from tallycam.store.tables import roll_calls
from tests.support import people
from tests.support.cameras import status, until, watching

pytestmark = pytest.mark.slow


@pytest.fixture
def hall(opened, webcam, tmp_path, monkeypatch):
    """A room's settings, and a way to move its clock on."""
    people.enroll_named(tmp_path, {"ada": 0, "bo": 1, "cy": 2, "di": 3}, course="C")
    ahead = [timedelta()]
    monkeypatch.setattr(room, "now", lambda: now() + sum(ahead, timedelta()))
    for name, value in {"SCAN_S": 0.5, "TIMETABLE_EVERY_S": 0.1, "PAUSES": (timedelta(),) * 2}.items():
        monkeypatch.setattr(room, name, value)
    webcam.rate = 10
    return {"role": "room", "source": webcam.address, "room": "A1"}, lambda minutes: ahead.append(
        timedelta(minutes=minutes)
    )


def test_it_wakes_for_the_lesson_and_finds_who_is_late(hall, webcam, hook, opened):
    camera, wait_minutes = hall
    lesson = add_lesson("C", now() + timedelta(minutes=20), minutes=45, room="A1")
    webcam.show = people.row(0, 3, 7).copy

    def marks():
        return {code: mark.status for code, mark in tallycam.sheet("C", lesson.starts_at).marks.items()}

    with watching({"hall": camera}, webhook=hook.settings):
        until(lambda: status("hall").state == "asleep" and hook.of("lesson"))
        assert set(marks().values()) == {"by_hand"}
        wait_minutes(20)
        until(lambda: hook.of("attendance"))
        assert marks() == {"ada": "present", "bo": "absent", "cy": "absent", "di": "present"}
        assert status("hall").state == "watching"
        wait_minutes(10)
        webcam.show = people.row(0, 3, 7, 1).copy
        until(lambda: len(hook.of("arrival")) == 3)
        wait_minutes(40)
        until(lambda: status("hall").state == "asleep")
    assert marks() == {"ada": "present", "bo": "late", "cy": "absent", "di": "present"}
    assert [body["running"] for body in hook.of("lesson")] == [False, True, False]
    assert hook.of("attendance")[-1]["present"] == 3 and not any("person" in body for body in hook.taken)
    with opened.reading() as db:
        assert [row.taken_by for row in db.execute(roll_calls.select())] == ["camera hall"] * 2


def test_a_room_of_strangers_makes_nobody_absent_and_a_cancelled_lesson_wakes_nothing(hall, webcam, monkeypatch):
    lesson, scans, scan = add_lesson("C", now(), room="A1"), [], room.RoomJob._scan
    monkeypatch.setattr(room.RoomJob, "_scan", lambda *arguments: scans.append(scan(*arguments)))
    webcam.show = people.row(7, 8).copy
    with watching({"hall": hall[0]}):
        until(lambda: scans)
        assert tallycam.sheet("C", lesson.starts_at).having("by_hand") == ["ada", "bo", "cy", "di"]
        cancel_lesson("C", lesson.starts_at)
        until(lambda: status("hall").state == "asleep")
