"""Where intervals start and end, for studies and for live cameras alike."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import TallycamError

MAX_INTERVALS = 200_000
_HOUR_S = 3600
_SAME_MOMENT_S = 1e-4


class IntervalGrid:
    """Intervals numbered from the midnight before `origin`, or from 0 s where no time is known.

    Those of more than an hour keep to the wall clock, so that a day has 23 or 25 hours when the clocks change.
    Shorter ones keep their length, so that an hour which comes twice is counted twice.
    """

    def __init__(self, origin: datetime | None, length_s: float) -> None:
        self._origin_s, self._length_s = origin.timestamp() if origin else 0.0, length_s
        midnight = origin and origin.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        self._first_s = midnight.timestamp() - self._origin_s if midnight else 0.0
        self._wall_midnight = midnight if length_s > _HOUR_S else None

    def numbers(self, start_s: float, end_s: float, already_listed: int = 0) -> range:
        """Return the numbers of the intervals in this time. `already_listed` counts towards the limit."""
        first = self._number_at(start_s + _SAME_MOMENT_S)
        numbers = range(first, max(first, self._number_at(end_s - _SAME_MOMENT_S)) + 1)
        if already_listed + len(numbers) > MAX_INTERVALS:
            raise TallycamError(f"That makes more than {MAX_INTERVALS} intervals. Choose a longer interval.")
        return numbers

    def edges_s(self, numbers: Sequence[int]) -> Floats:
        """Return a (start, end) row for each interval."""
        return np.array([(self._start_s(number), self._start_s(number + 1)) for number in numbers], float)

    def _start_s(self, number: int) -> float:
        if self._wall_midnight:
            return (self._wall_midnight + timedelta(seconds=number * self._length_s)).timestamp() - self._origin_s
        return self._first_s + number * self._length_s

    def _number_at(self, time_s: float) -> int:
        near = math.floor((time_s - self._first_s) / self._length_s)
        return next((number for number in (near + 1, near) if self._start_s(number) <= time_s), near - 1)
