"""What changes from frame to frame: how the tracked boxes move, and where new objects may be."""

import math

import numpy as np

from tallycam.boxes import Detections, Floats, Mask, Pixels, Region
from tallycam.media.frame import Frame
from tallycam.tracking.camera_shake import ShakeDetector, align_frames
from tallycam.tracking.frame_difference import has_changed
from tallycam.tracking.optical_flow import propagate_boxes
from tallycam.tracking.tracker import Tracker

# The picture is halved until its mean side is no more than this. Larger follows smaller objects, and takes longer.
_MAX_SIDE_PX = 420


class FrameMotion:
    """Compares small grey copies of the searched region, which `shrink` makes. Boxes are in the frame's own pixels."""

    def __init__(self, region: Region, bounds: Region) -> None:
        halvings = math.ceil(math.log2(math.sqrt(bounds.width * bounds.height) / _MAX_SIDE_PX))
        self._region, self._origin, self._scale = region, region[:2] * 2, 0.5 ** max(0, halvings)
        self._shake = ShakeDetector()
        self._previous_grey: Pixels | None = None
        self._previous_s = 0.0
        self._last_detected_grey: Pixels | None = None

    def shrink(self, frame: Frame) -> Pixels:
        return frame.shrink_grey(self._region, self._scale)

    def advance_tracks(self, tracker: Tracker, grey: Pixels, time_s: float, is_static: bool) -> None:
        """Move the tracks from the previous frame to this one: by any camera shake, and then by optical flow."""
        previous, has_jumped = self._previous_grey, self._shake.detect(grey)
        if is_static:
            tracker.skip_to(time_s)
        elif previous is None or not len(tracker.status):
            tracker.predict(time_s)
        else:
            previous, shift = align_frames(previous, grey) if has_jumped else (previous, np.zeros(2))
            tracker.kalman.shift(shift / self._scale)
            expected_shift = tracker.kalman.velocity * (time_s - self._previous_s) * self._scale
            flow_boxes = propagate_boxes(previous, grey, self._shrink_boxes(tracker.kalman.xyxy), expected_shift)
            tracker.predict(time_s, flow_boxes / self._scale + self._origin)
        self._previous_grey, self._previous_s = grey, time_s

    def allow_new_tracks(self, grey: Pixels, detections: Detections, static_start_score: float) -> Mask:
        """Return which detections score `static_start_score`, or lie where the picture has changed since the last call.

        A weak box on an unchanged picture is usually a sign or a shadow.
        """
        may_start = detections.score >= static_start_score
        if self._last_detected_grey is not None and not may_start.all():
            may_start |= has_changed(self._last_detected_grey, grey, self._shrink_boxes(detections.xyxy))
        self._last_detected_grey = grey
        return may_start

    def _shrink_boxes(self, xyxy: Floats) -> Floats:
        return (xyxy - self._origin) * self._scale
