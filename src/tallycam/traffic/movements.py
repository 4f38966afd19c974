"""Turning movements: by which leg each road user enters a junction, and by which it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import areas, centres, feet
from tallycam.tracking.track import SLIM, Track
from tallycam.traffic.crossings import crossings_of
from tallycam.traffic.events import Event
from tallycam.traffic.scene import COMPASS, Leg

TURNS = {"L": "left", "T": "through", "R": "right", "U": "U-turn"}
_MAX_HIDDEN_S, _MAX_OVERLAP_S = 5.0, 1.7
_TREND_S = 1.0
_WHOLE = 0.75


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
class _LooseEnd:
    """Where a track that has only an entry was lost, or one that has only an exit was found."""

    event: Event
    time_s: float
    place: complex
    velocity: complex
    size_px: float


class Junction:
    def __init__(self, legs: Sequence[Leg]) -> None:
        middle = np.mean([leg.gate.ends for leg in legs], axis=(0, 1))
        self._inward = {leg: "forward" if leg.gate.beyond(middle) > 0 else "backward" for leg in legs}
        self._lost: list[_LooseEnd] = []
        self._found: list[_LooseEnd] = []

    def passages(self, tracks: Sequence[Track]) -> list[Event | None]:
        """At the time of entry. None for a track that crosses no leg."""
        passed: list[list[tuple[float, bool, str]]] = [[] for _ in tracks]
        for leg, inward in self._inward.items():
            for own, crossings in zip(passed, crossings_of(tracks, leg.gate), strict=True):
                own += [(one.time_s, one.direction == inward, leg.name) for one in crossings]
        return [self._passage(track, sorted(own)) for track, own in zip(tracks, passed, strict=True)]

    def _passage(self, track: Track, passed: list[tuple[float, bool, str]]) -> Event | None:
        if not passed:
            return None
        time_s, entered, first = next((one for one in passed if one[1]), passed[0])
        exits = [name for at_s, entering, name in passed if not entering and at_s >= time_s]
        x, y = feet(track.at(time_s)).tolist()
        event = Event(time_s, track.kind, (x, y), from_leg=first * entered, to_leg=exits[0] if exits else "")
        if not event.is_movement:
            (self._lost if entered else self._found).append(_loose_end(event, track, last=entered))
        return event

    def reunite(self) -> list[Event]:
        """Nothing vanishes inside a junction: give lost entries the exits found soon after, and nearby.

        Returns the exits' own events, which are then no longer needed.
        """
        found = sorted(self._found, key=lambda end: end.time_s)
        times_s = np.array([end.time_s for end in found])
        pairs = [
            (misfit, lost, found[row])
            for lost in self._lost
            for row in range(*times_s.searchsorted((lost.time_s - _MAX_OVERLAP_S, lost.time_s + _MAX_HIDDEN_S)))
            if (misfit := _misfit(lost, found[row])) < 1
        ]
        absorbed: dict[int, Event] = {}
        for _, lost, again in sorted(pairs, key=lambda pair: pair[0]):
            if not lost.event.to_leg and id(again) not in absorbed:
                lost.event.to_leg, absorbed[id(again)] = again.event.to_leg, again.event
        return list(absorbed.values())


def _loose_end(event: Event, track: Track, last: bool) -> _LooseEnd:
    seen = track[track.score > 0]
    # A box shrinks and slows as its vehicle slips behind something, so the last whole one counts.
    area, near = areas(seen.xyxy), np.abs(seen.time_s - (seen.end_s if last else seen.start_s)) <= _TREND_S
    seen = seen[~near | (area >= _WHOLE * area[near].max())]
    time_s = seen.end_s if last else seen.start_s
    inner_s = max(seen.start_s, time_s - _TREND_S) if last else min(seen.end_s, time_s + _TREND_S)
    place, inner = centres(seen.at(np.array([time_s, inner_s]))) @ (1, 1j)
    size_px = float(np.sqrt(areas(seen.at(inner_s))))
    return _LooseEnd(event, time_s, place, (place - inner) / (time_s - inner_s or 1), size_px)


def _misfit(lost: _LooseEnd, found: _LooseEnd) -> float:
    """Under 1 if a vehicle could have gone from the one to the other, turning as it went."""
    gap_s, size_px = found.time_s - lost.time_s, max(lost.size_px, found.size_px)
    reversing = (lost.velocity * found.velocity.conjugate()).real < -0.5 * abs(lost.velocity * found.velocity)
    unlike = (lost.event.kind in SLIM) != (found.event.kind in SLIM) or size_px > 2 * min(lost.size_px, found.size_px)
    if unlike or found.event.time_s < lost.event.time_s or (reversing and lost.event.from_leg != found.event.to_leg):
        return np.inf
    expected = (lost.velocity + found.velocity) / 2 * gap_s
    return abs(found.place - lost.place - expected) / (
        size_px + 0.2 * (abs(lost.velocity) + abs(found.velocity)) * abs(gap_s)
    )
