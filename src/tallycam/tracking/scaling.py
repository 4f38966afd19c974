"""Showing a detector the picture at the scale that suits what is in it."""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from tallycam.boxes import Detections, Floats, Region, areas
from tallycam.media.frame import Frame
from tallycam.tracking.detector import Detector, DetectorConfig
from tallycam.tracking.lighting import apply_gamma, make_gamma_table

_INITIAL_SIDE_PX = 380  # The whole picture's mean side, until the sizes of its objects are known.
_MAX_PIXELS = (110_000, 300_000)  # at the least and the most effort
_PHOTO_SIDE_PX = 512
_MIN_SIZING_SCORE = 0.3
_FULL_SIZE_EVERY, _MIN_SCALE = 8, 0.35
# Successive looks differ, so that what one misses the next may find. Seen from a pole, vehicles are taller
# than in the street-level photos that detectors learn from, and flattening the picture undoes some of that.
_AUGMENTATIONS = (
    (1.15, 0.85, False),
    (0.9, 0.9, True),
    (1.15, 0.85, True),
    (0.9, 0.9, False),
)  # across, down, mirrored
SECONDARY_EVERY, _RESCALE_EVERY = 3, 12  # looks
_SCALE_STEP = 2**0.25  # Scales move in steps, since every new input size costs the runtime a moment.
_GRID_PX = 32  # Rounding to the networks' own grid spends no work on padding.


@dataclass(frozen=True)
class DetectorInput:
    """One way to show a detector a region."""

    region: Region
    size: tuple[int, int]
    mirrored: bool = False
    scale: float | None = None  # set where the region keeps its shape
    secondary: Detector | None = None  # who looks in the detector's place

    @classmethod
    def at_scale(cls, region: Region, scale: float) -> Self:
        width, height = (
            side if scale == 1 else 2 * max(1, round(side * scale / 2)) for side in (region.width, region.height)
        )
        return cls(region, (width, height), scale=width / region.width)

    def detect(self, detector: Detector, frame: Frame) -> Detections:
        """With the boxes in the frame's own pixels."""
        pixels, region = frame.crop_and_resize(self.region, self.size), self.region
        if detector.config.brighten:
            pixels = apply_gamma(pixels, make_gamma_table(pixels))
        found = (self.secondary or detector).detect(
            Frame(cv2.flip(pixels, 1) if self.mirrored else pixels, frame.time_s)
        )
        if self.scale:
            return found.to_source(self.scale, region.left, region.top)
        xyxy = found.xyxy.clip(0, self.size * 2) / (self.size * 2)
        if self.mirrored:
            xyxy[:, [2, 0]] = 1 - xyxy[:, [0, 2]]
        return replace(found, xyxy=xyxy * ((region.width, region.height) * 2) + region[:2] * 2)


def round_to_grid(width: float, height: float) -> tuple[int, int]:
    return max(1, round(width / _GRID_PX)) * _GRID_PX, max(1, round(height / _GRID_PX)) * _GRID_PX


class ScalePolicy:
    def __init__(self, habits: DetectorConfig, region: Region, bounds: Region, pixel_aspect: float = 1.0) -> None:
        self._config, self._region, self._widening = habits, region, math.sqrt(pixel_aspect)
        self._sizes_px: deque[float] = deque(maxlen=300)
        self._speeds_px: deque[float] = deque(maxlen=300)
        self._runs = 0
        self._scale = (habits.training_side_px or _INITIAL_SIDE_PX) / math.sqrt(bounds.width * bounds.height)
        size = round_to_grid(region.width * self._scale, region.height * self._scale)
        self._training_input = DetectorInput(region, size) if habits.training_side_px else None

    def next_input(self, difficulty: float) -> DetectorInput:
        region = self._region
        if self._training_input:
            self._training_input = replace(self._training_input, mirrored=not self._training_input.mirrored)
            return self._training_input
        if self._config.object_px is None:
            return self._downscaled_input()
        if self._runs % _RESCALE_EVERY == 0 and len(self._sizes_px) >= 10:
            self._rescale(self._config.object_px, difficulty)
        across, down, mirrored = _AUGMENTATIONS[self._runs % len(_AUGMENTATIONS)]
        self._runs += 1
        partner = None if self._runs % SECONDARY_EVERY else self._config.secondary
        if self._config.secondary:  # Two nets differ enough, and each runs a third faster if it keeps to one size.
            across, down = _AUGMENTATIONS[0][:2] if partner else (1, 1)
        across, down = across * self._widening, down / self._widening
        size = round_to_grid(region.width * across * self._scale, region.height * down * self._scale)
        return DetectorInput(region, size, mirrored, secondary=partner)

    def _rescale(self, object_px: float, effort: float) -> None:
        """A line may be drawn anywhere on a vehicle's way, so each box counts by how much of the picture it travels."""
        usual_px = np.quantile(self._sizes_px, 0.4, weights=self._speeds_px, method="inverted_cdf")
        area = self._region.width * self._region.height
        wanted = max(area * (object_px / max(float(usual_px), 1)) ** 2, self._config.min_pixels * (1 + effort / 2))
        best = math.sqrt(
            min(wanted, float(np.interp(effort, (0, 1), _MAX_PIXELS)), max(area, _INITIAL_SIDE_PX**2)) / area
        )
        if abs(steps := math.log(best / self._scale, _SCALE_STEP)) > 0.75:  # more than half, lest it go back and forth
            self._scale *= _SCALE_STEP ** round(steps)

    def single_image_input(self) -> DetectorInput:
        """For a single picture, from which no scale can be learned."""
        region, scale = self._region, _PHOTO_SIDE_PX / max(self._region.width, self._region.height)
        if self._config.object_px is None:
            return self._training_input or DetectorInput.at_scale(region, 1)
        return DetectorInput(region, round_to_grid(region.width * scale, region.height * scale))

    def _downscaled_input(self) -> DetectorInput:
        """Now and then at full size, lest smaller objects have come into view."""
        self._runs += 1
        if not (self._config.min_object_px and self._sizes_px) or self._runs % _FULL_SIZE_EVERY == 0:
            return DetectorInput.at_scale(self._region, 1)
        best = self._config.min_object_px / max(float(np.quantile(self._sizes_px, 0.03)), 1)
        return DetectorInput.at_scale(
            self._region, _SCALE_STEP ** math.ceil(math.log(min(max(best, _MIN_SCALE), 1), _SCALE_STEP))
        )

    def update(self, detections: Detections, speeds_px: Floats | float = 0.0) -> None:
        sure = detections.score >= max(_MIN_SIZING_SCORE, self._config.start_score)
        self._sizes_px.extend(np.sqrt(areas(detections.xyxy[sure])).tolist())
        self._speeds_px.extend((np.ones(len(detections)) + speeds_px)[sure].tolist())
