from datetime import date, time, timedelta

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam import FileError, Period, Reading, WouldDuplicateError
from tallycam.attendance.schedule.lesson_edits import change_lesson, delete_lesson
from tallycam.attendance.schedule.lessons import list_lessons
from tallycam.attendance.schedule.spreadsheet_cells import parse_day_names, parse_lesson_times
from tallycam.attendance.schedule.timetable import delete_series, list_series
from tests.support.databases import only_sqlite
from tests.support.groups import import_groups, lesson_labels, take_by_hand

TERM = Period(date(2021, 3, 1), date(2021, 3, 14))
HEADER = "Course,Day,Start,End,Room,Group"


def read(register, *rows, header=HEADER, period=TERM, **options):
    return tallycam.import_timetable(register.file("\n".join([header, *rows]), "times.csv"), period=period, **options)


def test_rows_give_lessons_throughout_the_term_and_again_change_nothing(register):
    import_groups(register, a="Lab A", b="Lab B")
    rows = ("C,Mon,09:00,10:30,A1,", 'c,Tues,2pm,16.00,L1,"lab a, Lab B"')
    preview = read(register, *rows, dry_run=True)
    assert (len(preview.added), lesson_labels()) == (6, [])
    read(register, *rows, expect=preview.preview)
    assert lesson_labels()[:3] == ["03-01 09:00", "03-02 14:00 (Lab A)", "03-02 14:00 (Lab B)"]
    first = list_lessons("C")[0]
    assert (first.room, first.ends_at - first.starts_at) == ("A1", timedelta(minutes=90))
    assert read(register, *rows).unchanged == 6


@only_sqlite
def test_a_changed_row_asks_and_then_spares_what_was_held(register):
    import_groups(register, a="Lab A", b="Lab B")
    read(register, "C,Mon,09:00,10:00,L1,Lab A", "C,Mon,09:00,10:00,L2,Lab B")
    take_by_hand("2021-03-01", "Lab A", "a")
    rows = ("C,Mon,11:00,12:00,L1,Lab A", "C,Wed,09:00,10:00,L2,Lab B")
    with pytest.raises(WouldDuplicateError):
        read(register, *rows)
    read(register, *rows, correct=True)
    wanted = ["03-01 09:00 (Lab A)", "03-03 09:00 (Lab B)", "03-08 11:00 (Lab A)", "03-10 09:00 (Lab B)"]
    assert lesson_labels() == wanted
    assert not read(register, *rows).added and lesson_labels() == wanted
    assert not read(register, rows[0], correct=True).removed  # One group's file says nothing of another's.


@only_sqlite
def test_what_was_changed_or_deleted_by_hand_stays_so(register):
    import_groups(register, a="Lab A", b="Lab B")
    read(register, row := "C,Mon,09:00,10:00,L1,Lab A;Lab B")
    delete_lesson("C", "2021-03-01", group="Lab A")
    change_lesson("C", "2021-03-08", group="Lab B", starts="2021-03-09T10:00")
    read(register, row)
    assert lesson_labels() == ["03-01 09:00 (Lab B)", "03-08 09:00 (Lab A)", "03-09 10:00 (Lab B)"]
    delete_series("C", list_series("C")[0].number)
    assert len(read(register, row).added) == 4


@only_sqlite
@pytest.mark.parametrize(
    ("header", "row", "wanted"),
    [
        ("Course,Date,Time", "C,2021-03-04,09:00 - 10:00", ["03-04 09:00"]),
        ("Course;Day;From;To", "C;04.03.2021;9.00;10.00", ["03-04 09:00"]),
        ("Course,Day,Start,Minutes,From,To", "C,Mon/Wed,0900,45,2021-03-02,2021-03-08", ["03-03 09:00", "03-08 09:00"]),
        ("Course,Day,Start,End,From,To,Weeks", "C,Fri,9,10,2021-03-01,2021-03-21,odd", ["03-05 09:00", "03-19 09:00"]),
        ("Course,Day,Time,From,To,Weeks", "C,Sun-Mon,9-10,2021-02-28,2021-03-21,1", ["02-28 09:00", "03-01 09:00"]),
        ("Course,Date,Time", "C,2021-03-04,2-4pm\nC,2021-03-05,11-1pm", ["03-04 14:00", "03-05 11:00"]),
        ("Course,Start Date,Start Time,End Date,End Time", "C,2021-03-04,06:30,2021-03-04,08:00", ["03-04 06:30"]),
        ("Course,Date,Time,Group", "C,2021-03-04,9-10,All groups", ["03-04 09:00"]),
    ],
)
def test_other_layouts(register, header, row, wanted):
    assert "New courses" in read(register, row, header=header, period=Period()).notices[-1]
    assert lesson_labels() == wanted


@only_sqlite
def test_a_workbook_with_real_times_and_named_columns(register, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "times.xlsx") as book:
        sheet, as_time = book.add_worksheet(), book.add_format({"num_format": "hh:mm"})
        sheet.write_row(1, 0, ["Tag", "Von", "End"])
        sheet.write(2, 0, "Thursday")
        sheet.write_datetime(2, 1, time(9, 20), as_time)
        sheet.write(2, 2, 0.5)
    reading = Reading({"day": "Tag", "start": "Von"})
    tallycam.import_timetable(tmp_path / "times.xlsx", course="C", period=TERM, reading=reading)
    assert [f"{lesson.label} {lesson.ends_at:%H:%M}" for lesson in list_lessons()][1] == "2021-03-11 09:20 12:00"


@only_sqlite
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("C,Mon,2:00,3:00,,", "line 3: '2:00' could be morning or afternoon"),
        ("C,Mon,11:00,09:00,,", "line 3: a lesson cannot last"),
        ("C,Mon,02:00:00,03:30:00,,", "could be morning or afternoon"),  # as a workbook holds 2:00
        ("C,Mon,0.125,0.1875,,", "could be morning or afternoon"),
        ("C,Mon,07:00,9pm,,", "cannot last"),
        ("C,T,09:00,10:00,,", "not a day of the week"),
        ("C,Mon,09:00,,,", "when the lesson ends"),
        (",Mon,09:00,10:00,,", "names no course"),
        ("C,03/04/2021,09:00,10:00,,", "could be"),
        ("C,Mon,09:00,10:00,,Lab Z", "has no group 'Lab Z'. It has: Lab A"),
    ],
)
def test_a_doubtful_row_stops_the_whole_import(register, row, cause):
    import_groups(register, a="Lab A")
    with pytest.raises(tallycam.TallycamError, match=cause):
        read(register, "C,Fri,09:00,10:00,,", row)
    assert lesson_labels() == []


@only_sqlite
@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [("Weeks", "2-8", "names week 8, but the term has only 2"), ("Frequency", "Fortnightly", "are not weeks")],
)
def test_weeks_that_do_not_fit_the_term_are_refused(register, column, cell, cause):
    with pytest.raises(FileError, match=cause):
        read(register, f"C,Mon,9-10,{cell}", header=f"Course,Day,Time,{column}")


@only_sqlite
def test_several_sections_are_not_taken_for_the_whole_course_unasked(register):
    rows, header = ("C,Mon,9-10,A", "D,Mon,9-10,B", "C,Tue,9-10,B"), "Course,Day,Time,Section"
    with pytest.raises(FileError, match="line 4: its course has several sections"):
        read(register, *rows, header=header)
    for columns, label in (({"group": "Section"}, "09:00 (A)"), ({"section": ""}, "09:00")):
        assert read(register, *rows, header=header, reading=Reading(columns), dry_run=True).added[0].endswith(label)


@only_sqlite
def test_a_row_for_one_date_cancels_that_weeks_lesson(register):
    read(register, "C,Mon,9-10,", "C,2021-03-08,9-10,Cancelled", header="Course,Day,Time,Status")
    assert [lesson.cancelled for lesson in list_lessons("C")] == [False, True]


@only_sqlite
def test_the_command_says_how_to_answer_an_overlap(register, command):
    read(register, "C,Mon,09:00,10:00,,")
    file = register.file(f"{HEADER}\nC,Mon,09:30,10:30,,", "later.csv")
    printed = command("timetable", "import", file, "--from", "2021-03-01", "--to", "2021-03-14", fails=True)
    assert "Nothing was changed" in printed.err and "Add --correct" in printed.err


@only_sqlite
def test_weekdays_need_a_term(register):
    with pytest.raises(FileError, match="term's first and last days"):
        read(register, "C,Mon,09:00,10:00,,", period=Period())


@given(
    st.integers(6 * 60, 12 * 60 - 1), st.integers(1, 600), st.sampled_from(["%H:%M", "%I:%M %p", "%H%M", "%H:%M:%S"])
)
def test_every_way_to_write_a_time_gives_that_time(start, minutes, pattern):
    first, last = (time(*divmod(minute, 60)) for minute in (start, start + minutes))
    assert parse_lesson_times(f"{first:{pattern}}", f"{last:{pattern}}", "") == (first, timedelta(minutes=minutes))


def test_ranges_of_days():
    assert parse_day_names("Mon - Wed, Fri") == {0, 1, 2, 4}
    assert parse_day_names("Sun to Tues.") == {6, 0, 1}
