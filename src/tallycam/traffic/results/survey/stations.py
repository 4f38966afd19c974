"""A line's or a junction's volumes by quarter of an hour, stream and class, and how complete each of them is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.events.intervals import UNSEEN_FLAGS, Interval, Intervals
from tallycam.traffic.flags import Flag, FlagPlace
from tallycam.traffic.results.survey.periods import PeriodKind, SurveyPeriod
from tallycam.traffic.results.survey.vehicle_classes import SurveyClass


class Completeness(IntEnum):
    """From the best to the worst. The last two have no count."""

    WHOLE = 0
    PARTIAL = 1
    UNSEEN = 2  # There is video, but for some of the time no traffic could be seen in it.
    EXCLUDED = 3
    MISSING = 4


_COMPLETENESS = {
    **dict.fromkeys(UNSEEN_FLAGS, Completeness.UNSEEN),
    Flag.EXCLUDED: Completeness.EXCLUDED,
    Flag.MISSING: Completeness.MISSING,
}


@dataclass(frozen=True, eq=False)
class Stream:
    """One direction of a line, or one movement or approach of a junction."""

    name: str
    events: Sequence[TrafficEvent]
    places: Sequence[FlagPlace]


@dataclass(frozen=True, eq=False)
class Station:
    """Streams that are reported together. Events of other classes than its own are left out."""

    name: str
    streams: Sequence[Stream]
    classes: Sequence[SurveyClass]
    intervals: Intervals

    @cached_property
    def places(self) -> list[FlagPlace]:
        return list(dict.fromkeys(place for stream in self.streams for place in stream.places))

    @cached_property
    def completeness(self) -> NDArray[np.int_]:
        """By interval and stream."""
        grades = [[_grade(interval, stream.places) for stream in self.streams] for interval in self.intervals]
        return np.array(grades, int)

    @cached_property
    def is_whole(self) -> list[bool]:
        """By interval, whether all the streams are, apart from any that are excluded throughout."""
        used = self.has_count.any(axis=0)
        return [bool(used.any()) and not grade for grade in self.completeness[:, used].max(axis=1, initial=0).tolist()]

    @cached_property
    def lacks_streams(self) -> bool:
        """Whether any stream is excluded throughout."""
        return not self.has_count.any(axis=0).all()

    @cached_property
    def has_count(self) -> NDArray[np.bool_]:
        """By interval and stream."""
        return self.completeness < Completeness.EXCLUDED

    @cached_property
    def volumes(self) -> NDArray[np.int_]:
        """By interval, stream and class. It is 0 where there is no count."""
        columns = {name: column for column, survey_class in enumerate(self.classes) for name in survey_class.members}
        volumes = np.zeros((len(self.intervals), len(self.streams), len(self.classes)), int)
        for index, stream in enumerate(self.streams):
            events = [event for event in stream.events if event.class_name in columns]
            rows = self.intervals.rows_at(event.time_s for event in events)
            np.add.at(volumes[:, index], (rows, np.array([columns[event.class_name] for event in events], int)), 1)
        return volumes * self.has_count[..., None]

    @cached_property
    def totals(self) -> list[int]:
        """By interval."""
        return list(self.volumes.sum(axis=(1, 2)).tolist())

    @cached_property
    def lasting_doubts(self) -> set[Flag]:
        """The flags that every interval with a count has."""
        doubts = [set(self.list_doubts(range(row, row + 1))) for row in np.flatnonzero(self.has_count.any(axis=1))]
        return set.intersection(*doubts) if doubts else set()

    def select(self, streams: Sequence[int]) -> "Station":
        return replace(self, streams=[self.streams[index] for index in streams])

    def count_whole(self, rows: range) -> int:
        return sum(self.is_whole[rows.start : rows.stop])

    def sum_tolerated_s(self, rows: range) -> float:
        """Return the time without video in those of the rows that count as whole."""
        return sum(self.intervals[row].missing_s for row in rows if self.is_whole[row])

    def is_complete(self, period: SurveyPeriod) -> bool:
        """The survey as a whole may start and end within a quarter, but has no other gap."""
        if self.lacks_streams:
            return False
        if period.kind is not PeriodKind.SURVEY:
            return self.count_whole(period.rows) == period.full_length
        return not self.find_gaps(period.rows)

    def find_gaps(self, rows: range) -> list[int]:
        """Return the rows that are not whole, apart from those in which the survey starts and ends."""
        ends, grades = (0, len(self.intervals) - 1), self.completeness
        return [
            row
            for row in rows
            if not self.is_whole[row] and (row not in ends or grades[row].max() > Completeness.PARTIAL)
        ]

    def list_doubts(self, rows: range) -> list[Flag]:
        """Return the flags of these rows, apart from those that only say that time is lacking."""
        flags = (flag for row in rows for flag in self.intervals[row].flags_at(*self.places))
        return [flag for flag in dict.fromkeys(flags) if flag not in (Flag.PARTIAL, Flag.MISSING, Flag.EXCLUDED)]


def _grade(interval: Interval, places: Sequence[FlagPlace]) -> Completeness:
    if not interval.flagged_places:
        return Completeness.WHOLE
    return max(
        (_COMPLETENESS[flag] for flag in interval.flags_at(*places) if flag in _COMPLETENESS),
        default=Completeness.WHOLE if interval.is_whole else Completeness.PARTIAL,
    )
