"""The counting rule: a pure function of a track and a line."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tallycam.boxes import Floats, Ints, centres, feet, sizes
from tallycam.tracking.track import SLIM, Track
from tallycam.traffic.scene import Line

Direction = Literal["forward", "backward"]
DIRECTIONS: tuple[Direction, ...] = ("forward", "backward")

# A track is a road user if it was detected this often, and its best detections score this much on average.
_MIN_DETECTIONS, _MIN_SCORE = 3, 0.23
# Distances are in box sizes, measured across the line.
_MIN_TRAVEL = 0.35  # Less is a box that wobbles on a standing vehicle.
_MIN_DEPTH = 0.4  # How far past the line one must go before coming back counts as two crossings.
_MIN_STAY_S = 0.5  # And how long one must stay there.
_OWN_SPACE = 0.4  # Two boxes that cross nearer each other than this are on one vehicle.
_MAX_CLEARING_S = 1.5


@dataclass(frozen=True)
class Crossing:
    time_s: float
    direction: Direction
    kind: str
    position: float  # along the line, from 0 at its first point to 1 at its second
    width: float  # in the same measure
    score: float  # of its track's best detections
    detections: int
    cleared_s: float  # From then on there is room for the next vehicle.

    def is_repeated_by(self, later: "Crossing") -> bool:
        return (
            later.time_s < self.cleared_s
            and later.direction == self.direction
            and (later.kind in SLIM) == (self.kind in SLIM)
            and abs(later.position - self.position) < _OWN_SPACE * min(self.width, later.width)
        )


def _best_score(track: Track) -> float:
    best = np.sort(track.score)[-_MIN_DETECTIONS:].tolist()
    return float(sum(best)) / _MIN_DETECTIONS if len(best) == _MIN_DETECTIONS and best[0] > 0 else 0.0


def is_real(track: Track) -> bool:
    return _best_score(track) >= _MIN_SCORE


def crossings(track: Track, line: Line) -> list[Crossing]:
    """Each time the bottom centre of the box passes the segment for good."""
    points = feet(track.xyxy)
    distance = line.beyond(points)
    side = distance > 0
    changes = np.flatnonzero(side[1:] != side[:-1]) + 1
    if not len(changes) or not is_real(track):
        return []
    length, width = (sizes(track.xyxy) @ np.abs([line.forward, line.forward[::-1]]).T).clip(1).T
    depth, progress = np.abs(distance) / length, line.beyond(centres(track.xyxy))
    found = []
    for before, after in itertools.pairwise(_stays(track.time_s, depth, changes)):
        at, sign = after.start, 1 if side[after.start] else -1
        if side[before.start] == side[at]:
            continue
        if _farthest(sign * progress[after]) + _farthest(-sign * progress[before]) < _MIN_TRAVEL * length[at]:
            continue
        share = distance[at - 1] / (distance[at - 1] - distance[at])
        position = float(line.along(points[at - 1] + share * (points[at] - points[at - 1])))
        if 0 <= position <= 1:
            time_s = float(track.time_s[at - 1] + share * (track.time_s[at] - track.time_s[at - 1]))
            reached = np.maximum.accumulate(np.append(0, depth[after]))
            cleared_s = float(np.interp(_OWN_SPACE, reached, np.append(time_s, track.time_s[after])))
            cleared_s, across = min(cleared_s, time_s + _MAX_CLEARING_S), float(width[at]) / line.length_px
            evidence = _best_score(track), track.times_detected
            found.append(Crossing(time_s, DIRECTIONS[sign < 0], track.kind, position, across, *evidence, cleared_s))
    return found


def _farthest(progress: Floats) -> float:
    """But for a twentieth of the boxes: passing traffic now and then drags a parked car's along."""
    return float(np.sort(progress)[-1 - len(progress) // 20])


def _stays(time_s: Floats, depth: Floats, changes: Ints) -> list[slice]:
    """The stretches on one side of the line that are more than a wobble or a glitch."""
    first, *middle, last = itertools.starmap(slice, itertools.pairwise([0, *changes.tolist(), len(time_s)]))
    real = [
        stay
        for stay in middle
        if depth[stay].max() >= _MIN_DEPTH and time_s[stay.stop - 1] - time_s[stay.start] >= _MIN_STAY_S
    ]
    return [first, *real, last]
