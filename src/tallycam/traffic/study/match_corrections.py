"""Finding each correction's road user in a count that may have other tracks, lines and names."""

import bisect
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tallycam.boxes import bottom_centres, sizes
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.traffic.events.event import EventChange, TrafficEvent
from tallycam.traffic.scene.identity import SceneShape, distance_between, find_shape_id, is_reversed
from tallycam.traffic.scene.scene import Line, Scene
from tallycam.traffic.study.correction_log import (
    NEIGHBOURS_WITHIN_S,
    Correction,
    CorrectionAction,
    NeighbourPosition,
    active_corrections,
)
from tallycam.traffic.study.video_times import VideoIndex

_NEAR_BOX_SIZES = 0.4  # A track that stood this near the position at that time is the same vehicle.
_NEAR_S = 0.5  # the same, if only the time is known
_TYPED_TIME_ERROR_S = 1.0  # how well a person can say when a missed vehicle crossed
_MAX_LINE_SHIFT = 1.0  # in line lengths: a line that has moved further may be on another road
_TREND_S = 1.0
_REVERSED = {"forward": "backward", "backward": "forward"}

EventMatch = tuple[float, TrafficEvent]  # with its distance, which is under 1


@dataclass
class _CorrectionSearch:
    """A correction on this count's timeline and lines, with the events that may be its target or its neighbours."""

    correction: Correction
    time_s: float
    time_scale: float
    line: Line | None
    direction: str
    gate: Line | None
    candidates: list[EventMatch] = field(default_factory=list)
    neighbours: dict[int, list[EventMatch]] = field(default_factory=lambda: defaultdict(list))
    others: list[TrafficEvent] = field(default_factory=list)  # that passed with an added one, but are plainly not it


class CorrectionPlaces:
    """Where and when corrections fall in a count whose lines, legs and videos may have changed since they were made."""

    def __init__(self, scene: Scene, shapes: Sequence[SceneShape], videos: VideoIndex) -> None:
        self._scene, self._shapes, self.videos = scene, shapes, videos
        self._drawn = {shape.id: shape for shape in shapes if shape.is_drawn}

    def start_search(self, correction: Correction) -> _CorrectionSearch | None:
        time_s = self.videos.to_timeline_s(correction.video_time)
        shape = self.find_shape(correction.line_id, correction.line, is_leg=False)
        if time_s is None or (correction.line and shape is None):
            return None
        line, direction = shape.line if shape else None, correction.direction
        gate = SceneShape(0, "", correction.gate).line if correction.gate else line
        if line and gate and is_reversed(gate, line):
            direction = _REVERSED[direction]
        return _CorrectionSearch(correction, time_s, self.videos.time_scale_at(time_s), line, direction, gate)

    def find_shape(self, shape_id: int, name: str, *, is_leg: bool) -> SceneShape | None:
        return self._drawn.get(shape_id or find_shape_id(self._shapes, name, is_leg=is_leg))

    def current_legs(self, correction: Correction) -> tuple[str, str] | None:
        """Return the current names of the correction's two legs, if it has any, or None if one is no longer drawn."""
        if not correction.from_leg:
            return "", ""
        start = self.find_shape(correction.from_id, correction.from_leg, is_leg=True)
        end = self.find_shape(correction.to_id, correction.to_leg, is_leg=True)
        return (start.name, end.name) if start and end else None

    def make_added_event(self, correction: Correction, legs: tuple[str, str]) -> TrafficEvent | None:
        if (search := self.start_search(correction)) is None:
            return None
        line = search.line
        event = TrafficEvent(
            search.time_s, correction.kind, (correction.x, correction.y), from_leg=legs[0], to_leg=legs[1]
        )
        if line and search.gate:
            position = float(line.project(event.bottom_centre))
            is_beside = _has_position(search) and not -0.1 <= position <= 1.1
            if is_beside or distance_between(search.gate, line) > _MAX_LINE_SHIFT:
                return None
            event.line, event.direction, event.position = line.name, search.direction, min(max(position, 0), 1)
            event.lane = self._scene.lane_at(line.point_at(event.position))
        return replace(event, id=f"A{correction.number}", correction=EventChange.ADDED)


class CorrectionMatcher:
    """Call `add_track` for each counted track, and then `find_matches`."""

    def __init__(self, log: Sequence[Correction], places: CorrectionPlaces) -> None:
        self._places = places
        self._parts = [
            (part, None if part.of else places.start_search(part))
            for entry in active_corrections(log)
            if entry.action != CorrectionAction.EXCLUDE
            for part in entry.split()
        ]
        self._searches = sorted((search for _, search in self._parts if search), key=lambda search: search.time_s)
        self._times_s = [search.time_s for search in self._searches]

    def add_track(self, track: Track, events: Sequence[TrafficEvent]) -> None:
        margin_s = NEIGHBOURS_WITHIN_S + _TREND_S
        first, stop = (
            bisect.bisect(self._times_s, at_s) for at_s in (track.start_s - margin_s, track.end_s + margin_s)
        )
        for search in self._searches[first:stop]:
            correction, way = search.correction, (search.line.name if search.line else "", search.direction)
            same_way = (event for event in events if (event.line, event.direction) == way)
            if (event := min(same_way, key=lambda event: abs(event.time_s - search.time_s), default=None)) is None:
                continue
            for number, position_record in enumerate(correction.neighbours):
                if (distance := _distance(track, event, search, position_record)) < 1:
                    search.neighbours[number].append((distance, event))
            if correction.action == CorrectionAction.ADD:
                _compare_with_added(track, event, search)
            elif (distance := _distance(track, event, search, (0, correction.x, correction.y))) < 1:
                search.candidates.append((distance, event))

    def find_matches(self) -> dict[int, list[str]]:
        """By correction, the id of each of its events, or "" for one that is not found.

        An addition's is that of the event which this count has found unaided.
        """
        matches: dict[int, list[str]] = defaultdict(list)
        removed_additions = {part.of for part, _ in self._parts if part.action == CorrectionAction.REMOVE}
        found_ids: set[str] = set()
        for part, search in self._parts:
            event_id = f"A{part.of}" if part.of else ""
            if search and part.action != CorrectionAction.ADD:
                event_id = _find_target_id(search)
            elif search and (legs := self._places.current_legs(part)):
                event_id = _find_counted_id(search, legs, found_ids)
                found_ids |= set() if part.number in removed_additions else {event_id}
            matches[part.number].append(event_id)
        return dict(matches)


def _find_target_id(search: _CorrectionSearch) -> str:
    """Return the id of the nearest event, unless that is also the only match for one of the neighbours.

    Removing a double count must not remove the real vehicle when this count no longer makes the double.
    """
    candidates = sorted((distance, event.id) for distance, event in search.candidates if event.id)
    if not candidates:
        return ""
    nearest_distance, nearest_id = candidates[0]
    for matches in search.neighbours.values():
        distances = {event.id: distance for distance, event in matches if event.id}
        if distances.keys() == {nearest_id} and (
            search.correction.action == CorrectionAction.REMOVE or distances[nearest_id] < nearest_distance
        ):
            return ""
    return nearest_id


def _find_counted_id(search: _CorrectionSearch, legs: tuple[str, str], used_ids: set[str]) -> str:
    """Return the id of an event that matches an added one and was not yet counted when that was added."""
    explained_ids, unexplained = set(used_ids), set(search.neighbours)
    pairs = ((far, number, event.id) for number, matches in search.neighbours.items() for far, event in matches)
    for _, number, event_id in sorted(pairs):
        if event_id and number in unexplained and event_id not in explained_ids:
            unexplained.remove(number)
            explained_ids.add(event_id)

    def is_new(event: TrafficEvent) -> bool:
        return bool(event.id) and event.id not in explained_ids and (event.from_leg, event.to_leg) == legs

    matches_of_added = sorted((distance, event.id) for distance, event in search.candidates if is_new(event))
    new_count = len(matches_of_added) + sum(map(is_new, search.others))
    return matches_of_added[0][1] if matches_of_added and new_count > search.correction.unknown_neighbours else ""


def _compare_with_added(track: Track, event: TrafficEvent, search: _CorrectionSearch) -> None:
    """Compare at the line as it was then, because every vehicle crosses a moved line at another time."""
    correction, crossing_s = search.correction, _estimate_crossing_s(track, event, search.gate)
    if (distance := abs(crossing_s - search.time_s) / _TYPED_TIME_ERROR_S) >= 1:
        return
    box = track.box_at(crossing_s)
    is_unlike = "vehicle" not in (event.class_name, correction.kind) and (event.class_name in VRU_CLASSES) != (
        correction.kind in VRU_CLASSES
    )
    gate, offset = search.gate, bottom_centres(box) - (correction.x, correction.y)
    is_elsewhere = (
        gate
        and _has_position(search)
        and abs(offset @ (gate.forward_at(bottom_centres(box))[::-1] * (1, -1))) > sizes(box).max()
    )
    if is_unlike or is_elsewhere:
        search.others.append(event)
    else:
        search.candidates.append((distance, event))


def _has_position(search: _CorrectionSearch) -> bool:
    """The middle of the line is what an added road user gets when nobody says where it was."""
    position_record = search.correction.x, search.correction.y
    return search.gate is not None and math.dist(search.gate.point_at(0.5), position_record) > 0.2


def _distance(
    track: Track, event: TrafficEvent, search: _CorrectionSearch, position_record: NeighbourPosition
) -> float:
    time_s, point = search.time_s + position_record[0] * search.time_scale, position_record[1:]
    if not point:
        return abs(_estimate_crossing_s(track, event, search.gate) - time_s) / _NEAR_S
    if not track.start_s - _TREND_S <= time_s <= track.end_s + _TREND_S:
        return math.inf
    box = track.box_at(time_s)
    return math.hypot(*(bottom_centres(box) - point) / sizes(box).clip(1)) / _NEAR_BOX_SIZES


def _estimate_crossing_s(track: Track, event: TrafficEvent, gate: Line | None) -> float:
    """Estimate when the track crossed the gate. A track that starts or ends short of it is extrapolated."""
    if gate is None:
        return event.time_s
    distances = gate.signed_distance(bottom_centres(track.xyxy))
    if len(rows := np.flatnonzero(np.diff(distances > 0))):
        row = rows[np.abs(track.time_s[rows] - event.time_s).argmin()]
        near_s, far_s = track.time_s[row : row + 2].tolist()
    else:
        near_s = float(track.time_s[np.abs(distances).argmin()])
        far_s = near_s + math.copysign(_TREND_S, (track.start_s + track.end_s) / 2 - near_s)
    near, far = np.interp([near_s, far_s], track.time_s, distances).tolist()
    return near_s + (far_s - near_s) * near / (near - far) if near != far else math.inf
