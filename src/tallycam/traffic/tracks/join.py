"""Joining tracks across the boundary between two segments."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, centres, iou
from tallycam.tracking.association import assign
from tallycam.tracking.stitch import MAX_GAP_S, stitch_tracks
from tallycam.tracking.track import VRU_CLASSES, Track

_MAX_TRACK_S = 1800.0  # A parked car's track is cut now and then, or it would grow without end.
_AT_BOUNDARY_S = 0.3
_SAME_IOU = 0.35


def may_continue(track: Track, boundary_s: float) -> bool:
    return track.end_s > boundary_s - MAX_GAP_S and track.end_s - track.start_s < _MAX_TRACK_S


def join_across_boundary(earlier: Sequence[Track], later: Sequence[Track], boundary_s: float) -> list[Track]:
    """Return the tracks of both segments, with those that cross the boundary joined into one."""
    tails = [track for track in earlier if may_continue(track, boundary_s)]
    if not tails:
        return [*earlier, *later]
    return [
        *(track for track in earlier if not may_continue(track, boundary_s)),
        *stitch_tracks(
            _join_touching(tails, [track for track in later if track.start_s < boundary_s + MAX_GAP_S], boundary_s)
        ),
        *(track for track in later if track.start_s >= boundary_s + MAX_GAP_S),
    ]


def _join_touching(tails: Sequence[Track], heads: Sequence[Track], boundary_s: float) -> list[Track]:
    """Join tracks whose boxes meet at the boundary. Stitching would miss those that are in the middle of a turn."""
    ending = [tail for tail in tails if tail.start_s < boundary_s and tail.end_s > boundary_s - _AT_BOUNDARY_S]
    starting = [head for head in heads if head.start_s < boundary_s + _AT_BOUNDARY_S]
    before, after = [_extrapolate_box(track, boundary_s) for track in ending], [track.xyxy[0] for track in starting]
    same_group = np.equal.outer(
        *([track.class_name in VRU_CLASSES for track in tracks] for tracks in (ending, starting))
    )
    rows, columns = assign(iou(np.reshape(before, (-1, 4)), np.reshape(after, (-1, 4))) * same_group, _SAME_IOU)
    pairs = [(ending[row], starting[column]) for row, column in zip(rows, columns, strict=True)]
    joined_ids = {id(track) for pair in pairs for track in pair}
    return [*map(Track.join, pairs), *(track for track in (*tails, *heads) if id(track) not in joined_ids)]


def _extrapolate_box(track: Track, time_s: float) -> Floats:
    velocity = centres(track.xyxy[-1] - track.box_at(track.end_s - _AT_BOUNDARY_S)) / _AT_BOUNDARY_S
    box: Floats = track.xyxy[-1] + np.tile(velocity, 2) * max(time_s - track.end_s, 0)
    return box
