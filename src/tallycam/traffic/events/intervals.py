"""Dividing a count's time into intervals, each with its coverage and flags."""

import bisect
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Floats
from tallycam.errors import TallycamError
from tallycam.traffic.events.interval_grid import IntervalGrid
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagPlace, FlagSpans, TimeSpan
from tallycam.traffic.tracks.timeline import Timeline

QUARTER_S = 900.0
UNSEEN_FLAGS = (Flag.FROZEN, Flag.COVERED)  # There is video, but no traffic can be seen in it.
_UNITS_S = {"s": 1, "sec": 1, "": 60, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_MAX_MISSING_S = 1.0  # Files start on whole seconds, so an interval that lacks no more than this is not partial.
TOLERATED_GAP_SHARE = 0.02  # Cameras drop a few seconds between files. So little does not cost a peak or a day's total.
_FAULTY_S, _FAULTY_SHARE = 2.0, 0.01  # A fault is flagged once it has lasted both.


@dataclass(frozen=True)
class Interval:
    start_s: float
    end_s: float
    covered_s: float
    flagged_places: tuple[tuple[Flag, FlagPlace], ...]

    @property
    def flags(self) -> tuple[Flag, ...]:
        """The flags of all places."""
        return tuple(dict.fromkeys(flag for flag, _ in self.flagged_places))

    def flags_at(self, *places: FlagPlace) -> tuple[Flag, ...]:
        """Return the flags of these lines or legs, and of the whole picture."""
        return tuple(
            dict.fromkeys(flag for flag, place in self.flagged_places if place == WHOLE_PICTURE or place in places)
        )

    def is_excluded(self, *places: FlagPlace) -> bool:
        """Whether a person marked it “do not use”, for any of these lines or legs or for the whole picture."""
        return Flag.EXCLUDED in self.flags_at(*places)

    def is_usable(self, *places: FlagPlace) -> bool:
        """Whether it has a count for these lines or legs. If it has none, its cells are empty."""
        return not {Flag.MISSING, Flag.EXCLUDED}.intersection(self.flags_at(*places))

    @property
    def is_missing(self) -> bool:
        return not self.covered_s

    @property
    def missing_s(self) -> float:
        """The time that it lacks, if that is enough for a flag."""
        return self.end_s - self.start_s - self.covered_s if {Flag.PARTIAL, Flag.MISSING} & {*self.flags} else 0.0

    @property
    def is_whole(self) -> bool:
        """Whether it has enough video for peaks and daily totals. It may still be flagged as partial."""
        return self.missing_s <= TOLERATED_GAP_SHARE * (self.end_s - self.start_s) + 1e-3

    def is_counted_in_full(self, *places: FlagPlace) -> bool:
        """Whether it is whole, and none of these lines or legs is excluded or hidden in it."""
        return self.is_whole and not {Flag.MISSING, Flag.EXCLUDED, *UNSEEN_FLAGS}.intersection(self.flags_at(*places))


@dataclass(frozen=True)
class PeakHour:
    start_s: float
    volume: int
    factor: float


def parse_length_s(length: str | float | timedelta, option: str) -> float:
    """Read a length such as `15m`, `30s` or `1h`. A plain number means minutes."""
    if isinstance(length, timedelta):
        length = f"{length.total_seconds()}s"
    match = re.fullmatch(r"(\d{1,6}(?:\.\d*)?) ?([a-z]*)", str(length).strip().lower())
    seconds = float(match[1]) * _UNITS_S.get(match[2], 0) if match else 0
    if seconds < 1:
        raise TallycamError(f"{length!r} cannot be the {option}. Write a length from 1s up, such as 30s, 15m or 1h.")
    return seconds


class Coverage(Protocol):
    """When a count had a picture, and how good it was. Video files and a live camera's stored rows both provide it."""

    @property
    def timeline(self) -> Timeline: ...

    @property
    def covered_s(self) -> Sequence[TimeSpan]:
        """The times for which there is a picture, in order."""

    @property
    def reported_s(self) -> Sequence[TimeSpan]:
        """The times that get rows in the tables, with or without a picture."""

    def measure_faults_s(self, edges_s: Floats) -> Mapping[Flag, Floats]:
        """For each fault of the picture, the seconds that it lasted in each (start, end) row of `edges_s`."""


class Intervals(Sequence[Interval]):
    """A count's intervals, each with its seconds of video and its flags."""

    def __init__(self, coverage: Coverage, length_s: float, flag_spans: Iterable[FlagSpans] = ()) -> None:
        grid, numbers = IntervalGrid(coverage.timeline.to_datetime(0), length_s), set[int]()
        for start_s, end_s in coverage.reported_s:
            numbers.update(grid.numbers(start_s, end_s, len(numbers)))
        edges_s = grid.edges_s(sorted(numbers))
        covered_s = time_within(np.reshape(coverage.covered_s, (-1, 2)), edges_s).round(3)
        lengths_s, faulty_s = np.diff(edges_s)[:, 0], coverage.measure_faults_s(edges_s)
        masks = {
            (Flag.MISSING, WHOLE_PICTURE): covered_s == 0,
            (Flag.PARTIAL, WHOLE_PICTURE): (covered_s > 0)
            & (covered_s < lengths_s - np.minimum(_MAX_MISSING_S, lengths_s / 20)),
        }
        min_faulty_s = np.maximum(np.minimum(_FAULTY_S, covered_s / 2), _FAULTY_SHARE * covered_s)
        masks |= {(flag, WHOLE_PICTURE): seconds >= min_faulty_s.clip(1e-3) for flag, seconds in faulty_s.items()}
        for spans in flag_spans:
            during_s = time_within(np.reshape(spans.spans_s, (-1, 2)), edges_s)
            masks[spans.flag, spans.place] = (covered_s > 0) & (during_s > 1e-3)
        self._starts_s: list[float] = edges_s[:, 0].tolist()
        flags = (tuple(itertools.compress(masks, row)) for row in zip(*masks.values(), strict=True))
        self._intervals = list(map(Interval, self._starts_s, edges_s[:, 1].tolist(), covered_s.tolist(), flags))

    def __len__(self) -> int:
        return len(self._intervals)

    def __getitem__(self, row: int) -> Interval:  # type: ignore[override]
        return self._intervals[row]

    def row_at(self, time_s: float) -> int:
        return max(0, bisect.bisect(self._starts_s, time_s) - 1)

    def rows_at(self, times_s: Iterable[float]) -> NDArray[np.intp]:
        return np.searchsorted(self._starts_s[1:], np.fromiter(times_s, float), "right")


def time_within(spans_s: Floats, edges_s: Floats) -> Floats:
    """Sum the time that the spans lie in each (start, end) row of `edges_s`. Spans may overlap."""

    def since(moments_s: Floats) -> Floats:
        ordered = np.sort(moments_s)
        counts = ordered.searchsorted(edges_s)
        elapsed_s: Floats = counts * edges_s - np.append(0, ordered.cumsum())[counts]
        return elapsed_s

    within_s: Floats = np.diff(since(spans_s[:, 0]) - since(spans_s[:, 1]))[:, 0]
    return within_s


def find_peak_hour(quarters: Intervals, times_s: Iterable[float], *places: FlagPlace) -> PeakHour | None:
    """Find the busiest four consecutive whole quarters of an hour, if there are any with traffic."""
    volumes = np.bincount(quarters.rows_at(times_s), minlength=len(quarters))
    hours = [
        row
        for row in range(len(quarters) - 3)
        if all(quarters[row + step].is_counted_in_full(*places) for step in range(4))
        and quarters[row + 3].start_s - quarters[row].start_s < 3.5 * QUARTER_S
    ]
    best = max(hours, key=lambda row: volumes[row : row + 4].sum(), default=None)
    if best is None or not (hour := volumes[best : best + 4]).any():
        return None
    return PeakHour(quarters[best].start_s, int(hour.sum()), round(float(hour.sum() / (4 * hour.max())), 2))
