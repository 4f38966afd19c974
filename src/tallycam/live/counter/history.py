"""Matching a camera's earlier lines to its current ones, so that an edited line keeps its history."""

from tallycam.traffic.scene.identity import are_aligned, identify_shapes
from tallycam.traffic.scene.scene import Line, Scene


def match_lines(earlier: Scene, current: Scene) -> dict[Line, Line]:
    before = identify_shapes(earlier, [])
    after = {shape.id: line for shape, line in zip(identify_shapes(current, before), current.lines, strict=False)}
    matches = {line: after[shape.id] for shape, line in zip(before, earlier.lines, strict=False) if shape.id in after}
    removed, added = set(earlier.lines) - set(matches), set(current.lines) - set(matches.values())
    # If exactly one unnamed line was removed and one was added, they are the same line, however far it moved.
    if len(removed) == len(added) == 1:
        old, new = removed.pop(), added.pop()
        if (old.name, new.name) == (old.coordinates, new.coordinates) and are_aligned(old, new):
            matches[old] = new
    return matches


def has_moved(old: Line, new: Line) -> bool:
    return sorted(old.points.tolist()) != sorted(new.points.tolist())


def has_same_areas(earlier: Scene, current: Scene) -> bool:
    """Turning movements and zones can be compared only while the same ones are drawn."""
    legs, zones = ({leg.name for leg in current.legs}, {zone.name for zone in current.zones})
    return legs in (set(), {leg.name for leg in earlier.legs}) and zones <= {zone.name for zone in earlier.zones}
