"""The one frame loop. It decides when the detector runs, and carries boxes in between."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from tallycam.boxes import Detections, Ints, Pixels, Region, inside, sizes
from tallycam.media.frame import Frame, Source, resized
from tallycam.tracking.detector import Detector
from tallycam.tracking.flow import carry
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import Tracker
from tallycam.tracking.zoom import Zoom

Observer = Callable[[Frame, Detections, Ints], None]
"""Told of every detector run: the frame, what was found and the track id of each box (0 for none)."""

FLOW_STEP_S = 0.08
FLOW_SIDE_PX = 400
TRAVEL = 1.0


def follow(
    source: Source, detector: Detector, region: Region | None = None, observer: Observer | None = None
) -> Iterator[Track]:
    """Yield each track as it ends. Only `region` is searched; boxes are in the whole picture's pixels."""
    tracker = Tracker(detector.habits.sure_score)
    region = region or source.bounds
    zoom = Zoom(detector, region, source.bounds)
    scale = min(1.0, FLOW_SIDE_PX / math.sqrt(source.bounds.width * source.bounds.height))
    origin = np.array(region[:2] * 2)
    before: Pixels | None = None
    last_s = detected_s = -math.inf
    for frame in source.frames(lambda: FLOW_STEP_S):
        step_s = frame.time_s - last_s
        if step_s < 0.7 * FLOW_STEP_S:
            continue
        grey = resized(region.cut(frame.grey), round(region.width * scale), round(region.height * scale))
        flowed = None
        if before is not None:
            motion = tracker.motion
            flowed = carry(before, grey, (motion.xyxy - origin) * scale, motion.velocity * step_s * scale)
            flowed = flowed / scale + origin
        tracker.predict(frame.time_s, flowed)
        before, last_s = grey, frame.time_s
        speed = (np.abs(tracker.motion.velocity) / sizes(tracker.motion.xyxy))[tracker.missed == 0].max(initial=1e-3)
        if frame.time_s - detected_s + step_s / 2 >= min(detector.habits.interval_s, TRAVEL / speed):
            found, detected_s = zoom.detect(frame), frame.time_s
            ids = tracker.update(found)
            if observer:
                observer(frame, found, ids)
        else:
            tracker.record()
        yield from tracker.retire(inside(tracker.motion.xyxy, np.array([region], float))[:, 0] < 0.2)
    yield from tracker.finish()
