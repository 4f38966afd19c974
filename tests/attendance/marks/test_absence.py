"""The rule for absence, and what the register makes of it."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam.attendance.marks.absence import (
    AbsenceDoubt,
    AbsenceVerdict,
    PhotoEvidence,
    PhotoQuality,
    PhotoSide,
    combine_photos,
    judge_photos,
)
from tallycam.attendance.marks.review import read_review_queue, settle_reviews
from tallycam.attendance.marks.roll_call_edits import explain_unmarked_after_move, move_roll_call, undo_roll_call
from tests.support.databases import only_sqlite
from tests.support.findings import DAY, photo

ROSTER = "abcdefghijklmnopqrst"
LEFT, RIGHT, AWAY = ROSTER[:8], ROSTER[8:16], ROSTER[16:]


def having(status, day=DAY):
    return "".join(tallycam.sheet("C", day).having(status))


@pytest.fixture
def course(register):
    register.course(ROSTER)
    return register


shots = st.builds(
    PhotoEvidence,
    st.builds(
        PhotoQuality,
        faces=st.integers(1, 40),
        faults=st.sampled_from([(), (AbsenceDoubt.BLURRED,), (AbsenceDoubt.DIM,)]),
        crowded_sides=st.sampled_from([(), (PhotoSide.LEFT,), (PhotoSide.RIGHT,)]),
    ),
    st.sets(st.integers(0, 29)),
)


@given(st.lists(shots, min_size=1, max_size=4), st.floats(0.1, 1))
def test_an_absence_needs_a_clear_photo_and_about_the_usual_turnout(shots, turnout):
    verdict = judge_photos(combine_photos(shots), 30, turnout)
    assert verdict == AbsenceVerdict.from_json(verdict.as_json())
    assert bool(verdict.doubts) == bool(judge_photos(combine_photos(shots[::-1]), 30, turnout).doubts)
    if not verdict.doubts:
        in_clear = set().union(*(shot.recognised for shot in shots if not shot.quality.faults))
        assert in_clear and len(in_clear) + 2 >= 0.9 * turnout * 30


@pytest.mark.parametrize(("unclear", "doubt"), [(2, AbsenceDoubt.OTHER_CLASS), (30, AbsenceDoubt.BLURRED)])
def test_a_few_blurred_faces_are_not_blamed_for_another_class(unclear, doubt):
    assert judge_photos(PhotoEvidence(PhotoQuality(40, unclear, faults=(AbsenceDoubt.BLURRED,)), {1}), 40).doubts == (
        doubt,
    )


def test_a_good_photo_settles_absences_and_keeps_its_evidence(course):
    photo("09:00", LEFT + RIGHT)
    assert having("absent") == AWAY
    assert tallycam.sheet("C", DAY).marks["t"].evidence == (
        "16 faces seen; 16 of 20 students recognised; good photo (faces 50 px high, sharpness 0.30, "
        "brightness 200 of 255); nearest score 1.3"
    )


@only_sqlite
@pytest.mark.parametrize(
    ("present", "quality", "advice"),
    [
        (
            LEFT + RIGHT,
            {"faults": (AbsenceDoubt.BLURRED_AT_BACK,)},
            "The back rows are blurred: take another photo from nearer",
        ),
        (LEFT + RIGHT, {"crowded_sides": (PhotoSide.LEFT,)}, "People reach the edge"),
        (LEFT, {}, "Only 8 of 20 students were recognised"),
    ],
)
def test_a_weak_photo_leaves_the_rest_to_one_command(course, command, present, quality, advice):
    photo("09:00", present, **quality)
    assert (having("present"), having("absent")) == (present, "")
    assert tallycam.sheet("C", DAY).advice[0].startswith(advice)
    command("mark", "absent", "--rest", "--course", "C", "--at", f"{DAY}T09:00")
    assert having("by_hand") == "" and advice[:9].lower() in tallycam.sheet("C", DAY).marks["t"].evidence


def test_two_halves_make_nobody_late_and_together_show_who_is_absent(course):
    left = photo("09:02", LEFT, crowded_sides=(PhotoSide.RIGHT,))
    photo("09:07", RIGHT, crowded_sides=(PhotoSide.LEFT,))
    assert (having("present"), having("absent")) == (LEFT + RIGHT, AWAY)
    undo_roll_call(left)
    assert (having("present"), having("absent")) == (RIGHT, "")


@only_sqlite
def test_a_part_that_passed_for_the_whole_room_makes_nobody_late(course):
    photo("09:02", ROSTER[:14])
    photo("09:09", ROSTER[14:])
    assert having("present") == ROSTER


@only_sqlite
def test_a_retake_makes_nobody_late_but_a_latecomer_is_late(course):
    photo("09:02", "abc", faults=(AbsenceDoubt.BLURRED,))
    photo("09:07", LEFT + RIGHT)
    photo("09:20", "t")
    assert (having("present"), having("late"), having("absent")) == (LEFT + RIGHT, "t", "qrs")


@only_sqlite
def test_a_close_up_or_a_clear_front_does_not_vouch_for_a_poor_photo(course):
    photo("09:00", LEFT + RIGHT, crowded_sides=(PhotoSide.LEFT,))
    photo("09:01", "t")
    assert having("absent") == ""
    photo("09:00", "st", day="2021-03-02", faults=(AbsenceDoubt.BLURRED,))
    photo("09:01", LEFT + RIGHT, day="2021-03-02")
    assert having("absent", "2021-03-02") == ""


@only_sqlite
def test_someone_enrolled_between_two_halves_is_not_absent(course):
    photo("09:00", LEFT, by_hand="t")
    photo("09:01", RIGHT)
    assert (having("absent"), having("by_hand")) == ("qrs", "t")


@only_sqlite
@pytest.mark.parametrize(("usually", "today", "absent"), [(ROSTER, ROSTER[:15], ""), (LEFT, LEFT, ROSTER[8:])])
def test_the_head_count_is_set_against_the_usual_turnout(course, usually, today, absent):
    for day in (1, 2, 3):
        course.call(f"2021-02-0{day}T09:00", usually)
    photo("09:00", today)
    assert having("absent") == absent


@only_sqlite
def test_unconfirmed_lessons_and_the_excused_do_not_count_towards_the_turnout(course):
    for day in (1, 2, 3):
        photo("09:00", "abc", day=f"2021-02-0{day}")
    photo("09:00", LEFT + RIGHT)
    assert having("absent") == AWAY
    photo("09:00", "a", day="2021-03-02")
    tallycam.mark("C", "2021-03-02", "excused", list(ROSTER[10:]))
    photo("09:01", LEFT, day="2021-03-02")
    assert having("absent", "2021-03-02") == "ij"


@only_sqlite
@pytest.mark.parametrize(("elsewhere", "absent"), [(ROSTER, ""), (LEFT, ROSTER[15:])])
def test_a_new_course_goes_by_the_sites_turnout_if_that_is_higher(course, elsewhere, absent):
    course.course(ROSTER, "D")
    for day in (24, 25, 26):
        course.call(f"2021-02-{day}T09:00", elsewhere, course="D")
    photo("09:00", ROSTER[:15])
    assert having("absent") == absent


@given(st.integers(5, 500))
def test_half_of_a_new_class_never_passes_for_the_whole(size):
    assert judge_photos(PhotoEvidence(PhotoQuality(size // 2), set(range(size // 2))), size).doubts


@only_sqlite
def test_two_parts_of_a_small_class_make_nobody_late(register):
    register.course("abcde")
    photo("09:02", "abc")
    photo("09:07", "de")
    assert having("present") == "abcde"


@pytest.mark.parametrize(
    ("faces", "recognised", "doubts"),
    [(28, 4, ()), (14, 4, (AbsenceDoubt.FEW_FACES,)), (28, 1, (AbsenceDoubt.FEW_SEEN,))],
)
def test_where_most_are_marked_by_hand_all_faces_are_counted(faces, recognised, doubts):
    assert judge_photos(PhotoEvidence(PhotoQuality(faces), set(range(recognised))), 5, by_hand=25).doubts == doubts


def test_no_absent_was_about_the_face(course):
    photo("09:00", LEFT + RIGHT, review="st")
    settle_reviews(["s", "t"], "absent")
    later = photo("09:20", "t", review="s")
    assert having("late") == "t" and [mark.person.code for mark in read_review_queue()] == ["s"]
    undo_roll_call(later)
    assert having("absent") == AWAY and read_review_queue() == []


@only_sqlite
def test_no_absent_to_a_blurred_face_makes_nobody_late_at_the_retake(course):
    photo("09:02", "a", review="b", faults=(AbsenceDoubt.BLURRED,))
    settle_reviews("b", "absent")
    photo("09:07", LEFT + RIGHT)
    assert having("present") == LEFT + RIGHT


def test_a_confirmed_absence_stands_against_a_later_photo_but_goes_to_review(course):
    photo("09:00", LEFT)
    tallycam.mark("C", DAY, "absent", rest=True, by="Dean")
    later = photo("09:20", "t")
    assert [(mark.person.code, mark.status) for mark in read_review_queue()] == [("t", "absent")]
    settle_reviews("t", "absent")
    assert read_review_queue() == []
    undo_roll_call(later)
    assert tallycam.sheet("C", DAY).marks["t"].decided_by is not None


@only_sqlite
def test_a_moved_roll_call_is_judged_again_and_says_what_to_do(course):
    course.course("abtuvwxyz", "D")
    number = photo("09:00", LEFT + RIGHT)
    move_roll_call(number, course="D")
    assert tallycam.sheet("D", DAY).having("present", "absent") == ["a", "b"]
    assert "6 of the students of D" in explain_unmarked_after_move(number)[0]


@only_sqlite
def test_someone_who_joins_after_todays_roll_call_is_unmarked(course):
    today = datetime.now(UTC).date()
    photo("00:00", LEFT + RIGHT, day=today - timedelta(days=7))
    photo("00:00", LEFT + RIGHT, day=today)
    course.course(ROSTER + "z")
    assert having("by_hand", today) == "z" and course.grid()["z"] == ".?"
