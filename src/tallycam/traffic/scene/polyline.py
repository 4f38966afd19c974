"""The geometry of a line with bends. `vertices` is always (k, 2), with no two neighbours the same."""

from typing import NamedTuple

import numpy as np

from tallycam.boxes import Floats

_ROUNDING = 1e-9  # A step through a vertex must not slip between the two segments that meet there.


class Foot(NamedTuple):
    """Where the line is nearest to each of some points. Beyond an end, the end's segment is continued."""

    distance: Floats  # positive on the side that the normal leads to
    along_px: Floats  # from the first vertex
    normal: Floats


def measure_arc_px(vertices: Floats) -> Floats:
    """Return the distance along the line to each vertex."""
    return np.append(0, np.hypot(*np.diff(vertices, axis=0).T).cumsum())


def find_feet(vertices: Floats, points: Floats) -> Foot:
    corners, targets, arc_px = vertices @ (1, 1j), points @ (1, 1j), measure_arc_px(vertices)
    lengths_px = np.diff(arc_px)
    headings = np.diff(corners) / lengths_px
    nearest, nearest_px = np.zeros(np.shape(targets), int), np.full(np.shape(targets), np.inf)
    for row, (corner, heading, length_px) in enumerate(zip(corners, headings, lengths_px, strict=False)):
        local = (targets - corner) / heading
        apart_px = np.abs(local - local.real.clip(0, length_px))
        nearest, nearest_px = np.where(apart_px < nearest_px, row, nearest), np.minimum(apart_px, nearest_px)
    local, last = (targets - corners[nearest]) / headings[nearest], len(headings) - 1
    # Outside a bend the nearest point is the vertex, and only the mean of both headings tells the side.
    neighbour = (nearest - (local.real < 0) + (local.real > lengths_px[nearest])).clip(0, last)
    at_bend, heading = neighbour != nearest, headings[nearest] + headings[neighbour]
    side = np.sign(((targets - corners[np.maximum(nearest, neighbour)]) / heading).imag)
    along_px = np.where(at_bend, local.real.clip(0, lengths_px[nearest]), local.real)
    normal = 1j * heading / np.abs(heading)
    return Foot(
        np.where(at_bend, side * nearest_px, local.imag),
        arc_px[nearest] + along_px,
        np.stack([normal.real, normal.imag], axis=-1),
    )


def intersect_steps(vertices: Floats, before: Floats, after: Floats) -> Floats:
    """Return the share of each step from `before` to `after` at which it first meets the line, or NaN."""
    corners = vertices @ (1, 1j)
    start, end = (((points @ (1, 1j))[:, None] - corners[:-1]) / np.diff(corners) for points in (before, after))
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = start.imag / (start.imag - end.imag)
        along = start.real + shares * (end.real - start.real)
    meets = (np.abs(shares - 0.5) <= 0.5 + _ROUNDING) & (np.abs(along - 0.5) <= 0.5 + _ROUNDING)
    first: Floats = np.fmin.reduce(np.where(meets, shares, np.nan), axis=1)
    return first


def touches_itself(vertices: Floats) -> bool:
    """Tell whether it crosses itself or doubles back, so that it has no two sides."""
    steps = np.diff(vertices @ (1, 1j))
    return bool((np.abs(np.angle(steps[1:] / steps[:-1])) > np.radians(175)).any()) or any(
        np.isfinite(intersect_steps(vertices[:row], vertices[row : row + 1], vertices[row + 1 : row + 2]))[0]
        for row in range(2, len(steps))
    )
