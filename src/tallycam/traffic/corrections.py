"""A person's corrections to a count: a log that is applied afresh to every recount."""

import bisect
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tallycam.boxes import feet, sizes
from tallycam.errors import FileError, blaming
from tallycam.tracking.track import Track
from tallycam.traffic.events import Event
from tallycam.traffic.footage.timeline import Timeline
from tallycam.traffic.scene import Scene

_NEAR = 0.4  # in box sizes: a track that stood this near the spot at that moment is the same vehicle
_SAME_MOMENT_S = 1.0


@dataclass(frozen=True)
class Correction:
    """It names a vehicle by where it stood in which video and when, since events' numbers change with a recount."""

    number: int
    made_at: str
    by: str
    action: str  # "add", "remove", "change" or "undo"
    summary: str
    note: str = ""
    of: int | None = None  # the correction that this one undoes, or whose added event it is about
    video: str = ""
    video_s: float = 0.0
    x: float = 0.0
    y: float = 0.0
    line: str = ""  # empty for a movement
    line_index: int = 0  # An unnamed line is known by its place in the list, since moving it changes its name.
    direction: str = ""
    kind: str = ""
    from_leg: str = ""
    to_leg: str = ""
    neighbours: int = 0  # of an added event: how many like it had been counted at that moment


def read_log(path: Path) -> list[Correction]:
    with blaming(path, "read"):
        lines = path.read_bytes().splitlines() if path.exists() else []
    log = []
    for number, line in enumerate(lines, start=1):
        try:
            log += [Correction(**json.loads(line))] if line.strip() else []
        except (ValueError, TypeError):
            raise FileError(path, f"line {number} is damaged; mend it or take it out") from None
    return log


def log_text(log: Sequence[Correction]) -> str:
    return "".join(json.dumps(asdict(one)) + "\n" for one in log)


def standing(log: Sequence[Correction]) -> list[Correction]:
    """Those that were not undone, and are not about an added event that was."""
    undone = {one.of for one in log if one.action == "undo"}
    return [one for one in log if one.action != "undo" and one.number not in undone and one.of not in undone]


def neighbours(event: Event, events: Sequence[Event]) -> int:
    """How many of the counted `events` go the same way at the same moment."""
    first, last = (
        bisect.bisect(events, event.time_s + sign * _SAME_MOMENT_S, key=lambda one: one.time_s) for sign in (-1, 1)
    )
    way = (event.line, event.direction, event.from_leg, event.to_leg)
    return sum((one.line, one.direction, one.from_leg, one.to_leg) == way for one in events[first:last])


class Corrector:
    """Let it `witness` the tracks as they are counted, and then `apply` it."""

    def __init__(self, log: Sequence[Correction], scene: Scene, timeline: Timeline) -> None:
        self._log = standing(log)
        self._scene, self._starts_s = scene, {one.path.name: one.start_s for one in timeline.recordings}
        if len(timeline.recordings) == 1 and len({one.video for one in self._log if one.video}) == 1:
            self._starts_s = {one.video: 0.0 for one in self._log}  # The study's only file may have been renamed.
        self._wanted = sorted(
            (time_s, one.number, one)
            for one in self._log
            if one.action != "add" and one.of is None and (time_s := self._time_s(one)) is not None
        )
        self._targets: dict[int, list[tuple[float, Event]]] = {}
        self.unplaced: list[Correction] = []

    def witness(self, track: Track, events: Sequence[Event]) -> None:
        first = bisect.bisect(self._wanted, (track.start_s - _SAME_MOMENT_S,))
        for time_s, number, one in self._wanted[first : bisect.bisect(self._wanted, (track.end_s + _SAME_MOMENT_S,))]:
            box = track.at(time_s)
            distance = math.hypot(*(feet(box) - (one.x, one.y)) / sizes(box).clip(1))
            same = [event for event in events if (event.line, event.direction) == (self._line(one), one.direction)]
            if distance < _NEAR and same:
                self._targets.setdefault(number, []).append((distance, min(same, key=lambda e: abs(e.time_s - time_s))))

    def apply(self, raw: Sequence[Event]) -> list[Event]:
        """All events as corrected. Those that were removed stay in the list, marked so."""
        events = {event.id: event for event in raw}
        added_as: dict[int, str] = {}
        for one in self._log:
            if one.action == "add" and (event := self._added(one)):
                added_as[one.number] = event.id
                if neighbours(event, raw) <= one.neighbours:  # Else this count has found it unaided.
                    events[event.id] = event
                continue
            targets = sorted((far, event.id) for far, event in self._targets.get(one.number, []) if event.id)
            target = events.get(added_as.get(one.of, "") if one.of else targets[0][1] if targets else "")
            if target is None or not self._has_legs(one):
                self.unplaced.append(one)
            elif one.action == "remove":
                events[target.id] = replace(target, correction="removed")
            else:
                legs = {"from_leg": one.from_leg or target.from_leg, "to_leg": one.to_leg or target.to_leg}
                state = target.correction or "changed"
                events[target.id] = replace(target, kind=one.kind or target.kind, correction=state, **legs)  # type: ignore[arg-type]
        return sorted(events.values(), key=lambda event: event.time_s)

    def _added(self, one: Correction) -> Event | None:
        time_s, line = self._time_s(one), self._scene.line_named(self._line(one))
        if time_s is None or not self._has_legs(one) or (one.line and line is None):
            return None
        event = Event(time_s, one.kind, (one.x, one.y), "", one.direction, from_leg=one.from_leg, to_leg=one.to_leg)
        if line:
            event.line, event.position = line.name, min(max(float(line.along((one.x, one.y))), 0), 1)
            event.lane = self._scene.lane_at(line.point_at(event.position))
        return replace(event, id=f"A{one.number}", correction="added")

    def _time_s(self, one: Correction) -> float | None:
        return self._starts_s[one.video] + one.video_s if one.video in self._starts_s else None

    def _has_legs(self, one: Correction) -> bool:
        return {one.from_leg, one.to_leg} <= {"", *(leg.name for leg in self._scene.legs)}

    def _line(self, one: Correction) -> str:
        lines = self._scene.lines
        if one.line and not self._scene.line_named(one.line) and one.line_index in range(len(lines)):
            return lines[one.line_index].name
        return one.line
