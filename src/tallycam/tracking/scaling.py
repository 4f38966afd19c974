"""Choosing the scale at which the detector gets the picture, from the sizes of the objects in it.

`benchmarks/traffic.py` and `benchmarks/roads.py --tuning` set the constants for roads.
"""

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
_MAX_PIXELS = (110_000, 300_000)  # At difficulty 0 and 1. More pixels find smaller vehicles, and take longer.
_PHOTO_SIDE_PX = 512  # The longer side of the input for a single picture.
_MIN_SIZING_SCORE = 0.3  # Weaker boxes are too often false to set the scale.
_FULL_SIZE_EVERY, _MIN_SCALE = 8, 0.35  # Lower values find small faces sooner, and take longer.
# Successive inputs differ, so that one may find what another misses. Seen from a pole, vehicles are taller than in the
# street-level photos that detectors learn from, and flattening the picture undoes some of that.
# Each holds the factors on the width and the height, and whether to mirror.
_AUGMENTATIONS = ((1.15, 0.85, False), (0.9, 0.9, True), (1.15, 0.85, True), (0.9, 0.9, False))
SECONDARY_EVERY, _RESCALE_EVERY = 3, 12  # In runs of the detector.
_SCALE_STEP = 2**0.25  # Scales change in steps, since the runtime is slower on the first input of each size.
_GRID_PX = 32  # Rounding to the networks' own grid spends no work on padding.


@dataclass(frozen=True)
class DetectorInput:
    """A region of the frame, and the size and mirroring with which a detector gets it."""

    region: Region
    size: tuple[int, int]
    mirrored: bool = False
    scale: float | None = None  # It is set where the region keeps its aspect ratio.
    secondary: Detector | None = None  # It runs in place of the main detector.

    @classmethod
    def at_scale(cls, region: Region, scale: float) -> Self:
        width, height = (
            side if scale == 1 else 2 * max(1, round(side * scale / 2)) for side in (region.width, region.height)
        )
        return cls(region, (width, height), scale=width / region.width)

    def detect(self, detector: Detector, frame: Frame) -> Detections:
        """Run the detector on this input, and return the boxes in the frame's own pixels."""
        pixels, region = frame.crop_and_resize(self.region, self.size), self.region
        if detector.config.brighten:
            pixels = apply_gamma(pixels, make_gamma_table(pixels))
        pixels = cv2.flip(pixels, 1) if self.mirrored else pixels
        detections = (self.secondary or detector).detect(Frame(pixels, frame.time_s))
        if self.scale:
            return detections.to_source(self.scale, region.left, region.top)
        xyxy = detections.xyxy.clip(0, self.size * 2) / (self.size * 2)
        if self.mirrored:
            xyxy[:, [2, 0]] = 1 - xyxy[:, [0, 2]]
        return replace(detections, xyxy=xyxy * ((region.width, region.height) * 2) + region[:2] * 2)


def round_to_grid(width: float, height: float) -> tuple[int, int]:
    return max(1, round(width / _GRID_PX)) * _GRID_PX, max(1, round(height / _GRID_PX)) * _GRID_PX


class ScalePolicy:
    """Gives the input for each run of the detector, and adapts its scale to the detections."""

    def __init__(self, config: DetectorConfig, region: Region, bounds: Region, pixel_aspect: float = 1.0) -> None:
        self._config, self._region, self._widening = config, region, math.sqrt(pixel_aspect)
        self._sizes_px: deque[float] = deque(maxlen=300)
        self._speeds_px: deque[float] = deque(maxlen=300)
        self._runs = 0
        self._scale = (config.training_side_px or _INITIAL_SIDE_PX) / math.sqrt(bounds.width * bounds.height)
        size = round_to_grid(region.width * self._scale, region.height * self._scale)
        self._training_input = DetectorInput(region, size) if config.training_side_px else None

    def next_input(self, difficulty: float) -> DetectorInput:
        region = self._region
        if self._training_input:
            self._training_input = replace(self._training_input, mirrored=not self._training_input.mirrored)
            return self._training_input
        if self._config.object_px is None:
            return self._downscaled_input()
        if self._runs % _RESCALE_EVERY == 0 and len(self._sizes_px) >= 10:
            self._rescale(self._config.object_px, difficulty)
        x_factor, y_factor, mirrored = _AUGMENTATIONS[self._runs % len(_AUGMENTATIONS)]
        self._runs += 1
        secondary = None if self._runs % SECONDARY_EVERY else self._config.secondary
        # Two networks differ enough already, and each runs a third faster if it keeps to one size.
        if self._config.secondary:
            x_factor, y_factor = _AUGMENTATIONS[0][:2] if secondary else (1, 1)
        x_factor, y_factor = x_factor * self._widening, y_factor / self._widening
        size = round_to_grid(region.width * x_factor * self._scale, region.height * y_factor * self._scale)
        return DetectorInput(region, size, mirrored, secondary=secondary)

    def _rescale(self, object_px: float, difficulty: float) -> None:
        """Weight each box by its speed, since a counting line may be drawn anywhere on a vehicle's path."""
        usual_px = np.quantile(self._sizes_px, 0.4, weights=self._speeds_px, method="inverted_cdf")
        area = self._region.width * self._region.height
        min_pixels = self._config.min_pixels * (1 + difficulty / 2)
        max_pixels = min(float(np.interp(difficulty, (0, 1), _MAX_PIXELS)), max(area, _INITIAL_SIDE_PX**2))
        ideal_pixels = area * (object_px / max(float(usual_px), 1)) ** 2
        best_scale = math.sqrt(min(max(ideal_pixels, min_pixels), max_pixels) / area)
        # This is over half a step, so that the scale does not oscillate.
        if abs(steps := math.log(best_scale / self._scale, _SCALE_STEP)) > 0.75:
            self._scale *= _SCALE_STEP ** round(steps)

    def single_image_input(self) -> DetectorInput:
        """Return the input for a single picture, from which no scale can be learned."""
        region, scale = self._region, _PHOTO_SIDE_PX / max(self._region.width, self._region.height)
        if self._config.object_px is None:
            return self._training_input or DetectorInput.at_scale(region, 1)
        return DetectorInput(region, round_to_grid(region.width * scale, region.height * scale))

    def _downscaled_input(self) -> DetectorInput:
        """Shrink as far as the smallest objects allow, but use full size now and then to find smaller ones."""
        self._runs += 1
        if not (self._config.min_object_px and self._sizes_px) or self._runs % _FULL_SIZE_EVERY == 0:
            return DetectorInput.at_scale(self._region, 1)
        best_scale = self._config.min_object_px / max(float(np.quantile(self._sizes_px, 0.03)), 1)
        steps = math.ceil(math.log(min(max(best_scale, _MIN_SCALE), 1), _SCALE_STEP))
        return DetectorInput.at_scale(self._region, _SCALE_STEP**steps)

    def update(self, detections: Detections, speeds_px: Floats | float = 0.0) -> None:
        is_strong = detections.score >= max(_MIN_SIZING_SCORE, self._config.start_score)
        self._sizes_px.extend(np.sqrt(areas(detections.xyxy[is_strong])).tolist())
        self._speeds_px.extend((np.ones(len(detections)) + speeds_px)[is_strong].tolist())
