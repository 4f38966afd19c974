"""Showing a detector the picture at the scale that suits what is in it."""

import math
from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from tallycam.boxes import Detections, Region, areas
from tallycam.media.frame import Frame, resized
from tallycam.tracking.detector import Detector

FIRST_SIDE_PX = 448
MAX_PIXELS = 200_000
MIN_PIXELS = 40_000
# Successive looks differ, so that what one misses the next may find. Seen from a pole, vehicles are taller
# than in the street-level photos that detectors learn from, and flattening the picture undoes some of that.
LOOKS = ((1.15, 0.85, False), (0.9, 0.9, True), (1.15, 0.85, True), (0.9, 0.9, False))  # across, down, mirrored
_STEP = 2**0.25  # Scales move in steps, since every new input size costs the runtime a moment.


class Zoom:
    def __init__(self, detector: Detector, region: Region, bounds: Region) -> None:
        self._detector, self._region = detector, region
        self._sizes_px: deque[float] = deque(maxlen=300)
        self._runs = 0
        self._first_scale = self.scale = FIRST_SIDE_PX / math.sqrt(bounds.width * bounds.height) * 0.85

    def detect(self, frame: Frame) -> Detections:
        region, wanted_px = self._region, self._detector.habits.object_px
        pixels = region.cut(frame.pixels)
        if wanted_px is None:
            return self._detector.detect(Frame(pixels, frame.time_s)).placed(1, region.left, region.top)
        across, down, mirrored = LOOKS[self._runs % len(LOOKS)]
        # Rounding to the network's own grid spends no work on padding.
        size = [max(1, round(side * self.scale / 32)) * 32 for side in (region.width * across, region.height * down)]
        pixels = resized(pixels, *size)
        found = self._detector.detect(Frame(cv2.flip(pixels, 1) if mirrored else pixels, frame.time_s))
        xyxy = found.xyxy.clip(0, size * 2) / (size * 2)
        if mirrored:
            xyxy[:, [2, 0]] = 1 - xyxy[:, [0, 2]]
        found = replace(found, xyxy=xyxy * ((region.width, region.height) * 2) + region[:2] * 2)
        self._learn(found, wanted_px)
        return found

    def _learn(self, found: Detections, wanted_px: float) -> None:
        sure = (found.score >= self._detector.habits.sure_score) & (found.kind != "person")
        self._sizes_px.extend(np.sqrt(areas(found.xyxy[sure])).tolist())
        self._runs += 1
        if self._runs % len(LOOKS) == 0 and len(self._sizes_px) >= 10:
            area = self._region.width * self._region.height
            best = wanted_px / max(float(np.median(self._sizes_px)), 1)
            best = min(max(best, math.sqrt(MIN_PIXELS / area)), math.sqrt(MAX_PIXELS / area))
            self.scale *= _STEP ** math.trunc(math.log(best / self.scale, _STEP))
