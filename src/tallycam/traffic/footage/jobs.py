"""Tracking some minutes of one video, which comes out the same wherever and in whatever order it is done."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tallycam.boxes import Pixels, Region
from tallycam.media.frame import Feed, Frame
from tallycam.media.video import Video
from tallycam.objects.motion import Motion
from tallycam.progress import Progress, reporting, silent
from tallycam.tracking.detector import Detector
from tallycam.tracking.follow import follow
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import Pairing
from tallycam.traffic.footage.clip import Clip
from tallycam.traffic.footage.empty_road import empty_roads
from tallycam.traffic.footage.stretch import number_at, stretches

# The tracker adapts to what it has seen, so counts depend a little on where it starts. It therefore starts afresh at
# the same moments however the work is divided.
STRETCH_S = 60.0

Keep = Callable[["Job", int, bytes], None]
"""Is given each of a job's stretches as soon as it is done: its number, and its file."""


@dataclass(frozen=True)
class Job:
    """The stretches of a clip from number `first` up to `stop`, or with None to the video's end."""

    clip: Clip
    region: Region
    pairing: Pairing
    register: bool
    first: int = 0
    stop: int | None = None

    @property
    def length_s(self) -> float:
        """As far as it is known."""
        end_s = (self.clip.duration_s or 0) if self.stop is None else self.stop * STRETCH_S
        return max(0.0, end_s - self.first * STRETCH_S)

    def split(self, chunk_s: float) -> list[Self]:
        """A video that must be read from its start stays whole. The last part ends where this does, come what may."""
        starts = range(self.first, self.first + math.ceil(self.length_s / STRETCH_S), math.ceil(chunk_s / STRETCH_S))
        if not (starts and self.clip.can_seek):
            return [self]
        return [replace(self, first=a, stop=b) for a, b in zip(starts, [*starts[1:], self.stop], strict=True)]

    def run(
        self, opened: Callable[[Progress], Video], detector: Detector, progress: Progress = silent
    ) -> Iterator[tuple[int, bytes]]:
        """`opened` gives the clip's video, anew each time."""
        start_s, until_s = self.first * STRETCH_S, math.inf if self.stop is None else self.stop * STRETCH_S
        detectors: Iterator[Detector] = itertools.repeat(detector)
        if isinstance(detector, Motion):  # the only one that remembers what it has seen
            detectors = map(_knowing, empty_roads(opened(silent).frames(start_s=start_s), STRETCH_S, self.region))

        def tracks(feed: Feed) -> Iterable[Track]:
            return follow(feed, next(detectors), self.region, pairing=self.pairing)

        video = opened(progress)
        video.seam_s = STRETCH_S
        for finish in stretches(video, start_s, STRETCH_S, tracks, self.register, until_s):
            stretch = finish()
            yield number_at(stretch.start_s, STRETCH_S), stretch.packed()


def _knowing(road: Pixels) -> Motion:
    detector = Motion()
    detector.detect(Frame(road, math.inf))
    return detector


def run_here(jobs: Sequence[Job], detector: Detector, keep: Keep, progress: Progress) -> None:
    for job in reporting(jobs, "Videos", progress if len(jobs) > 1 else silent):
        for number, packed in job.run(job.clip.open, detector, progress):
            keep(job, number, packed)
