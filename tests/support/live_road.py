"""A road camera whose minutes of traffic are given, not filmed."""

from datetime import UTC, datetime

import numpy as np

from tallycam.live.counter.setups import CounterDefinition, find_or_add_setup
from tallycam.live.counter.writer import CountWriter
from tallycam.media.frame import Frame
from tallycam.tracking.track import Track
from tallycam.traffic.tracks.quality import SAMPLE
from tallycam.traffic.tracks.segment import Segment

ROAD = np.random.default_rng(0).integers(60, 180, (400, 640, 1), np.uint8).repeat(3, axis=2)


class Road:
    """A camera's writer, fed with made-up tracks. Its line runs across the picture at y = 200."""

    def __init__(self, site, start="2026-03-02T08:00", lines=("main=0,200,640,200",), scene=None):
        definition = CounterDefinition("usb:0", 0, list(lines), scene and "scene.toml", scene)
        self.setup = find_or_add_setup(site, "road", definition, Frame(ROAD))
        self.writer = CountWriter(site, self.setup, datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp())

    @staticmethod
    def car(*way, x=300.0):
        """From (time, y of its bottom edge) pairs."""
        times_s, feet = zip(*way, strict=True)
        time_s = np.arange(times_s[0], times_s[-1], 0.2)
        y = np.interp(time_s, times_s, feet)
        xyxy = np.column_stack([0 * y + x - 15, y - 40, 0 * y + x + 15, y])
        return Track(1, "car", time_s, xyxy, np.full(len(y), 0.9), np.zeros(len(y), bool))

    @classmethod
    def passing(cls, time_s, x=300.0):
        return cls.car((time_s - 1.5, 50), (time_s + 1.5, 350), x=x)

    def minute(self, number, tracks=(), brightness=120, view=None, change=lambda time_s: 30, **more):
        start_s, end_s = 60.0 * number, 60.0 * (number + 1)
        parts = [track[(track.time_s >= start_s) & (track.time_s < end_s)] for track in tracks]
        times_s, halted_s = np.arange(start_s, end_s, 0.5), more.pop("halted_s", None)
        samples = np.array([(t, brightness, 1, change(t), t == halted_s, True, 1, 0) for t in times_s], SAMPLE)
        view = self.setup.thumbnail if view is None else view
        seen = [part for part in parts if len(part.time_s)]
        return self.writer.add(
            Segment(start_s, end_s, False, more.pop("gaps", []), [], seen, samples, view, view), **more
        )
