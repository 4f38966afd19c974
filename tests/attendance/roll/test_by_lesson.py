"""A week's photos, each for its own lesson, and times from file names."""

import json
from datetime import datetime
from pathlib import Path

import pytest

import tallycam
from tallycam.attendance.policy import change_setting
from tallycam.attendance.roll.lesson_batches import MixedLessonsError
from tallycam.attendance.schedule.lessons import add_lesson, list_lessons
from tallycam.media.capture_time import parse_filename_time

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG_20260302_090512.jpg", "2026-03-02T09:05:12"),
        ("PXL_20260302_080512345.MP.jpg", "2026-03-02T08:05:12Z"),
        ("Photo 2026-03-02 at 2.05.12 PM.jpg", "2026-03-02T14:05:12"),
        ("Photo 2026-03-02 at 12.05.12\u202fAM.jpg", "2026-03-02T00:05:12"),
        ("IMG-20260302-WA0012.jpg", None),
        ("2026-03-02 (2).jpg", None),
    ],
)
def test_only_a_complete_time_is_read_from_a_name(name, expected):
    found = parse_filename_time(Path(name))
    assert (found and found.moment) == (expected and datetime.fromisoformat(expected))


@on_sqlite
@pytest.mark.slow
def test_each_photo_goes_to_its_own_lesson(enrolled, studio, command, tmp_path):
    change_setting("time-zone", "Asia/Tokyo")
    for at in ("2026-03-02T09:00", "2026-03-02T11:00", "2026-03-04T08:00", "2026-03-05T09:00"):
        add_lesson("C", at)
    (week := tmp_path / "week").mkdir()
    studio.room(week / "IMG_20260305_090000.jpg", "ab", "2026-03-02T09:05")  # Its own time comes before its name's.
    studio.room(week / "left.jpg", "c", "2026-03-02T09:06")
    studio.room(week / "IMG_20260302_110512.jpg", "ad")
    studio.room(week / "PXL_20260303_230512345.jpg", "bc")
    studio.room(week / "WhatsApp Image 2026-03-05 at 09.10.00.jpeg", "d")
    unused = ["IMG-20260305-WA0001.jpg", "IMG_20260302_130000.jpg", "WhatsApp Image 2026-03-05 at 21.00.00.jpeg"]
    for name in unused:
        studio.room(week / name, "abcd")
    (week / "notes.txt").write_text("Room 4")
    assert "--by-lesson" in command("roll", *week.glob("*.jpg"), "--course", "C", fails=True).err
    result = json.loads(command("roll", week, "--course", "C", "--json").out)
    present = {taken["lesson"][8:16]: "".join(taken["present"]) for taken in result["rolls"]}
    assert present == {"02T09:00": "abc", "02T11:00": "ad", "04T08:00": "bc", "05T09:00": "d"}
    assert sorted(Path(file["file"]).name for file in result["unused"]) == [*unused, "notes.txt"]
    assert len(list_lessons("C")) == 4


@on_sqlite
@pytest.mark.slow
def test_without_a_timetable_the_photos_make_the_lessons(enrolled, studio, tmp_path):
    names = {"20260302_090500": "ab", "20260302_090600": "cd", "20260303_140000": "abc"}
    files = [studio.room(tmp_path / f"{name}.jpg", people) for name, people in names.items()]
    for _ in range(2):
        assert [taken.roll_call for taken in tallycam.roll_by_lesson(files, course="C").rolls] == [1, 2]
    assert [lesson.label for lesson in list_lessons("C")] == ["2026-03-02 09:05", "2026-03-03 14:00"]


@on_sqlite
@pytest.mark.slow
@pytest.mark.parametrize(
    ("starts", "second_time", "at", "is_refused"),
    [
        (["09:00", "10:30"], "10:35", None, True),
        (["09:00", "10:30"], "10:35", "2026-03-02T09:00", True),
        (["09:00"], "12:00", None, True),
        (["09:00"], "12:00", "2026-03-02", True),
        (["09:00"], "12:00", "2026-03-02T09:00", False),
        (["09:00"], "10:20", None, False),
        (["07:36", "09:06"], "09:07", None, False),
        ([], "10:35", None, True),
        ([], "09:50", None, False),
    ],
)
def test_one_roll_call_never_merges_two_lessons(enrolled, studio, tmp_path, starts, second_time, at, is_refused):
    for start in starts:
        add_lesson("C", f"2026-03-02T{start}")
    times = {"a": "09:05", "b": second_time}
    files = [studio.room(tmp_path / f"{code}.jpg", code, f"2026-03-02T{time}") for code, time in times.items()]
    if is_refused:
        with pytest.raises(MixedLessonsError):
            tallycam.roll(files, course="C", at=at)
        assert len(list_lessons("C")) == len(starts)
    else:
        assert tallycam.roll(files, course="C", at=at).present == ["a", "b"]


@on_sqlite
@pytest.mark.slow
def test_a_photo_does_not_double_a_lesson_whose_marks_were_imported(enrolled, studio, tmp_path):
    (tmp_path / "marks.csv").write_text("id,2026-03-02,2026-03-03\na,P,A\n")
    tallycam.import_mark_sheet(tmp_path / "marks.csv", course="C")
    photo = studio.room(tmp_path / "room.jpg", "ab", "2026-03-02T15:00")
    assert "Monday 2026-03-02 00:00, or an extra lesson" in tallycam.roll(photo, course="C").question
    assert tallycam.roll(photo, course="C", at="2026-03-02T00:00").roll_call and len(list_lessons("C")) == 2
