"""Which of a camera's earlier lines are its present ones, so that a line keeps its history when it is changed."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from tallycam.traffic.scene import Line, Scene


def successors(earlier: Scene, now: Scene) -> dict[Line, Line]:
    """A line is known by its name. One that was renamed is known by its place, and one with no name by nearness."""
    found: dict[Line, Line] = {}
    rules: Sequence[Callable[[Line, Line], bool]] = (
        lambda old, new: old.name == new.name,
        lambda old, new: _apart_px(old, new) < 1,
        lambda old, new: old.name == old.coordinates,
    )
    pairs = sorted(itertools.product(earlier.lines, now.lines), key=lambda pair: _apart_px(*pair))
    for is_same in rules:
        for old, new in pairs:
            if old not in found and new not in found.values() and is_same(old, new):
                found[old] = new
    return found


def is_reversed(old: Line, new: Line) -> bool:
    """A line that is drawn again from its other end has the opposite `forward`."""
    return bool(old.forward @ new.forward < 0)


def has_moved(old: Line, new: Line) -> bool:
    return _apart_px(old, new) >= 1


def has_same_areas(earlier: Scene, now: Scene) -> bool:
    """Turning movements and zones can be compared only while the same ones are drawn."""
    legs, zones = ({leg.name for leg in now.legs}, {zone.name for zone in now.zones})
    return legs in (set(), {leg.name for leg in earlier.legs}) and zones <= {zone.name for zone in earlier.zones}


def _apart_px(old: Line, new: Line) -> float:
    return min(float(np.abs(old.ends - ends).max()) for ends in (new.ends, new.ends[::-1]))
