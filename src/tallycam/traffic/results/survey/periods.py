"""A survey's quarters of an hour, and the hours and days that they make up."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from enum import Enum, auto

from tallycam.traffic.events.intervals import QUARTER_S, Intervals
from tallycam.traffic.tracks.timeline import Timeline

QUARTERS_PER_HOUR = 4


class PeriodKind(Enum):
    QUARTER = auto()
    HOUR = auto()
    DAY = auto()
    SURVEY = auto()


@dataclass(frozen=True, eq=False)
class SurveyPeriod:
    kind: PeriodKind
    rows: range  # of its quarters
    start_s: float
    start: datetime | None  # on the local clock, if the videos have a date
    full_length: int = 1  # in quarters. It has fewer rows if the survey starts, ends or pauses in it.
    parts: Sequence["SurveyPeriod"] = field(default=(), repr=False)


class Calendar:
    """An hour that comes twice is two hours here, and a day has 92 or 100 quarters when the clocks change."""

    def __init__(self, quarters: Intervals, timeline: Timeline) -> None:
        self.timeline = timeline
        self.quarters = [
            SurveyPeriod(PeriodKind.QUARTER, range(row, row + 1), quarter.start_s, self.local_time(quarter.start_s))
            for row, quarter in enumerate(quarters)
        ]
        self.hours = [
            _join(PeriodKind.HOUR, list(parts), QUARTERS_PER_HOUR)
            for _, parts in itertools.groupby(self.quarters, _hour_key)
        ]
        self.days = [
            _join(PeriodKind.DAY, list(parts), self._count_quarters(datetime.combine(day, time(), timeline.zone)))
            for day, parts in itertools.groupby(self.hours, lambda hour: hour.start and hour.start.date())
            if day
        ]
        parts = next((level for level in (self.days, self.hours) if len(level) > 1), self.quarters)
        self.survey = _join(PeriodKind.SURVEY, parts, len(self.quarters))
        self.sheet_rows = _list_with_parts(self.survey)  # Each total follows its parts.
        self.changes_clocks = len({hour.start.utcoffset() for hour in self.hours if hour.start}) > 1

    @property
    def is_dated(self) -> bool:
        return self.timeline.origin is not None

    def local_time(self, time_s: float) -> datetime | None:
        moment = self.timeline.to_datetime(time_s + 0.01)
        return moment and moment.replace(microsecond=0)

    def are_consecutive(self, first_row: int, last_row: int) -> bool:
        if first_row < 0 or last_row >= len(self.quarters):
            return False
        return (
            self.quarters[last_row].start_s - self.quarters[first_row].start_s
            < (last_row - first_row + 0.5) * QUARTER_S
        )

    def format_clock(self, time_s: float) -> str:
        """Write the time of day, or the time from the start. Around a change of the clocks it names the zone."""
        if moment := self.local_time(time_s):
            return f"{moment:%H:%M}" + f" {moment:%Z}" * self.is_repeated(moment)
        return "{}:{:02}".format(*divmod(round(time_s) // 60, 60))

    def format_rows(self, rows: range) -> str:
        end = self.format_clock(self.quarters[rows[-1]].start_s + QUARTER_S)
        return f"{self.format_clock(self.quarters[rows[0]].start_s)}\N{EN DASH}{'24:00' if end == '00:00' else end}"

    @staticmethod
    def is_repeated(moment: datetime) -> bool:
        return moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()

    @staticmethod
    def _count_quarters(midnight: datetime) -> int:
        return round(((midnight + timedelta(days=1)).timestamp() - midnight.timestamp()) / QUARTER_S)


def _list_with_parts(period: SurveyPeriod) -> list[SurveyPeriod]:
    return [*(inner for part in period.parts for inner in _list_with_parts(part)), period]


def _hour_key(quarter: SurveyPeriod) -> object:
    start = quarter.start
    return (start.date(), start.hour, start.utcoffset()) if start else (quarter.start_s + 1) // 3600


def _join(kind: PeriodKind, parts: Sequence[SurveyPeriod], full_length: int) -> SurveyPeriod:
    first = parts[0]
    return SurveyPeriod(
        kind, range(first.rows.start, parts[-1].rows.stop), first.start_s, first.start, full_length, parts
    )


def format_length(length_s: float) -> str:
    minutes, seconds = divmod(round(length_s), 60)
    parts = (minutes // 60, "h"), (minutes % 60, "min"), (seconds, "s")
    return " ".join(f"{number} {unit}" for number, unit in parts if number) or "0 s"
