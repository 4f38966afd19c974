"""A count's flags as they are reported: what is wrong, where, when, and what to do."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tallycam.traffic.events.intervals import Interval
from tallycam.traffic.flags import ADVICE, WHOLE_PICTURE, Flag, FlagPlace, FlagSpans
from tallycam.traffic.tracks.timeline import Timeline

_SHOWN_PERIODS = 4


@dataclass(frozen=True)
class FlagFinding:
    flag: Flag
    places: tuple[FlagPlace, ...]
    periods: tuple[tuple[str, str], ...]  # the start and end of each run of flagged intervals
    throughout: bool

    @property
    def cause(self) -> str:
        return ADVICE[self.flag].cause

    @property
    def remedy(self) -> str:
        return ADVICE[self.flag].remedy

    @property
    def where(self) -> str:
        return ", ".join(map(str, self.places))

    @property
    def when(self) -> str:
        if self.throughout or not self.periods:
            return "throughout" * self.throughout
        more = len(self.periods) - _SHOWN_PERIODS
        text = ", ".join(f"{start} to {end}" for start, end in self.periods[:_SHOWN_PERIODS])
        return text + f" and {more} more" * (more > 0)

    def __str__(self) -> str:
        return self.describe(self.when)

    def describe(self, when: str = "") -> str:
        return ADVICE[self.flag].describe(self.flag, "; ".join(filter(None, (self.where, when))))

    def as_json(self) -> dict[str, Any]:
        return {
            "flag": self.flag,
            "lines": [place.line for place in self.places if place.line],
            "legs": [place.leg for place in self.places if place.leg],
            "periods": [{"start": start, "end": end} for start, end in self.periods],
            "cause": self.cause,
            "remedy": self.remedy,
        }


def group_findings(
    intervals: Sequence[Interval], flag_spans: Iterable[FlagSpans], timeline: Timeline
) -> list[FlagFinding]:
    """Places that have the same flag in the same intervals share a finding."""
    rows: dict[tuple[Flag, FlagPlace], list[int]] = defaultdict(
        list, {(spans.flag, spans.place): [] for spans in flag_spans}
    )
    for row, interval in enumerate(intervals):
        for flag, place in interval.flagged_places:
            rows[flag, place].append(row)
    places: dict[tuple[Flag, tuple[int, ...]], list[FlagPlace]] = defaultdict(list)
    for (flag, place), flagged_rows in rows.items():
        if flag != Flag.PARTIAL and (flagged_rows or place == WHOLE_PICTURE):
            places[flag, tuple(flagged_rows)].append(place)
    counted_rows = tuple(row for row, interval in enumerate(intervals) if not interval.is_missing)
    return [
        FlagFinding(
            flag,
            tuple(shared_places),
            _merge_periods([intervals[row] for row in flagged_rows], timeline),
            bool(flagged_rows) and flagged_rows == counted_rows,
        )
        for (flag, flagged_rows), shared_places in sorted(places.items(), key=lambda item: list(Flag).index(item[0][0]))
    ]


def _merge_periods(intervals: Sequence[Interval], timeline: Timeline) -> tuple[tuple[str, str], ...]:
    runs: list[tuple[float, float]] = []
    for interval in intervals:
        continues = bool(runs) and interval.start_s - runs[-1][1] < 1e-3
        runs.append((runs.pop()[0] if continues else interval.start_s, interval.end_s))
    return tuple((timeline.format_time(start_s), timeline.format_time(end_s)) for start_s, end_s in runs)
