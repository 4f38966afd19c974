"""Turning movements: by which leg each road user enters a junction, and by which it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import areas, bottom_centres, centres
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.traffic.events.crossings import find_all_crossings
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.scene.scene import COMPASS, TURN_NAMES, Leg

TURNS = dict(zip("LTRU", TURN_NAMES, strict=True))
_MAX_HIDDEN_S, _MAX_OVERLAP_S = 5.0, 1.7
_TREND_S = 1.0
_MIN_AREA_SHARE = 0.75


def turn_between(start: Leg, end: Leg, legs: Sequence[Leg]) -> str:
    """Return a key of `TURNS`. A bend of 45 degrees is `T` only if no other leg is nearer to straight ahead."""

    if end is start:
        return "U"
    bend = bend_between(start, end)
    if abs(bend) <= 1 and all(abs(bend_between(start, leg)) > abs(bend) for leg in legs if leg is not end):
        return "T"
    return "R" if bend > 0 else "L"


def bend_between(start: Leg, end: Leg) -> int:
    """Return how far traffic turns to the right, in steps of 45 degrees. A U-turn is -4."""
    return (COMPASS.index(end.compass) - COMPASS.index(start.compass)) % 8 - 4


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
        centre = np.mean([leg.gate.ends for leg in legs], axis=(0, 1))
        self._inward = {leg: "forward" if leg.gate.signed_distance(centre) > 0 else "backward" for leg in legs}
        self._entries: list[_UnmatchedEnd] = []
        self._exits: list[_UnmatchedEnd] = []

    def find_movements(self, tracks: Sequence[Track]) -> list[TrafficEvent | None]:
        """Return each track's movement, timed at its entry, or None if the track crosses no leg."""
        gate_crossings: list[list[tuple[float, bool, str]]] = [[] for _ in tracks]
        for leg, inward in self._inward.items():
            for track_crossings, crossings in zip(gate_crossings, find_all_crossings(tracks, leg.gate), strict=True):
                track_crossings += [(crossing.time_s, crossing.direction == inward, leg.name) for crossing in crossings]
        return [
            self._find_movement(track, sorted(track_crossings))
            for track, track_crossings in zip(tracks, gate_crossings, strict=True)
        ]

    def _find_movement(self, track: Track, gate_crossings: list[tuple[float, bool, str]]) -> TrafficEvent | None:
        if not gate_crossings:
            return None
        time_s, entered, first = next((crossing for crossing in gate_crossings if crossing[1]), gate_crossings[0])
        exits = [name for at_s, entering, name in gate_crossings if not entering and at_s >= time_s]
        x, y = bottom_centres(track.box_at(time_s)).tolist()
        event = TrafficEvent(
            time_s, track.class_name, (x, y), from_leg=first * entered, to_leg=exits[0] if exits else ""
        )
        if not event.is_movement:
            (self._entries if entered else self._exits).append(_make_unmatched_end(event, track, last=entered))
        return event

    def join_broken_movements(self) -> list[TrafficEvent]:
        """Give each entry without an exit the exit without an entry that was found soon after it and nearby.

        Return the events of those exits, which are no longer needed.
        """
        exits = sorted(self._exits, key=lambda end: end.time_s)
        times_s = np.array([end.time_s for end in exits])
        pairs = [
            (cost, entry_end, exits[row])
            for entry_end in self._entries
            for row in range(
                *times_s.searchsorted((entry_end.time_s - _MAX_OVERLAP_S, entry_end.time_s + _MAX_HIDDEN_S))
            )
            if (cost := _join_cost(entry_end, exits[row])) < 1
        ]
        joined_exits: dict[int, TrafficEvent] = {}
        for _, entry_end, exit_end in sorted(pairs, key=lambda pair: pair[0]):
            if not entry_end.event.to_leg and id(exit_end) not in joined_exits:
                entry_end.event.to_leg, joined_exits[id(exit_end)] = exit_end.event.to_leg, exit_end.event
        return list(joined_exits.values())


def _make_unmatched_end(event: TrafficEvent, track: Track, last: bool) -> _UnmatchedEnd:
    rows = track[track.score > 0]
    # A box shrinks and slows as its vehicle slips behind something, so the last whole one counts.
    area, near = areas(rows.xyxy), np.abs(rows.time_s - (rows.end_s if last else rows.start_s)) <= _TREND_S
    rows = rows[~near | (area >= _MIN_AREA_SHARE * area[near].max())]
    time_s = rows.end_s if last else rows.start_s
    inner_s = max(rows.start_s, time_s - _TREND_S) if last else min(rows.end_s, time_s + _TREND_S)
    centre, inner = centres(rows.box_at(np.array([time_s, inner_s]))) @ (1, 1j)
    size_px = float(np.sqrt(areas(rows.box_at(inner_s))))
    return _UnmatchedEnd(event, time_s, centre, (centre - inner) / (time_s - inner_s or 1), size_px)


def _join_cost(entry_end: _UnmatchedEnd, exit_end: _UnmatchedEnd) -> float:
    """Return a cost that is under 1 if one vehicle could have gone from the entry to the exit, turning on the way."""
    gap_s, size_px = exit_end.time_s - entry_end.time_s, max(entry_end.size_px, exit_end.size_px)
    is_reversing = (entry_end.velocity * exit_end.velocity.conjugate()).real < -0.5 * abs(
        entry_end.velocity * exit_end.velocity
    )
    is_unlike = (entry_end.event.class_name in VRU_CLASSES) != (
        exit_end.event.class_name in VRU_CLASSES
    ) or size_px > 2 * min(entry_end.size_px, exit_end.size_px)
    if (
        is_unlike
        or exit_end.event.time_s < entry_end.event.time_s
        or (is_reversing and entry_end.event.from_leg != exit_end.event.to_leg)
    ):
        return np.inf
    expected = (entry_end.velocity + exit_end.velocity) / 2 * gap_s
    return abs(exit_end.centre - entry_end.centre - expected) / (
        size_px + 0.2 * (abs(entry_end.velocity) + abs(exit_end.velocity)) * abs(gap_s)
    )
