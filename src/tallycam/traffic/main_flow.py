"""Proposing a line across the main flow of traffic."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, Region, areas, feet
from tallycam.tracking.track import Track
from tallycam.traffic.crossings import crossings, is_real
from tallycam.traffic.scene import Line

_OFFSETS = 24
_SQUARE = 0.7  # A flow within about 22 degrees of the picture's axes gets a level or upright line.
_EDGE = 0.08  # Boxes are clipped near the picture's edge, so the line keeps this share away from it.


def _size_px(track: Track) -> float:
    return float(np.sqrt(np.median(areas(track.xyxy))))


def _travel(track: Track) -> Floats:
    travel: Floats = np.subtract(*feet(track.xyxy[[-1, 0]]))
    return travel


def is_moving(track: Track) -> bool:
    return is_real(track) and bool(np.hypot(*_travel(track)) > _size_px(track))


def propose_line(moving: Sequence[Track], bounds: Region) -> Line:
    """The line, square to the main flow, that most vehicles cross. `forward` is the busier direction."""
    tracks = [track for track in moving if track.kind != "person"] or moving
    headings = np.array([_travel(track) for track in tracks]) @ (1, 1j)
    # Doubling the angles lets the two directions of one road agree.
    angle = np.angle((headings**2 / abs(headings)).sum()) / 2
    if abs(np.sin(2 * angle)) < _SQUARE:
        angle = np.round(angle / (np.pi / 2)) * np.pi / 2
    flow = np.array([np.cos(angle), np.sin(angle)])
    reach = np.array([(offsets.min(), offsets.max()) for offsets in (feet(t.xyxy) @ flow for t in tracks)])
    sizes = np.array([_size_px(track) for track in tracks])
    first, last = np.quantile(reach, (_EDGE, 1 - _EDGE))
    offsets = np.linspace(first, last, _OFFSETS)[:, None]
    # Half a vehicle's length on either side makes a crossing plain; near vehicles are the surer ones.
    room = (np.minimum(offsets - reach[:, 0], reach[:, 1] - offsets) / sizes).clip(0, 0.5)
    onward = (headings / np.exp(1j * angle)).real > 0
    # The roots keep the quieter direction from being left out.
    merit = np.sqrt(room @ (np.sqrt(sizes) * onward)) + np.sqrt(room @ (np.sqrt(sizes) * ~onward))
    line = _across(flow * offsets[merit.argmax()], flow, bounds)
    balance = sum(1 if one.direction == "forward" else -1 for track in tracks for one in crossings(track, line))
    return line if balance >= 0 else Line(line.x2, line.y2, line.x1, line.y1)


def _across(point: Floats, flow: Floats, bounds: Region) -> Line:
    """The line through `point`, square to `flow`, from edge to edge of the picture."""
    along = np.array([flow[1], -flow[0]]) + 1e-9
    limits = np.sort((np.array([(0, 0), bounds[2:]]) - point) / along, axis=0)
    ends = point + np.outer((limits[0].max(), limits[1].min()), along)
    return Line(*ends.round().clip(0, bounds[2:]).astype(int).ravel().tolist())
