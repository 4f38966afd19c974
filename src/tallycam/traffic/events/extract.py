"""From tracks to events: a pure function of the tracks and the scene."""

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tallycam.boxes import Floats, areas, bottom_centres
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.traffic.events.crossings import Crossing, find_all_crossings
from tallycam.traffic.events.event import TrafficEvent, ZoneVisit
from tallycam.traffic.events.movements import Junction
from tallycam.traffic.scene.scene import Line, Scene, SceneArea
from tallycam.traffic.tracks.confidence import is_road_user

_BATCH = 500
_DRAWN_PATHS = 400
_PATH_POINTS = 24
_NEIGHBOURS = 8  # on either side in time
_WEAK_SHARES = np.array([0.5, 0.17])  # shares of their median score and number of detections
_MIN_VISIT_S = 0.3
_MIN_STANDING_SCORE = 0.45  # Signs and road markings are taken for vehicles too, but faintly. They never cross a line.


@dataclass(frozen=True)
class TrackPath:
    """One counted track, for drawing."""

    xyxy: Floats  # a few of its boxes
    event: TrafficEvent

    @property
    def points(self) -> Floats:
        return bottom_centres(self.xyxy)

    @property
    def size_px(self) -> float:
        """At its largest."""
        return float(np.sqrt(areas(self.xyxy).max()))


@dataclass
class RawCount:
    events: list[TrafficEvent] = field(default_factory=list)  # in order of time, numbered from 1
    zone_visits: list[ZoneVisit] = field(default_factory=list)
    paths: list[TrackPath] = field(default_factory=list)  # a fair sample


def extract_events(
    tracks: Iterable[Track], scene: Scene, on_track: Callable[[Track, Sequence[TrafficEvent]], None]
) -> RawCount:
    """`witness` is shown each track that gave any events, with them."""
    result, junction = RawCount(), Junction(scene.legs) if scene.legs else None
    passages: dict[Line, list[tuple[Crossing, TrafficEvent]]] = {line: [] for line in scene.lines}
    chance, counted = random.Random(0), 0
    real = filter(is_road_user, tracks)
    while batch := list(itertools.islice(real, _BATCH)):
        found: list[list[TrafficEvent]] = [[] for _ in batch]
        for line, passed in passages.items():
            for track, events, crossings in zip(batch, found, find_all_crossings(batch, line), strict=True):
                for crossing in crossings:
                    events.append(_make_event(track, crossing, line, scene))
                    passed.append((crossing, events[-1]))
        for events, movement in zip(found, junction.find_movements(batch) if junction else (), strict=False):
            events += [movement] if movement else []
        result.zone_visits += [
            stay for zone in scene.zones for track in batch for stay in _find_zone_visits(track, zone)
        ]
        for track, events in zip(batch, found, strict=True):
            if events:
                on_track(track, events)
                result.events += events
                counted += 1
                if (place := counted - 1 if counted <= _DRAWN_PATHS else chance.randrange(counted)) < _DRAWN_PATHS:
                    result.paths[place : place + 1] = [_make_path(track, events[-1])]
    in_order = (sorted(passed, key=lambda pair: pair[0].time_s) for passed in passages.values())
    doubles = [event for passed in in_order for event in (*_find_duplicates(passed), *_find_weak_crossings(passed))]
    dropped = set(map(id, doubles + (junction.join_broken_movements() if junction else [])))
    result.events = sorted(
        (event for event in result.events if id(event) not in dropped), key=lambda event: event.time_s
    )
    for number, event in enumerate(result.events, start=1):
        event.id = str(number)
    return result


def _make_event(track: Track, crossing: Crossing, line: Line, scene: Scene) -> TrafficEvent:
    foot = line.point_at(crossing.position)
    speed_kmh = scene.homography.speed_kmh(track, crossing.time_s) if scene.homography else None
    facts = (line.name, crossing.direction, crossing.position, scene.lane_at(foot), speed_kmh)
    return TrafficEvent(crossing.time_s, track.class_name, foot, *facts)


def _find_duplicates(passed: list[tuple[Crossing, TrafficEvent]]) -> Iterable[TrafficEvent]:
    """Two long tracks can share one vehicle for just the moment that it crosses."""
    recent: list[Crossing] = []
    for crossing, event in passed:
        recent = [one for one in recent if one.cleared_s > crossing.time_s]
        if any(one.is_repeated_by(crossing) for one in recent):
            yield event
        else:
            recent.append(crossing)


def _find_weak_crossings(passed: list[tuple[Crossing, TrafficEvent]]) -> Iterable[TrafficEvent]:
    """Among vehicles that the detector sees plainly, a box that it hardly and briefly sees is something else."""
    vehicles = [pair for pair in passed if pair[0].class_name not in VRU_CLASSES]
    evidence = np.array([(crossing.score, crossing.detections) for crossing, _ in vehicles])
    for row, (crossing, event) in enumerate(vehicles):
        nearby = evidence[max(0, row - _NEIGHBOURS) : row + _NEIGHBOURS + 1]
        if (
            crossing.score < _WEAK_SHARES[0]
            and len(nearby) > _NEIGHBOURS
            and all(evidence[row] < _WEAK_SHARES * np.median(nearby, 0))
        ):
            yield event


def _find_zone_visits(track: Track, zone: SceneArea) -> list[ZoneVisit]:
    if not zone.counts_class(track.class_name):
        return []
    points = bottom_centres(track.xyxy)
    inside = zone.contains(points)
    if not inside.any():
        return []
    standing = np.hypot(*np.ptp(points, axis=0)) < np.sqrt(areas(track.xyxy).max())
    if standing and np.median(track.score[track.score > 0]) < _MIN_STANDING_SCORE:
        return []
    edges_s = np.concatenate([track.time_s[:1], (track.time_s[1:] + track.time_s[:-1]) / 2, track.time_s[-1:]])
    spans: list[list[float]] = []
    for start_s, end_s in edges_s[np.diff(inside, prepend=False, append=False)].reshape(-1, 2).tolist():
        if spans and start_s - spans[-1][1] < 1:  # a box that wobbles on the zone's edge
            start_s = spans.pop()[0]
        spans.append([start_s, end_s])
    return [ZoneVisit(zone.name, start_s, end_s) for start_s, end_s in spans if end_s - start_s >= _MIN_VISIT_S]


def _make_path(track: Track, event: TrafficEvent) -> TrackPath:
    return TrackPath(track.xyxy[:: -(-len(track.xyxy) // _PATH_POINTS)].copy(), event)
