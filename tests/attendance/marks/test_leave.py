import json
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tallycam
from tallycam import TallycamError
from tallycam.attendance.marks.leave import end_leave, give_leave, list_leave, take_back_leave
from tallycam.attendance.marks.roll_call_edits import undo_roll_call
from tallycam.attendance.marks.sheet_edits import mark_on_sheet
from tallycam.attendance.marks.undo import undo_marks
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.people.merge_undo import unmerge_person
from tallycam.attendance.reports.personal_data import export_person
from tallycam.attendance.schedule.lesson_edits import change_lesson, delete_lesson
from tallycam.attendance.schedule.lessons import add_lesson, list_lessons
from tallycam.attendance.schedule.timetable import add_weekly
from tallycam.store.site import Site
from tests.support.databases import only_sqlite

MON, TUE, WED = "2026-03-02", "2026-03-03", "2026-03-04"


def test_leave_excuses_absences_in_every_course_and_taking_it_back_restores_them(register, stored):
    register.course("abc")
    register.course("ab", "D")
    register.call(f"{MON}T09:00", present="b")
    register.call(f"{TUE}T09:00", present="a")
    register.call(f"{WED}T09:00")
    add_lesson("D", f"{MON}T12:00")
    add_lesson("D", f"{TUE}T12:00")
    tallycam.mark("D", MON, "absent", "a", note="No word", by="Ada")
    before = sorted(stored("marks"))
    [leave] = give_leave("a", MON, TUE)
    assert (leave.excused, leave.attended) == (3, 1)
    assert register.grid() == {"a": "EPA", "b": "PAA", "c": "AAA"} and register.grid("D")["a"] == "EE"
    assert tallycam.term_grid("C").table.rows[0][-1] == 0.5
    assert "a,E" in next(iter(tallycam.export_moodle("C", MON).files.values()))
    assert "a,,a,,,EX" in next(iter(tallycam.export_canvas("C", MON).files.values()))
    take_back_leave(leave.number)
    assert sorted(stored("marks")) == before and not list_leave()
    assert "a,A" in next(iter(tallycam.export_moodle("C", MON, changed=True).files.values()))


def test_it_covers_what_is_added_later_and_does_not_pin_the_timetable(register, stored):
    register.course("ab")
    give_leave("a", "2090-03-06", "2090-03-12")
    give_leave("b", "2090-03-06", "2090-03-06", course="C")
    add_weekly("D", ["mon"], "12:00", "2090-03-06", "2090-03-13")
    register.course("ab", "D")
    add_weekly("C", ["mon", "tue"], "09:00", "2090-03-06", "2090-03-13")
    assert register.grid() == {"a": "EE", "b": "E."} and register.grid("D") == {"a": "E", "b": "."}
    change_lesson("C", "2090-03-07", starts="2090-03-20")
    delete_lesson("C", "2090-03-06")
    register.course("b", "D", drop=True)
    assert not stored("marks")


@only_sqlite
def test_whoever_turns_up_is_present_and_a_doubtful_face_is_still_reviewed(register):
    register.course("abcd")
    give_leave(list("abc"), MON, MON)
    number = register.call(f"{MON}T09:00", present="a", review="b")
    assert register.marks(MON) == {"a": "present", "b": "review", "c": "excused", "d": "absent"}
    tallycam.mark("C", MON, "absent", "b")
    assert register.marks(MON)["b"] == "excused" and tallycam.sheet("C", MON).marks["b"].on_leave
    tallycam.mark("C", MON, "camera", "b")
    undo_roll_call(number)
    assert not list_lessons("C")


@only_sqlite
def test_undoing_a_mark_does_not_turn_leave_into_a_lasting_excuse(register):
    register.course("a")
    lesson = add_lesson("C", f"{MON}T09:00")
    tallycam.mark("C", MON, "absent", "a")
    [leave] = give_leave("a", MON, MON)
    undo_marks(lesson, mark_on_sheet(Site(), lesson, "present", ["a"], by="Ada").undo_token)
    assert register.marks(MON) == {"a": "excused"}
    take_back_leave(leave.number)
    assert register.marks(MON) == {"a": "absent"}


@only_sqlite
def test_a_kiosks_absence_at_the_lessons_end_respects_leave(register, database):
    register.course("a")
    register.call(f"{MON}T09:00", by_hand="a")
    [leave] = give_leave("a", MON, MON)
    database.run("UPDATE marks SET absent_at_end = true")
    assert register.marks(MON) == {"a": "excused"}
    take_back_leave(leave.number)
    assert register.marks(MON) == {"a": "absent"}


def test_leave_follows_a_merge_and_its_undo(register):
    register.course("ab")
    add_lesson("C", f"{MON}T09:00")
    add_lesson("C", f"{TUE}T09:00")
    tallycam.mark("C", MON, "absent", "b")
    give_leave("a", MON, TUE)
    merge_people("a", "b", anyway=True)
    assert register.grid() == {"b": "EE"} and [leave.person.code for leave in list_leave()] == ["b"]
    unmerge_person("a")
    assert register.grid() == {"a": "EE", "b": "A."} and [leave.person.code for leave in list_leave()] == ["a"]


def test_its_reason_is_private_and_is_exported_backed_up_and_erased(register, database, tmp_path):
    register.course("ab")
    register.call(f"{MON}T09:00")
    give_leave("a", MON, TUE, reason="Chickenpox")
    assert b"Chickenpox" not in database.content()
    export_person("a", tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert json.loads(archive.read("data.json"))["tables"]["Leave"][0]["Reason"] == "Chickenpox"
    saved = tallycam.backup(tmp_path / "backup", key=tmp_path / "key")
    take_back_leave(list_leave()[0].number)
    tallycam.restore(saved.file, replace=True)
    assert list_leave("a")[0].reason == "Chickenpox" and register.marks(MON)["a"] == "excused"
    tallycam.forget("a")
    assert not database.run("SELECT * FROM leaves")


@only_sqlite
def test_the_commands(register, command):
    register.course("ab")
    register.course("b", "D")
    register.call(f"{MON}T09:00")
    register.call(f"{TUE}T09:00")
    for _ in range(2):
        printed = command("mark", "excused", "a", "--from", MON, "--to", TUE, "--note", "Flu").out
        assert printed == f"Leave 1: a from {MON} until {TUE}, in every course. Lessons excused so far: 2.\n"
    assert "stays excused" in command("mark", "absent", "a", "--course", "C", "--at", MON).err
    command("leave", "end", "1", "--to", MON)
    [row] = json.loads(command("leave", "list", "a", "--json").out)["tables"]["Leave"]
    assert (row["To"], row["Excused"], row["Reason"]) == (MON, 1, "Flu")
    assert "Flu" not in command("log").out + command("report", "student", "a").out
    command("leave", "undo", "1")
    assert register.grid()["a"] == "AA"
    for words, cause in {
        f"mark present a --from {MON} --to {TUE}": "Give leave as",
        f"mark excused a --from {MON}": "Give leave as",
        f"mark excused --from {MON} --to {TUE}": "whom",
        f"mark excused a --from {TUE} --to {MON}": "lies before",
        f"mark excused a --from {MON} --to 2062-03-02": "two years",
        f"mark excused b a --from {MON} --to {TUE} --course D": "not on D",
        "mark excused a": "--course and --at",
        "leave undo 1": "no leave 1",
    }.items():
        assert cause in command(*words.split(), fails=True).err
    assert not list_leave()


DAYS = st.sampled_from([MON, TUE, WED])
STEPS = st.one_of(
    st.tuples(st.just("leave"), DAYS, DAYS),
    st.tuples(st.just("call"), DAYS, st.sampled_from(["present", "review", "by_hand", "absent"])),
    st.tuples(st.just("mark"), DAYS, st.sampled_from(["present", "absent", "excused", "camera"])),
)


@pytest.mark.slow
@only_sqlite
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=3, max_size=8))
def test_someone_on_leave_differs_from_their_double_only_by_excuses(register, database, steps):
    for table in ("leaves", "marks", "findings", "crops", "roll_calls", "lessons"):
        database.run(f"DELETE FROM {table}")
    register.course("ab")
    add_weekly("C", ["mon", "tue", "wed"], "09:00", MON, WED)
    leave_days = set()
    for kind, day, value in steps:
        if kind == "leave":
            give_leave("a", *sorted((day, value)))
            leave_days |= {other for other in (MON, TUE, WED) if min(day, value) <= other <= max(day, value)}
        elif kind == "call":
            register.call(f"{day}T09:00", **({} if value == "absent" else {value: "ab"}))
        else:
            tallycam.mark("C", day, value, ["a", "b"])
    for day in (MON, TUE, WED):
        marks = register.marks(day)
        assert marks["a"] == ("excused" if day in leave_days and marks["b"] in {"absent", "by_hand"} else marks["b"])
    for leave in list_leave():
        take_back_leave(leave.number)
    assert all(len(set(register.marks(day).values())) == 1 for day in (MON, TUE, WED))


@only_sqlite
def test_overlapping_leave_lasts_until_the_last_is_gone(register):
    register.course("a")
    register.call(f"{TUE}T09:00")
    [first], [second] = give_leave("a", MON, TUE), give_leave("a", TUE, WED, course="C")
    end_leave(first.number, MON)
    assert register.marks(TUE) == {"a": "excused"}
    with pytest.raises(TallycamError, match="lies before"):
        end_leave(second.number, MON)
    take_back_leave(second.number)
    assert register.marks(TUE) == {"a": "absent"}


def test_leave_of_most_of_a_class_keeps_nobody_out_of_the_file_for_canvas(register):
    register.course("abc")
    register.call("2026-03-02T09:00", present="abc")
    add_weekly("C", ["mon"], "09:00", "2026-03-09", "2026-03-09")
    tallycam.give_leave(["a", "b"], "2026-03-09", "2026-03-09")
    [text] = tallycam.export_canvas("C").files.values()
    assert text.splitlines()[2:] == [f"{code},,{code},,,1" for code in "abc"]
