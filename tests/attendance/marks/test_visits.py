import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.marks.roll_call_edits import move_roll_call, undo_roll_call
from tallycam.attendance.marks.unfinished import read_unfinished
from tallycam.attendance.marks.visits import list_visits
from tallycam.attendance.reports.student import student_history
from tallycam.attendance.schedule.timetable import add_weekly, change_weekly, list_series
from tallycam.store.changes import reading
from tests.support.databases import only_sqlite
from tests.support.groups import WEEK_1, WEEK_2, import_groups, make_labs, statuses, take_by_hand

AT, WEDNESDAY = f"{WEEK_1}T09:05", "2021-03-03"


def open_visits():
    return [visit.person.code for visit in list_visits("C") if not visit.credited_to]


def counted(person):
    return [row[2] for row in student_history(person).table.rows]


def test_a_credit_replaces_the_absence_and_can_be_taken_back(register):
    make_labs(register, "wed")
    take_by_hand(WEEK_1, "Lab A", "a")
    take_by_hand(WEDNESDAY, "Lab B", "cd")
    for _ in range(2):
        assert tallycam.credit_visit("C", WEDNESDAY, "b").label == "2021-03-01 09:00 (Lab A)"
    assert counted("b") == ["present"] and "b" not in statuses(WEDNESDAY, "Lab B")
    with pytest.raises(TallycamError, match="already attended"):
        tallycam.credit_visit("C", WEDNESDAY, "a")
    tallycam.decline_visit("C", WEDNESDAY, "b")
    assert counted("b") == ["absent"]


def test_a_credit_in_advance_is_no_roll_and_outlasts_it(register):
    make_labs(register, "wed")
    tallycam.credit_visit("C", WEEK_1, "c")
    with reading(None) as db:
        assert list(read_unfinished(db)) == [list_visits("C")[0].lesson.id]
    register.call(f"{WEDNESDAY}T09:01", present="d")
    assert statuses(WEDNESDAY, "Lab B") == {"c": "present", "d": "present"}


@only_sqlite
def test_a_lab_is_never_credited_to_a_seminar_unasked(register):
    import_groups(register, a="Lab A", b="Seminar 1")
    add_weekly("C", ["mon"], "09:00", WEEK_1, WEEK_2, group="Lab A")
    add_weekly("C", ["tue"], "09:00", WEEK_1, WEEK_2, group="Seminar 1")
    with pytest.raises(TallycamError, match="not clear which"):
        tallycam.credit_visit("C", WEEK_1, "b")
    assert tallycam.credit_visit("C", WEEK_1, "b", instead_of="2021-03-02").group == "Seminar 1"


@only_sqlite
def test_a_visit_that_comes_to_count_loses_its_credit(register):
    make_labs(register, "wed")
    take_by_hand(WEEK_1, "Lab A", "a")
    assert tallycam.check_in("b", f"{WEDNESDAY}T09:01", course="C").is_visit
    assert (open_visits(), counted("b")) == (["b"], ["absent"])
    tallycam.credit_visit("C", WEDNESDAY, "b")
    tallycam.move_to_group("C", "Lab B", "b", first_day=WEDNESDAY)
    assert (list_visits("C"), counted("b")) == ([], ["absent", "present"])


@only_sqlite
def test_a_kiosk_finds_each_students_own_lesson(register):
    make_labs(register)
    assert [tallycam.check_in(code, AT, course="C").lesson.group for code in "ac"] == ["Lab A", "Lab B"]
    assert not list_visits("C")


def test_the_faces_choose_the_group_and_a_visitor_is_offered(enrolled, studio, tmp_path, stored):
    tallycam.enroll(studio.portraits(tmp_path / "more", "ef"), consent="Form", course="C")
    make_labs(enrolled)
    tallycam.add_to_group("C", "Lab B", ["e", "f"])
    result = tallycam.roll(photo := studio.room(tmp_path / "room.jpg", "cdeag", AT), course="C")
    assert (result.group, result.present, result.absent) == ("Lab B", ["c", "d", "e"], ["f"])
    assert (result.visitors, result.unknown_faces, result.evidence.recognised) == (["a"], 1, 3)
    assert (open_visits(), counted("a")) == (["a"], [])
    tallycam.decline_visit("C", AT, "a", group="Lab B")
    assert len(stored("crops")) == 3
    tallycam.roll(photo, course="C")
    assert not open_visits()
    tallycam.credit_visit("C", AT, "a", group="Lab B")
    assert counted("a") == ["present"]


@only_sqlite
def test_a_photo_of_two_groups_is_asked_about(enrolled, studio, tmp_path):
    make_labs(enrolled)
    result = tallycam.roll(photo := studio.room(tmp_path / "room.jpg", "abcd", AT), course="C")
    assert (result.roll_call, result.group_choices) == (None, ["Lab A", "Lab B"])
    for group in result.group_choices:
        tallycam.roll(photo, course="C", group=group)
    assert [counted(code) for code in "abcd"] == [["present"]] * 4 and not open_visits()


@only_sqlite
def test_a_photo_given_to_the_wrong_group_makes_nobody_absent_and_can_be_moved(enrolled, studio, tmp_path):
    make_labs(enrolled)
    result = tallycam.roll(studio.room(tmp_path / "room.jpg", "cd", AT), course="C", group="Lab A")
    assert not result.absent and "another group's lesson" in " ".join(result.notices)
    move_roll_call(result.roll_call, group="Lab B")
    assert enrolled.grid() == {"a": ".", "b": ".", "c": "P", "d": "P"} and not open_visits()
    move_roll_call(result.roll_call, group="Lab A")
    assert open_visits() == ["c", "d"]
    undo_roll_call(result.roll_call)
    assert not open_visits()


@only_sqlite
def test_a_credit_for_a_lesson_that_is_no_longer_theirs_is_taken_back(register):
    make_labs(register, "wed")
    tallycam.credit_visit("C", WEEK_1, "c")
    tallycam.remove_from_group("C", "Lab B", "c")
    assert [(visit.lesson.group, visit.credited_to) for visit in list_visits("C")] == [("Lab A", None)]


@only_sqlite
def test_one_group_at_a_lesson_of_the_whole_course_is_pointed_out(enrolled, studio, tmp_path):
    import_groups(enrolled, a="Lab A", b="Lab A", c="Lab B", d="Lab B")
    result = tallycam.roll(studio.room(tmp_path / "room.jpg", "cd", AT), course="C")
    assert "everyone who came is in Lab B" in " ".join(result.notices)


@only_sqlite
def test_a_credit_is_taken_back_when_the_timetable_gives_the_lesson_to_another_group(register):
    make_labs(register, "wed")
    tallycam.credit_visit("C", WEEK_1, "c")
    change_weekly("C", list_series("C")[1].number, group="Lab A")
    assert open_visits() == ["c"]
