import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.marks.review import read_evidence, read_review_queue, settle_reviews
from tallycam.attendance.marks.roll_call_edits import move_roll_call, undo_roll_call
from tallycam.attendance.reports.lists import change_log
from tallycam.attendance.schedule.lessons import cancel_lesson, list_lessons
from tallycam.attendance.schedule.timetable import add_weekly

AT = "2021-03-01T09:00"


@pytest.fixture(autouse=True)
def _course(register):
    register.course("abc")


def test_a_decision_beats_the_camera_until_it_is_taken_back(register):
    register.call(AT, "a")
    tallycam.mark("C", AT, "absent", ["a", "b"], by="Dean", note="Left at once")
    register.call("2021-03-01T09:30", "ab")
    assert register.marks(AT) == {"a": "absent", "b": "absent", "c": "absent"}
    assert change_log(person="a").table.rows[-1][-1] == "seen, but marked absent by hand: sent to review"
    assert change_log(person="a").table.rows[-2][1:] == [
        "Dean",
        "mark",
        "a",
        "C",
        "2021-03-01 09:00",
        "present -> absent (by hand: Left at once)",
    ]
    tallycam.mark("C", AT, "camera", ["a", "b"])
    assert register.marks(AT) == {"a": "present", "b": "late", "c": "absent"}


def test_an_excuse_in_advance_marks_nobody_else(register):
    add_weekly("C", ["mon"], "09:00", "2021-03-01", "2021-03-08")
    tallycam.mark("C", AT, "excused", "a")
    assert register.marks(AT) == {"a": "excused", "b": "by_hand", "c": "by_hand"}
    assert register.grid() == {"a": "E", "b": ".", "c": "."}
    tallycam.mark("C", AT, "present", rest=True)
    assert register.grid() == {"a": "E", "b": "P", "c": "P"}


@pytest.mark.parametrize(
    ("status", "who", "cause"),
    [("here", "a", "one of present"), ("late", "x", "Nobody has"), ("late", "z", "not on C")],
)
def test_a_bad_mark_changes_nothing(register, status, who, cause):
    register.course("z", "D")
    register.call(AT)
    with pytest.raises(TallycamError, match=cause):
        tallycam.mark("C", AT, status, ["b", who])
    assert set(register.marks(AT).values()) == {"absent"}


def test_settling_reviews(register, stored):
    register.call(AT, review="ab")
    register.call("2021-03-08T09:00", review="a")
    assert [(mark.person.code, mark.score) for mark in read_review_queue("C", AT)] == [("a", 5), ("b", 5)]
    assert read_evidence(read_review_queue())[0].crop == b"crop"
    with pytest.raises(TallycamError, match="several open reviews"):
        settle_reviews("a", "present")
    settle_reviews("a", "present", course="C", at=AT)
    settle_reviews("b", "absent")
    assert register.grid() == {"a": "PR", "b": "AA", "c": "AA"}
    assert len(stored("crops")) == 2  # b's was a stranger's
    with pytest.raises(TallycamError, match="no open review"):
        settle_reviews("b", "present")
    cancel_lesson("C", "2021-03-08")
    assert read_review_queue() == []


def test_a_doubtful_crop_goes_once_they_are_surely_seen(register, stored):
    register.call(AT, review="a")
    sure = register.call("2021-03-01T09:30", "a")
    assert stored("crops", "roll_call_id") == [(sure,)]


def test_an_excuse_outlasts_the_roll_call(register):
    number = register.call(AT, review="ab")
    settle_reviews("a", "excused")
    tallycam.mark("C", AT, "present", "b")
    undo_roll_call(number)
    assert register.grid() == {"a": "E", "b": "P", "c": "."}


def test_undoing_one_of_two_roll_calls(register):
    first = register.call(AT, "a", review="c")
    register.call("2021-03-01T09:30", "b")
    settle_reviews("c", "present")
    undo_roll_call(first)
    assert register.marks(AT) == {"a": "absent", "b": "present", "c": "absent"}


def test_undoing_the_only_roll_call(register, stored):
    undo_roll_call(register.call(AT, "a"))
    assert list_lessons() == stored("marks") == stored("crops") == []
    number = register.call(AT, "a")
    assert number == 2
    tallycam.mark("C", AT, "excused", "b")
    undo_roll_call(number)
    assert register.grid() == {"a": ".", "b": "E", "c": "."}
    with pytest.raises(TallycamError, match="no roll call 2"):
        undo_roll_call(number)


def test_moving_a_roll_call_takes_its_reviews_along(register):
    number = register.call(AT, "a", review="b")
    settle_reviews("b", "present", by="Dean")
    move_roll_call(number, "2021-03-02T14:00")
    assert [lesson.label for lesson in list_lessons()] == ["2021-03-02 14:00"]
    marks = tallycam.sheet("C", "2021-03-02").marks
    assert (marks["a"].seen_at.hour, marks["b"].status, marks["b"].decided_by) == (14, "present", "Dean")
    assert read_evidence([marks["b"]])[0].crop == b"crop"


def test_moving_to_another_course_makes_no_absences(register):
    register.course("az", "D")
    move_roll_call(register.call(AT, "ab"), course="D")
    assert register.marks(AT, "D") == {"a": "present", "z": "by_hand"}
    assert list_lessons("C") == []
