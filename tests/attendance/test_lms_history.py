import tallycam
from tallycam.attendance.people import set_person


def test_marks_are_sent_again_under_a_corrected_id(register):
    register.course("ab")
    register.call("2026-03-02T09:00", "ab")
    tallycam.export_moodle("C")
    set_person("a", new_id="a1")
    set_person("b", name="Ben")
    assert list(tallycam.export_moodle("C", changed=True).files.values()) == ["idnumber,status\na1,P\n"]
