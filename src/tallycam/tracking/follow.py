"""The one frame loop. It decides when the detector runs, and carries boxes in between."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Detections, Ints, Pixels, Region
from tallycam.media.ahead import ahead
from tallycam.media.frame import Feed, Frame, scaled
from tallycam.tracking.change import has_changed
from tallycam.tracking.cropping import Cropper
from tallycam.tracking.detector import Detector
from tallycam.tracking.flow import carry
from tallycam.tracking.jolts import Jolts, undone
from tallycam.tracking.pace import Pace
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import Pairing, Tracker
from tallycam.tracking.zoom import PARTNER_EVERY, Look, Zoom

Observer = Callable[[Frame, Detections, Ints], None]
"""Told of every detector run: the frame, what was found and the track id of each box (0 for none)."""

_FLOW_SIDE_PX = 420  # For optical flow the picture is halved until its mean side is no more than this.
_FRAMES_AHEAD = 8  # The same on every machine, so that results are too.


@dataclass(frozen=True)
class _Shot:
    frame: Frame
    grey: Pixels  # the region, shrunk for optical flow
    look: Look | None  # None where the detector rests
    still: bool


def follow(
    frames: Feed,
    detector: Detector,
    region: Region | None = None,
    observer: Observer | None = None,
    *,
    pairing: Pairing | None = None,
    every_frame: bool = False,
) -> Iterator[Track]:
    """Yield each track as it ends. Only `region` is searched; boxes are in the whole picture's pixels."""
    pace: Pace | None = None
    stream = iter(frames(lambda: pace.step_s() if pace else 0))
    first = next(stream, None)
    if first is None:
        return
    habits, region = detector.habits, region or first.bounds
    pace = Pace(habits, first.bounds)
    chosen = pairing or Pairing()
    appearance = habits.appearance if chosen.appearance is None else chosen.appearance
    pairing = Pairing(chosen.association or habits.association, appearance)
    # What only the partner sees must last until its next look.
    tracker = Tracker(habits.sure_score, pairing, region, PARTNER_EVERY - 1 if habits.partner else 1)
    zoom = Zoom(habits, region, first.bounds, first.pixel_aspect)
    cropper = Cropper(habits.classifier, region) if habits.classifier else None
    halvings = math.ceil(math.log2(math.sqrt(first.bounds.width * first.bounds.height) / _FLOW_SIDE_PX))
    scale, origin = 0.5 ** max(0, halvings), region[:2] * 2

    def shots(frames: Iterable[Frame], pace: Pace) -> Iterator[_Shot]:
        for frame in frames:
            if every_frame or pace.takes(frame.time_s):
                grey = scaled(region.cut(frame.grey), scale)
                still = not every_frame and pace.is_still(grey)
                runs = every_frame or (not still and pace.runs(frame.time_s))
                yield _Shot(frame, grey, zoom.next_look(pace.effort) if runs else None, still)

    def detect(shot: _Shot) -> tuple[_Shot, Detections | None]:
        return shot, shot.look.detect(detector, shot.frame) if shot.look else None

    planned = shots(itertools.chain([first], stream), pace)
    before, searched, jolts = None, None, Jolts()
    for shot, found in (
        ahead(detect, planned, _FRAMES_AHEAD, habits.at_once) if habits.at_once else map(detect, planned)
    ):
        time_s, motion, sudden = shot.frame.time_s, tracker.motion, jolts.is_sudden(shot.grey)
        if shot.still:
            tracker.wait(time_s)
        elif before and len(tracker.status):
            grey, jolt = undone(before.grey, shot.grey) if sudden else (before.grey, np.zeros(2))
            motion.shift(jolt / scale)
            expected = motion.velocity * (time_s - before.frame.time_s) * scale
            tracker.predict(time_s, carry(grey, shot.grey, (motion.xyxy - origin) * scale, expected) / scale + origin)
        else:
            tracker.predict(time_s)
        before = shot
        if found is None:
            tracker.record()
        else:
            may_start = found.score >= habits.still_score
            if searched and not may_start.all():
                may_start |= has_changed(searched.grey, shot.grey, (found.xyxy - origin) * scale)
            if by_partner := bool(shot.look and shot.look.partner):  # It only fills gaps.
                may_start &= tracker.is_free(found)
            ids, searched = tracker.update(found, may_start), shot
            zoom.learn(found, tracker.speeds_px(ids))
            if not by_partner:
                pace.learn(tracker)
            if cropper:
                cropper.see(shot.frame, found, ids)
            if observer:
                observer(shot.frame, found, ids)
        yield from map(cropper.attached, tracker.retire()) if cropper else tracker.retire()
    yield from map(cropper.attached, tracker.finish()) if cropper else tracker.finish()
