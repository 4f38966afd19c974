import json
from datetime import UTC, datetime, timedelta

import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.marks.roll_call_edits import move_roll_call
from tallycam.attendance.schedule.lessons import add_lesson, list_lessons
from tallycam.attendance.schedule.timetable import add_weekly
from tests.support.databases import only_sqlite

pytestmark = only_sqlite
AT = "2021-03-01T09:00"


@pytest.fixture
def take(enrolled, studio, tmp_path):
    def roll(people, taken_at, **options):
        path = tmp_path / f"{str(taken_at).replace(':', '')}.jpg"
        return tallycam.roll(studio.room(path, people, taken_at), course="C", **options)

    return roll


def starts():
    return [f"{lesson.starts_at:%a %H:%M}" for lesson in list_lessons()]


@pytest.mark.slow
def test_without_a_timetable_a_latecomer_an_hour_later_joins_the_same_lesson(take):
    take("abc", AT)
    assert take("d", "2021-03-01T10:01").late == ["d"] and starts() == ["Mon 09:00"]


@pytest.mark.slow
def test_the_whole_class_an_hour_later_is_a_question_and_in_the_afternoon_a_new_lesson(take):
    take("abc", AT)
    asked = take("abcd", "2021-03-01T10:01")
    assert asked.roll_call is None and "Monday 2021-03-01 09:00" in asked.question and starts() == ["Mon 09:00"]
    assert take("abcd", "2021-03-01T10:01", at=AT).late == ["d"]
    take("abc", "2021-03-01T14:00")
    assert starts() == ["Mon 09:00", "Mon 14:00"]


@pytest.mark.slow
def test_a_photo_off_the_timetable_is_a_question(enrolled, studio, tmp_path, command, stored):
    add_weekly("C", ["mon", "thu"], "09:00", "2021-03-01", "2021-03-04")
    room = studio.room(tmp_path / "room.jpg", "abc", "2021-03-03T09:00")
    asked = command("roll", room, "--course", "C", "--json")
    assert json.loads(asked.out)["lesson"] is None and "--new-lesson" in asked.err and stored("marks") == []
    assert (json.loads(asked.out)["absent"], json.loads(asked.out)["by_hand"]) == ([], ["d"])
    assert "--new-lesson" in command("roll", room, "--course", "C", fails=True).err
    command("roll", room, "--course", "C", "--new-lesson")
    assert starts() == ["Mon 09:00", "Wed 09:00", "Thu 09:00"]


@pytest.mark.slow
def test_only_an_excuse_may_lie_ahead(enrolled, take):
    ahead = f"{datetime.now(UTC) + timedelta(days=30):%Y-%m-%d}T09:00"
    add_lesson("C", ahead)
    number = enrolled.call(AT, "a")
    for refused in (
        lambda: tallycam.mark("C", ahead, "present", "a"),
        lambda: tallycam.mark("C", ahead, "absent", rest=True),
        lambda: tallycam.check_in("a", ahead, course="C"),
        lambda: move_roll_call(number, ahead),
        lambda: take("abc", None, at=ahead),
        lambda: take("abc", None, at=ahead.replace("T09", "T15")),
    ):
        with pytest.raises(TallycamError, match="has not taken place yet"):
            refused()
    for dated in (ahead, ahead.replace("T09", "T15")):
        asked = take("abc", dated, new_lesson=True)
        assert asked.roll_call is None and "camera's clock" in asked.question
    assert tallycam.mark("C", ahead, "excused", "a").having("excused") == ["a"] and len(list_lessons()) == 2
