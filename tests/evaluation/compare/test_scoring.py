from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.evaluation.compare.budget import Prices, choose_pipelines
from tallycam.evaluation.compare.confidence import Estimate, estimate_proportion
from tallycam.evaluation.compare.measure_recogniser import best_threshold, threshold_at_stranger_rate
from tallycam.evaluation.compare.results import Measurement, Timing
from tallycam.evaluation.count_scores import ClipScore, TrueCount, count_error


@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_an_interval_holds_its_share_and_is_never_a_point(right):
    value, low, high = estimate_proportion(np.array(right), np.arange(len(right)) // 2)
    assert 0 <= low <= value == pytest.approx(np.mean(right)) and value <= high <= 1 and high - low > 0.05


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans()), min_size=1, max_size=20))
def test_no_threshold_beats_the_best(pairs):
    scores, same = map(np.array, zip(*pairs, strict=True))
    right = [((scores >= bar) == same).sum() for bar in (best_threshold(scores, same), *range(-6, 7))]
    assert right[0] == max(right)


def test_one_stranger_in_a_hundred_passes_the_bar():
    scores = np.random.default_rng(0).normal(size=(5000, 20))
    assert (scores.max(axis=1) > threshold_at_stranger_rate(scores, 20)).mean() == pytest.approx(0.01, abs=0.001)


def test_count_errors_do_not_cancel():
    truths = [TrueCount("0,1,9,1", way, 4, 6) for way in ("forward", "backward")]
    assert count_error([ClipScore(Path("a.mp4"), truths, [8, 3], 1, 1, 1)]) == pytest.approx(0.3)


def measured(task, method, accuracy, ms):
    return Measurement(task, method, Estimate(*[accuracy] * 3), timing=Timing(1000, 25, ms, 2 * ms))


@pytest.mark.parametrize(
    ("rate", "faces", "chosen", "holds"),
    [
        (5, 1, ["yunet", "sface"], True),
        (10, 20, ["yunet", "lbph"], True),
        (22, 1, ["skin+yunet", "sface"], True),
        (50, 1, ["haar", "sface"], True),
        (500, 1, ["haar", "lbph"], False),
    ],
)
def test_the_budget_buys_the_most_accurate_pipeline(rate, faces, chosen, holds):
    rows = [
        measured("face-detection", *row) for row in (("yunet", 0.9, 50), ("skin+yunet", 0.91, 40), ("haar", 0.4, 9))
    ]
    rows += [measured("verification", *row) for row in (("sface", 0.99, 4), ("lbph", 0.7, 0.4))]
    (pipeline,) = choose_pipelines([*rows, Measurement("verification", "sift", reason="no model")], rate, faces)
    assert ([stage.method for stage in pipeline.stages], pipeline.meets_budget) == (chosen, holds)


def test_the_cost_of_a_thousand_hours():
    effort, prices = measured("counting", "motion", 1, 4).timing, Prices(watts=50, per_kwh=0.3, per_hour=0.02)
    assert (effort.cpu_hours, prices.kwh(effort), prices.cost(effort)) == pytest.approx((200, 5, 1.5 + 2))
