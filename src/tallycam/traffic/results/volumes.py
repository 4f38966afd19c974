"""Traffic volumes: the events of a count, summed in each way that a survey reports them."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from tallycam.boxes import Floats
from tallycam.traffic.checks.findings import FlagFinding, group_findings
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.events.extract import RawCount
from tallycam.traffic.events.intervals import QUARTER_S, Coverage, Intervals, PeakHour, find_peak_hour
from tallycam.traffic.events.movements import TURNS, heading_from, turn_between
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagPlace, FlagSpans
from tallycam.traffic.scene.details import SpeedUnit
from tallycam.traffic.scene.scene import CLASS_NAMES, UNMOTORISED, Leg, Line, Scene
from tallycam.traffic.study.correction_log import Correction, CorrectionStatus


def count_classes(events: Iterable[TrafficEvent]) -> Counter[str]:
    return Counter(map(attrgetter("class_name"), events))


class SpeedSummary(NamedTuple):
    mean: float | None
    p85: float | None

    @classmethod
    def of(cls, speeds: Sequence[float] | Floats) -> Self:
        if not len(speeds):
            return cls(None, None)
        return cls(round(float(np.mean(speeds)), 1), round(float(np.quantile(speeds, 0.85)), 1))


@dataclass(frozen=True)
class TrafficFlow:
    """Some events, as corrected and as first counted. The corrected ones leave out any excluded intervals."""

    events: list[TrafficEvent] = field(default_factory=list)
    raw: list[TrafficEvent] = field(default_factory=list)
    places: tuple[FlagPlace, ...] = ()  # its line, or its two legs
    is_excluded: bool = False  # in every interval, so that it has no total

    @property
    def class_counts(self) -> Counter[str]:
        return count_classes(self.events)

    @cached_property
    def motor_times_s(self) -> list[float]:
        return [event.time_s for event in self.events if event.class_name not in UNMOTORISED]

    @property
    def speeds_kmh(self) -> tuple[float | None, float | None]:
        return self.summarise_speeds(SpeedUnit.KMH)

    def summarise_speeds(self, unit: SpeedUnit) -> SpeedSummary:
        """Of its motor vehicles."""
        speeds_kmh = (event.speed_kmh for event in self.events if event.is_motorised)
        return SpeedSummary.of([unit.from_kmh(speed) for speed in speeds_kmh if speed is not None])


@dataclass(frozen=True)
class LineCount:
    line: Line
    forward: Counter[str]
    backward: Counter[str]
    flags: list[Flag]


@dataclass(frozen=True)
class Movement:
    start: Leg
    end: Leg
    turn: str  # "L", "T", "R" or "U"
    flow: TrafficFlow

    @property
    def code(self) -> str:
        return heading_from(self.start) + self.turn

    @property
    def is_banned(self) -> bool:
        return not {TURNS[self.turn], self.end.name}.isdisjoint(self.start.banned)

    @property
    def places(self) -> tuple[FlagPlace, FlagPlace]:
        return FlagPlace(leg=self.start.name), FlagPlace(leg=self.end.name)


@dataclass(kw_only=True)
class Volumes:
    """The counted events, grouped by line, movement, class and interval. Every table is made from this."""

    scene: Scene
    footage: Coverage
    raw: RawCount  # before any correction
    events: list[TrafficEvent]  # as corrected, with the removed ones marked
    interval_s: float
    flag_spans: Sequence[FlagSpans] = ()  # apart from the faults of the picture, which the footage holds
    corrections: Sequence[Correction] = ()
    correction_statuses: dict[int, CorrectionStatus] = field(default_factory=dict)  # by number; an undo has none

    @property
    def duration_s(self) -> float:
        return sum(end_s - start_s for start_s, end_s in self.footage.covered_s)

    @property
    def lines(self) -> list[LineCount]:
        return [
            LineCount(
                line,
                self.flow(line, "forward").class_counts,
                self.flow(line, "backward").class_counts,
                self.flags_at(FlagPlace(line.name)),
            )
            for line in self.scene.lines
        ]

    def flow(self, line: Line, direction: str) -> TrafficFlow:
        return self._make_flow((line.name, direction, "", ""), FlagPlace(line.name))

    @cached_property
    def movements(self) -> list[Movement]:
        legs = self.scene.legs
        return [
            Movement(
                start, end, turn_between(start, end, legs), self._make_flow(("", "", start.name, end.name), *places)
            )
            for start in legs
            for end in sorted(legs, key=lambda end: "LTRU".index(turn_between(start, end, legs)))
            for places in [(FlagPlace(leg=start.name), FlagPlace(leg=end.name))]
        ]

    @property
    def unmatched_share(self) -> float | None:
        """The share of motor vehicles at any leg that were not seen both to enter and to leave."""
        movements = [event for event in self.counted_events if not event.line and event.is_motorised]
        return round(sum(not event.is_movement for event in movements) / len(movements), 3) if movements else None

    @cached_property
    def intervals(self) -> Intervals:
        return Intervals(self.footage, self.interval_s, self.flag_spans)

    @cached_property
    def quarters(self) -> Intervals:
        return self.intervals if self.interval_s == QUARTER_S else Intervals(self.footage, QUARTER_S, self.flag_spans)

    @cached_property
    def findings(self) -> list[FlagFinding]:
        return group_findings(self.intervals, self.flag_spans, self.footage.timeline)

    @property
    def flags(self) -> list[Flag]:
        """All flags. The list is empty only if nothing casts doubt on the count."""
        return sorted({finding.flag for finding in self.findings})

    def flags_at(self, *places: FlagPlace) -> list[Flag]:
        """Return the flags of these lines or legs, and of the whole picture."""
        return sorted({finding.flag for finding in self.findings if {WHOLE_PICTURE, *places} & {*finding.places}})

    def peak_hour(self, flows: Iterable[TrafficFlow]) -> PeakHour | None:
        """It has no quarter in which any of the flows is excluded, apart from flows that are excluded throughout."""
        used = [flow for flow in flows if not flow.is_excluded]
        times_s = itertools.chain.from_iterable(flow.motor_times_s for flow in used)
        return find_peak_hour(self.quarters, times_s, *{place for flow in used for place in flow.places})

    @cached_property
    def counted_events(self) -> list[TrafficEvent]:
        """The events that the totals hold: those that were neither removed nor excluded."""
        events = [event for event in self.events if not (event.correction and event.is_removed)]
        for spans in self._exclusions:
            line, leg = spans.place
            is_within = np.ravel(spans.spans_s).searchsorted([event.time_s for event in events], "right") % 2
            events = [
                event
                for event, within in zip(events, is_within.tolist(), strict=True)
                if not within or (line and line != event.line) or (leg and leg not in (event.from_leg, event.to_leg))
            ]
        return events

    @cached_property
    def _exclusions(self) -> list[FlagSpans]:
        """Their spans are whole intervals, in order."""
        return [spans for spans in self.flag_spans if spans.flag == Flag.EXCLUDED]

    def _make_flow(self, key: tuple[str, ...], *places: FlagPlace) -> TrafficFlow:
        is_excluded = bool(self._exclusions) and not any(interval.is_usable(*places) for interval in self.intervals)
        return replace(self._flows[key], places=places, is_excluded=is_excluded)

    @cached_property
    def headways_s(self) -> dict[str, float]:
        """By event id, the time since the last motor vehicle in its lane and direction, but never across a gap."""
        starts_s, last_s, headways_s = [start_s for start_s, _ in self.footage.covered_s], dict[object, float](), {}
        for event in self.events:
            if event.line and event.class_name not in UNMOTORISED and not (event.correction and event.is_removed):
                queue = (event.line, event.direction, event.lane, bisect.bisect(starts_s, event.time_s))
                if queue in last_s:
                    headways_s[event.id] = round(event.time_s - last_s[queue], 2)
                last_s[queue] = event.time_s
        return headways_s

    @cached_property
    def classes(self) -> list[str]:
        """The scene's groups, and then the counted classes that belong to no group, with built-in ones first."""
        counted_classes = {event.class_name for event in self.events}
        class_names = [
            *(class_name for class_name in CLASS_NAMES if class_name in counted_classes),
            *sorted(counted_classes - set(CLASS_NAMES)),
        ]
        return list(dict.fromkeys([*self.scene.groups.values(), *map(self.scene.group, class_names)]))

    def count_by_class(self, events: Iterable[TrafficEvent]) -> list[int]:
        counts = Counter[str]()
        for class_name, number in count_classes(events).items():
            counts[self.scene.group(class_name)] += number
        return [counts[name] for name in self.classes]

    @cached_property
    def _flows(self) -> dict[tuple[str, ...], TrafficFlow]:
        flows: dict[tuple[str, ...], TrafficFlow] = defaultdict(TrafficFlow)
        for event in self.raw.events:
            flows[event.line, event.direction, event.from_leg, event.to_leg].raw.append(event)
        for event in self.counted_events:
            flows[event.line, event.direction, event.from_leg, event.to_leg].events.append(event)
        return flows
