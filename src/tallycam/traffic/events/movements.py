"""Turning movements: by which leg each road user enters a junction, and by which it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import areas, bottom_centres, centres
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.traffic.events.crossings import find_all_crossings
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.scene.scene import COMPASS, Leg

TURNS = {"L": "left", "T": "through", "R": "right", "U": "U-turn"}
_MAX_HIDDEN_S, _MAX_OVERLAP_S = 5.0, 1.7
_TREND_S = 1.0
_MIN_AREA_SHARE = 0.75


def turn_between(start: Leg, end: Leg, legs: Sequence[Leg]) -> str:
    """A key of `TURNS`. Half a right angle off straight ahead is `T` only where no leg lies nearer to straight."""

    def bend(leg: Leg) -> int:
        return (COMPASS.index(leg.compass) - COMPASS.index(start.compass)) % 8 - 4

    if end is start:
        return "U"
    if abs(bend(end)) <= 1 and all(abs(bend(leg)) > abs(bend(end)) for leg in legs if leg is not end):
        return "T"
    return "R" if bend(end) > 0 else "L"


def heading_from(leg: Leg) -> str:
    """Traffic from the south leg is `NB`, northbound."""
    return f"{COMPASS[(COMPASS.index(leg.compass) + 4) % 8]}B"


@dataclass(frozen=True)
class _UnmatchedEnd:
    """Where a track that has only an entry was lost, or one that has only an exit was found."""

    event: TrafficEvent
    time_s: float
    centre: complex
    velocity: complex
    size_px: float


class Junction:
    def __init__(self, legs: Sequence[Leg]) -> None:
        middle = np.mean([leg.gate.ends for leg in legs], axis=(0, 1))
        self._inward = {leg: "forward" if leg.gate.signed_distance(middle) > 0 else "backward" for leg in legs}
        self._entries: list[_UnmatchedEnd] = []
        self._exits: list[_UnmatchedEnd] = []

    def find_movements(self, tracks: Sequence[Track]) -> list[TrafficEvent | None]:
        """At the time of entry. None for a track that crosses no leg."""
        passed: list[list[tuple[float, bool, str]]] = [[] for _ in tracks]
        for leg, inward in self._inward.items():
            for own, crossings in zip(passed, find_all_crossings(tracks, leg.gate), strict=True):
                own += [(crossing.time_s, crossing.direction == inward, leg.name) for crossing in crossings]
        return [self._find_movement(track, sorted(own)) for track, own in zip(tracks, passed, strict=True)]

    def _find_movement(self, track: Track, passed: list[tuple[float, bool, str]]) -> TrafficEvent | None:
        if not passed:
            return None
        time_s, entered, first = next((one for one in passed if one[1]), passed[0])
        exits = [name for at_s, entering, name in passed if not entering and at_s >= time_s]
        x, y = bottom_centres(track.box_at(time_s)).tolist()
        event = TrafficEvent(
            time_s, track.class_name, (x, y), from_leg=first * entered, to_leg=exits[0] if exits else ""
        )
        if not event.is_movement:
            (self._entries if entered else self._exits).append(_make_unmatched_end(event, track, last=entered))
        return event

    def join_broken_movements(self) -> list[TrafficEvent]:
        """Nothing vanishes inside a junction: give lost entries the exits found soon after, and nearby.

        Returns the exits' own events, which are then no longer needed.
        """
        found = sorted(self._exits, key=lambda end: end.time_s)
        times_s = np.array([end.time_s for end in found])
        pairs = [
            (misfit, lost, found[row])
            for lost in self._entries
            for row in range(*times_s.searchsorted((lost.time_s - _MAX_OVERLAP_S, lost.time_s + _MAX_HIDDEN_S)))
            if (misfit := _join_cost(lost, found[row])) < 1
        ]
        absorbed: dict[int, TrafficEvent] = {}
        for _, lost, again in sorted(pairs, key=lambda pair: pair[0]):
            if not lost.event.to_leg and id(again) not in absorbed:
                lost.event.to_leg, absorbed[id(again)] = again.event.to_leg, again.event
        return list(absorbed.values())


def _make_unmatched_end(event: TrafficEvent, track: Track, last: bool) -> _UnmatchedEnd:
    seen = track[track.score > 0]
    # A box shrinks and slows as its vehicle slips behind something, so the last whole one counts.
    area, near = areas(seen.xyxy), np.abs(seen.time_s - (seen.end_s if last else seen.start_s)) <= _TREND_S
    seen = seen[~near | (area >= _MIN_AREA_SHARE * area[near].max())]
    time_s = seen.end_s if last else seen.start_s
    inner_s = max(seen.start_s, time_s - _TREND_S) if last else min(seen.end_s, time_s + _TREND_S)
    place, inner = centres(seen.box_at(np.array([time_s, inner_s]))) @ (1, 1j)
    size_px = float(np.sqrt(areas(seen.box_at(inner_s))))
    return _UnmatchedEnd(event, time_s, place, (place - inner) / (time_s - inner_s or 1), size_px)


def _join_cost(lost: _UnmatchedEnd, found: _UnmatchedEnd) -> float:
    """Under 1 if a vehicle could have gone from the one to the other, turning as it went."""
    gap_s, size_px = found.time_s - lost.time_s, max(lost.size_px, found.size_px)
    reversing = (lost.velocity * found.velocity.conjugate()).real < -0.5 * abs(lost.velocity * found.velocity)
    unlike = (lost.event.class_name in VRU_CLASSES) != (found.event.class_name in VRU_CLASSES) or size_px > 2 * min(
        lost.size_px, found.size_px
    )
    if unlike or found.event.time_s < lost.event.time_s or (reversing and lost.event.from_leg != found.event.to_leg):
        return np.inf
    expected = (lost.velocity + found.velocity) / 2 * gap_s
    return abs(found.centre - lost.centre - expected) / (
        size_px + 0.2 * (abs(lost.velocity) + abs(found.velocity)) * abs(gap_s)
    )
