"""Stable ids for a study's lines and legs, which may be renamed, moved or drawn in the other direction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallycam.traffic.scene.scene import Line, Scene

# How far one may move between two counts and still be the same, in its own lengths. One that keeps a name that the
# user gave it may move anywhere.
MAX_RENAMED_SHIFT, MAX_UNNAMED_SHIFT = 0.15, 0.5
_SAME_PLACE_PX = 0.5
_MIN_COSINE = 0.7  # Lines that differ by more than 45 degrees lie across different traffic.


@dataclass(frozen=True)
class SceneShape:
    """A line as it was last drawn, or a leg if it has a `compass`."""

    id: int
    name: str
    ends: Sequence[float]  # x and y of each point, with any bends between the ends
    compass: str = ""
    is_drawn: bool = True  # One that was deleted is remembered, in case it is drawn again.

    @property
    def line(self) -> Line:
        return Line.through(self.ends, self.name)

    @property
    def is_leg(self) -> bool:
        return bool(self.compass)

    @property
    def is_unnamed(self) -> bool:
        return self.name == self.line.coordinates


def identify_shapes(scene: Scene, known_shapes: Sequence[SceneShape]) -> list[SceneShape]:
    """Give each of the scene's lines and legs the id of the known one that it matches, and append the unmatched."""
    shapes = [SceneShape(0, line.name, line.points.ravel().tolist()) for line in scene.lines]
    shapes += [SceneShape(0, leg.name, leg.gate.points.ravel().tolist(), leg.compass) for leg in scene.legs]
    pairs = ((_match_cost(old, new), old.id, row) for old in known_shapes for row, new in enumerate(shapes))
    unmatched = {shape.id: shape for shape in known_shapes}
    for _, old_id, row in sorted(pair for pair in pairs if pair[0]):
        if old_id in unmatched and not shapes[row].id:
            shapes[row] = replace(shapes[row], id=unmatched.pop(old_id).id)
    last_id = max((shape.id for shape in known_shapes), default=0)
    shapes = [replace(shape, id=shape.id or last_id + 1 + row) for row, shape in enumerate(shapes)]
    return [*shapes, *(replace(shape, is_drawn=False) for shape in unmatched.values())]


def _match_cost(old: SceneShape, new: SceneShape) -> tuple[float, ...]:
    """Return a sort key that is smaller for a better match, and empty if the two cannot be the same shape."""
    if old.is_leg != new.is_leg:
        return ()
    before, after = old.line, new.line
    is_renamed, distance = old.name != new.name, distance_between(before, after)
    if is_in_same_place(before, after):
        return 0, is_renamed, not old.is_drawn
    if not is_renamed and (old.is_drawn or distance <= MAX_UNNAMED_SHIFT):
        return 1, not old.is_drawn, distance
    keeps_role = old.compass == new.compass if old.is_leg else old.is_unnamed and new.is_unnamed
    max_shift = MAX_UNNAMED_SHIFT if keeps_role and old.is_drawn else MAX_RENAMED_SHIFT
    return (2, distance, not old.is_drawn) if distance <= max_shift else ()


def distance_between(first: Line, second: Line) -> float:
    """Measure in lengths of the longer line. The distance is infinite unless they are aligned and side by side."""
    short, long = sorted((first, second), key=lambda line: line.length_px)
    middle = np.array(short.point_at(0.5))
    if not are_aligned(short, long) or not 0 <= long.project(middle) <= 1:
        return math.inf
    return float(abs(long.signed_distance(middle))) / long.length_px


def are_aligned(first: Line, second: Line) -> bool:
    return bool(abs(first.forward @ second.forward) >= _MIN_COSINE)


def is_in_same_place(first: Line, second: Line) -> bool:
    """Tell whether they have the same points, in either order."""
    return len(first.points) == len(second.points) and any(
        np.abs(first.points - points).max() < _SAME_PLACE_PX for points in (second.points, second.points[::-1])
    )


def is_reversed(old: Line, new: Line) -> bool:
    """A line that is drawn again from its other end has the opposite `forward`."""
    return bool(old.forward @ new.forward < 0)


def find_shape_id(shapes: Sequence[SceneShape], name: str, *, is_leg: bool) -> int:
    """Return the id of the shape that is drawn under this name, or 0 if there is none."""
    return next((shape.id for shape in shapes if shape.is_drawn and (shape.name, shape.is_leg) == (name, is_leg)), 0)
