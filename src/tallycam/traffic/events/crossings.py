"""The counting rule: a pure function of a track and a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tallycam.boxes import bottom_centres, centres, sizes
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.traffic.scene.scene import Line
from tallycam.traffic.tracks.confidence import is_road_user

Direction = Literal["forward", "backward"]
DIRECTIONS: tuple[Direction, ...] = ("forward", "backward")

# Distances are in box sizes, measured across the line.
_MIN_TRAVEL = 0.35  # Less is a box that wobbles on a standing vehicle.
_MIN_DEPTH = 0.4  # How far past the line a box must go before coming back counts as two crossings.
_MIN_STAY_S = 0.5  # How long a box must stay past the line for the same.
_MIN_SPACING = 0.4  # Two boxes that cross nearer each other than this are on one vehicle.
_MAX_CLEARING_S = 1.5


@dataclass(frozen=True, slots=True)
class Crossing:
    time_s: float
    direction: Direction
    class_name: str
    position: float  # along the line, from 0 at its first point to 1 at its last
    width: float  # in the same measure
    score: float  # of its track's best detections
    detections: int
    cleared_s: float  # From then on there is room for the next vehicle.

    def is_repeated_by(self, later: "Crossing") -> bool:
        return (
            later.time_s < self.cleared_s
            and later.direction == self.direction
            and (later.class_name in VRU_CLASSES) == (self.class_name in VRU_CLASSES)
            and abs(later.position - self.position) < _MIN_SPACING * min(self.width, later.width)
        )


def find_crossings(track: Track, line: Line) -> list[Crossing]:
    """Find each time that the bottom centre of the box crosses the line and stays on the other side."""
    return find_all_crossings([track], line)[0]


def find_all_crossings(tracks: Sequence[Track], line: Line) -> list[list[Crossing]]:
    """Find the crossings of many tracks at once. A stay is a run of one track's boxes on one side of the line."""
    crossings: list[list[Crossing]] = [[] for _ in tracks]
    if not tracks:
        return crossings
    time_s, xyxy = np.concatenate([track.time_s for track in tracks]), np.concatenate([track.xyxy for track in tracks])
    owner = np.repeat(np.arange(len(tracks)), [len(track.time_s) for track in tracks])
    points = bottom_centres(xyxy)
    distance = line.signed_distance(points)
    side = distance > 0
    length, width = (extent.clip(1) for extent in line.measure_boxes(sizes(xyxy), points))
    depth = np.abs(distance) / length

    begins = np.append(True, (np.diff(owner) > 0) | np.diff(side))
    first = np.flatnonzero(begins)
    last = np.append(first[1:], len(side)) - 1
    at_an_end = (np.diff(owner[first], prepend=-1) > 0) | (np.diff(owner[first], append=len(tracks)) > 0)
    is_settled = (np.maximum.reduceat(depth, first) >= _MIN_DEPTH) & (time_s[last] - time_s[first] >= _MIN_STAY_S)
    stays = np.flatnonzero(at_an_end | is_settled)  # The others are wobbles and glitches.
    before, after = stays[:-1], stays[1:]
    crossing_rows = first[after]

    # How far each stay gets, but for a twentieth of its boxes: passing traffic drags a parked car's box along.
    outward = np.where(side, 1, -1) * line.signed_distance(centres(xyxy))
    ranked = np.argsort(outward + begins.cumsum() * (np.ptp(outward) + 1))
    farthest = outward[ranked[last - (last + 1 - first) // 20]]
    is_crossing = (owner[first[before]] == owner[crossing_rows]) & (side[first[before]] != side[crossing_rows])
    is_crossing &= farthest[before] + farthest[after] >= _MIN_TRAVEL * length[crossing_rows]
    after, crossing_rows = after[is_crossing], crossing_rows[is_crossing]

    share = line.intersect(points[crossing_rows - 1], points[crossing_rows])
    meets = np.isfinite(share)
    after, crossing_rows, share = after[meets], crossing_rows[meets], share[meets]
    position = line.project(
        points[crossing_rows - 1] + share[:, None] * (points[crossing_rows] - points[crossing_rows - 1])
    )
    crossed_s = time_s[crossing_rows - 1] + share * (time_s[crossing_rows] - time_s[crossing_rows - 1])
    clear = np.minimum(
        np.minimum.reduceat(np.where(depth >= _MIN_SPACING, np.arange(len(side)), len(side)), first), last
    )[after]
    clearing_s = (time_s[clear] - crossed_s) * _MIN_SPACING / np.maximum(depth[clear], _MIN_SPACING)
    columns = (
        owner[crossing_rows],
        side[crossing_rows],
        crossed_s,
        position,
        width[crossing_rows] / line.length_px,
        crossed_s + clearing_s.clip(max=_MAX_CLEARING_S),
    )
    for row, forward, crossing_s, along, across, cleared_s in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        track = tracks[row]
        if 0 <= along <= 1 and is_road_user(track):
            evidence = track.best_score, track.detection_count
            crossings[row].append(
                Crossing(crossing_s, DIRECTIONS[not forward], track.class_name, along, across, *evidence, cleared_s)
            )
    return crossings
