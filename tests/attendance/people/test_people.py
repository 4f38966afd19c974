import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.reports.lists import roster_list

AT = "2021-03-01T09:00"


def test_forgetting_leaves_no_trace_in_the_file(register, database, command):
    rows = [f"pupil-{n:04},Name-{n:04}-x,mail-{n:04}@x.example" for n in range(600)]
    tallycam.import_roster(register.file("\n".join(["id,name,email", *rows[::-1]])), course="C")
    register.call(AT, ["pupil-0300"])
    tallycam.mark("C", AT, "excused", "pupil-0300", note="note-0300")
    set_person("pupil-0300", new_id="other-0300")
    tallycam.export_moodle("C", AT)
    assert "add --yes" in command("forget", "other-0300", fails=True).err
    command("forget", "other-0300", "--yes")
    content = database.content()
    assert b"-0300" not in content and b"-0301" in content
    assert len(register.marks(AT)) == 599


def test_renaming_keeps_the_marks(register):
    register.course("ab")
    register.call(AT, "a")
    set_person("a", new_id="z", name="Zoë")
    assert register.grid() == {"b": "A", "z": "P"}
    with pytest.raises(TallycamError, match="already has the id") as refusal:
        set_person("b", new_id="z")
    assert "person merge" in refusal.value.message


def test_merging_keeps_the_better_of_each_mark(register):
    tallycam.import_roster(register.file("id,name,course\na,,C\nb,Ada,C\nb,Ada,D"))
    for day, present in {"01": "a", "08": "b", "15": "", "22": "a"}.items():
        register.call(f"2021-03-{day}T09:00", present)
    register.call(AT, "b", course="D")
    tallycam.mark("C", "2021-03-15", "excused", "b")
    merge_people("b", "a")
    assert (register.grid(), register.grid("D")) == ({"a": "PPEP"}, {"a": "P"})
    assert [row[:2] for row in roster_list().table.rows] == [["a", "Ada"]]


def test_marking_a_duplicate_absent_does_not_cost_the_real_person(register):
    register.course("ab")
    register.call(AT, "a")
    tallycam.mark("C", AT, "absent", "b")
    merge_people("b", "a")
    assert register.grid() == {"a": "P"}


def test_merged_faces_hang_on_the_last_word(enrolled, stored):
    merge_people("b", "a")
    assert len(stored("templates")) == 4 and len(set(stored("templates", "consent_id"))) == 3
    tallycam.withdraw_consent("c")
    merge_people("c", "a")
    assert len(stored("templates")) == 1
