"""What to count: lines, lanes, zones and junction legs, drawn on the picture."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tallycam.boxes import Floats, Mask, Region
from tallycam.errors import TallycamError
from tallycam.traffic.scene import polyline
from tallycam.traffic.scene.details import SurveyDetails
from tallycam.traffic.scene.homography import Homography

CLASS_NAMES = ("car", "van", "bus", "truck", "motorcycle", "vehicle", "bicycle", "person")
UNMOTORISED = ("bicycle", "person")  # Any other class, a detector's or a user's own included, is a motor vehicle.
MAX_CLASS_NAME_LENGTH = 24
MAX_LINE_POINTS = 30
TURN_NAMES = ("left", "through", "right", "U-turn")
COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")

# How far beyond the scene the detector looks, as shares of the picture. Boxes reach upwards from the road.
_ABOVE, _BESIDE, _BELOW = 0.4, 0.2, 0.25
_GRID = 8  # The region's edges lie on eighths of the picture, so a line can move a little without new tracking.
_LARGE_PIXELS = 1280 * 720


def parse_class_name(text: str) -> str:
    """Read a built-in class name, or any other name as a class of the user's own."""
    class_name = text.strip().lower()
    if not (0 < len(class_name) <= MAX_CLASS_NAME_LENGTH and class_name.isprintable()):
        raise TallycamError(
            f"{text[:40]!r} is not a class name. Write 1 to {MAX_CLASS_NAME_LENGTH} characters, such as car or tram."
        )
    if singular := next(
        (built_in for built_in in CLASS_NAMES if class_name in (f"{built_in}s", f"{built_in}es")), None
    ):
        raise TallycamError(f"There is no class {text!r}. Write {singular}.")
    return class_name


@dataclass(frozen=True)
class Line:
    """A line from one point to another, through any `bends`, in pixels of the upright picture.

    Walking from the first point to the last, `forward` is from your left to your right:
    for a line drawn left to right, down the picture.
    """

    x1: float
    y1: float
    x2: float
    y2: float
    name: str = ""
    direction_names: tuple[str, str] = ("forward", "backward")
    bends: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        steps_px = map(math.dist, self.points, np.roll(self.points, 1, axis=0))
        if not all(1 <= step_px < math.inf for step_px in steps_px):
            raise TallycamError(f"The line {self.coordinates} needs {'two ' * (not self.bends)}different points.")
        if not self.name:
            object.__setattr__(self, "name", self.coordinates)

    @classmethod
    def through(
        cls, points: ArrayLike, name: str = "", direction_names: tuple[str, str] = ("forward", "backward")
    ) -> Self:
        """Make a line from its points in order, given as pairs or as x, y, x, y and so on."""
        (x1, y1), *bends, (x2, y2) = np.reshape(points, (-1, 2)).tolist()
        return cls(x1, y1, x2, y2, name, direction_names, tuple(map(tuple, bends)))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `X1,Y1,X2,Y2` or `NAME=X1,Y1,X2,Y2`. More points make a line with bends."""
        name, _, numbers = text.rpartition("=")
        try:
            line = cls.through(list(map(float, numbers.split(","))), name.strip())
        except ValueError:
            raise TallycamError(f"{text!r} is not a line. Write four pixel values: X1,Y1,X2,Y2.") from None
        if len(line.points) > MAX_LINE_POINTS or polyline.touches_itself(line.points):
            raise TallycamError(f"A line may have up to {MAX_LINE_POINTS} points, and must not cross itself.")
        return line

    @property
    def coordinates(self) -> str:
        return ",".join(f"{value:g}" for value in self.points.ravel())

    @cached_property
    def points(self) -> Floats:
        return np.array([(self.x1, self.y1), *self.bends, (self.x2, self.y2)], float)

    @cached_property
    def ends(self) -> Floats:
        return self.points[[0, -1]]

    @cached_property
    def length_px(self) -> float:
        return float(polyline.measure_arc_px(self.points)[-1])

    @cached_property
    def forward(self) -> Floats:
        """The unit vector across the line as a whole."""
        return np.divide([self.y1 - self.y2, self.x2 - self.x1], math.dist(*self.ends))

    def forward_at(self, points: ArrayLike) -> Floats:
        """Return the unit vector across the line where it is nearest to each point. A straight line has only one."""
        return polyline.find_feet(self.points, np.asarray(points)).normal if self.bends else self.forward

    def signed_distance(self, points: Floats) -> Floats:
        """Return each point's distance from the line, which is positive on the side that `forward` leads to."""
        if self.bends:
            return polyline.find_feet(self.points, points).distance
        distance: Floats = (points - self.ends[0]) @ self.forward
        return distance

    def measure_boxes(self, box_sizes: Floats, points: Floats) -> tuple[Floats, Floats]:
        """Return how far boxes of these widths and heights, at these points, reach across the line and along it."""
        x, y = np.abs(self.forward_at(points)).T
        width, height = box_sizes.T
        return width * x + height * y, width * y + height * x

    def project(self, points: ArrayLike) -> Floats:
        """Return each point's position along the line, from 0 at its first point to 1 at its last."""
        if self.bends:
            return polyline.find_feet(self.points, np.asarray(points)).along_px / self.length_px
        start, end = self.ends
        position: Floats = np.subtract(points, start) @ (end - start) / self.length_px**2
        return position

    def intersect(self, before: Floats, after: Floats) -> Floats:
        """For steps from one side to the other, return the share of each at which it meets the line.

        A straight line is continued beyond its ends. The share is NaN for a step that passes a bent line by.
        """
        if self.bends:
            return polyline.intersect_steps(self.points, before, after)
        distance = self.signed_distance(before)
        return distance / (distance - self.signed_distance(after))

    def point_at(self, position: float) -> tuple[float, float]:
        """Positions below 0 and above 1 continue the segments at the ends."""
        if not self.bends:
            return self.x1 + position * (self.x2 - self.x1), self.y1 + position * (self.y2 - self.y1)
        positions = polyline.measure_arc_px(self.points) / self.length_px
        row = int(positions[1:-1].searchsorted(position))
        share = (position - positions[row]) / (positions[row + 1] - positions[row])
        x, y = (self.points[row] + share * (self.points[row + 1] - self.points[row])).tolist()
        return x, y

    def spread_points(self, count: int) -> Floats:
        """Return points at equal steps from one end to the other."""
        arc_px = polyline.measure_arc_px(self.points)
        return np.column_stack([np.interp(np.linspace(0, arc_px[-1], count), arc_px, axis) for axis in self.points.T])

    def direction_name(self, direction: str) -> str:
        return self.direction_names[direction == "backward"]


LineLike = Line | str | Sequence[float]


def format_line(line: LineLike) -> str:
    """Write a line in the form that `Line.parse` reads."""
    if isinstance(line, Line):
        return f"{line.name}={','.join(map(str, line.points.ravel().tolist()))}"
    return line if isinstance(line, str) else ",".join(map(str, line))


@dataclass(frozen=True, eq=False)
class SceneArea:
    """A lane or a zone."""

    name: str
    points: Floats
    class_names: tuple[str, ...] = ()  # all but `person`, unless given

    def counts_class(self, class_name: str) -> bool:
        if not self.class_names:
            return class_name != "person"
        return class_name.lower() in self.class_names or (class_name == "van" and "car" in self.class_names)

    def contains(self, points: Floats) -> Mask:
        """Tell which points are inside, by counting the edges that lie to the right of each."""
        (x1, y1), (x2, y2) = self.points.T, np.roll(self.points, 1, axis=0).T
        x, y = points.T[..., None]
        spans_y = (y1 > y) != (y2 > y)
        inside: Mask = (spans_y & (((x1 - x) * (y2 - y1) + (y - y1) * (x2 - x1) > 0) == (y2 > y1))).sum(axis=1) % 2 == 1
        return inside


@dataclass(frozen=True)
class Leg:
    """One arm of a junction, with a gate drawn across both its directions."""

    gate: Line
    compass: str  # the side of the junction that it is on
    banned: tuple[str, ...] = ()  # for traffic that enters by it: `TURN_NAMES`, or the names of legs

    @property
    def name(self) -> str:
        return self.gate.name


@dataclass(frozen=True, eq=False)
class Scene:
    name: str = ""
    lines: tuple[Line, ...] = ()
    lanes: tuple[SceneArea, ...] = ()
    zones: tuple[SceneArea, ...] = ()
    legs: tuple[Leg, ...] = ()
    homography: Homography | None = None
    groups: Mapping[str, str] = field(default_factory=dict)  # the user's own class for each of ours
    reference: Path | None = None  # the picture that it was drawn on
    time_zone: str | None = None
    intersection: int = 1  # its number in Synchro
    details: SurveyDetails = field(default_factory=SurveyDetails)

    @property
    def is_empty(self) -> bool:
        return not (self.lines or self.zones or self.legs)

    @property
    def custom_classes(self) -> set[str]:
        return {*self.groups, *(class_name for zone in self.zones for class_name in zone.class_names)} - set(
            CLASS_NAMES
        )

    def find_line(self, name: str) -> Line | None:
        return next((line for line in self.lines if line.name == name), None)

    def lane_at(self, point: tuple[float, float]) -> str:
        return next((lane.name for lane in self.lanes if lane.contains(np.array([point]))[0]), "")

    def group(self, class_name: str) -> str:
        """Return the user's group for a class. Vans belong to the group of cars unless they have their own."""
        return self.groups.get(
            class_name.lower(), self.groups.get("car", class_name) if class_name == "van" else class_name
        )

    def find_outside(self, bounds: Region) -> str | None:
        """Return the name of the first shape that does not lie within the picture."""
        shapes = [*self._counted_shapes(), *((f"lane {lane.name}", lane.points) for lane in self.lanes)]
        return next((name for name, points in shapes if (points < 0).any() or (points > bounds[2:]).any()), None)

    def tracking_region(self, bounds: Region) -> Region:
        """Choose where to detect: the whole picture, unless the scene fills only a small part of a large one."""
        if self.is_empty or bounds.width * bounds.height <= _LARGE_PIXELS:
            return bounds
        points, size = np.vstack([points for _, points in self._counted_shapes()]), np.array(bounds[2:])
        low, high = points.min(axis=0) - size * (_BESIDE, _ABOVE), points.max(axis=0) + size * (_BESIDE, _BELOW)
        eighths = np.array([np.floor(_GRID * low / size), np.ceil(_GRID * high / size)]).clip(0, _GRID)
        # Edges at multiples of four pixels let the region be cut from a frame's shrunken copies.
        part = Region(*(eighths * size // (4 * _GRID) * 4).astype(int).ravel().tolist())
        return part if 2 * part.width * part.height <= bounds.width * bounds.height else bounds

    def _counted_shapes(self) -> Iterator[tuple[str, Floats]]:
        for line in self.lines:
            yield f"line {line.name}" + f" ({line.coordinates})" * (line.name != line.coordinates), line.points
        yield from ((f"leg {leg.name}", leg.gate.points) for leg in self.legs)
        yield from ((f"zone {zone.name}", zone.points) for zone in self.zones)
