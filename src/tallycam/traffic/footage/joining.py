"""Joining tracks across the edge between two stretches."""

from collections.abc import Sequence

from tallycam.tracking.stitch import MAX_GAP_S, stitch
from tallycam.tracking.track import Track

_MAX_TRACK_S = 1800.0  # A parked car's track is cut now and then, or it would grow without end.


def may_go_on(track: Track, edge_s: float) -> bool:
    return track.end_s > edge_s - MAX_GAP_S and track.end_s - track.start_s < _MAX_TRACK_S


def joined(earlier: Sequence[Track], later: Sequence[Track], edge_s: float) -> list[Track]:
    """All the tracks of both sides, with those that run across the edge made one."""
    tails = [track for track in earlier if may_go_on(track, edge_s)]
    if not tails:
        return [*earlier, *later]
    return [
        *(track for track in earlier if not may_go_on(track, edge_s)),
        *stitch([*tails, *(track for track in later if track.start_s < edge_s + MAX_GAP_S)]),
        *(track for track in later if track.start_s >= edge_s + MAX_GAP_S),
    ]
