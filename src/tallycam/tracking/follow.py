"""The one frame loop. It decides when the detector runs, and carries boxes in between."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from tallycam.boxes import Detections, Ints, Region, inside, sizes
from tallycam.media.frame import Feed, Frame, scaled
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
    frames: Feed,
    detector: Detector,
    region: Region | None = None,
    observer: Observer | None = None,
    *,
    every_frame: bool = False,
) -> Iterator[Track]:
    """Yield each track as it ends. Only `region` is searched; boxes are in the whole picture's pixels."""
    stream = iter(frames(lambda: FLOW_STEP_S))
    first = next(stream, None)
    if first is None:
        return
    tracker = Tracker(detector.habits.sure_score)
    region = region or first.bounds
    zoom = Zoom(detector, region, first.bounds)
    scale = min(1.0, FLOW_SIDE_PX / math.sqrt(first.bounds.width * first.bounds.height))
    origin = np.array(region[:2] * 2)
    shrunk = lru_cache(2)(lambda frame: scaled(region.cut(frame.grey), scale))
    before = first
    last_s = detected_s = -math.inf
    for frame in itertools.chain([first], stream):
        step_s = frame.time_s - last_s
        if step_s < 0.7 * FLOW_STEP_S and not every_frame:
            continue
        flowed = None
        if len(tracker.hits):
            motion = tracker.motion
            flowed = carry(
                shrunk(before), shrunk(frame), (motion.xyxy - origin) * scale, motion.velocity * step_s * scale
            )
            flowed = flowed / scale + origin
        tracker.predict(frame.time_s, flowed)
        before, last_s = frame, frame.time_s
        speed = (np.abs(tracker.motion.velocity) / sizes(tracker.motion.xyxy))[tracker.missed == 0].max(initial=1e-3)
        if every_frame or frame.time_s - detected_s + step_s / 2 >= min(detector.habits.interval_s, TRAVEL / speed):
            found, detected_s = zoom.detect(frame), frame.time_s
            ids = tracker.update(found)
            if observer:
                observer(frame, found, ids)
        else:
            tracker.record()
        yield from tracker.retire(inside(tracker.motion.xyxy, np.array([region], float))[:, 0] < 0.2)
    yield from tracker.finish()
