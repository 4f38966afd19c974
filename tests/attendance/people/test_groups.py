import json
import zipfile
from datetime import date, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tallycam
from tallycam import TallycamError
from tallycam.attendance.marks.unfinished import read_unfinished
from tallycam.attendance.people.group_membership import GroupMover, current_groups, group_kind
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.people.merge_undo import unmerge_person
from tallycam.attendance.reports.personal_data import export_person
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.store.changes import reading
from tests.support.databases import only_sqlite
from tests.support.groups import WEEK_1, WEEK_2, WEEK_3, import_groups, make_labs, statuses, take_by_hand


def members():
    return {group.name: "".join(row.person.code for row in group.members) for group in tallycam.list_groups("C").groups}


def test_only_members_are_expected_counted_and_exported(register, tmp_path):
    make_labs(register)
    take_by_hand(WEEK_1, "Lab A", "a")
    take_by_hand(WEEK_1, "Lab B", "cd")
    assert register.grid() == {"a": "P.", "b": "A.", "c": ".P", "d": ".P"}
    assert [row[:3] for row in tallycam.term_grid("C", group="Lab B").table.rows] == [
        ["c", None, "P"],
        ["d", None, "P"],
    ]
    with reading(None) as db:
        assert read_unfinished(db) == {}
    files = tallycam.export_moodle("C", out=tmp_path / "term.zip").files
    assert files["C_Lab_A_2021-03-01_0900.csv"].split() == ["idnumber,status", "a,P", "b,A"]
    assert list(tallycam.export_moodle("C", group="Lab B").files) == ["C_Lab_B_2021-03-01_0900.csv"]
    (canvas,) = tallycam.export_canvas("C").files.values()
    assert "09:00 (Lab A)," in canvas and "b,,b,,,0,EX" in canvas and "c,,c,,,EX,1" in canvas
    with pytest.raises(TallycamError, match="c is not in Lab A"):
        tallycam.mark("C", WEEK_1, "absent", "c", group="Lab A")


def test_someone_who_is_moved_keeps_their_marks_and_owes_nothing(register):
    make_labs(register)
    for week in (WEEK_1, WEEK_2):
        take_by_hand(week, "Lab A", "ab")
        take_by_hand(week, "Lab B", "cd")
    roster = {"a": "Lab A", "b": "lab b", "c": "Lab B", "d": "Lab B"}
    moved = "on C in Lab A until 2021-03-08; in Lab B from 2021-03-09"
    assert import_groups(register, **roster).changed == [("b", moved)]
    assert not import_groups(register, **roster).changed
    assert (list(statuses(WEEK_2, "Lab B")), list(statuses(WEEK_3, "Lab A"))) == (["c", "d"], ["a"])
    take_by_hand(WEEK_3, "Lab B", "bcd")
    assert register.grid()["b"] == "P.P.P" and not tallycam.at_risk("C").table.rows
    tallycam.move_to_group("C", "Lab B", "b", out_of="Lab A", first_day=WEEK_2)
    assert register.grid()["b"] == "P...P" and statuses(WEEK_2, "Lab B")["b"] == "by_hand"


def test_someone_who_is_moved_is_not_expected_at_the_same_weeks_lab_twice(register):
    make_labs(register, "wed")
    take_by_hand(WEEK_1, "Lab A", "ab")
    tallycam.move_to_group("C", "Lab B", "a")
    assert ("a" in statuses("2021-03-03", "Lab B"), "a" in statuses("2021-03-10", "Lab B")) == (False, True)
    add_lesson("C", "2021-03-04T09:00", group="Lab A")  # Now the old group's week is not over.
    tallycam.move_to_group("C", "Lab B", "b")
    assert "b" in statuses("2021-03-03", "Lab B")


@only_sqlite
def test_the_ways_in_which_a_roster_gives_groups(register):
    rows = 'id,Groups,Seminar group\na,"Lab A, Choir",1\nb,Lab A,2\nb,Choir,2\nc,No groups,-\n'
    assert len(tallycam.import_roster(register.file(rows), course="C").added["groups"]) == 4
    assert members() == {"Choir": "ab", "Lab A": "ab", "Seminar 1": "a", "Seminar 2": "b"}
    tallycam.add_to_group("C", "Lab A", "c")
    register.course("abc")
    import_groups(register, a="Lab A", b="Lab B", c="")  # A file of labs says nothing of the others.
    assert members() == {"Choir": "ab", "Lab A": "ac", "Lab B": "b", "Seminar 1": "a", "Seminar 2": "b"}


@only_sqlite
def test_repeated_rows_date_a_move(register):
    make_labs(register)
    file = register.file("id,Group,From,Until\na,Lab A,,2021-03-07\na,Lab B,2021-03-08,\n")
    tallycam.import_roster(file, course="C", drop=False)
    assert ["a" in statuses(week, group) for week in (WEEK_1, WEEK_2) for group in ("Lab A", "Lab B")] == [1, 0, 0, 1]
    assert not tallycam.import_roster(file, course="C", drop=False).changed


@only_sqlite
def test_moodles_participants_are_known_by_their_email(register):
    file = register.file("First name,Last name,Email address,Groups\nA,B,A@x.org,Lab A\nT,U,t@x.org,Lab A\n", "p.csv")
    with pytest.raises(TallycamError, match="no column of ids"):
        tallycam.import_roster(file, course="C")
    tallycam.import_roster(register.file("id,email\na,a@x.org\n"), course="C")
    changes = tallycam.import_roster(file, course="C")
    assert (members(), changes.added["people"]) == ({"Lab A": "a"}, []) and "t@x.org" in changes.notices[0]


def test_a_merge_and_its_undo_carry_groups_and_visits(register):
    make_labs(register, "wed")
    take_by_hand(WEEK_1, "Lab A", "a")
    tallycam.credit_visit("C", "2021-03-03", "b")
    before = register.grid()
    merge_people("b", "c", anyway=True)
    assert members() == {"Lab A": "a", "Lab B": "cd"} and register.grid()["c"] == ".P"
    unmerge_person("b")
    assert (members(), register.grid()) == ({"Lab A": "ab", "Lab B": "cd"}, before)
    tallycam.decline_visit("C", "2021-03-03", "b")
    assert register.grid()["b"] == "A"


@only_sqlite
def test_someone_who_changed_group_under_a_new_id_keeps_their_marks(register):
    make_labs(register)
    take_by_hand(WEEK_1, "Lab A", "ab")
    tallycam.import_roster(register.file(f"id,Group,From\nz,Lab B,{WEEK_2}\n"), course="C", drop=False)
    take_by_hand(WEEK_2, "Lab B", "cdz")
    merge_people("b", "z")
    assert register.grid()["z"] == "PP" and "z" not in {*statuses(WEEK_1, "Lab B"), *statuses(WEEK_2, "Lab A")}


def test_a_persons_groups_are_exported_and_erased(register, stored, tmp_path):
    make_labs(register, "wed")
    tallycam.credit_visit("C", "2021-03-03", "b")
    export_person("b", tmp_path / "b.zip")
    with zipfile.ZipFile(tmp_path / "b.zip") as archive:
        text = json.dumps(json.loads(archive.read("data.json")))
    assert '"Lab A"' in text and "C at 2021-03-03 09:00 (Lab B)" in text
    tallycam.forget("b")
    assert (len(stored("group_members")), stored("visits")) == (3, [])


def test_the_kind_of_a_group():
    assert len({group_kind(name) for name in ("Lab A", "lab2", "Monday lab", "Lab Red")}) == 1
    assert len({group_kind(name) for name in ("Lab A", "Seminar A", "A", "L1", "S1")}) == 5
    assert len({group_kind(name) for name in ("Lab A1", "Lab B1", "C Lab", "Lab Tue 2pm", "Morning lab")}) == 1
    assert len({group_kind(name) for name in ("Lab", "Seminar", "Biology lab", "Biology seminar")}) == 4


@only_sqlite
def test_a_file_of_other_groups_takes_nobody_out_of_theirs(register):
    import_groups(register, a="Choir", b="Choir")
    for _ in range(2):
        import_groups(register, a="Red", b="Blue")
    import_groups(register, a="Blue", b="Red")
    assert members() == {"Blue": "a", "Choir": "ab", "Red": "b"}


@only_sqlite
def test_a_file_of_one_student_moves_them(register):
    import_groups(register, a="Lab A1, 1", b="Lab A1, 1")
    tallycam.import_roster(register.file('id,Group\na,"Lab B1, 2"'), course="C", drop=False)
    assert members() == {"1": "b", "2": "a", "Lab A1": "b", "Lab B1": "a"}


def test_a_group_that_is_left_with_lessons_and_no_students_is_named(register):
    import_groups(register, a="Lab A", b="Lab B")
    add_lesson("C", f"{date.today() + timedelta(days=7)}T09:00", group="Lab B")
    assert not import_groups(register, a="Lab C", b="Lab B").notices
    assert "no students: Lab B of C." in import_groups(register, a="Lab C", b="Tuesday lab").notices[0]


@only_sqlite
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(st.tuples(st.sampled_from([1, 2, 3]), st.integers(0, 20)), min_size=1, max_size=6))
def test_after_dated_moves_a_student_is_in_one_group_each_day(register, moves):
    with reading(None) as db:
        mover, groups, first = GroupMover(db, []), {}, date(2021, 3, 1)
    for group, offset in sorted(moves, key=lambda move: move[1]):
        groups |= mover.plan(1, groups, [group], current_groups(groups) - {group}, first + timedelta(days=offset))
    for offset in range(min(offset for _, offset in moves), 25):
        day = first + timedelta(days=offset)
        assert sum(day in period for member in groups.values() for period in member.periods) == 1
