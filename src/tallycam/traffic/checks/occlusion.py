"""Detecting occlusion: something that has come to stand in front of a line."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, Mask, Pixels, Region, centres, sizes
from tallycam.tracking.track import Track
from tallycam.traffic.checks.evidence import Rows
from tallycam.traffic.checks.rules import BRIEF_S, select_between
from tallycam.traffic.scene.scene import Line

POINTS = 24  # along a line
_STEPS_PX = np.arange(-4, 5, 2)  # around each, in the thumbnail
# `light` is the level of the whole picture's dark parts, and of its bright ones.
LINE_APPEARANCE = np.dtype(
    [("time_s", float), ("light", float, 2), ("patches", np.uint8, (POINTS, len(_STEPS_PX) ** 2))]
)
# While a track's box was on the line: from `time_s` on, and between two positions.
LINE_OCCUPANCY = np.dtype([("time_s", float), ("end_s", float), ("low", np.float32), ("high", np.float32)])

_POSITIONS = np.linspace(0, 1, POINTS)
_MIN_SHARE, _MIN_POINTS = 0.4, 6  # of the points on which no vehicle stood
_BESIDE_POINTS = 7
_MAX_WIDTH = 0.6  # of the picture. A wider box is the cover itself, taken for a vehicle.
_CHANGED_LEVELS, _FLAT_LEVELS = 20, 3
_SAME_PATTERN = 0.3  # A change of light leaves the pattern of markings and kerbs correlated by more than this.
_QUIET_S = 120.0  # A line that traffic crosses within this time was not covered.


def sample_appearance(grey: Pixels, time_s: float, points: Floats) -> Rows:
    """Return one row with the patches of a thumbnail around `points`, which are in its own pixels."""
    x, y = points.round().astype(int).T
    rows, columns = ((at[:, None] + _STEPS_PX).clip(0, side - 1) for at, side in zip((y, x), grey.shape, strict=True))
    patches = grey[rows[:, :, None], columns[:, None, :]].reshape(POINTS, -1)
    levels = np.sort(grey[::12, ::12], axis=None)
    return np.array([(time_s, levels[[len(levels) // 10, -1 - len(levels) // 10]], patches)], LINE_APPEARANCE)


def find_occupancy(tracks: Sequence[Track], line: Line, bounds: Region) -> Rows:
    """Find when tracks covered the line, since they change its appearance too. `tracks` must not be empty."""
    xyxy = np.concatenate([track.xyxy for track in tracks])
    on_line = np.abs(line.signed_distance(centres(xyxy))) <= line.measure_boxes(sizes(xyxy), centres(xyxy))[0] / 2
    on_line &= sizes(xyxy)[:, 0] < _MAX_WIDTH * bounds.width
    owner = np.repeat(np.arange(len(tracks)), [len(track.time_s) for track in tracks])[on_line]
    time_s, xyxy = np.concatenate([track.time_s for track in tracks])[on_line], xyxy[on_line]
    first = np.flatnonzero(np.diff(owner, prepend=-1))
    position = line.project(centres(xyxy))
    half_width = line.measure_boxes(sizes(xyxy), centres(xyxy))[1] / line.length_px / 2
    rows = np.zeros(len(first), LINE_OCCUPANCY)
    rows["time_s"], rows["end_s"] = time_s[first], np.maximum.reduceat(time_s, first)
    rows["low"], rows["high"] = (
        np.minimum.reduceat(position - half_width, first),
        np.maximum.reduceat(position + half_width, first),
    )
    return rows


def find_covered_times_s(appearances: Rows, occupancy: Rows, traffic: Rows) -> Floats:
    """When much of the line no longer looked as it had, and nothing moved there. All rows are in order of time.

    A line on which no `traffic` was ever seen is also covered while it is without any detail.
    """
    times_s, last_clear = [], None
    for current in appearances:
        hidden = np.zeros(POINTS, bool) if len(traffic) > 1 else np.ptp(current["patches"], axis=1) <= _FLAT_LEVELS
        free = np.ones(POINTS, bool)
        if last_clear is not None and (changed := _find_changed_points(last_clear, current)).sum() >= _MIN_POINTS:
            free = ~(
                _find_occupied_points(occupancy, last_clear["time_s"])
                | _find_occupied_points(occupancy, current["time_s"])
            )
            changed &= free
            hidden |= changed & (
                _correlation(last_clear["patches"][changed], current["patches"][changed]) < _SAME_PATTERN
            )
        if hidden.sum() >= max(_MIN_POINTS, _MIN_SHARE * free.sum()):
            recent_traffic = select_between(traffic, current["time_s"] - BRIEF_S, current["time_s"] + _QUIET_S)
            if (
                current["time_s"] == appearances["time_s"][-1]
            ):  # Nothing later can show that it was only a passing vehicle.
                hidden = np.convolve(hidden, np.ones(_BESIDE_POINTS), "same") > 0
            if np.count_nonzero(hidden[(recent_traffic["position"] * (POINTS - 1)).round().astype(int)]) <= 1:
                times_s.append(current["time_s"])
                continue
        last_clear = current
    return np.array(times_s)


def _find_changed_points(before: Rows, current: Rows) -> Mask:
    """Find the points that changed both outright and against the whole picture, whose light may have changed."""
    light = min(current["light"] - before["light"], key=abs)
    change = current["patches"].mean(axis=1) - before["patches"].mean(axis=1)
    changed: Mask = np.minimum(np.abs(change), np.abs(change - light)) > _CHANGED_LEVELS
    return changed


def _find_occupied_points(occupancy: Rows, time_s: float) -> Mask:
    occupants = occupancy[(occupancy["time_s"] <= time_s + 1) & (occupancy["end_s"] >= time_s - 1)]
    return np.asarray(
        ((occupants["low"][:, None] <= _POSITIONS) & (occupants["high"][:, None] >= _POSITIONS)).any(axis=0)
    )


def _correlation(before: Pixels, current: Pixels) -> float:
    first, second = (patches - patches.mean(axis=1, keepdims=True) for patches in (before, current))
    return float((first * second).sum() / max(np.sqrt((first**2).sum() * (second**2).sum()), 1))
