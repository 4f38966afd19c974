"""Deciding which box belongs to which track."""

import lap
import numpy as np

from tallycam.boxes import Floats, Ints, centres, iou, sizes

REACH = 1.0


def likeness(predicted: Floats, doubt: Floats, found: Floats) -> Floats:
    """The (tracks, boxes) overlap that would remain if each prediction were off by no more than its `doubt`.

    A sure track is judged by plain overlap. One that is new, or long unseen, can reach a box of its own size
    that it does not touch, which is what fast traffic and low frame rates need.
    """
    own, other = sizes(predicted)[:, None], sizes(found)
    apart = np.abs(centres(predicted)[:, None] - centres(found))
    distance = np.hypot(*np.moveaxis(apart / np.sqrt(own * other).clip(1), -1, 0))
    common = np.minimum(own, other).prod(axis=-1)
    same_shape = common / np.maximum(own.prod(axis=-1) + other.prod(axis=-1) - common, 1e-9)
    spread = REACH * doubt[:, None]
    near = np.exp(-0.5 * (distance / (spread + 0.05)) ** 2) * same_shape**2 / (1 + spread)
    best: Floats = np.maximum(iou(predicted, found), 0.7 * near)
    return best


def assign(likeness: Floats, least: float) -> tuple[Ints, Ints]:
    """The rows and columns of the best one-to-one pairing, among pairs at least `least` alike."""
    if not likeness.size:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    columns = lap.lapjv(1 - likeness, extend_cost=True, cost_limit=1 - least)[1]
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]
