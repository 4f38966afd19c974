from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.attendance.marks.rules import Observation, combine_observations

START = datetime(2027, 3, 1, 9, tzinfo=UTC)


def look(outcome, minute, whole_room=True):
    return Observation(1, outcome, START + timedelta(minutes=minute), START + timedelta(minutes=5), whole_room)


@pytest.mark.parametrize(
    ("looks", "status"),
    [
        ([("present", 80)], "present"),
        ([("absent", 0), ("present", 20)], "late"),
        ([("absent", -10), ("present", 4)], "present"),
        ([("absent", 40), ("present", 41)], "present"),  # the other half of the room
        ([("absent", 40), ("present", 10)], "present"),  # an earlier photo, sent later
        ([("absent", 0), ("present", 30), ("present", 1)], "present"),
        ([("present", 30), ("absent", 0)], "present"),
        ([("review", 0), ("present", 30)], "present"),
        ([("review", 0), ("absent", 30)], "review"),
        ([("absent", 0), ("review", 20), ("present", 30)], "late"),
        ([("by_hand", 0), ("present", 30)], "present"),
        ([("absent", 0), ("by_hand", 30)], "absent"),
        ([("present", 5, False)], "present"),
        ([("present", 6, False)], "late"),
        ([("present", 6, False), ("present", 30)], "late"),
        ([("absent", 0, False), ("present", 30)], "present"),  # the first roll call, after others' check-ins
        ([("absent", 0, False), ("review", 30)], "review"),
    ],
)
def test_looks_add_up(looks, status):
    assert combine_observations([look(*fields) for fields in looks]).status == status


def test_a_doubtful_face_leaves_an_absence_but_asks_someone():
    mark = combine_observations([look("absent", 0), look("review", 20)])
    assert (mark.status, mark.queued, mark.evidence.outcome) == ("absent", True, "review")


def test_the_likeliest_doubtful_face_is_the_one_shown():
    looks = [replace(look("review", 0), score=score) for score in (2, 4, 3)]
    assert combine_observations(looks).evidence.score == 4


@given(
    st.lists(
        st.builds(look, st.sampled_from(["present", "review", "absent", "by_hand"]), st.integers(-20, 90)),
        min_size=2,
        max_size=7,
    )
)
def test_more_photos_only_ever_help(looks):
    before, after = combine_observations(looks[:-1]), combine_observations(looks)
    allowed = {"present": set(), "late": {"present"}, "absent": {"present", "late"}, "review": {"present", "late"}}
    assert after.status == before.status or after.status in allowed.get(before.status, {after.status})
    if seen := [look.at for look in looks if look.outcome == "present"]:
        assert after.evidence.at == min(seen) and not after.queued
