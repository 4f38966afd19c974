"""What to count: lines drawn on the picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tallycam.boxes import Floats, Region
from tallycam.errors import TallycamError

# How far from the lines the detector looks, in shares of the picture's size. Boxes reach upwards from their feet.
ABOVE, BESIDE, BELOW = 0.4, 0.2, 0.25


@dataclass(frozen=True)
class Line:
    """A segment in pixels of the upright picture.

    Walking from the first point to the second, `forward` is from your left to your right:
    for a line drawn left to right, down the picture.
    """

    x1: float
    y1: float
    x2: float
    y2: float
    name: str = ""

    def __post_init__(self) -> None:
        if not math.isfinite(self.x1 + self.y1 + self.x2 + self.y2) or self.length_px < 1:
            raise TallycamError(f"The line {self.coordinates} needs two different points.")
        if not self.name:
            object.__setattr__(self, "name", self.coordinates)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `X1,Y1,X2,Y2` or `NAME=X1,Y1,X2,Y2`."""
        name, _, numbers = text.rpartition("=")
        try:
            x1, y1, x2, y2 = map(float, numbers.split(","))
        except ValueError:
            raise TallycamError(f"{text!r} is not a line. Write four pixel values: X1,Y1,X2,Y2.") from None
        return cls(x1, y1, x2, y2, name.strip())

    @property
    def coordinates(self) -> str:
        return ",".join(f"{value:g}" for value in (self.x1, self.y1, self.x2, self.y2))

    @property
    def ends(self) -> Floats:
        return np.array([(self.x1, self.y1), (self.x2, self.y2)], float)

    @property
    def length_px(self) -> float:
        return math.hypot(self.x2 - self.x1, self.y2 - self.y1)

    @property
    def forward(self) -> Floats:
        """The unit vector across the line."""
        return np.divide([self.y1 - self.y2, self.x2 - self.x1], self.length_px)

    def beyond(self, points: Floats) -> Floats:
        """Distances from the line, positive on the side that `forward` leads to."""
        distance: Floats = (points - self.ends[0]) @ self.forward
        return distance

    def along(self, points: Floats) -> Floats:
        """Positions along the line: 0 at its first point and 1 at its second."""
        start, end = self.ends
        position: Floats = (points - start) @ (end - start) / self.length_px**2
        return position

    def fits(self, bounds: Region) -> bool:
        return bool((self.ends >= 0).all() and (self.ends <= (bounds.width, bounds.height)).all())


def surroundings(lines: Sequence[Line], bounds: Region) -> Region:
    """The part of the picture in which road users must be followed to count these lines."""
    points, size = np.vstack([line.ends for line in lines]), np.array(bounds[2:])
    low, high = points.min(axis=0) - size * (BESIDE, ABOVE), points.max(axis=0) + size * (BESIDE, BELOW)
    return Region(*np.concatenate([low.clip(0), high.clip(max=size)]).astype(int).tolist())
