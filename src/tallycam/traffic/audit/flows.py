"""What an audit covers: the directions of lines and the turning movements, under keys that survive renaming."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Protocol

import numpy as np

from tallycam.traffic.audit.record import AuditRecord, Tally
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.events.intervals import time_within
from tallycam.traffic.events.movements import TURNS, bend_between, turn_between
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagPlace, FlagSpans, TimeSpan
from tallycam.traffic.scene.identity import SceneShape, is_in_same_place, is_reversed
from tallycam.traffic.scene.scene import Scene
from tallycam.traffic.tracks.merge import MergedTracks


class AuditedCount(Protocol):
    scene: Scene
    footage: MergedTracks
    shapes: Sequence[SceneShape]
    events: list[TrafficEvent]  # in order of time
    flag_spans: Sequence[FlagSpans]


@dataclass(frozen=True)
class AuditFlow:
    """A line and a direction, or the two legs of a movement, by their present names."""

    key: str
    place: str  # the line, or the leg by which it enters
    route: str  # the direction's name, or the leg by which it leaves
    direction: str = ""  # of a line
    turn: str = ""  # of a movement: a value of `TURNS`

    @property
    def event_fields(self) -> tuple[str, str, str, str]:
        return ("", "", self.place, self.route) if self.turn else (self.place, self.direction, "", "")

    @property
    def flag_places(self) -> set[FlagPlace]:
        places = [FlagPlace(leg=self.place), FlagPlace(leg=self.route)] if self.turn else [FlagPlace(self.place)]
        return {WHOLE_PICTURE, *places}


def list_flows(count: AuditedCount, gates: Sequence[SceneShape]) -> list[AuditFlow]:
    """All `gates` must still be drawn. A key's direction is that of the line as it was then."""
    names = {shape.id: shape.name for shape in count.shapes}
    leg_ids, legs = {names[gate.id]: gate.id for gate in gates if gate.is_leg}, count.scene.legs
    flows = [
        AuditFlow(f"{leg_ids[start.name]}>{leg_ids[end.name]}", start.name, end.name, turn=TURNS[turn])
        for start in (legs if leg_ids else ())
        for end in sorted(legs, key=lambda end: (end is start, bend_between(start, end)))
        for turn in [turn_between(start, end, legs)]
    ]
    for gate in gates:
        if not gate.is_leg and (line := count.scene.find_line(names[gate.id])):
            keys = DIRECTIONS[:: -1 if is_reversed(gate.line, line) else 1]
            flows += [
                AuditFlow(f"{gate.id}:{key}", line.name, line.direction_name(direction), direction)
                for key, direction in zip(keys, DIRECTIONS, strict=True)
            ]
    return flows


def tally_events(events: Sequence[TrafficEvent], flows: Sequence[AuditFlow], span_s: TimeSpan) -> list[Tally]:
    keys = {flow.event_fields: flow.key for flow in flows}
    first, stop = (bisect.bisect_left(events, time_s, key=attrgetter("time_s")) for time_s in span_s)
    return [
        Tally(key, event.class_name, round(event.time_s, 3))
        for event in events[first:stop]
        if not event.is_removed and (key := keys.get((event.line, event.direction, event.from_leg, event.to_leg)))
    ]


def find_excluded_s(count: AuditedCount, flow: AuditFlow) -> list[TimeSpan]:
    excluded = (spans for spans in count.flag_spans if spans.flag == Flag.EXCLUDED and spans.place in flow.flag_places)
    return [span_s for spans in excluded for span_s in spans.spans_s]


def list_left_out_flows(record: AuditRecord, period_s: TimeSpan) -> set[str]:
    middle_s = sum(period_s) / 2
    return {key for key, spans_s in record.left_out_s.items() if any(start <= middle_s < end for start, end in spans_s)}


def describe_videos(footage: MergedTracks) -> list[tuple[str, float, float]]:
    return [
        (footage.videos[video.path].video.id, round(video.start_s, 2), round(video.duration_s, 2))
        for video in footage.timeline.videos
    ]


def find_changes(count: AuditedCount, record: AuditRecord) -> list[str]:
    """Describe each change since the draw after which the manual counts no longer measure this count."""
    changes = list(_find_gate_changes(count, record.gates))
    then, now = record.videos, describe_videos(count.footage)
    if [video[0] for video in then] != [video[0] for video in now] or not np.allclose(
        [video[1:] for video in then], [video[1:] for video in now], rtol=0, atol=0.25
    ):
        changes.append("The study's videos, their order or their frame rate changed.")
    if not changes and any(
        _is_back_in_use(record.left_out_s[flow.key], find_excluded_s(count, flow))
        for flow in list_flows(count, record.gates)
    ):
        changes.append("A time that was marked “do not use”, and so was not sampled, is in use again.")
    return changes


def _find_gate_changes(count: AuditedCount, gates: Sequence[SceneShape]) -> Iterator[str]:
    drawn = {shape.id: shape for shape in count.shapes if shape.is_drawn}
    for gate in gates:
        kind, shape = "leg" if gate.is_leg else "line", drawn.pop(gate.id, None)
        if shape is None:
            yield f"The {kind} {gate.name} was removed, or moved far."
        elif not is_in_same_place(gate.line, shape.line):
            yield f"The {kind} {shape.name} was moved."
    if any(gate.is_leg for gate in gates):
        yield from (f"The leg {shape.name} was added." for shape in drawn.values() if shape.is_leg)


def _is_back_in_use(then_s: Sequence[TimeSpan], now_s: Sequence[TimeSpan]) -> bool:
    edges_s = np.reshape(then_s, (-1, 2))
    return bool((time_within(np.reshape(now_s, (-1, 2)), edges_s) < np.diff(edges_s)[:, 0] - 1).any())
