"""Whatever differs from the learned background is a vehicle. Needs no model, and a camera that keeps still."""

import math

import cv2
import numpy as np

from tallycam.boxes import Detections
from tallycam.media.frame import Frame, scaled
from tallycam.nets.assets import ModelFile
from tallycam.tracking.detector import Habits

_WORKING_PIXELS = 80_000
_MIN_AREA_PX = 60  # at the working size
_MEMORY_S = 20.0  # What stands still for about a tenth of this joins the background.
_CLOSING = np.ones((5, 5), np.uint8)
_OPENING = np.ones((3, 3), np.uint8)


class Motion:
    name = "motion"
    models: tuple[ModelFile, ...] = ()
    habits = Habits(sure_score=0.5, interval_s=0.0)

    def __init__(self) -> None:
        self._time_s = math.inf

    def detect(self, frame: Frame) -> Detections:
        scale = min(1.0, math.sqrt(_WORKING_PIXELS / (frame.bounds.width * frame.bounds.height)))
        pixels = scaled(frame.pixels, scale)
        if frame.time_s <= self._time_s:  # a new video
            self._background = cv2.createBackgroundSubtractorMOG2(varThreshold=30, detectShadows=False)
            self._background.apply(pixels)
            self._time_s = frame.time_s
        rate, self._time_s = min(0.05, (frame.time_s - self._time_s) / _MEMORY_S), frame.time_s
        moving = self._background.apply(pixels, learningRate=rate)
        moving = cv2.morphologyEx(cv2.morphologyEx(moving, cv2.MORPH_OPEN, _OPENING), cv2.MORPH_CLOSE, _CLOSING)
        blobs = cv2.connectedComponentsWithStats(moving)[2][1:].astype(float)
        blobs = blobs[blobs[:, cv2.CC_STAT_AREA] >= _MIN_AREA_PX]
        xyxy = np.hstack([blobs[:, :2], blobs[:, :2] + blobs[:, 2:4]])
        return Detections(xyxy, np.ones(len(blobs)), np.full(len(blobs), "vehicle")).placed(scale)
