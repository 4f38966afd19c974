"""The one frame loop. It decides when the detector runs, and carries boxes in between."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Detections, Ints, Pixels, Region
from tallycam.media.frame import Frame, FrameReader, rescale
from tallycam.media.prefetch import prefetch_map
from tallycam.tracking.camera_shake import ShakeDetector, align_frames
from tallycam.tracking.crop_selector import CropSelector
from tallycam.tracking.detector import Detector
from tallycam.tracking.frame_difference import has_changed
from tallycam.tracking.optical_flow import propagate_boxes
from tallycam.tracking.scaling import SECONDARY_EVERY, DetectorInput, ScalePolicy
from tallycam.tracking.scheduler import FrameScheduler
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import AssociationOptions, Tracker

DetectionObserver = Callable[[Frame, Detections, Ints], None]
"""Told of every detector run: the frame, what was found and the track id of each box (0 for none)."""

_FLOW_SIDE_PX = 420  # For optical flow the picture is halved until its mean side is no more than this.
_FRAMES_AHEAD = 8  # The same on every machine, so that results are too.


@dataclass(frozen=True)
class _ScheduledFrame:
    frame: Frame
    grey: Pixels  # the region, shrunk for optical flow
    detector_input: DetectorInput | None  # None where the detector rests
    is_static: bool


def follow(
    frames: FrameReader,
    detector: Detector,
    region: Region | None = None,
    observer: DetectionObserver | None = None,
    *,
    pairing: AssociationOptions | None = None,
    every_frame: bool = False,
) -> Iterator[Track]:
    """Yield each track as it ends. Only `region` is searched; boxes are in the whole picture's pixels."""
    pace: FrameScheduler | None = None
    stream = iter(frames(lambda: pace.step_s() if pace else 0))
    first = next(stream, None)
    if first is None:
        return
    habits, region = detector.config, region or first.bounds
    pace = FrameScheduler(habits, first.bounds)
    chosen = pairing or AssociationOptions()
    appearance = habits.appearance if chosen.appearance is None else chosen.appearance
    pairing = AssociationOptions(chosen.association or habits.association, appearance)
    # What only the partner sees must last until its next look.
    tracker = Tracker(habits.start_score, pairing, region, SECONDARY_EVERY - 1 if habits.secondary else 1)
    zoom = ScalePolicy(habits, region, first.bounds, first.pixel_aspect)
    cropper = CropSelector(habits.classifier, region) if habits.classifier else None
    halvings = math.ceil(math.log2(math.sqrt(first.bounds.width * first.bounds.height) / _FLOW_SIDE_PX))
    scale, origin = 0.5 ** max(0, halvings), region[:2] * 2

    def shots(frames: Iterable[Frame], pace: FrameScheduler) -> Iterator[_ScheduledFrame]:
        for frame in frames:
            if every_frame or pace.accept_frame(frame.time_s):
                grey = rescale(region.crop(frame.grey), scale)
                still = not every_frame and pace.is_static(grey)
                runs = every_frame or (not still and pace.schedule_detection(frame.time_s))
                yield _ScheduledFrame(frame, grey, zoom.next_input(pace.difficulty) if runs else None, still)

    def detect(shot: _ScheduledFrame) -> tuple[_ScheduledFrame, Detections | None]:
        return shot, shot.detector_input.detect(detector, shot.frame) if shot.detector_input else None

    planned = shots(itertools.chain([first], stream), pace)
    before, searched, jolts = None, None, ShakeDetector()
    for shot, found in (
        prefetch_map(detect, planned, _FRAMES_AHEAD, habits.threads) if habits.threads else map(detect, planned)
    ):
        time_s, motion, sudden = shot.frame.time_s, tracker.kalman, jolts.detect(shot.grey)
        if shot.is_static:
            tracker.skip_to(time_s)
        elif before and len(tracker.status):
            grey, jolt = align_frames(before.grey, shot.grey) if sudden else (before.grey, np.zeros(2))
            motion.shift(jolt / scale)
            expected = motion.velocity * (time_s - before.frame.time_s) * scale
            tracker.predict(
                time_s, propagate_boxes(grey, shot.grey, (motion.xyxy - origin) * scale, expected) / scale + origin
            )
        else:
            tracker.predict(time_s)
        before = shot
        if found is None:
            tracker.record()
        else:
            may_start = found.score >= habits.static_start_score
            if searched and not may_start.all():
                may_start |= has_changed(searched.grey, shot.grey, (found.xyxy - origin) * scale)
            if by_partner := bool(shot.detector_input and shot.detector_input.secondary):  # It only fills gaps.
                may_start &= tracker.is_untracked(found)
            ids, searched = tracker.update(found, may_start), shot
            zoom.update(found, tracker.speeds_px(ids))
            if not by_partner:
                pace.update(tracker)
            if cropper:
                cropper.update(shot.frame, found, ids)
            if observer:
                observer(shot.frame, found, ids)
        yield from map(cropper.attach_crops, tracker.retire()) if cropper else tracker.retire()
    yield from map(cropper.attach_crops, tracker.finish()) if cropper else tracker.finish()
