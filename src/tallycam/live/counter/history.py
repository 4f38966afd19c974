"""Which of a camera's earlier lines are its present ones, so that a line keeps its history when it is changed."""

from tallycam.traffic.scene.identity import are_aligned, identify_shapes
from tallycam.traffic.scene.scene import Line, Scene


def match_lines(earlier: Scene, now: Scene) -> dict[Line, Line]:
    before = identify_shapes(earlier, [])
    after = {shape.id: line for shape, line in zip(identify_shapes(now, before), now.lines, strict=False)}
    heirs = {line: after[shape.id] for shape, line in zip(before, earlier.lines, strict=False) if shape.id in after}
    gone, added = set(earlier.lines) - set(heirs), set(now.lines) - set(heirs.values())
    # Without a name to go by, the only line that has gone is the only one that has come, however far it was dragged.
    if len(gone) == len(added) == 1:
        old, new = gone.pop(), added.pop()
        if (old.name, new.name) == (old.coordinates, new.coordinates) and are_aligned(old, new):
            heirs[old] = new
    return heirs


def has_moved(old: Line, new: Line) -> bool:
    return sorted(old.ends.tolist()) != sorted(new.ends.tolist())


def has_same_areas(earlier: Scene, now: Scene) -> bool:
    """Turning movements and zones can be compared only while the same ones are drawn."""
    legs, zones = ({leg.name for leg in now.legs}, {zone.name for zone in now.zones})
    return legs in (set(), {leg.name for leg in earlier.legs}) and zones <= {zone.name for zone in earlier.zones}
