"""The error rate in a sample of periods, with its 95% confidence interval.

Errors come in bursts, so the unit is the period and never the vehicle. The limits are those of a gamma distribution
with the mean and variance of the sum of errors. The upper limit adds one burst that the sample may have missed, which
keeps it valid when few periods were counted or no error was seen. `benchmarks/audit.py` measures the coverage.
"""

import bisect
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from tallycam.boxes import Floats

MIN_PERIODS = 5
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class ErrorSample:
    """The sums over the counted periods that the interval depends on."""

    periods: int
    population: int  # the periods in the whole study
    volume: float  # counted by hand; never 0
    errors: float
    possible_errors: float  # also those that may be only a road user at a period's edge
    variance: float  # of the sum of errors
    burst: float

    @classmethod
    def measure(
        cls, errors: Floats, possible_errors: Floats, manual: Floats, automatic: Floats, population: int
    ) -> Self:
        """Each array has a value for each counted period."""
        periods, traffic = len(errors), np.maximum(manual, automatic)
        residuals = possible_errors - manual * possible_errors.sum() / manual.sum()
        spread = (residuals @ residuals) * periods / max(periods - 1, 1)
        # The burst is a whole period's traffic, since the count may fail altogether now and then.
        # That is likelier in heavy traffic, so busy periods weigh more.
        burst = max(1, residuals.max(), (traffic @ traffic) / traffic.sum())
        sums = manual.sum(), errors.sum(), possible_errors.sum(), max(spread, possible_errors.sum()), burst
        return cls(periods, population, *map(float, sums))

    @property
    def rate(self) -> float:
        return self.errors / self.volume

    def interval(self, periods: int | None = None) -> tuple[float, float]:
        """Return the limits of the rate, or those to expect from more `periods` that are like the present ones."""
        periods = periods or self.periods
        growth, degrees = periods / self.periods, max(periods - 1, 1)
        student_ratio = 1 + (_Z**2 + 1) / (4 * degrees) + (5 * _Z**4 + 16 * _Z**2 + 3) / (96 * degrees**2)
        variance = growth * self.variance * student_ratio**2
        low = _gamma_quantile(growth * self.errors, variance, -_Z)
        high = _gamma_quantile(growth * self.possible_errors + self.burst, variance + self.burst**2, _Z)
        unseen = math.sqrt(max(0, 1 - periods / self.population))  # The interval closes as the whole study is counted.
        return (
            (unseen * low / growth + (1 - unseen) * self.errors) / self.volume,
            (unseen * high / growth + (1 - unseen) * self.possible_errors) / self.volume,
        )

    def count_periods_needed(self, tolerance: float) -> int | None:
        """Return how many more periods would bring the upper limit within the tolerance, or None if none would."""
        sizes = range(self.periods, self.population + 1)
        more = bisect.bisect_left(sizes, True, key=lambda size: self.interval(size)[1] <= tolerance)
        return more if more < len(sizes) else None


def _gamma_quantile(mean: float, variance: float, z: float) -> float:
    """Use Wilson and Hilferty's approximation, in which the cube root is normal."""
    if not mean:
        return 0.0
    root_variance = variance / mean**2 / 9
    return mean * max(0, 1 - root_variance + z * math.sqrt(root_variance)) ** 3
