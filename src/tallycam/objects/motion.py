"""Otsu-IFCM: whatever differs from the learned background is a vehicle. It needs no model, but a still camera."""

import math

import cv2
import numpy as np

from tallycam.boxes import Detections, Floats, Pixels
from tallycam.media.frame import Frame, rescale
from tallycam.nets.assets import ModelFile
from tallycam.tracking.detector import DetectorConfig

_WORKING_PIXELS = 120_000  # Larger pictures are shrunk to this. More pixels find smaller vehicles, and take longer.
_MIN_AREA_PX = 40  # At the working size. Lower finds distant vehicles, and more noise.
_FULL_CONTRAST = 64  # Differences are clipped to this, or one white van would set a threshold that hides grey cars.
_MIN_CONTRAST = 14  # On an empty road the two clusters would be two halves of the noise.
_HESITANCY = 2.0  # Sugeno's lambda
# How fast the background adapts. Under a vehicle it is slow, so that one at a red light stays in the foreground.
_ROAD_TIME_CONSTANT_S, _VEHICLE_TIME_CONSTANT_S = 3.0, 600.0
_GHOST_EDGE_RATIO = 0.6  # Higher clears more ghosts, but may take a faint vehicle for one.
_CLOSING = np.ones((5, 5), np.uint8)
_OPENING = np.ones((3, 3), np.uint8)


def find_foreground_threshold(difference: Pixels) -> float:
    """The difference above which a pixel belongs more to the moving cluster than to the background's.

    Otsu's threshold seeds the two centres. Intuitionistic fuzzy c-means then refines them on the histogram: each
    membership gains a hesitation, largest for the levels in between, where edges and shadows fall.
    """
    counts = cv2.calcHist([difference], [0], None, [_FULL_CONTRAST + 1], [0, _FULL_CONTRAST + 1]).ravel()
    levels = np.arange(len(counts))
    above = levels > cv2.threshold(difference, 0, 1, cv2.THRESH_OTSU)[0]
    membership: Floats = np.array([~above, above], float)
    centres = np.zeros(2)
    for _ in range(20):
        weights = membership**2 * counts
        before, centres = centres, weights @ levels / np.maximum(weights.sum(axis=1), 1e-9)
        if np.abs(centres - before).max() < 0.05:
            break
        closeness = 1 / ((levels - centres[:, None]) ** 2 + 1e-6)
        plain = closeness / closeness.sum(axis=0)
        membership = 1 - (1 - plain) / (1 + _HESITANCY * plain)  # all that is not non-membership
    return max(float(centres.mean()), _MIN_CONTRAST)


class MotionDetector:
    name = "motion"
    models: tuple[ModelFile, ...] = ()
    config = DetectorConfig(start_score=0.5, interval_s=0.0)

    def __init__(self) -> None:
        self._time_s = math.inf
        self._background = np.zeros((0, 0, 3), np.float32)

    def detect(self, frame: Frame) -> Detections:
        scale = min(1.0, math.sqrt(_WORKING_PIXELS / (frame.bounds.width * frame.bounds.height)))
        pixels = rescale(frame.pixels, scale)
        step_s, self._time_s = frame.time_s - self._time_s, frame.time_s
        # The background is kept from one file to the next, unless the view has changed.
        moving = self._find_foreground(pixels) if pixels.shape == self._background.shape else None
        if moving is None or moving.mean() > 0.6:
            self._background, moving = pixels.astype(np.float32), np.zeros(pixels.shape[:2], np.uint8)
        _, labels, blobs, _ = cv2.connectedComponentsWithStats(moving)
        boxes = []
        for label in np.flatnonzero(blobs[1:, cv2.CC_STAT_AREA] >= _MIN_AREA_PX) + 1:
            left, top, width, height = blobs[label, :4].tolist()
            window = np.s_[max(0, top - 3) : top + height + 3, max(0, left - 3) : left + width + 3]
            blob = (labels[window] == label).view(np.uint8)
            if _is_ghost(blob, pixels[window], self._background[window]):
                rows = cv2.dilate(blob, _CLOSING) > 0
                self._background[window][rows] = pixels[window][rows]
            else:
                boxes.append((left, top, left + width, top + height))
        if step_s > 0:
            road = 1 - cv2.dilate(moving, _CLOSING)
            cv2.accumulateWeighted(pixels, self._background, min(step_s / _ROAD_TIME_CONSTANT_S, 0.5), road)
            cv2.accumulateWeighted(pixels, self._background, min(step_s / _VEHICLE_TIME_CONSTANT_S, 0.5))
        xyxy = np.array(boxes, float).reshape(-1, 4)
        return Detections(xyxy, np.ones(len(xyxy)), np.full(len(xyxy), "vehicle")).to_source(scale)

    def _find_foreground(self, pixels: Pixels) -> Pixels:
        # A cloud, or the camera's own exposure, changes the whole picture by one factor.
        gain = float(np.median((pixels[::8, ::8, 1] + 1.0) / (self._background[::8, ::8, 1] + 1)))
        if abs(gain - 1) > 0.02:
            self._background *= gain
        blue, green, red = cv2.split(cv2.absdiff(pixels, cv2.convertScaleAbs(self._background)))
        difference = np.minimum(cv2.max(cv2.max(blue, green), red), _FULL_CONTRAST)
        moving = (difference > find_foreground_threshold(difference)).view(np.uint8)
        return cv2.morphologyEx(cv2.morphologyEx(moving, cv2.MORPH_OPEN, _OPENING), cv2.MORPH_CLOSE, _CLOSING)


def _is_ghost(blob: Pixels, pixels: Pixels, background: Floats) -> bool:
    """Whether the blob marks where a vehicle left the background, so its outline is there and not in the picture."""
    outline = cv2.morphologyEx(blob, cv2.MORPH_GRADIENT, _OPENING)
    picture_edges, background_edges = (
        sum(cv2.mean(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _OPENING), outline)) for image in (pixels, background)
    )
    return bool(picture_edges < _GHOST_EDGE_RATIO * background_edges)
