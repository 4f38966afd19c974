"""The frame loop, which turns frames into tracks for every job: counts, roll calls and live cameras."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from tallycam.boxes import Detections, Ints, Pixels, Region
from tallycam.media.frame import Frame, FrameReader
from tallycam.media.prefetch import prefetch_map
from tallycam.tracking.crop_selector import CropSelector
from tallycam.tracking.detector import Detector, DetectorConfig
from tallycam.tracking.frame_motion import FrameMotion
from tallycam.tracking.scaling import SECONDARY_EVERY, DetectorInput, ScalePolicy
from tallycam.tracking.scheduler import FrameScheduler
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import AssociationOptions, Tracker

DetectionObserver = Callable[[Frame, Detections, Ints], None]
"""Is called after every run of the detector with the frame, its detections and each one's track id (0 for none)."""

# The detector works this far ahead of the tracker. More keeps its threads busier, but delays the scheduler's feedback.
# It is the same on every machine, so that results are too.
_FRAMES_AHEAD = 8


@dataclass(frozen=True)
class _ScheduledFrame:
    frame: Frame
    grey: Pixels  # The searched region, shrunk for optical flow.
    detector_input: DetectorInput | None  # None if the detector does not run on this frame.
    is_static: bool = False  # Nothing has changed since the detector last ran.

    @property
    def uses_secondary(self) -> bool:
        return bool(self.detector_input and self.detector_input.secondary)


def follow(
    frames: FrameReader,
    detector: Detector,
    region: Region | None = None,
    observer: DetectionObserver | None = None,
    *,
    pairing: AssociationOptions | None = None,
    every_frame: bool = False,
    keep_crops: bool = False,
) -> Iterator[Track]:
    """Yield each track as it ends. Only `region` is searched, but boxes are in the whole picture's pixels.

    The detector runs on the frames that the scheduler picks, or on `every_frame`. Optical flow moves the boxes between.
    Tracks carry their best crops if the detector classifies them, or with `keep_crops`.
    """
    config = detector.config
    scheduler = FrameScheduler(config)
    stream = iter(frames(scheduler.may_skip_s))
    if (first := next(stream, None)) is None:
        return
    scheduler.start(first.bounds)
    region = region or first.bounds
    scaling = ScalePolicy(config, region, first.bounds, first.pixel_aspect)
    motion = FrameMotion(region, first.bounds)
    tracker = _make_tracker(config, pairing or AssociationOptions(), region)
    crops = CropSelector(config.classifier, region, keep_crops)

    schedule = _schedule_frames(itertools.chain([first], stream), scheduler, scaling, motion, every_frame)
    for scheduled, detections in _run_detector(detector, schedule):
        motion.advance_tracks(tracker, scheduled.grey, scheduled.frame.time_s, scheduled.is_static)
        if detections is None:
            tracker.record()
        else:
            may_start = motion.allow_new_tracks(scheduled.grey, detections, config.static_start_score)
            if scheduled.uses_secondary:  # It only adds the objects that the main detector misses.
                may_start &= tracker.is_untracked(detections)
            ids = tracker.update(detections, may_start)
            scaling.update(detections, tracker.speeds_px(ids))
            if not scheduled.uses_secondary:
                scheduler.update(tracker)
            crops.update(scheduled.frame, detections, ids)
            if observer:
                observer(scheduled.frame, detections, ids)
        yield from map(crops.attach_crops, tracker.retire())
    yield from map(crops.attach_crops, tracker.finish())


def _make_tracker(config: DetectorConfig, options: AssociationOptions, region: Region) -> Tracker:
    appearance = config.appearance if options.appearance is None else options.appearance
    options = AssociationOptions(options.association or config.association, appearance)
    # An object that only the secondary detector finds must stay tracked until that detector's next run.
    max_misses = SECONDARY_EVERY - 1 if config.secondary else 1
    return Tracker(config.start_score, options, region, max_misses)


def _schedule_frames(
    frames: Iterable[Frame], scheduler: FrameScheduler, scaling: ScalePolicy, motion: FrameMotion, every_frame: bool
) -> Iterator[_ScheduledFrame]:
    """Yield the frames that are used, each with the detector's input if the detector is to run on it."""
    for frame in frames:
        if every_frame:
            yield _ScheduledFrame(frame, motion.shrink(frame), scaling.next_input(scheduler.difficulty))
        elif scheduler.accept_frame(frame.time_s):
            grey = motion.shrink(frame)
            is_static = scheduler.is_static(grey)
            is_due = not is_static and scheduler.schedule_detection(frame.time_s)
            yield _ScheduledFrame(frame, grey, scaling.next_input(scheduler.difficulty) if is_due else None, is_static)


def _run_detector(
    detector: Detector, schedule: Iterable[_ScheduledFrame]
) -> Iterator[tuple[_ScheduledFrame, Detections | None]]:
    """Yield each frame with its detections, in order. They are computed ahead if the detector has threads."""
    detect, threads = partial(_detect, detector), detector.config.threads
    return prefetch_map(detect, schedule, _FRAMES_AHEAD, threads) if threads else map(detect, schedule)


def _detect(detector: Detector, scheduled: _ScheduledFrame) -> tuple[_ScheduledFrame, Detections | None]:
    detector_input = scheduled.detector_input
    return scheduled, detector_input.detect(detector, scheduled.frame) if detector_input else None
