"""Drawn faces of nobody, for a sample class and the manual's pictures."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

Colour = tuple[int, int, int]

_SIDE = 100  # A face is drawn in these units, with its eyes near the middle.
_SKINS = ((247, 214, 190), (233, 187, 152), (205, 154, 112), (168, 116, 80), (126, 84, 58), (98, 66, 48))
_HAIRS = ((28, 24, 24), (70, 46, 30), (128, 78, 38), (206, 166, 92), (164, 66, 34), (150, 150, 154))
_SHIRTS = ((52, 98, 168), (188, 68, 60), (58, 134, 96), (226, 170, 58), (112, 82, 156), (62, 70, 82))


@dataclass(frozen=True)
class DrawnFace:
    """Lengths are in hundredths of the portrait's side, and widths are measured from the middle of the face."""

    skin: Colour
    hair: Colour
    shirt: Colour
    width: float
    jaw: float  # from 0 for a pointed chin to 1 for a square one
    chin_y: float
    eye_x: float
    eye_width: float
    eye_height: float
    brow_gap: float
    brow_slope: float
    brow_thickness: float
    nose_y: float
    nose_width: float
    mouth_width: float
    lip_height: float
    smile: float
    fringe_y: float
    hair_y: float  # where the hair ends beside the face
    has_glasses: bool
    has_beard: bool

    @classmethod
    def from_seed(cls, seed: int) -> Self:
        random = np.random.default_rng(seed)
        colours = (palette[random.integers(len(palette))] for palette in (_SKINS, _HAIRS, _SHIRTS))
        lows = (17.5, 0, 72, 7.6, 3.4, 1.3, 3.2, -1.4, 0.7, 54, 2.6, 5.0, 1.0, -0.3, 25, 36)
        highs = (23.0, 1, 79, 10.2, 4.9, 2.5, 6.2, 1.4, 2.2, 59, 5.4, 9.0, 2.6, 2.2, 35, 92)
        *lengths, hair_y = random.uniform(lows, highs).tolist()
        fields: list[Any] = [*colours, *lengths, hair_y, random.random() < 0.3, random.random() < 0.5 and hair_y < 55]
        return cls(*fields)

    def draw(self, side_px: int) -> Image.Image:
        """Return the head and shoulders on a transparent square."""
        pen = _Pen(2 * side_px)
        self._draw_head(pen)
        for side in (-1, 1):
            self._draw_eye(pen, side)
        self._draw_nose_and_mouth(pen)
        return pen.image.resize((side_px, side_px), Image.Resampling.LANCZOS)

    def _draw_head(self, pen: "_Pen") -> None:
        pen.oval(0, (12 + self.hair_y + 14) / 2, self.width + 4.5, (self.hair_y + 14 - 12) / 2, self.hair)
        pen.oval(0, 112, 42, 28, self.shirt)
        pen.oval(0, 76, 10, 15, _shade(self.skin, 0.82))
        for side in (-1, 1):
            pen.oval(side * self.width, 50, 2.8, 5.5, _shade(self.skin, 0.92))
        angles = np.linspace(0, np.pi, 40)
        across, down = np.cos(angles), np.sin(angles)
        widths = self.width * np.sign(across) * np.abs(across) ** (1.15 - 0.5 * self.jaw)
        jaw = np.column_stack([widths, 45 + (self.chin_y - 45) * down])
        pen.polygon([*jaw, *np.column_stack([-self.width * across, 45 - 27 * down])], self.skin)
        if self.has_beard:
            pen.polygon([*jaw[3:-3], (-9, self.nose_y + 4), (0, self.nose_y + 2), (9, self.nose_y + 4)], self.hair)
        outer = np.column_stack([(self.width + 2.5) * across, 44 - 31 * down])
        inner = np.column_stack([-(self.width - 1) * across, 44 - (44 - self.fringe_y) * down**0.5])
        pen.polygon([*outer, *inner], self.hair)

    def _draw_eye(self, pen: "_Pen", side: int) -> None:
        x, width, height = side * self.eye_x, self.eye_width, self.eye_height
        pen.shadow(x, 44.5, width + 1.5, height + 2, 60)
        pen.oval(x, 44.6, width + 0.3, height + 0.2, (40, 28, 26))
        pen.oval(x, 45.1, width, height - 0.1, (240, 236, 230))
        pen.oval(x, 45, 1.9, min(height, 2), _shade(self.hair, 0.55))
        pen.oval(x + 0.6, 44.4, 0.4, 0.4, (255, 255, 255))
        brow_y = 45 - self.brow_gap
        brow = [(-1.1, brow_y + self.brow_slope), (0.3, brow_y - 0.8), (1.3, brow_y + 0.6 - self.brow_slope)]
        pen.line([(x + side * along * width, y) for along, y in brow], _shade(self.hair, 0.7), self.brow_thickness)
        if self.has_glasses:
            angles = np.linspace(np.pi, 3 * np.pi, 40)
            rim = np.column_stack([x + side * (self.eye_x - 1.6) * np.cos(angles), 45.5 + 5 * np.sin(angles)])
            pen.line([(0, 44.5), *rim], (36, 34, 40), 0.8)

    def _draw_nose_and_mouth(self, pen: "_Pen") -> None:
        pen.shadow(-self.nose_width * 0.7, self.nose_y - 5, 1.3, 6, 55)
        pen.shadow(0, self.nose_y + 0.6, self.nose_width + 0.6, 1.6, 90)
        for side in (-1, 1):
            pen.oval(side * self.nose_width * 0.55, self.nose_y, 1.1, 0.7, _shade(self.skin, 0.5))
        across = np.linspace(-1, 1, 21)
        xs, bow = self.mouth_width * across, 1 - across**2
        ys = 0.62 * self.nose_y + 0.38 * self.chin_y + self.smile * (bow - 0.6)
        top, bottom = (np.column_stack([xs, ys + factor * self.lip_height * bow]) for factor in (-0.8, 1.2))
        red, green, blue = self.skin
        pen.polygon([*top, *bottom[::-1]], (round(red * 0.85), round(green * 0.58), round(blue * 0.68)))
        pen.line(list(np.column_stack([xs, ys])), _shade(self.skin, 0.35), 0.6)


class _Pen:
    """Draws in a face's units, with x measured from its middle."""

    def __init__(self, side_px: int) -> None:
        self.image, self._scale = Image.new("RGBA", (side_px, side_px)), side_px / _SIDE
        self._draw = ImageDraw.Draw(self.image)

    def oval(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        self._draw.ellipse(self._to_pixels([(x - width, y - height), (x + width, y + height)]), colour)

    def polygon(self, points: Any, colour: Colour) -> None:
        self._draw.polygon(self._to_pixels(points), colour)

    def line(self, points: Any, colour: Colour, thickness: float) -> None:
        self._draw.line(self._to_pixels(points), colour, max(1, round(thickness * self._scale)), "curve")

    def shadow(self, x: float, y: float, width: float, height: float, opacity: int) -> None:
        mask = Image.new("L", self.image.size)
        ImageDraw.Draw(mask).ellipse(self._to_pixels([(x - width, y - height), (x + width, y + height)]), opacity)
        self.image.paste((60, 30, 20, 255), mask=mask.filter(ImageFilter.GaussianBlur(self._scale)))

    def _to_pixels(self, points: Any) -> list[float]:
        return list((np.add(points, (_SIDE / 2, 0)) * self._scale).ravel().tolist())


def _shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (round(channel * factor) for channel in colour)
    return red, green, blue
