"""95% confidence intervals."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tallycam.boxes import Mask

Unit = TypeVar("Unit")
_RESAMPLES = 300
_Z = 1.96
_MIN_UNITS = 5  # Resampling fewer would give a misleadingly narrow interval.


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def complement(self) -> "Estimate":
        """Turns an error rate into an accuracy, or the reverse."""
        return Estimate(*(min(max(1 - share, 0.0), 1.0) for share in (self.value, self.high, self.low)))


def bootstrap(units: Sequence[Unit], statistic: Callable[[Sequence[Unit]], float]) -> Estimate:
    """The statistic with its bootstrap interval. The `units` must be independent of each other."""
    value = float(statistic(units))
    if len(units) < _MIN_UNITS:
        return Estimate(value, 0.0, max(value, 1.0))
    resamples = np.random.default_rng(0).integers(len(units), size=(_RESAMPLES, len(units)))
    low, high = np.quantile(
        [statistic([units[row] for row in resample]) for resample in resamples], (0.025, 0.975)
    ).tolist()
    return Estimate(value, min(low, value), max(high, value))


def estimate_proportion(correct: Mask, groups: ArrayLike) -> Estimate:
    """Uses the wider of Wilson's interval, which is valid near 100%, and a bootstrap of whole groups."""
    group_numbers = np.unique(groups, return_inverse=True)[1]
    tallies = list(zip(np.bincount(group_numbers, correct).tolist(), np.bincount(group_numbers).tolist(), strict=True))
    value, low, high = bootstrap(tallies, _pool_tallies)
    if len(tallies) < _MIN_UNITS:
        low = high = value
    count = len(correct)
    wilson_centre = (value * count + _Z**2 / 2) / (count + _Z**2)
    wilson_radius = _Z * (count * value * (1 - value) + _Z**2 / 4) ** 0.5 / (count + _Z**2)
    return Estimate(
        value, max(0.0, min(low, wilson_centre - wilson_radius)), min(1.0, max(high, wilson_centre + wilson_radius))
    )


def _pool_tallies(tallies: Sequence[tuple[float, int]]) -> float:
    return sum(correct for correct, _ in tallies) / sum(total for _, total in tallies)


def mean_of_two(first: Estimate, second: Estimate) -> Estimate:
    """The estimates must be independent."""
    value = (first.value + second.value) / 2
    below, above = (float(np.hypot(first[end] - first.value, second[end] - second.value)) / 2 for end in (1, 2))
    return Estimate(value, value - below, value + above)
