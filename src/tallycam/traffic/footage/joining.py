"""Joining tracks across the edge between two stretches."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, centres, iou
from tallycam.tracking.association import assign
from tallycam.tracking.stitch import MAX_GAP_S, stitch
from tallycam.tracking.track import SLIM, Track

_MAX_TRACK_S = 1800.0  # A parked car's track is cut now and then, or it would grow without end.
_AT_EDGE_S = 0.3
_SAME_IOU = 0.35


def may_go_on(track: Track, edge_s: float) -> bool:
    return track.end_s > edge_s - MAX_GAP_S and track.end_s - track.start_s < _MAX_TRACK_S


def joined(earlier: Sequence[Track], later: Sequence[Track], edge_s: float) -> list[Track]:
    """All the tracks of both sides, with those that run across the edge made one."""
    tails = [track for track in earlier if may_go_on(track, edge_s)]
    if not tails:
        return [*earlier, *later]
    return [
        *(track for track in earlier if not may_go_on(track, edge_s)),
        *stitch(_met(tails, [track for track in later if track.start_s < edge_s + MAX_GAP_S], edge_s)),
        *(track for track in later if track.start_s >= edge_s + MAX_GAP_S),
    ]


def _met(tails: Sequence[Track], heads: Sequence[Track], edge_s: float) -> list[Track]:
    """Boxes that meet at the edge are one road user, even in mid-turn, when stitching would see too sharp a change."""
    ending = [one for one in tails if one.start_s < edge_s and one.end_s > edge_s - _AT_EDGE_S]
    starting = [one for one in heads if one.start_s < edge_s + _AT_EDGE_S]
    before, after = [_carried(one, edge_s) for one in ending], [one.xyxy[0] for one in starting]
    alike = np.equal.outer(*([one.kind in SLIM for one in some] for some in (ending, starting)))
    rows, columns = assign(iou(np.reshape(before, (-1, 4)), np.reshape(after, (-1, 4))) * alike, _SAME_IOU)
    pairs = [(ending[row], starting[column]) for row, column in zip(rows, columns, strict=True)]
    used = {id(one) for pair in pairs for one in pair}
    return [*map(Track.join, pairs), *(one for one in (*tails, *heads) if id(one) not in used)]


def _carried(track: Track, time_s: float) -> Floats:
    velocity = centres(track.xyxy[-1] - track.at(track.end_s - _AT_EDGE_S)) / _AT_EDGE_S
    box: Floats = track.xyxy[-1] + np.tile(velocity, 2) * max(time_s - track.end_s, 0)
    return box
