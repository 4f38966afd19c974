import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam import TallycamError
from tallycam.traffic.audit.compare import Difference, PeriodComparison
from tallycam.traffic.audit.estimate import AuditResult, AuditState, Verdict, estimate_error
from tallycam.traffic.audit.extension import choose_extension
from tallycam.traffic.audit.record import ManualCount, Tally
from tallycam.traffic.audit.sampling import list_periods, order_periods
from tests.support.accuracy import audits


@pytest.fixture(scope="module")
def orders():
    return audits.draw_orders(40)


@pytest.mark.parametrize("kind", audits.ERROR_KINDS)
def test_the_interval_holds_the_true_error(kind, orders):
    random, covered = np.random.default_rng(1), []
    for size in (0.005, 0.06):
        day = audits.simulate_day(random, kind, size)
        covered += [audits.covers(day.estimate(order, n), day.error) for order in orders for n in (5, 30, 150)]
    assert np.mean(covered) >= 0.95


def test_stopping_at_the_tolerance_seldom_passes_a_count_that_misses_it(orders):
    random, wrongly_met = np.random.default_rng(1), []
    for kind in audits.ERROR_KINDS:
        if (day := audits.simulate_day(random, kind, 0.06)).error > 0.05:
            wrongly_met += [audits.audit_until_settled(day, order)[0].verdict is Verdict.MET for order in orders]
    assert len(wrongly_met) > 200 and np.mean(wrongly_met) <= 0.025


def test_the_advised_periods_are_enough_and_not_many_more():
    alike = [Difference(50, 49, 1, 1)]
    needed = 20 + estimate_error(alike * 20, 5000, 0.05).more_periods
    assert estimate_error(alike * needed, 5000, 0.05).verdict is Verdict.MET
    assert estimate_error(alike * (needed - 1), 5000, 0.05).verdict is Verdict.UNDECIDED
    assert estimate_error(alike * 20, 5000, 0.01).more_periods is None
    assert estimate_error([Difference(50, 40, 10, 10)] * 20, 5000, 0.05).verdict is Verdict.NOT_MET


def test_a_sample_whose_result_was_seen_cannot_grow_in_small_steps():
    total = estimate_error([Difference(50, 49, 1, 1)] * 30, 5000, 0.05)
    result = AuditResult(AuditState.FINISHED, 0.05, "", "", 30, 5000, 30, (), total=total)
    with pytest.raises(TallycamError, match="at least 30 more"):
        choose_extension(result, 29)
    assert (choose_extension(result, 30), choose_extension(result, None)) == (30, total.more_periods)
    assert choose_extension(replace(result, population=33), 3) == 3
    assert choose_extension(replace(result, state=AuditState.COUNTING), 1) == 1


def test_no_errors_in_a_few_periods_prove_little():
    perfect = [Difference(20, 20, 0, 0)]
    assert estimate_error(perfect * 4, 1000, 0.05).high is None
    assert estimate_error(perfect * 10, 1000, 0.05).high > 0.3
    assert estimate_error(perfect * 80, 1000, 0.05).verdict is Verdict.MET
    assert estimate_error([Difference(0, 3, 3, 3)] * 10, 1000, 0.05).error is None


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 80)), min_size=5, max_size=40), st.integers(0, 500))
def test_the_interval_holds_the_estimate_and_closes_when_all_is_counted(periods, unseen):
    differences = [Difference(manual, automatic, *[abs(manual - automatic)] * 2) for manual, automatic in periods]
    estimate = estimate_error(differences, len(periods) + unseen, 0.05)
    assert 0 <= estimate.low <= estimate.error + 1e-9 and estimate.error <= estimate.high + 1e-9
    assert (estimate.high - estimate.low < 1e-9) == (not unseen)


@given(st.integers(1, 130), st.text(max_size=5))
def test_every_sample_is_spread_over_the_study(population, seed):
    order = order_periods(population, seed)
    assert sorted(order) == list(range(population))
    for size in (4, 16, 30):
        rows = np.sort(order[:size])
        assert np.diff(rows, append=rows[0] + population).max() <= 4 * population / size + 2


def test_every_period_has_the_same_chance():
    hits = np.bincount(np.ravel([order_periods(11, str(seed))[:3] for seed in range(3000)]))
    assert hits == pytest.approx([3000 * 3 / 11] * 11, rel=0.1)


def test_periods_cover_the_video_and_nothing_else():
    assert list_periods([(0, 40), (200, 250.5)], 30) == [(0, 30), (30, 40), (200, 210), (210, 240), (240, 250.5)]


def compare(automatic, manual, has_times):
    comparison = PeriodComparison((0, 30), automatic, ManualCount("", "", manual, has_times))
    return comparison.measure(lambda tally: (tally.flow, tally.class_name))


def test_errors_in_other_flows_or_classes_do_not_cancel():
    automatic = [Tally("north", "car", 5), Tally("north", "van", 15)]
    assert compare(automatic, [Tally("south", "car"), Tally("north", "bus")], False) == (2, 2, 4, 4)


@pytest.mark.parametrize(("counted_s", "pressed_s"), [(29.9, 30.8), (30.2, 29.9), (-0.2, 0.6), (0.1, -0.2)])
def test_a_vehicle_at_an_edge_is_no_error(counted_s, pressed_s):
    automatic = [Tally("a", "car", counted_s)]
    assert compare(automatic, [Tally("a", "car", pressed_s)], True)[2:] == (0, 0)
    assert compare(automatic, [Tally("a", "car", None, int(0 <= pressed_s < 30))], False)[2:] == (0, 1)


@pytest.mark.parametrize(("has_times", "lag_s", "is_turn"), [(True, 1.5, False), (True, 4, True), (False, 0, False)])
def test_the_edges_neither_add_errors_nor_hide_them(has_times, lag_s, is_turn):
    for miss, random in itertools.product((0, 0.05), [np.random.default_rng(1)]):
        found, true = np.sum(
            [audits.compare_at_edges(random, miss, lag_s, has_times, is_turn) for _ in range(150)], axis=0
        )
        assert found[2] == pytest.approx(true[2], abs=true[0] * (0.01 if is_turn else 0.002))
