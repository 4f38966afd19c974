"""Joining tracks across the edge between two stretches."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, centres, iou
from tallycam.tracking.association import assign
from tallycam.tracking.stitch import MAX_GAP_S, stitch_tracks
from tallycam.tracking.track import VRU_CLASSES, Track

_MAX_TRACK_S = 1800.0  # A parked car's track is cut now and then, or it would grow without end.
_AT_BOUNDARY_S = 0.3
_SAME_IOU = 0.35


def may_continue(track: Track, edge_s: float) -> bool:
    return track.end_s > edge_s - MAX_GAP_S and track.end_s - track.start_s < _MAX_TRACK_S


def join_across_boundary(earlier: Sequence[Track], later: Sequence[Track], edge_s: float) -> list[Track]:
    """All the tracks of both sides, with those that run across the edge made one."""
    tails = [track for track in earlier if may_continue(track, edge_s)]
    if not tails:
        return [*earlier, *later]
    return [
        *(track for track in earlier if not may_continue(track, edge_s)),
        *stitch_tracks(_join_touching(tails, [track for track in later if track.start_s < edge_s + MAX_GAP_S], edge_s)),
        *(track for track in later if track.start_s >= edge_s + MAX_GAP_S),
    ]


def _join_touching(tails: Sequence[Track], heads: Sequence[Track], edge_s: float) -> list[Track]:
    """Boxes that meet at the edge are one road user, even in mid-turn, when stitching would see too sharp a change."""
    ending = [tail for tail in tails if tail.start_s < edge_s and tail.end_s > edge_s - _AT_BOUNDARY_S]
    starting = [head for head in heads if head.start_s < edge_s + _AT_BOUNDARY_S]
    before, after = [_extrapolate_box(track, edge_s) for track in ending], [track.xyxy[0] for track in starting]
    alike = np.equal.outer(*([track.class_name in VRU_CLASSES for track in some] for some in (ending, starting)))
    rows, columns = assign(iou(np.reshape(before, (-1, 4)), np.reshape(after, (-1, 4))) * alike, _SAME_IOU)
    pairs = [(ending[row], starting[column]) for row, column in zip(rows, columns, strict=True)]
    used = {id(one) for pair in pairs for one in pair}
    return [*map(Track.join, pairs), *(track for track in (*tails, *heads) if id(track) not in used)]


def _extrapolate_box(track: Track, time_s: float) -> Floats:
    velocity = centres(track.xyxy[-1] - track.box_at(track.end_s - _AT_BOUNDARY_S)) / _AT_BOUNDARY_S
    box: Floats = track.xyxy[-1] + np.tile(velocity, 2) * max(time_s - track.end_s, 0)
    return box
