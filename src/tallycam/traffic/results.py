"""A finished count."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.traffic.checks.findings import Finding, findings
from tallycam.traffic.checks.flags import EVERYWHERE, Doubt, Flag, Place
from tallycam.traffic.corrections import Correction, Status
from tallycam.traffic.events import Event
from tallycam.traffic.footage.survey import Survey
from tallycam.traffic.intervals import QUARTER_S, Intervals, PeakHour, peak_hour
from tallycam.traffic.movements import heading_from, turn_between
from tallycam.traffic.scene import KINDS, Leg, Line, Scene
from tallycam.traffic.shapes import Shape
from tallycam.traffic.tally import Tally


@dataclass(frozen=True)
class Flow:
    """Some events, as corrected and as first counted."""

    events: list[Event] = field(default_factory=list)
    raw: list[Event] = field(default_factory=list)

    @property
    def by_kind(self) -> Counter[str]:
        return Counter(event.kind for event in self.events)

    @property
    def motor_times_s(self) -> list[float]:
        return [event.time_s for event in self.events if event.is_motorised]

    @property
    def speeds_kmh(self) -> tuple[float | None, float | None]:
        """The mean and the 85th percentile, of motor vehicles."""
        speeds = [one.speed_kmh for one in self.events if one.is_motorised and one.speed_kmh is not None]
        return (
            (round(float(np.mean(speeds)), 1), round(float(np.quantile(speeds, 0.85)), 1)) if speeds else (None, None)
        )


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
    flow: Flow

    @property
    def code(self) -> str:
        return heading_from(self.start) + self.turn

    @property
    def places(self) -> tuple[Place, Place]:
        return Place(leg=self.start.name), Place(leg=self.end.name)


@dataclass
class Count:
    scene: Scene
    survey: Survey
    tally: Tally
    events: list[Event]  # as corrected, with the removed ones marked
    corrections: Sequence[Correction]
    interval_s: float
    detector: str
    models: dict[str, str]
    notices: list[str] = field(default_factory=list)
    videos: list[Path] = field(default_factory=list)  # the annotated ones
    files: list[Path] = field(default_factory=list)  # in the study's folder
    remarks: Sequence[str] = ()  # those of the notices that hold under any corrections
    doubts: Sequence[Doubt] = ()  # beyond the faults of the picture, which the survey holds
    shapes: Sequence[Shape] = ()  # the identities of its lines and legs
    statuses: dict[int, Status] = field(default_factory=dict)  # by the number of each correction that is no undo

    @property
    def duration_s(self) -> float:
        return sum(end_s - start_s for start_s, end_s in self.survey.covered)

    @property
    def lines(self) -> list[LineCount]:
        return [
            LineCount(
                line,
                self.flow(line, "forward").by_kind,
                self.flow(line, "backward").by_kind,
                self.flags_at(Place(line.name)),
            )
            for line in self.scene.lines
        ]

    def flow(self, line: Line, direction: str) -> Flow:
        return self._flows[line.name, direction, "", ""]

    @cached_property
    def movements(self) -> list[Movement]:
        legs = self.scene.legs
        return [
            Movement(start, end, turn_between(start, end, legs), self._flows["", "", start.name, end.name])
            for start in legs
            for end in sorted(legs, key=lambda end: "LTRU".index(turn_between(start, end, legs)))
        ]

    @property
    def unmatched_share(self) -> float | None:
        """Of the motor vehicles that crossed any leg, those that were not seen both to enter and to leave."""
        passed = [one for one in self.events if not one.line and one.is_motorised and one.correction != "removed"]
        return round(sum(not one.is_movement for one in passed) / len(passed), 3) if passed else None

    @cached_property
    def intervals(self) -> Intervals:
        return Intervals(self.survey, self.interval_s, self.doubts)

    @cached_property
    def quarters(self) -> Intervals:
        return self.intervals if self.interval_s == QUARTER_S else Intervals(self.survey, QUARTER_S, self.doubts)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.intervals, self.doubts, self.survey.timeline)

    @property
    def flags(self) -> list[Flag]:
        """Empty only if nothing casts doubt on the count."""
        return sorted({finding.flag for finding in self.findings})

    def flags_at(self, *places: Place) -> list[Flag]:
        """Those of these lines or legs, and of the whole picture."""
        return sorted({finding.flag for finding in self.findings if {EVERYWHERE, *places} & {*finding.places}})

    def peak(self, flows: Iterable[Flow]) -> PeakHour | None:
        return peak_hour(self.quarters, (time_s for flow in flows for time_s in flow.motor_times_s))

    @cached_property
    def headways_s(self) -> dict[str, float]:
        """By event: the time since the last motor vehicle in its lane and direction, but never across a gap."""
        starts_s, last_s, headways_s = [start_s for start_s, _ in self.survey.covered], dict[object, float](), {}
        for one in self.events:
            if one.line and one.is_motorised and one.correction != "removed":
                queue = (one.line, one.direction, one.lane, bisect.bisect(starts_s, one.time_s))
                if queue in last_s:
                    headways_s[one.id] = round(one.time_s - last_s[queue], 2)
                last_s[queue] = one.time_s
        return headways_s

    @cached_property
    def classes(self) -> list[str]:
        """The scene's groups, and the classes that were seen and belong to none of them: ours, then any others."""
        seen = {event.kind for event in self.events}
        kinds = [*(kind for kind in KINDS if kind in seen), *sorted(seen - set(KINDS))]
        return list(dict.fromkeys([*self.scene.groups.values(), *map(self.scene.group, kinds)]))

    def by_class(self, events: Iterable[Event]) -> list[int]:
        counts = Counter(self.scene.group(event.kind) for event in events)
        return [counts[name] for name in self.classes]

    @cached_property
    def _flows(self) -> dict[tuple[str, ...], Flow]:
        flows: dict[tuple[str, ...], Flow] = defaultdict(Flow)
        for one in self.tally.events:
            flows[one.line, one.direction, one.from_leg, one.to_leg].raw.append(one)
        for one in self.events:
            if one.correction != "removed":
                flows[one.line, one.direction, one.from_leg, one.to_leg].events.append(one)
        return flows

    def as_json(self) -> dict[str, Any]:
        from tallycam.traffic.exports.summary import as_json

        return as_json(self)
