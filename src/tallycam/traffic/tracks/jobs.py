"""A job tracks some segments of one video. Its result does not depend on the machine or the order of jobs."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from tallycam.boxes import Pixels, Region
from tallycam.media.frame import Frame, FrameReader
from tallycam.media.video import Video
from tallycam.objects.motion import MotionDetector
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.tracking.detector import Detector
from tallycam.tracking.follow import follow
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import AssociationOptions
from tallycam.traffic.tracks.background import estimate_backgrounds
from tallycam.traffic.tracks.pictures import PictureRecorder
from tallycam.traffic.tracks.road_video import RoadVideo
from tallycam.traffic.tracks.segment import segment_number_at, track_segments
from tallycam.traffic.tracks.site_picture import SitePictureMaker, has_site_picture

# The tracker adapts to what it has seen, so counts depend a little on where it starts. It therefore starts afresh at
# the same moments however the work is divided.
SEGMENT_S = 60.0

ALL_VIDEOS_TASK = "Videos"  # The progress of this task is in videos, and that of each video's own task in seconds.


class FinishedSegment(NamedTuple):
    path: Path  # of its video
    number: int
    content: bytes  # of its file in the cache


@dataclass(frozen=True)
class TrackingJob:
    """The segments of a video from number `first` up to `stop`, or to the end if `stop` is None."""

    video: RoadVideo
    region: Region
    association: AssociationOptions
    stabilise: bool
    first: int = 0
    stop: int | None = None

    @property
    def length_s(self) -> float:
        """The length of video to track, as far as the file declares it."""
        end_s = (self.video.duration_s or 0) if self.stop is None else self.stop * SEGMENT_S
        return max(0.0, end_s - self.first * SEGMENT_S)

    def split(self, chunk_s: float) -> list[Self]:
        """Divide the job into chunks, unless the video cannot be seeked. The last chunk keeps this job's `stop`."""
        starts = range(self.first, self.first + math.ceil(self.length_s / SEGMENT_S), math.ceil(chunk_s / SEGMENT_S))
        if not (starts and self.video.can_seek):
            return [self]
        return [
            replace(self, first=first, stop=stop) for first, stop in zip(starts, [*starts[1:], self.stop], strict=True)
        ]

    def run(
        self, open_video: Callable[[Progress], Video], detector: Detector, progress: Progress = ignore_progress
    ) -> Iterator[tuple[int, bytes]]:
        """Yield each segment's number and file content. Each call of `open_video` must open the video again."""
        start_s, until_s = self.first * SEGMENT_S, math.inf if self.stop is None else self.stop * SEGMENT_S
        detectors: Iterator[Detector] = itertools.repeat(detector)
        if isinstance(detector, MotionDetector):  # the only one that remembers what it has seen
            detectors = map(
                _make_motion_detector,
                estimate_backgrounds(open_video(ignore_progress).frames(start_s=start_s), SEGMENT_S, self.region),
            )

        def tracks(read_frames: FrameReader) -> Iterable[Track]:
            return follow(read_frames, next(detectors), self.region, pairing=self.association, keep_crops=True)

        video = open_video(progress)
        video.segment_s, video.is_for_shrinking = SEGMENT_S, True
        make_recorder = partial(self._make_recorder, detector)
        for finish in track_segments(video, start_s, SEGMENT_S, tracks, self.stabilise, until_s, make_recorder):
            segment = finish()
            yield segment_number_at(segment.start_s, SEGMENT_S), segment.to_bytes()

    def _make_recorder(self, detector: Detector, first: Frame) -> PictureRecorder:
        # Only the default pair of detectors is trusted to find everyone who must be obscured.
        if not (detector.config.secondary and has_site_picture(segment_number_at(first.time_s, SEGMENT_S))):
            return PictureRecorder(first.bounds, None)
        length_s = min(SEGMENT_S, (self.video.duration_s or math.inf) - first.time_s)
        return PictureRecorder(first.bounds, SitePictureMaker(detector, first.time_s, length_s))


def _make_motion_detector(road: Pixels) -> MotionDetector:
    detector = MotionDetector()
    detector.detect(Frame(road, math.inf))
    return detector


def run_locally(
    jobs: Sequence[TrackingJob], detector: Detector, progress: Progress
) -> Generator[FinishedSegment, None, None]:
    for job in with_progress(jobs, ALL_VIDEOS_TASK, progress if len(jobs) > 1 else ignore_progress):
        for number, content in job.run(job.video.open, detector, progress):
            yield FinishedSegment(job.video.path, number, content)
