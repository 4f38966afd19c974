"""Tracks and clips with known answers."""

import numpy as np

from tallycam.media.frame import Frame
from tallycam.output.video import write_video
from tallycam.tools.sample_street import LINE, SampleStreet
from tallycam.tracking.track import Track


def track_of(feet, step_s=0.04, size=(40, 30), kind="car", start_s=0.0, score=0.9, number=1):
    """A track whose boxes stand on these points."""
    feet = np.array(feet, float)
    xyxy = np.hstack([feet - (size[0] / 2, size[1]), feet + np.array([size[0] / 2, 0])])
    time_s = start_s + step_s * np.arange(len(feet))
    return Track(number, kind, time_s, xyxy, np.full(len(feet), score), np.zeros(len(feet), bool))


def drive(start, end, rows=50, **facts):
    return track_of(np.linspace(start, end, rows), **facts)


def street_clip(
    path, start_s=0.0, end_s=20.0, change=lambda frame: frame.pixels, rate=12.5, seed=1, retime=lambda s: s
):
    """Part of the drawn street. `change` may alter a frame's pixels, or drop it by giving None."""
    frames = (frame for frame in SampleStreet(seed).frames(rate) if start_s <= frame.time_s < end_s)
    changed = ((change(frame), retime(frame.time_s - start_s)) for frame in frames)
    write_video((Frame(pixels, time_s) for pixels, time_s in changed if pixels is not None), path, rate)
    return path


def around_minutes(minutes):
    """Spreads the street's 20 s over that many whole minutes' ends, with no video in between but one first frame."""
    each_s = 20 / minutes
    return lambda time_s: time_s and 60 * (time_s // each_s + 1) + time_s % each_s - each_s / 2


def totals(count):
    return [(line.forward.total(), line.backward.total()) for line in count.lines]


STREET = SampleStreet().forward, SampleStreet().backward
STREET_LINE = LINE.coordinates
