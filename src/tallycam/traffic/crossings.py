"""The counting rule: a pure function of a track and a line."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tallycam.boxes import Floats, Ints, centres, feet, sizes
from tallycam.tracking.track import Track
from tallycam.traffic.scene import Line

Direction = Literal["forward", "backward"]
DIRECTIONS: tuple[Direction, ...] = ("forward", "backward")

# Distances are in box sizes, measured across the line.
MIN_DETECTIONS = 3
MIN_TRAVEL = 0.3  # Less is a box that wobbles on a standing vehicle.
_MIN_DEPTH = 0.4  # How far past the line one must go before coming back counts as two crossings.
_MIN_STAY_S = 0.5  # And how long one must stay there.


@dataclass(frozen=True)
class Crossing:
    time_s: float
    direction: Direction
    kind: str
    track_id: int
    position: float  # along the line, from 0 at its first point to 1 at its second


def crossings(track: Track, line: Line) -> list[Crossing]:
    """Each time the bottom centre of the box passes the segment for good."""
    points = feet(track.xyxy)
    distance = line.beyond(points)
    side = distance > 0
    changes = np.flatnonzero(side[1:] != side[:-1]) + 1
    if not len(changes) or track.times_detected < MIN_DETECTIONS:
        return []
    size = np.maximum(sizes(track.xyxy) @ np.abs(line.forward), 1)
    progress = line.beyond(centres(track.xyxy))
    found = []
    for before, after in itertools.pairwise(_stays(track.time_s, np.abs(distance) / size, changes)):
        if side[before.start] == side[after.start]:
            continue
        at, sign = after.start, 1 if side[after.start] else -1
        if (sign * progress[after]).max() - (sign * progress[before]).min() < MIN_TRAVEL * size[at]:
            continue
        share = distance[at - 1] / (distance[at - 1] - distance[at])
        position = float(line.along(points[at - 1] + share * (points[at] - points[at - 1])))
        if 0 <= position <= 1:
            time_s = float(track.time_s[at - 1] + share * (track.time_s[at] - track.time_s[at - 1]))
            found.append(Crossing(time_s, DIRECTIONS[sign < 0], track.kind, track.id, position))
    return found


def _stays(time_s: Floats, depth: Floats, changes: Ints) -> list[slice]:
    """The stretches on one side of the line that are more than a wobble or a glitch."""
    first, *middle, last = itertools.starmap(slice, itertools.pairwise([0, *changes.tolist(), len(time_s)]))
    real = [
        stay
        for stay in middle
        if depth[stay].max() >= _MIN_DEPTH and time_s[stay.stop - 1] - time_s[stay.start] >= _MIN_STAY_S
    ]
    return [first, *real, last]
