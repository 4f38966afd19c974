import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tallycam
from tallycam.attendance.marks.manual import set_marks
from tallycam.attendance.marks.review import read_evidence
from tallycam.attendance.marks.roll_call_edits import undo_roll_call
from tallycam.attendance.marks.undo import undo_marks, undoable
from tallycam.attendance.people.lookup import find_people

AT = "2021-03-01T09:00"


@pytest.fixture(autouse=True)
def lesson(register):
    register.course("abcd")
    register.call(AT, "a", review="b", by_hand="d")
    return tallycam.sheet("C", AT).lesson


def tap(lesson, people, status, note=None, by="pat", settles=False):
    with undoable(None, by, lesson) as (change, token):
        set_marks(change, lesson, find_people(change.db, people), status, note, settles=settles)
    return token.text


def state():
    marks = list(tallycam.sheet("C", AT).marks.values())
    return marks, read_evidence(marks)


@pytest.mark.slow
@settings(max_examples=10, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            st.sets(st.sampled_from("abcd"), min_size=1),
            st.sampled_from(["present", "late", "absent", "excused", "camera"]),
            st.sampled_from([None, "", "ill"]),
            st.sampled_from(["pat", "sam"]),
        ),
        max_size=5,
    )
)
def test_undoing_in_reverse_passes_through_every_earlier_state(lesson, taps):
    history = [(state()[0], tap(lesson, *arguments)) for arguments in taps]
    for before, token in reversed(history):
        if token:
            assert undo_marks(lesson, token) == []
        assert state()[0] == before


def test_a_mark_keeps_its_note_until_that_is_cleared():
    assert tallycam.mark("C", AT, "late", "a", note="bus").marks["a"].note == "bus"
    assert tallycam.mark("C", AT, "excused", "a").marks["a"].note == "bus"
    assert tallycam.mark("C", AT, "excused", "a", note="").marks["a"].note is None


def test_a_reopened_review_has_its_face_again_unless_a_face_was_erased_meanwhile(lesson):
    before = state()
    undo_marks(lesson, tap(lesson, ["b"], "absent", settles=True))
    assert state() == before and before[1][1].crop == b"crop"
    token = tap(lesson, ["b"], "absent", settles=True)
    tallycam.forget("c")
    undo_marks(lesson, token)
    assert state()[0][1].queued and state()[1][1].crop is None


def test_undo_leaves_what_happened_since(lesson, register):
    tap(lesson, ["b"], "present", settles=True)
    token = tap(lesson, ["a", "b", "c", "d"], "absent")
    tap(lesson, ["d"], "excused", by="sam")
    tallycam.forget("c")
    undo_roll_call(1)
    assert undo_marks(lesson, token) == ["d"]
    assert register.marks(AT) == {"a": "by_hand", "b": "by_hand", "d": "excused"}


def test_undo_with_a_student_who_was_marked_absent_and_then_seen(lesson, register):
    all_absent = tap(lesson, ["d"], "absent")
    register.call("2021-03-01T09:02", "ad")
    before = state()
    assert before[0][3].queued
    for answer in ("absent", "late"):
        undo_marks(lesson, tap(lesson, ["d"], answer, settles=True))
        assert state() == before
    assert undo_marks(lesson, all_absent) == []
    assert register.marks(AT)["d"] == "present"


def test_a_token_is_for_one_lesson_and_one_hour(lesson, register, days_pass):
    token = tap(lesson, ["d"], "absent")
    register.call("2021-03-08T09:00", "a")
    other = tallycam.sheet("C", "2021-03-08").lesson
    for where, text in [(other, token), (lesson, token[:-8]), (lesson, "é"), (lesson, "")]:
        with pytest.raises(tallycam.TallycamError, match="no longer be undone"):
            undo_marks(where, text)
    days_pass(1)
    with pytest.raises(tallycam.TallycamError, match="no longer be undone"):
        undo_marks(lesson, token)
