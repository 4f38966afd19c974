from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tallycam.attendance.roll.matching import assign_faces, present_threshold
from tallycam.errors import TallycamError
from tallycam.faces.face_clusters import FaceCluster

BAR = 4.0
tables = arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 6)), elements=st.floats(-3, 10), unique=True)


def seen(photo=0, height_px=60):
    return FaceCluster([SimpleNamespace(height_px=height_px, score=0.9)], np.empty(0), None, {photo: [(0, 0)]})


def matches(scores, faces=None, twins=None, bar=BAR):
    scores = np.array(scores, float)
    return assign_faces(scores, faces or [seen() for _ in scores], twins or [None] * scores.shape[1], bar)


def outcomes(*arguments, **options):
    return sorted((match.face, match.person, match.outcome) for match in matches(*arguments, **options))


@given(tables)
def test_in_one_photo_faces_and_names_pair_one_to_one_above_the_bar(scores):
    found = matches(scores)
    present = [match for match in found if match.outcome == "present"]
    assert len({match.face for match in present}) == len({match.person for match in present}) == len(present)
    on_face = Counter(match.face for match in found)
    assert all(scores[match.face, match.person] >= BAR - 0.25 and on_face[match.face] == 1 for match in present)
    assert not present or scores.max() >= BAR


def test_strangers_are_named_no_more_often_where_most_of_the_class_has_been_found():
    random, named = np.random.default_rng(0), 0
    faces = [seen() for _ in range(80)]
    for _ in range(150):
        scores = random.standard_normal((80, 40))
        scores[range(20), range(20)] = 8
        found = matches(scores, faces, bar=present_threshold(0.02, 40))
        named += sum(pair.outcome == "present" and pair.face >= 20 for pair in found)
    assert named / (150 * 60) == pytest.approx(0.02, rel=0.25)


def test_a_weak_likeness_is_worth_a_question_only_where_the_others_were_recognised():
    scores = np.zeros((31, 40))
    scores[30, 35] = 2.4
    assert outcomes(scores) == []
    scores[range(30), range(30)] = 8
    assert outcomes(scores)[-1] == (30, 35, "review")


@given(tables, st.randoms())
def test_the_order_of_faces_and_people_does_not_matter(scores, random):
    rows, columns = (random.sample(range(size), size) for size in scores.shape)
    shuffled = [(rows[face], columns[person], how) for face, person, how in outcomes(scores[np.ix_(rows, columns)])]
    assert sorted(shuffled) == outcomes(scores)


@given(tables.filter(lambda scores: scores.shape[1] > 1))
def test_declared_twins_go_to_review_together(scores):
    found = matches(scores, twins=["pair", "pair", *[None] * (scores.shape[1] - 2)])
    assert {(match.person, match.outcome) for match in found if match.person < 2} in (
        set(),
        {(0, "review"), (1, "review")},
    )


@pytest.mark.parametrize(
    ("scores", "faces", "expected"),
    [
        pytest.param([[7, 0], [0, 0]], None, [(0, 0, "present")], id="a stranger"),
        pytest.param([[3.5, 0]], None, [(0, 0, "review")], id="a borderline match"),
        pytest.param([[7, 6.8]], None, [(0, 0, "review"), (0, 1, "review")], id="near-equal templates"),
        pytest.param([[5, 4.8], [0, 8]], None, [(0, 0, "present"), (1, 1, "present")], id="the rival sits elsewhere"),
        pytest.param([[7], [6]], None, [(0, 0, "present")], id="a lookalike beside them"),
        pytest.param([[7], [6]], [seen(0), seen(1)], [(0, 0, "present"), (1, 0, "present")], id="two photos"),
        pytest.param([[4.5]], [seen(height_px=15)], [(0, 0, "review")], id="a tiny face"),
    ],
)
def test_cases(scores, faces, expected):
    assert outcomes(scores, faces) == expected


@given(st.floats(1e-6, 0.05), st.integers(1, 100_000))
def test_the_threshold_rises_with_the_roster_and_with_a_lower_rate(rate, people):
    assert present_threshold(rate * 2, people) < present_threshold(rate, people) <= present_threshold(rate, people * 2)


@pytest.mark.parametrize("people", [40, 500])
def test_strangers_get_a_name_at_the_stated_rate_in_a_class_and_in_a_hall(people):
    best = np.random.default_rng(0).standard_normal((20_000, people), np.float32).max(axis=1)
    assert np.mean(best >= present_threshold(0.01, people)) == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("rate", [0, -1, 0.5, float("nan")])
def test_a_senseless_rate_is_refused(rate):
    with pytest.raises(TallycamError, match="stranger rate"):
        present_threshold(rate, 30)
