"""Scores on made-up embeddings, whose true rates are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.boxes import normalise
from tallycam.faces.calibration import Calibration, CosineMatcher
from tests.support.people import PLAIN_CALIBRATION

seeds = st.integers(0, 2**32 - 1)


def faces(random, count, shared=0):
    return list(normalise(normalise(random.standard_normal((count, 128))) + shared)[:, None].astype(np.float32))


def direction(random, length):
    return length * normalise(random.standard_normal(128))


@given(seeds, st.floats(0, 0.6))
def test_what_a_class_has_in_common_does_not_raise_a_strangers_score(seed, length):
    random = np.random.default_rng(seed)
    shared = direction(random, length)
    scores = CosineMatcher(PLAIN_CALIBRATION, faces(random, 60, shared)).scores(faces(random, 100, shared))
    assert abs(scores.mean()) < 0.6 and scores.std() < 1.1


@given(seeds, st.sampled_from([1, 3, 40]))
def test_each_of_two_groups_is_measured_against_the_references(seed, size):
    random = np.random.default_rng(seed)
    groups = np.array([direction(random, 0.5), direction(random, 0.5)])
    calibration = replace(PLAIN_CALIBRATION, references=(0.9 * groups).astype(np.float32), baseline_weight=(0.7, 0))
    roster = (faces(random, size, groups[0]) + faces(random, size, groups[1]))[:: 2 if size > 1 else 3]
    for group in groups:
        assert CosineMatcher(calibration, roster).scores(faces(random, 100, group)).mean(axis=0).max() < 1.6


@given(seeds, st.integers(1, 200))
def test_many_photos_of_one_person_are_not_taken_for_a_class_of_lookalikes(seed, photos):
    random = np.random.default_rng(seed)
    person = direction(random, 1.6)
    assert CosineMatcher(PLAIN_CALIBRATION, faces(random, photos, person)).scores(faces(random, 5, person)).min() > 6


@given(seeds)
def test_a_score_depends_neither_on_the_order_of_people_nor_on_the_other_faces(seed):
    random, calibration = np.random.default_rng(seed), Calibration.load("sface")
    people, seen = ([11 * face for face in faces(random, count, 0.04)] for count in (12, 5))
    scores = CosineMatcher(calibration, people).scores(seen)
    assert CosineMatcher(calibration, people[::-1]).scores(seen[:2]) == pytest.approx(scores[:2, ::-1], abs=1e-3)


def test_a_portrait_that_shows_almost_nothing_is_distrusted():
    (face,), calibration = faces(np.random.default_rng(0), 1), Calibration.load("sface")
    useless, poor, _ = (
        CosineMatcher(calibration, [face * length]).scores([face]).item() for length in calibration.lengths
    )
    assert useless == pytest.approx(poor - 1, abs=0.01)


def test_more_is_asked_where_people_differ_in_fewer_ways():
    """As when half of every face is hidden. Their scores then scatter more, which no mean can take away."""
    random, half = np.random.default_rng(0), np.arange(128) < 64
    people, strangers = ([face * half for face in faces(random, count)] for count in (40, 2000))
    plain, adapted = (
        CosineMatcher(replace(PLAIN_CALIBRATION, usual_reach=reach), people).scores(strangers).max(axis=1) >= 3.84
        for reach in (np.inf, 2.8)
    )
    assert plain.mean() > 0.01 and adapted.mean() < 0.005
