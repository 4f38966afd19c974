"""Noticing from the picture that something has come to stand in front of a line."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, Mask, Pixels, centres, sizes
from tallycam.tracking.track import Track
from tallycam.traffic.checks.evidence import Rows
from tallycam.traffic.checks.rules import BRIEF_S, during
from tallycam.traffic.scene import Line

POINTS = 24  # along a line
_STEPS_PX = np.arange(-4, 5, 2)  # around each, in the thumbnail
LOOK = np.dtype([("time_s", float), ("median", np.float32), ("patches", np.uint8, (POINTS, len(_STEPS_PX) ** 2))])
# While a track's box was on the line: from `time_s` on, and between two positions.
STAY = np.dtype([("time_s", float), ("end_s", float), ("low", np.float32), ("high", np.float32)])

_POSITIONS = np.linspace(0, 1, POINTS)
_MIN_SHARE = 0.4  # of the line
_CHANGED_LEVELS, _FLAT_LEVELS = 20, 3
_SAME_PATTERN = 0.3  # A change of light leaves the pattern of markings and kerbs correlated by more than this.
_QUIET_S = 120.0  # A line that traffic crosses within this time was not covered.


def look(grey: Pixels, time_s: float, points: Floats) -> Rows:
    """One row: how a thumbnail looks around `points`, which are in its own pixels."""
    x, y = points.round().astype(int).T
    rows, columns = ((at[:, None] + _STEPS_PX).clip(0, side - 1) for at, side in zip((y, x), grey.shape, strict=True))
    patches = grey[rows[:, :, None], columns[:, None, :]].reshape(POINTS, -1)
    return np.array([(time_s, np.median(grey[::16, ::16]), patches)], LOOK)


def stays(tracks: Sequence[Track], line: Line) -> Rows:
    """Vehicles that stand on a line change its look too. `tracks` must not be empty."""
    xyxy = np.concatenate([track.xyxy for track in tracks])
    on_line = np.abs(line.beyond(centres(xyxy))) <= sizes(xyxy) @ np.abs(line.forward) / 2
    owner = np.repeat(np.arange(len(tracks)), [len(track.time_s) for track in tracks])[on_line]
    time_s, xyxy = np.concatenate([track.time_s for track in tracks])[on_line], xyxy[on_line]
    first = np.flatnonzero(np.diff(owner, prepend=-1))
    position, reach = line.along(centres(xyxy)), sizes(xyxy) @ np.abs(line.forward[::-1]) / line.length_px / 2
    rows = np.zeros(len(first), STAY)
    rows["time_s"], rows["end_s"] = time_s[first], np.maximum.reduceat(time_s, first)
    rows["low"], rows["high"] = (
        np.minimum.reduceat(position - reach, first),
        np.maximum.reduceat(position + reach, first),
    )
    return rows


def covered_at_s(looks: Rows, stayed: Rows, traffic: Rows) -> Floats:
    """When much of the line no longer looked as it had, and nothing moved there. All rows are in order of time.

    A line on which no `traffic` was ever seen is also covered while it is without any detail.
    """
    times_s, clear = [], None
    for now in looks:
        hidden = np.zeros(POINTS, bool) if len(traffic) > 1 else np.ptp(now["patches"], axis=1) <= _FLAT_LEVELS
        if clear is not None and (changed := _changed(clear, now)).mean() >= _MIN_SHARE:
            changed &= ~(_occupied(stayed, clear["time_s"]) | _occupied(stayed, now["time_s"]))
            hidden |= changed & (_correlation(clear["patches"][changed], now["patches"][changed]) < _SAME_PATTERN)
        if hidden.mean() >= _MIN_SHARE:
            passing = during(traffic, now["time_s"] - BRIEF_S, now["time_s"] + _QUIET_S)
            if np.count_nonzero(hidden[(passing["position"] * (POINTS - 1)).round().astype(int)]) <= 1:
                times_s.append(now["time_s"])
                continue
        clear = now
    return np.array(times_s)


def _changed(before: Rows, now: Rows) -> Mask:
    """By itself, and against the whole picture, whose light may have changed."""
    change = now["patches"].mean(axis=1) - before["patches"].mean(axis=1)
    changed: Mask = np.minimum(np.abs(change), np.abs(change - now["median"] + before["median"])) > _CHANGED_LEVELS
    return changed


def _occupied(stayed: Rows, time_s: float) -> Mask:
    there = stayed[(stayed["time_s"] <= time_s + 1) & (stayed["end_s"] >= time_s - 1)]
    return np.asarray(((there["low"][:, None] <= _POSITIONS) & (there["high"][:, None] >= _POSITIONS)).any(axis=0))


def _correlation(before: Pixels, now: Pixels) -> float:
    first, second = (patches - patches.mean(axis=1, keepdims=True) for patches in (before, now))
    return float((first * second).sum() / max(np.sqrt((first**2).sum() * (second**2).sum()), 1))
