import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.corrections import undo_roll_call
from tallycam.attendance.lessons import add_lesson
from tallycam.attendance.policy import change_setting

AT = "2027-03-01T09:00"


@pytest.fixture(autouse=True)
def _marks(register):
    rows = 'id,name,email,username\na,"Abara, Ada",a@x.example,ada\nb,=Ben,b@x.example,\nc,,,\nd,,,\ne,,,\n'
    tallycam.import_roster(register.file(rows), course="C")
    register.call(AT, "a", review="d", by_hand="e")
    register.call("2027-03-01T09:30", "b", by_hand="e")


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
    register.call("2027-03-08T09:00", "abd", by_hand="e")
    tallycam.mark("C", "2027-03-08", "excused", "c")
    assert text(tallycam.export_canvas("C")).splitlines() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Attendance 2027-03-01 09:00,Attendance 2027-03-08 09:00",
        "Points Possible,,,,,1,1",
        '"Abara, Ada",,a,ada,,1,1',
        "'=Ben,,b,,,0.8,1",
        "c,,c,,,0,EX",
        "d,,d,,,,1",
    ]
    totals = [line.split(",")[-1] for line in text(tallycam.export_canvas("C", total=True)).splitlines()]
    assert totals == ["Attendance", "100", "100.0", "90.0", "0.0", "100.0"]
    tallycam.mark("C", AT, "present", "d")
    assert text(tallycam.export_canvas("C", changed=True)).splitlines()[1:] == ["Points Possible,,,,,1", "d,,d,,,1"]


def test_what_changed_since_the_last_export(register, tmp_path):
    number = register.call("2027-03-08T09:00", "abcde")
    with pytest.raises(TallycamError, match="one file for each lesson"):
        tallycam.export_moodle("C", changed=True)
    written = tallycam.export_moodle("C", changed=True, out=tmp_path / "term").written
    assert [path.name for path in written] == ["C_2027-03-01_0900.csv", "C_2027-03-08_0900.csv"]
    assert tallycam.export_moodle("C", changed=True).files == {}
    assert tallycam.export_canvas("C", changed=True).files
    undo_roll_call(number)
    assert any("clear them in the LMS: a, b" in notice for notice in tallycam.export_moodle("C", changed=True).notices)


def test_a_failed_export_is_not_remembered(register):
    with pytest.raises(TallycamError, match="cannot be written"):
        tallycam.export_moodle("C", AT, out=register.file("x", "file") / "marks.csv")
    assert "a,P" in text(tallycam.export_moodle("C", changed=True))


def test_a_lesson_with_no_roll_exports_nothing():
    add_lesson("C", "2027-04-01T09:00")
    with pytest.raises(TallycamError, match="No roll has been taken"):
        tallycam.export_moodle("C", "2027-04-01")
