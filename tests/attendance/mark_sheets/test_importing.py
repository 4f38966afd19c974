"""Past marks, from a plain grid and from Moodle's export."""

import json
from datetime import date
from types import SimpleNamespace

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam import FileError, OutdatedPreviewError, Reading
from tallycam.attendance.mark_sheets import importing
from tallycam.attendance.mark_sheets.grid import read_grid
from tallycam.attendance.people.courses import join_course
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson, list_lessons
from tallycam.store.changes import changing
from tallycam.store.retention import RETENTION, begin_erasure
from tallycam.store.rows import write_fact

ROSTER = "id,name,email,group\n1,Ada Abara,ada@school.example,Lab 1\n2,Bo Berg,bo@school.example,Lab 10\n"
MOODLE = """Course\tBiology
Group\tAll participants

Last name\tFirst name\tStudent ID\tEmail address\t2 Mar 2026 9.00AM All students\t\t3 Mar 2026 2.00PM Lab 10 Cells\t\t\
4 Mar 2026 9.00AM All students\t\tP\tL\tE\tA\tTaken sessions\tPoints\tPercentage
Abara\tAda\t2\tADA@school.example\tL (1/2)\tBus\t\t\t?\t\t0\t1\t0\t0\t1\t1\t50.0
Berg\tBo\t1\tbo@school.example\tUser enrolment starts 03.03.2026\t\tA (0/2)\t\t?\t\t0\t0\t0\t1\t1\t0\t0.0
"""
on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def load(register):
    tallycam.import_roster(register.file(ROSTER), course="C")
    return lambda text, **options: tallycam.import_mark_sheet(register.file(text, "marks.csv"), course="C", **options)


def labels():
    return [lesson.label for lesson in list_lessons("C")]


def test_a_grid_is_previewed_and_then_imported_once(load, register, command):
    add_lesson("C", "2026-03-02T09:00")
    sheet = register.file(
        "Student ID,Name,2026-03-02,2026-03-05,Total\n01,Ada Abara,p,A,1\n2,Bo Berg,L,,1\n9,Zed,P,P,2\n"
    )
    arguments = ("mark-sheet", "import", sheet, "--course", "C")
    preview = json.loads(command(*arguments, "--dry-run", "--json").out)
    assert preview["imported"] == {"present": 1, "late": 1, "absent": 1} and labels() == ["2026-03-02 09:00"]
    assert [row["what"] for row in preview["skipped"]] == ["Zed (9)"]
    assert "the file lacks: 1" in command(*arguments, "--expect", preview["preview"]).err
    assert register.grid() == {"1": "PA", "2": "L."} and len(labels()) == 2
    assert "Nothing to change" in command(*arguments).out


@on_sqlite
def test_moodles_own_ids_are_not_taken_for_the_schools(load):
    assert load(MOODLE).new_lessons == ["2026-03-02 09:00", "2026-03-03 14:00 (Lab 10)"]
    first, lab = tallycam.sheet("C", "2026-03-02").marks, tallycam.sheet("C", "2026-03-03").marks
    assert (first["1"].status, first["1"].note, lab["2"].status) == ("late", "Bus", "absent")
    with pytest.raises(FileError, match="Moodle's own Student ID"):
        load(MOODLE.replace("Email address", "Department"))
    with pytest.raises(FileError, match="a group that C does not have"):
        load(MOODLE.replace("Lab 10", "Lab 3"))
    with pytest.raises(FileError, match="full points"):
        load(MOODLE.replace("A (0/2)", "A (2/2)"))


@on_sqlite
def test_a_day_goes_to_the_lesson_of_each_students_group(load):
    for group in ("Lab 1", "Lab 10"):
        add_lesson("C", "2026-03-02T09:00", group=group)
    assert load("id,2026-03-02\n1,P\n2,A\n").lessons == labels()
    add_lesson("C", "2026-03-02T14:00")
    with pytest.raises(FileError, match="could be any of"):
        load("id,2026-03-02\n1,P\n")


@on_sqlite
def test_marks_made_here_are_kept_unless_replaced(load, register):
    register.call("2026-03-02T09:00", present="1", by_hand="2")
    sheet = "id,2026-03-02\n1,A\n2,A\n"
    preview = load(sheet, dry_run=True)
    assert len(load(sheet).kept) == 1 and register.grid() == {"1": "P", "2": "A"}
    with pytest.raises(OutdatedPreviewError):
        load(sheet, expect=preview.preview)
    assert len(load("id,2026-03-02\n2,E\n").replaced) == 1  # A corrected sheet replaces what it imported.
    load(sheet, replace=True)
    assert register.grid() == {"1": "A", "2": "A"}


@pytest.mark.slow
def test_others_write_during_a_large_import_and_an_interrupted_one_can_be_finished(load, register, monkeypatch):
    add_lesson("C", "2026-03-03T09:00")
    sheet, pauses = "id,2026-03-02,2026-03-03,2026-03-04\n1,P,A,P\n2,A,A,L\n", []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 2:
            tallycam.mark("C", "2026-03-03", "late", "1")
        if len(pauses) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(importing, "_MARKS_PER_TRANSACTION", 2)
    monkeypatch.setattr(importing, "time", SimpleNamespace(sleep=pause))
    with pytest.raises(KeyboardInterrupt):
        load(sheet)
    assert register.grid() == {"1": "PL", "2": "AA"} and len(labels()) == 2
    assert load(sheet).imported == {"present": 1, "late": 1}
    assert register.grid() == {"1": "PLP", "2": "AAL"}


@on_sqlite
@pytest.mark.slow
def test_leave_excuses_an_imported_absence(load, register, command):
    register.call("2026-03-03T09:00", present="2", by_hand="1")
    command("mark", "excused", "1", "--from", "2026-03-01", "--to", "2026-03-04")
    load("id,2026-03-02,2026-03-03,2026-03-04,2026-03-05\n1,A,A,P,A\n2,A,P,P,P\n")
    assert register.grid() == {"1": "EEPA", "2": "APPP"}


@on_sqlite
def test_marks_that_would_be_erased_at_once_are_refused(load):
    with changing(None, "registrar") as change:
        write_fact(change.db, RETENTION, 365)
        begin_erasure(change.db, date(2026, 3, 3))
    with pytest.raises(tallycam.TallycamError, match="before 2026-03-03 are no longer kept"):
        load("id,2026-03-02,2026-03-04\n1,P,P\n")


@on_sqlite
def test_only_attending_shows_that_someone_had_joined(load, register):
    join_course("C", ["1", "2"], period=tallycam.Period(date(2026, 3, 4)))
    add_lesson("C", "2026-03-05T09:00")
    cancel_lesson("C", "2026-03-05")
    changes = load("id,2026-03-01,2026-03-02,2026-03-03,2026-03-04,2026-03-05\n1,,A,P,P,P\n2,A,A,A,P,A\n")
    assert register.grid() == {"1": "APP", "2": "..P"}
    assert (len(changes.backdated), len(changes.skipped), len(labels())) == (1, 4, 4)


@on_sqlite
@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,02/03/2026\n1,P\n", "could be 02 March or 03 February"),
        ("id,2026-03-02,9-Mar\n1,P,A\n", "not a day with its year"),
        ("id,2026-03-02,\n1,P,A\n", "not a day with its year"),
        ("id,2026-02-30\n1,P\n", "not a day"),
        ("id,2026-03-02 25:00\n1,P\n", "not a day or a time"),
        ("id,2026-03-02\n1,P\n2,X\n", "line 3.*'X' is not one of the usual marks"),
        ("id,2026-03-02\n1,P\n01,A\n", "both about Ada"),
        ("id,2026-03-02,2026-03-02\n1,P,A\n", "different marks"),
        ("id,2026-03-02,2150-03-02\n1,P,A\n", "in the future"),
        ("id,2026-03-02\n7,P\n", "nobody who is on C"),
        ("id,name\n1,Ada\n", "no column that is headed by a day"),
    ],
)
def test_an_unclear_sheet_changes_nothing(load, text, message):
    with pytest.raises(FileError, match=message):
        load(text)
    assert not labels()


@on_sqlite
def test_a_workbook_with_dates_and_other_marks(load, register, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "marks.xlsx", {"default_date_format": "d-mmm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(
            [["Autumn"], ["Email", date(2026, 3, 2), date(2026, 3, 3)], ["bo@school.example", "/", "H"]]
        ):
            sheet.write_row(number, 0, row)
    tallycam.import_mark_sheet(tmp_path / "marks.xlsx", course="C", meanings={"/": "present", "h": "none"})
    assert register.grid()["2"] == "P" and labels() == ["2026-03-02 00:00"]


@on_sqlite
def test_a_later_timetable_takes_over_the_lessons(load, register, command):
    load("id,2026-03-02\n1,P\n2,A\n")
    command("timetable", "weekly", "mon", "09:00", "--course", "C", "--from", "2026-03-01", "--to", "2026-03-10")
    assert labels() == ["2026-03-02 09:00", "2026-03-09 09:00"]
    assert register.marks("2026-03-02T09:00") == {"1": "present", "2": "absent"}


@given(
    st.datetimes().map(lambda moment: moment.replace(2026, day=min(moment.day, 28), second=0, microsecond=0, fold=0)),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M", "%d %b %Y %I.%M%p Lab", "%d.%m.%Y %H.%M", "%a %d/%m/%y %H:%M", "%B %d, %Y %I:%M %p"]
    ),
)
def test_a_header_gives_its_time(moment, pattern):
    content = f"id\t{moment:{pattern}}\n1\tP\n".encode()
    assert read_grid("marks.csv", content, Reading(day_first=True), {}, "P,L,E,A").columns[0].when == moment
