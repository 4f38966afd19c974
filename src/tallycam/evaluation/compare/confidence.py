"""95% intervals."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tallycam.boxes import Mask

Unit = TypeVar("Unit")
_RESAMPLES = 300
_Z = 1.96
_MIN_UNITS = 5  # Drawing again from fewer would give a narrow interval that means nothing.


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def complement(self) -> "Estimate":
        """From a share of errors to a share that is right, or back."""
        return Estimate(*(min(max(1 - one, 0.0), 1.0) for one in (self.value, self.high, self.low)))


def bootstrap(units: Sequence[Unit], statistic: Callable[[Sequence[Unit]], float]) -> Estimate:
    """The bootstrap: the statistic again on draws of the `units`, which should not depend on each other."""
    value = float(statistic(units))
    if len(units) < _MIN_UNITS:
        return Estimate(value, 0.0, max(value, 1.0))
    draws = np.random.default_rng(0).integers(len(units), size=(_RESAMPLES, len(units)))
    low, high = np.quantile([statistic([units[row] for row in draw]) for draw in draws], (0.025, 0.975)).tolist()
    return Estimate(value, min(low, value), max(high, value))


def estimate_proportion(correct: Mask, groups: ArrayLike) -> Estimate:
    """The wider of Wilson's interval, which holds near 100%, and a bootstrap that keeps each group together."""
    members = np.unique(groups, return_inverse=True)[1]
    tallies = list(zip(np.bincount(members, correct).tolist(), np.bincount(members).tolist(), strict=True))
    value, low, high = bootstrap(tallies, lambda drawn: sum(one[0] for one in drawn) / sum(one[1] for one in drawn))
    if len(tallies) < _MIN_UNITS:
        low = high = value
    count = len(correct)
    middle = (value * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * (count * value * (1 - value) + _Z**2 / 4) ** 0.5 / (count + _Z**2)
    return Estimate(value, max(0.0, min(low, middle - reach)), min(1.0, max(high, middle + reach)))


def mean_of_two(first: Estimate, second: Estimate) -> Estimate:
    """Of independent estimates."""
    value = (first.value + second.value) / 2
    below, above = (float(np.hypot(first[end] - first.value, second[end] - second.value)) / 2 for end in (1, 2))
    return Estimate(value, value - below, value + above)
