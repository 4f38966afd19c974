"""Simulated days of traffic with known errors, and audits of them through the product's own sampling and interval."""

from typing import NamedTuple

import numpy as np

from tallycam.traffic.audit.compare import Difference, PeriodComparison
from tallycam.traffic.audit.estimate import Verdict, estimate_error
from tallycam.traffic.audit.extension import MIN_EXTENSION, find_least_step
from tallycam.traffic.audit.record import JUNCTION_MARGIN_S, LINE_MARGIN_S, ManualCount, Tally
from tallycam.traffic.audit.sampling import move_to_gap_s, order_periods
from tallycam.traffic.auditing import DEFAULT_PERIODS

PERIODS = 2880  # a day, in periods of 30 s
CELL_SHARES = np.outer([0.55, 0.45], [0.8, 0.13, 0.07])  # two directions and three classes
_HOURS = np.arange(PERIODS) / 120
_PROFILE = 0.12 + sum(
    height * np.exp(-(((_HOURS - at) / width) ** 2))
    for at, width, height in ((8, 1.3, 1), (13, 4, 0.6), (17.5, 1.6, 0.9))
)
_PROFILE /= _PROFILE.mean()


def _blocks(random, share, length):
    """Blocks of periods that make up this share of the day."""
    is_hit = np.zeros(PERIODS)
    for start in random.integers(0, PERIODS, max(1, round(share * PERIODS / length))):
        is_hit[(start + np.arange(length)) % PERIODS] = 1
    return is_hit


# Each gives, for an error rate near `size`, the chances in each period of a miss, a double count and a wrong class.
ERROR_KINDS = {
    "independent misses": lambda random, size: (size, 0, 0),
    "misses and double counts": lambda random, size: (0.55 * size, 0.55 * size, 0),
    "wrong classes": lambda random, size: (0, 0, 0.6 * size),
    "worse in heavy traffic": lambda random, size: (size * _PROFILE**3 / (_PROFILE**4).mean(), 0, 0),
    "worse at night": lambda random, size: (size * (_PROFILE < 0.4) / (_PROFILE * (_PROFILE < 0.4)).mean(), 0, 0),
    "bursts of every size": lambda random, size: (size * random.gamma(0.15, 1 / 0.15, PERIODS), 0, 0),
    "half missed for 10 minutes": lambda random, size: (0.5 * _blocks(random, 2 * size, 20), 0, 0),
    "all missed for an hour": lambda random, size: (_blocks(random, size, 120), 0, 0),
    "all missed in single periods": lambda random, size: (random.random(PERIODS) < size, 0, 0),
    "all missed in single peak periods": lambda random, size: (
        random.random(PERIODS) < size * (_PROFILE > 1.8) / (_PROFILE * (_PROFILE > 1.8)).mean(),
        0,
        0,
    ),
}


class Day(NamedTuple):
    differences: np.ndarray  # a `Difference` for each period

    @property
    def error(self):
        return self.differences[:, 2].sum() / self.differences[:, 0].sum()

    def estimate(self, order, periods, tolerance=0.05):
        return estimate_error(self.differences[order[:periods]], PERIODS, tolerance)


def simulate_day(random, kind, size, per_period=10, only_class=None):
    manual = random.poisson(per_period * _PROFILE[:, None, None] * CELL_SHARES)
    miss, double, wrong = (
        np.broadcast_to(chance, PERIODS).clip(0, 1)[:, None, None] for chance in ERROR_KINDS[kind](random, size)
    )
    seen = manual - random.binomial(manual, miss)
    misnamed = random.binomial(seen, wrong)
    automatic = seen + random.binomial(seen, double) - misnamed + np.roll(misnamed, 1, axis=2)
    columns = [manual, automatic, *[np.abs(manual - automatic)] * 2]
    classes = slice(None) if only_class is None else [only_class]
    return Day(np.column_stack([column[..., classes].sum(axis=(1, 2)) for column in columns]))


def draw_orders(number):
    return [np.array(order_periods(PERIODS, str(seed))) for seed in range(number)]


def audit_until_settled(day, order, tolerance=0.05, is_hasty=False, max_periods=600):
    """Extend as the product advises, or by the least that it allows, and stop as soon as there is a verdict."""
    periods = DEFAULT_PERIODS
    while (estimate := day.estimate(order, periods, tolerance)).verdict is Verdict.UNDECIDED and periods < max_periods:
        if not (is_hasty or estimate.more_periods):
            break
        least = find_least_step(periods, estimate.more_periods)
        periods = min(max_periods, periods + (least if is_hasty else max(estimate.more_periods, MIN_EXTENSION)))
    return estimate, periods


def covers(estimate, truth):
    """An audit that gives no interval claims nothing."""
    return estimate.low is None or estimate.low <= truth <= estimate.high


def compare_at_edges(random, miss, lag_s, has_times, is_turn=False):
    """One period of 30 s as a person counts it, whose keys come late. Returns the found and the true `Difference`."""
    flow, margin_s, per_period = ("1>2", JUNCTION_MARGIN_S, 6) if is_turn else ("1:forward", LINE_MARGIN_S, 15)
    times_s = np.cumsum(0.8 + random.exponential(30 / per_period - 0.8, 6 * per_period)) - 30
    is_seen = random.random(len(times_s)) >= miss
    counted_s = np.sort(times_s + random.normal(0, 0.1, len(times_s)))[is_seen]
    start_s, end_s = period_s = move_to_gap_s(0, counted_s), move_to_gap_s(30, counted_s)
    first_s, last_s, inside = start_s - margin_s, end_s + margin_s, (times_s >= start_s) & (times_s < end_s)
    automatic = [Tally(flow, "car", time_s) for time_s in counted_s if first_s <= time_s < last_s]
    pressed_s = times_s + lag_s + random.normal(0, 0.15 + (0.3 if is_turn else 0.15) * lag_s, len(times_s))
    if has_times:
        tallies = [Tally(flow, "car", time_s) for time_s in pressed_s[(times_s > first_s) & (pressed_s < last_s)]]
    else:
        tallies = [Tally(flow, "car", None, int(((pressed_s >= start_s) & (pressed_s < end_s)).sum()))]
    found = PeriodComparison(period_s, automatic, ManualCount("", "", tallies, has_times)).measure(
        lambda tally: tally.flow
    )
    missed = int((inside & ~is_seen).sum())
    return found, Difference(int(inside.sum()), int((inside & is_seen).sum()), missed, missed)
