import tallycam
from tallycam.attendance.people.details import set_person
from tallycam.attendance.schedule.lessons import add_lesson


def test_marks_are_sent_again_under_a_corrected_id(register):
    register.course("ab")
    register.call("2026-03-02T09:00", "ab")
    tallycam.export_moodle("C")
    set_person("a", new_id="a1")
    set_person("b", name="Ben")
    assert list(tallycam.export_moodle("C", changed=True).files.values()) == ["idnumber,status\na1,P\n"]


def test_marks_are_sent_again_under_an_email_that_a_roster_corrects(register):
    tallycam.import_roster(register.file("id,email\na,a@old.example\nb,b@x.example\n"), course="C")
    register.call("2026-03-02T09:00", "ab")
    tallycam.export_moodle("C", identity="email")
    tallycam.import_roster(register.file("id,name,email\na,Ada,a@x.example\nb,Ben,b@x.example\n"), course="C")
    files = tallycam.export_moodle("C", changed=True, identity="email").files
    assert list(files.values()) == ["email,status\na@x.example,P\n"]


def test_an_excuse_in_advance_keeps_nobody_out_of_the_terms_canvas_file(register):
    register.course("abc")
    register.call("2026-03-02T09:00", "ab")
    add_lesson("C", "2026-03-09T09:00")
    tallycam.mark("C", "2026-03-09T09:00", "excused", "a")
    export = tallycam.export_canvas("C")
    assert next(iter(export.files.values())).splitlines()[2:] == ["a,,a,,,1", "b,,b,,,1", "c,,c,,,0"]
    assert export.notices[-1].endswith("undecided: 2026-03-09 09:00.")
    tallycam.mark("C", "2026-03-09T09:00", "present", rest=True)
    later = tallycam.export_canvas("C", changed=True)
    assert next(iter(later.files.values())).splitlines()[2:] == ["a,,a,,,EX", "b,,b,,,1", "c,,c,,,1"]
