import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.marks.roll_call_edits import undo_roll_call
from tallycam.attendance.people.courses import join_course
from tallycam.attendance.people.details import set_person
from tallycam.attendance.policy import change_setting
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson

AT = "2021-03-01T09:00"


@pytest.fixture(autouse=True)
def _marks(register):
    rows = 'id,name,email,username\na,"Abara, Ada",a@x.example,ada\nb,=Ben,b@x.example,\nc,,,\nd,,,\ne,,,\n'
    tallycam.import_roster(register.file(rows), course="C")
    register.call(AT, "a", review="d", by_hand="e")
    register.call("2021-03-01T09:30", "b", by_hand="e")


def text(export):
    (only,) = export.files.values()
    return only


def test_undecided_marks_are_left_out_with_a_notice():
    export = tallycam.export_moodle("C", AT)
    assert text(export) == "idnumber,status\na,P\nb,L\nc,A\n"
    assert [notice.split(", ")[1] for notice in export.notices] == [
        "still in review: d",
        "still to be marked by hand: e",
    ]


def test_acronyms_and_identity():
    change_setting("moodle-acronyms", "O,Sp,U,Nb")
    export = tallycam.export_moodle("C", AT, identity="email")
    assert text(export) == "email,status\na@x.example,O\nb@x.example,Sp\n"
    assert export.notices[-1] == "Left out, with no email of their own: c"
    assert text(tallycam.export_moodle("C", changed=True, acronyms="P,L,E,A")) == "idnumber,status\nc,A\n"
    for wrong in ({"identity": "id"}, {"acronyms": "P,A"}):
        with pytest.raises(TallycamError):
            tallycam.export_moodle("C", AT, **wrong)


def test_canvas(register):
    register.call("2021-03-08T09:00", "abd", by_hand="e")
    tallycam.mark("C", "2021-03-08", "excused", "c")
    term = tallycam.export_canvas("C")
    assert "a blank would clear a grade in Canvas: d." in term.notices[-1]
    assert text(term).splitlines() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Attendance 2021-03-01 09:00,Attendance 2021-03-08 09:00",
        "Points Possible,,,,,1,1",
        '"Abara, Ada",,a,ada,,1,1',
        "'=Ben,,b,,,0.8,1",
        "c,,c,,,0,EX",
    ]
    totals = [line.split(",")[-1] for line in text(tallycam.export_canvas("C", total=True)).splitlines()]
    assert totals == ["Attendance", "100", "100.0", "90.0", "0.0", "100.0"]
    tallycam.mark("C", AT, "present", "d")
    assert text(tallycam.export_canvas("C", changed=True)).splitlines()[1:] == ["Points Possible,,,,,1,1", "d,,d,,,1,1"]


def test_canvas_excuses_the_lessons_before_someone_joined(register):
    set_person("f", add=True)
    register.call("2021-03-08T09:00", "abcde")
    join_course("C", "f")
    tallycam.mark("C", "2021-03-08", "late", "f")
    assert text(tallycam.export_canvas("C")).splitlines()[-1] == "f,,f,,,EX,0.8"


def test_a_canvas_total_is_sent_again_when_a_lesson_is_cancelled(register):
    register.call("2021-03-08T09:00", "abcde")
    assert "c,,c,,,50.0" in text(tallycam.export_canvas("C", total=True))
    cancel_lesson("C", "2021-03-08")
    again = tallycam.export_canvas("C", total=True, changed=True)
    assert "c,,c,,,0.0" in text(again) and again.notices[0].endswith("clear them in the LMS: d, e")


@pytest.mark.parametrize("export", [tallycam.export_moodle, tallycam.export_canvas])
def test_marks_to_clear_are_listed_until_they_are_cleared_or_marked_again(register, tmp_path, export):
    def to_clear(**options):
        notices = export("C", changed=True, out=tmp_path, **options).notices
        return [notice.rpartition(": ")[2] for notice in notices if "clear them in the LMS" in notice]

    number = register.call("2021-03-08T09:00", "abc", by_hand="de")
    assert to_clear() == []
    undo_roll_call(number)
    assert to_clear(cleared=True) == to_clear() == to_clear(at="2021-03-08") == ["a, b, c"]
    tallycam.mark("C", "2021-03-08", "present", "a")
    assert text(export("C", changed=True)).splitlines()[-1] in ("a,P", '"Abara, Ada",,a,ada,,1')
    assert to_clear() == ["b, c"]
    assert to_clear(cleared=True) == to_clear() == []


def test_what_changed_since_the_last_export(register, tmp_path):
    number = register.call("2021-03-08T09:00", "abcde")
    with pytest.raises(TallycamError, match="one file for each lesson"):
        tallycam.export_moodle("C", changed=True)
    written = tallycam.export_moodle("C", changed=True, out=tmp_path / "term").written
    assert [path.name for path in written] == ["C_2021-03-01_0900.csv", "C_2021-03-08_0900.csv"]
    assert tallycam.export_moodle("C", changed=True).files == {}
    assert tallycam.export_canvas("C", changed=True).files
    undo_roll_call(number)
    assert any("clear them in the LMS: a, b" in notice for notice in tallycam.export_moodle("C", changed=True).notices)


def test_a_failed_export_is_not_remembered(register):
    with pytest.raises(TallycamError, match="cannot be written"):
        tallycam.export_moodle("C", AT, out=register.file("x", "file") / "marks.csv")
    assert "a,P" in text(tallycam.export_moodle("C", changed=True))


def test_a_lesson_with_no_roll_exports_nothing():
    add_lesson("C", "2021-04-01T09:00")
    with pytest.raises(TallycamError, match="No roll has been taken"):
        tallycam.export_moodle("C", "2021-04-01")
