"""A video frame, the sources that give frames, and resizing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Protocol

import cv2

from tallycam.boxes import Pixels, Region


class Frame:
    """Upright pixels and a time in seconds from the start of the recording."""

    pixel_aspect = 1.0  # a pixel's width over its height; recorders often store a squeezed picture

    def __init__(self, pixels: Pixels, time_s: float = 0.0) -> None:
        self.pixels = pixels
        self.time_s = time_s
        self.bounds = Region(0, 0, pixels.shape[1], pixels.shape[0])

    @cached_property
    def grey(self) -> Pixels:
        return cv2.cvtColor(self.pixels, cv2.COLOR_BGR2GRAY)

    def crop_and_resize(self, region: Region, size: tuple[int, int]) -> Pixels:
        """Return a region of the picture at the given width and height."""
        return resize(region.crop(self.pixels), *size)

    def shrink_grey(self, region: Region, scale: float) -> Pixels:
        """Return a region of the grey picture at a scale of at most 1."""
        return self._grey_pyramid.crop_and_resize(region, (round(region.width * scale), round(region.height * scale)))

    @cached_property
    def _grey_pyramid(self) -> "Pyramid":
        return Pyramid(self.grey)


class Pyramid:
    """A picture and its halvings, which are made once for all who shrink it."""

    def __init__(self, pixels: Pixels) -> None:
        self._levels = {0: pixels}

    def crop_and_resize(self, region: Region, size: tuple[int, int]) -> Pixels:
        """The result is exactly that of `resize`, since a halving is used only if it splits no pixel."""
        level, pixels = 0, self._levels[0]
        is_large = 4 * region.width * region.height >= pixels.shape[0] * pixels.shape[1]
        while is_large and region.width >= 2 * size[0] and region.height >= 2 * size[1]:
            if any(edge % 2 for edge in (*region, *pixels.shape[:2])):
                break
            if (level := level + 1) not in self._levels:
                self._levels[level] = resize(pixels, pixels.shape[1] // 2, pixels.shape[0] // 2)
            pixels, region = self._levels[level], Region(*(edge // 2 for edge in region))
        return resize(region.crop(pixels), *size)


FrameReader = Callable[[Callable[[], float]], Iterable[Frame]]
"""A function like `MediaSource.frames`."""


class MediaSource(Protocol):
    """A photo or a video."""

    @property
    def path(self) -> Path: ...

    @property
    def bounds(self) -> Region: ...

    @property
    def taken_at(self) -> datetime | None: ...

    @property
    def notices(self) -> Sequence[str]: ...

    def frames(self, may_skip_s: Callable[[], float] = ...) -> Iterator[Frame]:
        """Frames in order. To save work, a source may leave gaps of about `may_skip_s()` between them."""


def skip_nothing() -> float:
    return 0.0


def rescale(pixels: Pixels, scale: float) -> Pixels:
    return resize(pixels, round(pixels.shape[1] * scale), round(pixels.shape[0] * scale))


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing. Halving and then interpolating is several times faster than one area filter."""
    size = (max(1, width), max(1, height))
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)


def pad_to_size(pixels: Pixels, width: int, height: int, *, grey_level: int = 0) -> Pixels:
    """Extend to the right and downwards, so that coordinates stay as they are."""
    right, bottom = width - pixels.shape[1], height - pixels.shape[0]
    return cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=(grey_level,) * 3)


def pad_to_multiple(pixels: Pixels, multiple: int, grey_level: int = 0) -> Pixels:
    height, width = (side + -side % multiple for side in pixels.shape[:2])
    return pad_to_size(pixels, width, height, grey_level=grey_level)
