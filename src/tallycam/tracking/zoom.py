"""Showing a detector the picture at the scale that suits what is in it."""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from tallycam.boxes import Detections, Floats, Region, areas
from tallycam.media.frame import Frame
from tallycam.tracking.detector import Detector, Habits
from tallycam.tracking.lighting import lifted, shadow_lift

_FIRST_SIDE_PX = 380  # The whole picture's mean side, until the sizes of its objects are known.
_MAX_PIXELS = (110_000, 300_000)  # at the least and the most effort
_PHOTO_SIDE_PX = 512
_SURE_SCORE = 0.3
_FULL_LOOK_EVERY, _MIN_SHRINK = 8, 0.35
# Successive looks differ, so that what one misses the next may find. Seen from a pole, vehicles are taller
# than in the street-level photos that detectors learn from, and flattening the picture undoes some of that.
_LOOKS = ((1.15, 0.85, False), (0.9, 0.9, True), (1.15, 0.85, True), (0.9, 0.9, False))  # across, down, mirrored
PARTNER_EVERY, _RESCALE_EVERY = 3, 12  # looks
_STEP = 2**0.25  # Scales move in steps, since every new input size costs the runtime a moment.
_GRID_PX = 32  # Rounding to the networks' own grid spends no work on padding.


@dataclass(frozen=True)
class Look:
    """One way to show a detector a region."""

    region: Region
    size: tuple[int, int]
    mirrored: bool = False
    scale: float | None = None  # set where the region keeps its shape
    partner: Detector | None = None  # who looks in the detector's place

    @classmethod
    def scaled(cls, region: Region, scale: float) -> Self:
        width, height = (
            side if scale == 1 else 2 * max(1, round(side * scale / 2)) for side in (region.width, region.height)
        )
        return cls(region, (width, height), scale=width / region.width)

    def detect(self, detector: Detector, frame: Frame) -> Detections:
        """With the boxes in the frame's own pixels."""
        pixels, region = frame.view(self.region, self.size), self.region
        if detector.habits.lifts_shadows:
            pixels = lifted(pixels, shadow_lift(pixels))
        found = (self.partner or detector).detect(Frame(cv2.flip(pixels, 1) if self.mirrored else pixels, frame.time_s))
        if self.scale:
            return found.placed(self.scale, region.left, region.top)
        xyxy = found.xyxy.clip(0, self.size * 2) / (self.size * 2)
        if self.mirrored:
            xyxy[:, [2, 0]] = 1 - xyxy[:, [0, 2]]
        return replace(found, xyxy=xyxy * ((region.width, region.height) * 2) + region[:2] * 2)


def on_grid(width: float, height: float) -> tuple[int, int]:
    return max(1, round(width / _GRID_PX)) * _GRID_PX, max(1, round(height / _GRID_PX)) * _GRID_PX


class Zoom:
    def __init__(self, habits: Habits, region: Region, bounds: Region, pixel_aspect: float = 1.0) -> None:
        self._habits, self._region, self._widening = habits, region, math.sqrt(pixel_aspect)
        self._sizes_px: deque[float] = deque(maxlen=300)
        self._speeds_px: deque[float] = deque(maxlen=300)
        self._looks = 0
        self._scale = (habits.picture_px or _FIRST_SIDE_PX) / math.sqrt(bounds.width * bounds.height)
        size = on_grid(region.width * self._scale, region.height * self._scale)
        self._taught_look = Look(region, size) if habits.picture_px else None

    def next_look(self, effort: float) -> Look:
        region = self._region
        if self._taught_look:
            self._taught_look = replace(self._taught_look, mirrored=not self._taught_look.mirrored)
            return self._taught_look
        if self._habits.object_px is None:
            return self._shrunk_look()
        if self._looks % _RESCALE_EVERY == 0 and len(self._sizes_px) >= 10:
            self._rescale(self._habits.object_px, effort)
        across, down, mirrored = _LOOKS[self._looks % len(_LOOKS)]
        self._looks += 1
        partner = None if self._looks % PARTNER_EVERY else self._habits.partner
        if self._habits.partner:  # Two nets differ enough, and each runs a third faster if it keeps to one size.
            across, down = _LOOKS[0][:2] if partner else (1, 1)
        across, down = across * self._widening, down / self._widening
        size = on_grid(region.width * across * self._scale, region.height * down * self._scale)
        return Look(region, size, mirrored, partner=partner)

    def _rescale(self, object_px: float, effort: float) -> None:
        """A line may be drawn anywhere on a vehicle's way, so each box counts by how much of the picture it travels."""
        usual_px = np.quantile(self._sizes_px, 0.4, weights=self._speeds_px, method="inverted_cdf")
        area = self._region.width * self._region.height
        wanted = max(area * (object_px / max(float(usual_px), 1)) ** 2, self._habits.least_pixels * (1 + effort / 2))
        best = math.sqrt(
            min(wanted, float(np.interp(effort, (0, 1), _MAX_PIXELS)), max(area, _FIRST_SIDE_PX**2)) / area
        )
        if abs(steps := math.log(best / self._scale, _STEP)) > 0.75:  # more than half, lest it go back and forth
            self._scale *= _STEP ** round(steps)

    def plain_look(self) -> Look:
        """For a single picture, from which no scale can be learned."""
        region, scale = self._region, _PHOTO_SIDE_PX / max(self._region.width, self._region.height)
        if self._habits.object_px is None:
            return self._taught_look or Look.scaled(region, 1)
        return Look(region, on_grid(region.width * scale, region.height * scale))

    def _shrunk_look(self) -> Look:
        """Now and then at full size, lest smaller objects have come into view."""
        self._looks += 1
        if not (self._habits.smallest_px and self._sizes_px) or self._looks % _FULL_LOOK_EVERY == 0:
            return Look.scaled(self._region, 1)
        best = self._habits.smallest_px / max(float(np.quantile(self._sizes_px, 0.03)), 1)
        return Look.scaled(self._region, _STEP ** math.ceil(math.log(min(max(best, _MIN_SHRINK), 1), _STEP)))

    def learn(self, found: Detections, speeds_px: Floats | float = 0.0) -> None:
        sure = found.score >= max(_SURE_SCORE, self._habits.sure_score)
        self._sizes_px.extend(np.sqrt(areas(found.xyxy[sure])).tolist())
        self._speeds_px.extend((np.ones(len(found)) + speeds_px)[sure].tolist())
