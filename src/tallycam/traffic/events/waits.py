"""Waiting in a zone: when each road user stood still there, as opposed to passing through."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tallycam.boxes import areas, bottom_centres, centres
from tallycam.tracking.track import Track
from tallycam.traffic.events.event import ZoneVisit
from tallycam.traffic.flags import TimeSpan

_STEP_S = 0.5
_STILL_S, _STILL_SIZES = 2.0, 0.2  # A box that moves less than this in that time stands. A detector's jitter is 0.08.
_MOVING_UP_S = 4.0  # Between two stops this close, the vehicle only moved up in its queue.
_MAX_HIDDEN_S, _MAX_OVERLAP_S = 30.0, 2.0  # between two tracks of one standing vehicle
_SAME_PLACE_SIZES = 0.3
PARKED_S = 600.0  # A vehicle that stands for longer without moving up is not in a queue.


@dataclass(frozen=True)
class _Place:
    point: complex
    size_px: float

    def is_near(self, other: "_Place") -> bool:
        return abs(self.point - other.point) < _SAME_PLACE_SIZES * min(self.size_px, other.size_px)


@dataclass(frozen=True)
class ZoneWait:
    """One road user's stops in one zone."""

    zone: str
    stops_s: Sequence[TimeSpan]  # in order; never empty
    found_at: _Place | None = None  # if it was already standing when its track began
    lost_at: _Place | None = None  # if it was still standing when its track ended

    @property
    def is_parked(self) -> bool:
        return any(end_s - start_s > PARKED_S for start_s, end_s in self.stops_s)

    @property
    def queued_s(self) -> list[TimeSpan]:
        """The times for which it was in the queue: its stops, and its short moves between them."""
        return _join_spans(self.stops_s, _MOVING_UP_S)


def find_wait(track: Track, visit: ZoneVisit) -> ZoneWait | None:
    times_s, window = np.arange(visit.start_s, visit.end_s + 1e-6, _STEP_S), round(_STILL_S / _STEP_S) + 1
    if len(times_s) < window:
        return None
    xyxy = track.box_at(times_s)
    # The bottom of a box that is cut by the picture's edge stays there while its vehicle moves, but its centre moves.
    points = np.hstack([bottom_centres(xyxy), centres(xyxy)])
    moved_px = np.ptp(sliding_window_view(points, window, axis=0), axis=-1).max(axis=1)
    still_from_s = times_s[: len(moved_px)][moved_px < _STILL_SIZES * np.sqrt(areas(xyxy[: len(moved_px)]))]
    if not len(still_from_s):
        return None
    stops_s = _join_spans(((start_s, start_s + _STILL_S) for start_s in still_from_s.tolist()), 0)
    found_at, lost_at = (
        _locate(track, time_s) if abs(time_s - end_s) <= _STILL_S else None
        for time_s, end_s in ((stops_s[0][0], track.start_s), (stops_s[-1][1], track.end_s))
    )
    return ZoneWait(visit.zone, stops_s, found_at, lost_at)


def join_broken_waits(waits: Iterable[ZoneWait]) -> list[ZoneWait]:
    """Passing traffic hides queued vehicles. One that is lost standing and found in the same place has waited once."""
    joined: list[ZoneWait] = []
    lost_rows: list[int] = []
    for wait in sorted(waits, key=lambda wait: wait.stops_s[0]):
        start_s = wait.stops_s[0][0]
        lost_rows = [row for row in lost_rows if joined[row].stops_s[-1][1] >= start_s - _MAX_HIDDEN_S]
        row = next((row for row in lost_rows if _continues(joined[row], wait)), len(joined))
        if row < len(joined):
            lost_rows.remove(row)
            stops_s = _join_spans([*joined[row].stops_s, (joined[row].stops_s[-1][0], start_s), *wait.stops_s], 0)
            joined[row] = replace(joined[row], stops_s=stops_s, lost_at=wait.lost_at)
        else:
            joined.append(wait)
        lost_rows += [row] if wait.lost_at else []
    return joined


def _continues(earlier: ZoneWait, later: ZoneWait) -> bool:
    return (
        earlier.zone == later.zone
        and earlier.stops_s[-1][1] <= later.stops_s[0][0] + _MAX_OVERLAP_S
        and bool(earlier.lost_at and later.found_at and earlier.lost_at.is_near(later.found_at))
    )


def _locate(track: Track, time_s: float) -> _Place:
    box = track.box_at(time_s)
    return _Place(complex(*bottom_centres(box)), float(np.sqrt(areas(box))))


def _join_spans(spans_s: Iterable[TimeSpan], max_gap_s: float) -> list[TimeSpan]:
    joined: list[TimeSpan] = []
    for start_s, end_s in sorted(spans_s):
        if joined and start_s - joined[-1][1] <= max_gap_s + 1e-6:
            joined[-1] = joined[-1][0], max(end_s, joined[-1][1])
        else:
            joined.append((start_s, end_s))
    return joined
