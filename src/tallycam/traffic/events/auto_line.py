"""Proposing a line across the main flow of traffic."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from tallycam.boxes import Floats, Region, areas, bottom_centres
from tallycam.tracking.track import Track
from tallycam.traffic.events.crossings import find_crossings
from tallycam.traffic.scene.scene import Line
from tallycam.traffic.tracks.confidence import is_road_user

_MAX_TRACKS = 200
_OFFSETS = 24
_SLANTED_WEIGHT = 0.85  # A slanted line must be clearly better: in perspective it cuts the two carriageways unequally.
_EDGE_SHARE = 0.08  # Boxes are clipped near the picture's edge, so the line keeps this share away from it.


def _size_px(track: Track) -> float:
    return float(np.sqrt(np.median(areas(track.xyxy))))


def _travel(track: Track) -> Floats:
    travel: Floats = np.subtract(*bottom_centres(track.xyxy[[-1, 0]]))
    return travel


def is_moving(track: Track) -> bool:
    return is_road_user(track) and bool(np.hypot(*_travel(track)) > _size_px(track))


def propose_counting_line(tracks: Iterable[Track], bounds: Region) -> Line | None:
    """Propose a line from the first moving tracks, or return None if nothing moves."""
    moving_tracks = list(itertools.islice(filter(is_moving, tracks), _MAX_TRACKS))
    return _fit_line(moving_tracks, bounds) if moving_tracks else None


def _fit_line(moving_tracks: Sequence[Track], bounds: Region) -> Line:
    """Find the line that most vehicles cross: level, upright or across the flow. `forward` is the busier direction."""
    tracks = [track for track in moving_tracks if track.class_name != "person"] or moving_tracks
    headings = np.array([_travel(track) for track in tracks]) @ (1, 1j)
    # Doubling the angles lets the two directions of one road agree.
    angle = np.angle((headings**2 / abs(headings)).sum()) / 2
    flows = {(1.0, 0.0): 1.0, (0.0, 1.0): 1.0, (np.cos(angle), np.sin(angle)): _SLANTED_WEIGHT}
    candidates = ((weight, *_find_best_offset(tracks, np.array(flow)), flow) for flow, weight in flows.items())
    _, _, offset, flow = max(candidates, key=lambda candidate: candidate[0] * candidate[1])
    line = _line_across(offset * np.array(flow), np.array(flow), bounds)
    balance = sum(
        1 if crossing.direction == "forward" else -1 for track in tracks for crossing in find_crossings(track, line)
    )
    return line if balance >= 0 else Line(line.x2, line.y2, line.x1, line.y1)


def _find_best_offset(tracks: Sequence[Track], flow: Floats) -> tuple[float, float]:
    """Return the score of the best line at a right angle to `flow`, and its offset along `flow`."""
    extents = np.array(
        [(offsets.min(), offsets.max()) for offsets in (bottom_centres(track.xyxy) @ flow for track in tracks)]
    )
    sizes, onward = np.array([(_size_px(track), _travel(track) @ flow > 0) for track in tracks]).T
    first, last = np.quantile(extents, (_EDGE_SHARE, 1 - _EDGE_SHARE))
    offsets = np.linspace(first, last, _OFFSETS)
    # A crossing is clear with half a vehicle's length on either side. Nearer vehicles count for more.
    clearance = (np.minimum(offsets[:, None] - extents[:, 0], extents[:, 1] - offsets[:, None]) / sizes).clip(0, 0.5)
    # The roots keep the quieter direction from being left out.
    scores = np.sqrt(clearance @ (np.sqrt(sizes) * onward)) + np.sqrt(clearance @ (np.sqrt(sizes) * (1 - onward)))
    return float(scores.max()), float(offsets[scores.argmax()])


def _line_across(point: Floats, flow: Floats, bounds: Region) -> Line:
    """Return the line through `point` at a right angle to `flow`, from edge to edge of the picture."""
    along = np.array([flow[1], -flow[0]]) + 1e-9
    limits = np.sort((np.array([(0, 0), bounds[2:]]) - point) / along, axis=0)
    ends = point + np.outer((limits[0].max(), limits[1].min()), along)
    return Line(*ends.round().clip(0, bounds[2:]).astype(int).ravel().tolist())
