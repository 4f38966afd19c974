"""Merging a study's segments onto one timeline and one view, with tracks joined across their boundaries."""

import bisect
import itertools
import math
import mimetypes
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Floats, Pixels, Region
from tallycam.tracking.track import Track
from tallycam.traffic.flags import Flag, TimeSpan
from tallycam.traffic.tracks.blobs import Blobs
from tallycam.traffic.tracks.cache import TrackedVideo
from tallycam.traffic.tracks.jobs import SEGMENT_S
from tallycam.traffic.tracks.join import join_across_boundary, may_continue
from tallycam.traffic.tracks.quality import Samples, find_picture_faults
from tallycam.traffic.tracks.segment import Segment
from tallycam.traffic.tracks.stabilise import (
    DRIFT_WIDTHS,
    FIXED_CAMERA,
    CameraPath,
    Stabiliser,
    are_fixed_lines_valid,
    camera_displacement,
)
from tallycam.traffic.tracks.timeline import Timeline, TimelineVideo

_MAX_REPORTED_GAP_S = 86_400  # A longer gap between two videos gets no rows in the tables.
_MAX_SAMPLE_S = 0.5  # the longest time for which one sample of the picture stands


class SegmentImages(NamedTuple):
    """A segment's blobs and thumbnails. Times are on the timeline, and positions are in the frames' own pixels."""

    blobs: Blobs
    thumbnails: list[tuple[float, Pixels]]  # of its ends, unless the view was then lost


class PlacedSegment(NamedTuple):
    """A stored segment's place on the timeline."""

    path: Path
    start_s: float
    end_s: float
    offset_s: float  # the time at which its video starts

    @property
    def number(self) -> int:
        return int(self.path.stem)


class MergedTracks:
    """All videos' tracks. With `stabilise` they are in the view of the `reference`, or else of the first frame."""

    def __init__(
        self, videos: Mapping[Path, TrackedVideo], timeline: Timeline, stabilise: bool, reference: Pixels | None = None
    ) -> None:
        self.timeline, self.videos, self.is_stabilised = timeline, videos, stabilise
        self.bounds: Region = next(iter(videos.values())).video.bounds
        self.covered_s: list[TimeSpan] = []  # the times for which there is video
        stabiliser, parts = Stabiliser(reference, self.bounds, search=stabilise), []
        for video, segment in self._segments(with_tracks=False):
            samples = stabiliser.register(segment)
            samples["time_s"] += video.start_s
            parts.append(samples[samples["time_s"] >= video.start_s + video.overlap_s])
            edges = np.array([segment.start_s, *itertools.chain(*segment.gaps), segment.end_s])
            for start_s, end_s in (edges.clip(video.overlap_s) + video.start_s).reshape(-1, 2).tolist():
                if self.covered_s and start_s - self.covered_s[-1][1] < 1e-3:
                    start_s = self.covered_s.pop()[0]
                self.covered_s += [(start_s, end_s)] * (end_s > start_s)
        self.samples: Samples = np.concatenate(parts)
        self.camera_path = (CameraPath.from_samples(self.samples, self.bounds) if stabilise else None) or FIXED_CAMERA
        self.drift: CameraPath | None = None  # of a camera that has moved under lines that stay fixed in the picture
        if not stabilise and camera_displacement(self.samples, self.bounds).max() >= DRIFT_WIDTHS:
            self.drift = CameraPath.from_samples(self.samples, self.bounds)
            self.samples["registered"] &= are_fixed_lines_valid(self.samples, self.bounds)

    @cached_property
    def segments(self) -> list[PlacedSegment]:
        """The stored segments in order of time. None reaches beyond its own minute into a gap."""
        placed = []
        for video in self.timeline.videos:
            for path, end_s in self.videos[video.path].ends_s.items():
                minute_s = int(path.stem) * SEGMENT_S
                start_s, end_s = max(minute_s, video.overlap_s), min(minute_s + SEGMENT_S, end_s)
                if start_s < end_s:
                    placed.append(PlacedSegment(path, video.start_s + start_s, video.start_s + end_s, video.start_s))
        return placed

    @property
    def reported_s(self) -> list[TimeSpan]:
        """The times for which there is video, each with the gap that follows it unless that is very long."""
        next_starts_s = [*(start_s for start_s, _ in self.covered_s[1:]), math.inf]
        return [
            (start_s, next_s if next_s - end_s <= _MAX_REPORTED_GAP_S else end_s)
            for (start_s, end_s), next_s in zip(self.covered_s, next_starts_s, strict=True)
        ]

    def measure_faults_s(self, edges_s: Floats) -> dict[Flag, Floats]:
        rows = self.samples["time_s"].searchsorted(edges_s)
        weights_s = np.diff(self.samples["time_s"], append=math.inf).clip(max=_MAX_SAMPLE_S)
        return {
            flag: np.diff(np.append(0, np.cumsum(is_faulty * weights_s))[rows])[:, 0]
            for flag, is_faulty in find_picture_faults(self.samples).items()
        }

    @property
    def gaps_s(self) -> list[TimeSpan]:
        """The times within its videos for which there is no picture."""
        gaps_s = ((before[1], after[0]) for before, after in itertools.pairwise(self.covered_s))
        video_at = self.timeline.video_at
        return [(start_s, end_s) for start_s, end_s in gaps_s if video_at(start_s - 1e-3) is video_at(end_s + 1e-3)]

    @property
    def lacks_video(self) -> bool:
        """Whether a video could not be read in full. A camera's card also holds photos and notes, which are no loss."""
        suffixes = {"", *(path.suffix.lower() for path in self.videos)}  # A folder has none.
        return any(video.notices for video in self.videos.values()) or any(
            error.path.suffix.lower() in suffixes or str(mimetypes.guess_type(error.path)[0]).startswith("video/")
            for error in self.timeline.unreadable
        )

    def tracks(self) -> Iterator[Track]:
        """Yield every track once, on the timeline and in the reference's pixels."""
        ids, open_tracks = itertools.count(1), list[Track]()
        for video, segment in self._segments(with_tracks=True):
            start_s = video.start_s + max(segment.start_s, video.overlap_s)
            tracks = join_across_boundary(open_tracks, self._place_tracks(segment.tracks, video, ids), start_s)
            open_tracks = []
            for track in tracks:
                if may_continue(track, video.start_s + segment.end_s):
                    open_tracks.append(track)
                else:
                    yield track
        yield from open_tracks

    def images(self) -> Iterator[SegmentImages]:
        for video, segment in self._segments(with_tracks=False):
            blobs = segment.blobs[segment.blobs["time_s"] >= video.overlap_s]
            blobs["time_s"] += video.start_s
            times_s = video.start_s + segment.samples["time_s"][[0, -1]]
            rows = (bisect.bisect_left(self.samples["time_s"], time_s) for time_s in times_s)
            usable = self.samples["registered"][[min(row, len(self.samples) - 1) for row in rows]]
            usable &= times_s >= video.start_s + video.overlap_s
            yield SegmentImages(
                blobs, list(itertools.compress(zip(times_s, (segment.first, segment.last), strict=True), usable))
            )

    def _place_tracks(self, tracks: list[Track], video: TimelineVideo, ids: Iterator[int]) -> list[Track]:
        if video.overlap_s:
            trimmed = (track[track.time_s >= video.overlap_s] for track in tracks)
            tracks = [track for track in trimmed if track.detection_count]
        return [
            replace(track, id=next(ids), time_s=track.time_s + video.start_s, xyxy=xyxy)
            for track, xyxy in zip(tracks, self.camera_path.transform_tracks(tracks, video.start_s), strict=True)
        ]

    def _segments(self, with_tracks: bool) -> Iterator[tuple[TimelineVideo, Segment]]:
        for video in self.timeline.videos:
            for segment in self.videos[video.path].segments(with_tracks, video.overlap_s):
                yield video, segment
