"""From tracks to events: a pure function of the tracks and the scene."""

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tallycam.boxes import Floats, areas, bottom_centres
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.traffic.events.crossings import Crossing, find_all_crossings
from tallycam.traffic.events.crosswalks import Crosswalks
from tallycam.traffic.events.event import TrafficEvent, ZoneVisit
from tallycam.traffic.events.movements import Junction
from tallycam.traffic.events.waits import ZoneWait, find_wait, join_broken_waits
from tallycam.traffic.scene.scene import Line, Scene, SceneArea
from tallycam.traffic.tracks.confidence import is_road_user

_BATCH = 500
_DRAWN_PATHS = 400
_PATH_POINTS = 24
_NEIGHBOURS = 8  # on either side in time
_WEAK_SHARES = np.array([0.5, 0.17])  # shares of their median score and number of detections
_MIN_VISIT_S = 0.3
_MIN_STANDING_SCORE = 0.45  # Signs and road markings are detected as standing vehicles, but with low scores.
_MIN_STANDING_CERTAINTY = 0.6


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
        """The side of a square with the area of its largest box."""
        return float(np.sqrt(areas(self.xyxy).max()))


@dataclass
class RawCount:
    events: list[TrafficEvent] = field(default_factory=list)  # in order of time, numbered from 1
    zone_visits: list[ZoneVisit] = field(default_factory=list)
    paths: list[TrackPath] = field(default_factory=list)  # a random sample
    zone_waits: list[ZoneWait] | None = None  # A live camera does not store them.
    crosswalk_passes: list[TrafficEvent] = field(default_factory=list)  # They have no numbers, and no corrections.


def extract_events(
    tracks: Iterable[Track], scene: Scene, on_track: Callable[[Track, Sequence[TrafficEvent]], None]
) -> RawCount:
    """Find the crossings, movements and zone visits. `on_track` gets each track that has events, with them."""
    result, junction = RawCount(), Junction(scene.legs) if scene.legs else None
    line_crossings: dict[Line, list[tuple[Crossing, TrafficEvent]]] = {line: [] for line in scene.lines}
    crosswalks, passes = Crosswalks(scene.legs) if scene.legs else None, list[tuple[Crossing, TrafficEvent]]()
    generator, track_count = random.Random(0), 0
    waits: list[ZoneWait | None] = []
    road_users = filter(is_road_user, tracks)
    while batch := list(itertools.islice(road_users, _BATCH)):
        batch_events: list[list[TrafficEvent]] = [[] for _ in batch]
        for line, crossings_and_events in line_crossings.items():
            for track, events, crossings in zip(batch, batch_events, find_all_crossings(batch, line), strict=True):
                for crossing in crossings:
                    events.append(_make_event(track, crossing, line, scene))
                    crossings_and_events.append((crossing, events[-1]))
        if junction and crosswalks:
            movements = junction.find_movements(batch)
            passes += crosswalks.find_passes(batch, movements)
            for events, movement in zip(batch_events, movements, strict=True):
                events += [movement] if movement else []
        visits = [(track, visit) for zone in scene.zones for track in batch for visit in _find_zone_visits(track, zone)]
        result.zone_visits += [visit for _, visit in visits]
        waits += itertools.starmap(find_wait, visits)
        for track, events in zip(batch, batch_events, strict=True):
            if events:
                for event in events:
                    event.certainty, event.thumbnail = track.certainty, track.thumbnail
                on_track(track, events)
                result.events += events
                track_count += 1
                if (
                    slot := track_count - 1 if track_count <= _DRAWN_PATHS else generator.randrange(track_count)
                ) < _DRAWN_PATHS:
                    result.paths[slot : slot + 1] = [_make_path(track, events[-1])]
    in_order = (
        sorted(crossings_and_events, key=lambda pair: pair[0].time_s)
        for crossings_and_events in line_crossings.values()
    )
    false_events = [
        event
        for crossings_and_events in in_order
        for event in (*_find_duplicates(crossings_and_events), *_find_weak_crossings(crossings_and_events))
    ]
    dropped_ids = set(map(id, false_events + (junction.join_broken_movements() if junction else [])))
    result.events = sorted(
        (event for event in result.events if id(event) not in dropped_ids), key=lambda event: event.time_s
    )
    for number, event in enumerate(result.events, start=1):
        event.id = str(number)
    for leg in scene.legs:
        at_leg = sorted((pair for pair in passes if pair[1].from_leg == leg.name), key=lambda pair: pair[0].time_s)
        repeated_ids = set(map(id, _find_duplicates(at_leg)))
        result.crosswalk_passes += [event for _, event in at_leg if id(event) not in repeated_ids]
    result.zone_waits = join_broken_waits(filter(None, waits))
    return result


def _make_event(track: Track, crossing: Crossing, line: Line, scene: Scene) -> TrafficEvent:
    point = line.point_at(crossing.position)
    speed_kmh = scene.homography.speed_kmh(track, crossing.time_s) if scene.homography else None
    fields = (line.name, crossing.direction, crossing.position, scene.lane_at(point), speed_kmh)
    return TrafficEvent(crossing.time_s, track.class_name, point, *fields)


def _find_duplicates(crossings_and_events: list[tuple[Crossing, TrafficEvent]]) -> Iterable[TrafficEvent]:
    """Find double counts. Two long tracks can be on one vehicle for just the moment in which it crosses."""
    recent: list[Crossing] = []
    for crossing, event in crossings_and_events:
        recent = [earlier for earlier in recent if earlier.cleared_s > crossing.time_s]
        if any(earlier.is_repeated_by(crossing) for earlier in recent):
            yield event
        else:
            recent.append(crossing)


def _find_weak_crossings(crossings_and_events: list[tuple[Crossing, TrafficEvent]]) -> Iterable[TrafficEvent]:
    """Find false detections: tracks with a far lower score and far fewer detections than the vehicles around them."""
    vehicles = [pair for pair in crossings_and_events if pair[0].class_name not in VRU_CLASSES]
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
    is_standing = np.hypot(*np.ptp(points, axis=0)) < np.sqrt(areas(track.xyxy).max())
    if is_standing and not _is_plainly_a_vehicle(track):
        return []
    edges_s = np.concatenate([track.time_s[:1], (track.time_s[1:] + track.time_s[:-1]) / 2, track.time_s[-1:]])
    spans: list[list[float]] = []
    for start_s, end_s in edges_s[np.diff(inside, prepend=False, append=False)].reshape(-1, 2).tolist():
        if spans and start_s - spans[-1][1] < 1:  # a box that wobbles on the zone's edge
            start_s = spans.pop()[0]
        spans.append([start_s, end_s])
    return [ZoneVisit(zone.name, start_s, end_s) for start_s, end_s in spans if end_s - start_s >= _MIN_VISIT_S]


def _is_plainly_a_vehicle(track: Track) -> bool:
    """Queued vehicles hide each other and score low most of the time, so a few clear detections can also show it."""
    return bool(np.median(track.score[track.score > 0]) >= _MIN_STANDING_SCORE) or (
        track.best_score >= _MIN_STANDING_SCORE and track.certainty >= _MIN_STANDING_CERTAINTY
    )


def _make_path(track: Track, event: TrafficEvent) -> TrackPath:
    return TrackPath(track.xyxy[:: -(-len(track.xyxy) // _PATH_POINTS)].copy(), event)
