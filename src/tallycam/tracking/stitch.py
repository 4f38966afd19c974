"""Joining broken tracks afterwards, when both sides of each break are known.

`benchmarks/tracking.py` and `benchmarks/traffic.py` set the constants. Each trades broken tracks against tracks that
join two objects.
"""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats
from tallycam.tracking.association import assign
from tallycam.tracking.track import VRU_CLASSES, Track

MAX_GAP_S = 3.0  # The longest break that is joined.
_MAX_OVERLAP_S = 1.0  # The later piece may start this long before the earlier one ends.
_VELOCITY_WINDOW_S = 0.6  # A track's velocity at either end is taken over this long.
# How far a prediction may be off, in box sizes: at once, for each second of the gap, and for each size travelled in it.
_TOLERANCE, _TOLERANCE_PER_SECOND, _TOLERANCE_PER_SIZE = 0.3, 0.25, 0.2
_MIN_CONTINUITY = 0.4
_TRACKS_PER_BLOCK = 400  # Tracks are assigned in blocks, so that time and memory grow only linearly.


def stitch_tracks(tracks: Sequence[Track]) -> list[Track]:
    """Join each track to the one that continues from where it ended."""
    if len(tracks) < 2:
        return list(tracks)
    tracks = sorted(tracks, key=lambda track: track.start_s)
    heads, tails = (np.array([_describe_end(track, last) for track in tracks]) for last in (False, True))
    by_end, has_predecessor = tails[:, 0].argsort(kind="stable"), np.zeros(len(tracks), bool)
    successors: dict[int, int] = {}
    for rows in np.array_split(by_end, len(tracks) // _TRACKS_PER_BLOCK + 1):
        first, last = heads[:, 0].searchsorted((tails[rows[0], 0] - _MAX_OVERLAP_S, tails[rows[-1], 0] + MAX_GAP_S))
        columns = first + np.flatnonzero(~has_predecessor[first:last])
        is_later = (heads[columns, 0] > heads[rows, :1]) & (tails[columns, 0] > tails[rows, :1])
        earlier, later = assign(_score_continuity(tails[rows], heads[columns]) * is_later, _MIN_CONTINUITY)
        has_predecessor[columns[later]] = True
        successors |= dict(zip(rows[earlier].tolist(), columns[later].tolist(), strict=True))
    joined = []
    for row in np.flatnonzero(~has_predecessor).tolist():
        parts = [row]
        while parts[-1] in successors:
            parts.append(successors[parts[-1]])
        joined.append(Track.join([tracks[part] for part in parts]))
    return joined


def _describe_end(track: Track, last: bool) -> tuple[float, ...]:
    """Return one end's time, centre, size and velocity, the velocity's weight, and whether the class is a VRU."""
    time_s, rows = track.time_s, len(track.time_s)
    end = rows - 1 if last else 0
    inner = min(int(time_s.searchsorted(time_s[end] + (-_VELOCITY_WINDOW_S if last else _VELOCITY_WINDOW_S))), rows - 1)
    inner = max(end - 1, 0) if last and inner == end else inner
    span_s = float(time_s[end] - time_s[inner])
    (left, top, right, bottom), (left2, top2, right2, bottom2) = track.xyxy[[end, inner]].tolist()
    centre = (left + right) / 2, (top + bottom) / 2
    size = (right - left + right2 - left2) / 2, (bottom - top + bottom2 - top2) / 2
    velocity = (centre[0] - (left2 + right2) / 2) / (span_s or 1), (centre[1] - (top2 + bottom2) / 2) / (span_s or 1)
    velocity_weight = min(abs(span_s) / _VELOCITY_WINDOW_S, 1)
    return (time_s[end], *centre, *size, *velocity, velocity_weight, track.class_name in VRU_CLASSES)


def _score_continuity(tails: Floats, heads: Floats) -> Floats:
    """Return for each pair, from 0 to 1, how well the head continues from the tail."""
    tails, heads = tails[:, None], heads[None]
    gap_s = heads[..., :1] - tails[..., :1]
    size = np.sqrt(tails[..., 3:5] * heads[..., 3:5]).clip(1)
    total_weight = tails[..., 7:8] + heads[..., 7:8] + 1e-6
    velocity = (tails[..., 5:7] * tails[..., 7:8] + heads[..., 5:7] * heads[..., 7:8]) / total_weight
    position_error = np.linalg.norm((heads[..., 1:3] - tails[..., 1:3] - velocity * gap_s) / size, axis=-1)
    velocity_error = (
        np.linalg.norm((heads[..., 5:7] - tails[..., 5:7]) / size, axis=-1) * np.minimum(tails, heads)[..., 7]
    )
    gap_s, speed = gap_s[..., 0], np.linalg.norm(velocity / size, axis=-1)
    tolerance = _TOLERANCE + np.abs(gap_s) * (_TOLERANCE_PER_SECOND + _TOLERANCE_PER_SIZE * speed)
    shape = (np.minimum(tails, heads)[..., 3:5] / size).prod(axis=-1).clip(0) ** 2
    motion_fit = np.exp(-0.5 * (position_error / tolerance) ** 2 - 0.5 * (velocity_error / (0.7 + 0.7 * speed)) ** 2)
    fit = motion_fit * shape * (_TOLERANCE / tolerance) ** 0.3
    possible = (gap_s > -_MAX_OVERLAP_S) & (gap_s < MAX_GAP_S) & (tails[..., 8] == heads[..., 8])
    return np.where(possible, fit, 0)
