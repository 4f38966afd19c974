"""From tracks to events: a pure function of the tracks and the scene."""

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tallycam.boxes import Floats, areas, feet
from tallycam.tracking.track import SLIM, Track
from tallycam.traffic.crossings import Crossing, crossings_of, is_real
from tallycam.traffic.events import Event, Stay
from tallycam.traffic.movements import Junction
from tallycam.traffic.scene import Area, Line, Scene

_BATCH = 500
_DRAWN_PATHS = 400
_PATH_POINTS = 24
_NEIGHBOURS = 8  # on either side in time
_FAINT = np.array([0.5, 0.17])  # shares of their median score and number of detections
_MIN_STAY_S = 0.3
_STANDING_SCORE = 0.45  # Signs and road markings are taken for vehicles too, but faintly. They never cross a line.


@dataclass(frozen=True)
class Route:
    """One counted track, for drawing."""

    xyxy: Floats  # a few of its boxes
    event: Event

    @property
    def points(self) -> Floats:
        return feet(self.xyxy)

    @property
    def size_px(self) -> float:
        """At its largest."""
        return float(np.sqrt(areas(self.xyxy).max()))


@dataclass
class Tally:
    events: list[Event] = field(default_factory=list)  # in order of time, numbered from 1
    stays: list[Stay] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)  # a fair sample


def tally(tracks: Iterable[Track], scene: Scene, witness: Callable[[Track, Sequence[Event]], None]) -> Tally:
    """`witness` is shown each track that gave any events, with them."""
    result, junction = Tally(), Junction(scene.legs) if scene.legs else None
    passages: dict[Line, list[tuple[Crossing, Event]]] = {line: [] for line in scene.lines}
    chance, counted = random.Random(0), 0
    real = filter(is_real, tracks)
    while batch := list(itertools.islice(real, _BATCH)):
        found: list[list[Event]] = [[] for _ in batch]
        for line, passed in passages.items():
            for track, events, crossings in zip(batch, found, crossings_of(batch, line), strict=True):
                for crossing in crossings:
                    events.append(_event(track, crossing, line, scene))
                    passed.append((crossing, events[-1]))
        for events, movement in zip(found, junction.passages(batch) if junction else (), strict=False):
            events += [movement] if movement else []
        result.stays += [stay for zone in scene.zones for track in batch for stay in _stays(track, zone)]
        for track, events in zip(batch, found, strict=True):
            if events:
                witness(track, events)
                result.events += events
                counted += 1
                if (place := counted - 1 if counted <= _DRAWN_PATHS else chance.randrange(counted)) < _DRAWN_PATHS:
                    result.routes[place : place + 1] = [_route(track, events[-1])]
    in_order = (sorted(passed, key=lambda pair: pair[0].time_s) for passed in passages.values())
    doubles = [event for passed in in_order for event in (*_repeats(passed), *_faint(passed))]
    dropped = set(map(id, doubles + (junction.reunite() if junction else [])))
    result.events = sorted((one for one in result.events if id(one) not in dropped), key=lambda one: one.time_s)
    for number, event in enumerate(result.events, start=1):
        event.id = str(number)
    return result


def _event(track: Track, crossing: Crossing, line: Line, scene: Scene) -> Event:
    foot = line.point_at(crossing.position)
    speed_kmh = scene.ground.speed_kmh(track, crossing.time_s) if scene.ground else None
    facts = (line.name, crossing.direction, crossing.position, scene.lane_at(foot), speed_kmh)
    return Event(crossing.time_s, track.kind, foot, *facts)


def _repeats(passed: list[tuple[Crossing, Event]]) -> Iterable[Event]:
    """Two long tracks can share one vehicle for just the moment that it crosses."""
    recent: list[Crossing] = []
    for crossing, event in passed:
        recent = [one for one in recent if one.cleared_s > crossing.time_s]
        if any(one.is_repeated_by(crossing) for one in recent):
            yield event
        else:
            recent.append(crossing)


def _faint(passed: list[tuple[Crossing, Event]]) -> Iterable[Event]:
    """Among vehicles that the detector sees plainly, a box that it hardly and briefly sees is something else."""
    vehicles = [pair for pair in passed if pair[0].kind not in SLIM]
    evidence = np.array([(one.score, one.detections) for one, _ in vehicles])
    for row, (crossing, event) in enumerate(vehicles):
        nearby = evidence[max(0, row - _NEIGHBOURS) : row + _NEIGHBOURS + 1]
        if (
            crossing.score < _FAINT[0]
            and len(nearby) > _NEIGHBOURS
            and all(evidence[row] < _FAINT * np.median(nearby, 0))
        ):
            yield event


def _stays(track: Track, zone: Area) -> list[Stay]:
    if not zone.admits(track.kind):
        return []
    points = feet(track.xyxy)
    inside = zone.holds(points)
    if not inside.any():
        return []
    standing = np.hypot(*np.ptp(points, axis=0)) < np.sqrt(areas(track.xyxy).max())
    if standing and np.median(track.score[track.score > 0]) < _STANDING_SCORE:
        return []
    edges_s = np.concatenate([track.time_s[:1], (track.time_s[1:] + track.time_s[:-1]) / 2, track.time_s[-1:]])
    spans: list[list[float]] = []
    for start_s, end_s in edges_s[np.diff(inside, prepend=False, append=False)].reshape(-1, 2).tolist():
        if spans and start_s - spans[-1][1] < 1:  # a box that wobbles on the zone's edge
            start_s = spans.pop()[0]
        spans.append([start_s, end_s])
    return [Stay(zone.name, start_s, end_s) for start_s, end_s in spans if end_s - start_s >= _MIN_STAY_S]


def _route(track: Track, event: Event) -> Route:
    return Route(track.xyxy[:: -(-len(track.xyxy) // _PATH_POINTS)].copy(), event)
