"""Segments: about a minute of tracked video, which is the unit in which work is stored and resumed."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from tallycam.boxes import Pixels
from tallycam.media.frame import Frame, FrameReader, skip_nothing
from tallycam.media.video import SAME_MOMENT_S
from tallycam.tracking.postprocess import postprocess_tracks
from tallycam.tracking.track import TRACK_COLUMNS, ThumbnailRef, Track
from tallycam.traffic.tracks.blobs import BLOB, Blobs
from tallycam.traffic.tracks.pictures import PictureRecorder, SegmentPictures
from tallycam.traffic.tracks.quality import SAMPLE, CameraMonitor, Samples
from tallycam.traffic.tracks.segment_file import Arrays, SegmentPart, encode_json, pack_parts, read_part

_NO_TRACK = Track(0, "", np.empty(0), np.empty((0, 4)), np.empty(0), np.empty(0, bool))
_TYPES = (np.float64, np.float32, np.float32, bool)  # of `TRACK_COLUMNS`
_HEADER_FIELDS = ("start_s", "end_s", "is_last", "gaps", "notices")


@dataclass(frozen=True)
class Segment:
    """Times are the video's own, boxes are in its frames' own pixels, and poses map to the segment's first frame."""

    start_s: float
    end_s: float
    is_last: bool
    gaps: list[tuple[float, float]]
    notices: list[str]
    tracks: list[Track]
    samples: Samples
    first: Pixels  # thumbnails, by which segments are registered to each other
    last: Pixels
    blobs: Blobs = field(default_factory=lambda: np.empty(0, BLOB))
    pictures: SegmentPictures | None = None  # `load` leaves them to `read_pictures`, since most readers need none.

    def to_bytes(self) -> bytes:
        header = {name: getattr(self, name) for name in _HEADER_FIELDS}
        rows = [
            (track.class_name, len(track.time_s), round(track.certainty, 3), bool(track.crops or track.thumbnail))
            for track in self.tracks
        ]
        columns = {
            name: np.concatenate([getattr(track, name) for track in (_NO_TRACK, *self.tracks)], dtype=dtype)
            for name, dtype in zip(TRACK_COLUMNS, _TYPES, strict=True)
        }
        camera = {"samples": self.samples.view(np.uint8), "blobs": self.blobs.view(np.uint8)}
        return pack_parts(
            [
                {"header": encode_json(header), "tracks": encode_json(rows), **columns},
                {"header": encode_json(header), "first": self.first, "last": self.last, **camera},
                self.pictures.to_arrays() if self.pictures else {},
            ]
        )

    @classmethod
    def load(cls, path: Path, *, with_tracks: bool) -> Self:
        """Load the tracks, or else the samples, thumbnails and blobs."""
        arrays = read_part(path, SegmentPart.TRACKS if with_tracks else SegmentPart.CAMERA)
        header, empty = json.loads(arrays["header"].tobytes()), np.empty(0, np.uint8)
        if with_tracks:
            return cls(**header, tracks=list(_split_tracks(arrays, path)), samples=empty, first=empty, last=empty)
        samples, blobs = arrays["samples"].view(SAMPLE), arrays["blobs"].view(BLOB)
        return cls(**header, tracks=[], samples=samples, first=arrays["first"], last=arrays["last"], blobs=blobs)


def _split_tracks(arrays: Arrays, path: Path) -> Iterator[Track]:
    (time_s, xyxy, score, clipped), start = (arrays[name] for name in TRACK_COLUMNS), 0
    for number, (class_name, length, certainty, has_thumbnail) in enumerate(json.loads(arrays["tracks"].tobytes())):
        rows, thumbnail = slice(start, start + length), ThumbnailRef(path, number) if has_thumbnail else None
        columns = time_s[rows], xyxy[rows], score[rows], clipped[rows]
        yield Track(start, class_name, *columns, certainty=certainty, thumbnail=thumbnail)
        start += length


@dataclass(frozen=True)
class SegmentHeader:
    """The time that a stored segment covers, which shows which segment comes next."""

    start_s: float
    end_s: float
    is_last: bool
    notices: list[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the header, and raise a FileError if any part that a count needs is damaged."""
        read_part(path, SegmentPart.TRACKS)
        header = json.loads(read_part(path, SegmentPart.CAMERA)["header"].tobytes())
        return cls(header["start_s"], header["end_s"], header["is_last"], header["notices"])


def read_pictures(path: Path) -> SegmentPictures:
    return SegmentPictures.from_arrays(read_part(path, SegmentPart.PICTURES))


def read_thumbnails(references: Sequence[ThumbnailRef | None]) -> list[bytes | None]:
    """Return a square JPEG for each reference. Each segment's file is read once."""
    wanted, thumbnails = sorted(filter(None, references)), dict[ThumbnailRef, bytes]()
    for path, in_segment in itertools.groupby(wanted, key=lambda reference: reference.path):
        stored = read_pictures(path).thumbnails
        thumbnails |= {reference: stored[reference.row] for reference in in_segment}
    return [reference and thumbnails[reference] for reference in references]


def segment_number_at(time_s: float, length_s: float) -> int:
    """Return the number of the segment that contains a time."""
    return math.floor((time_s + SAME_MOMENT_S) / length_s)


class FrameStream(Protocol):
    """What tracking needs of a video file or a live camera."""

    @property
    def rate(self) -> float:
        """The usual number of frames a second."""

    @property
    def read_s(self) -> float:
        """The time at which the frames ended, once they have."""

    @property
    def notices(self) -> Sequence[str]: ...

    def frames(self, may_skip_s: Callable[[], float], start_s: float) -> Iterator[Frame]: ...


@dataclass
class _SkipLimit:
    """Tells the decoder how far it may skip, as the current segment's tracker decides."""

    may_skip_s: Callable[[], float] = skip_nothing

    def __call__(self) -> float:
        return self.may_skip_s()


class _SegmentReader:
    """Divides one pass over a stream into segments, and holds the frame that starts the next one."""

    def __init__(self, stream: FrameStream, start_s: float) -> None:
        self._skip_limit = _SkipLimit()  # A method here would make a cycle, which keeps the video open after use.
        self._frames = stream.frames(self._skip_limit, start_s)
        self.next_frame = next(self._frames, None)

    def read_until(
        self, end_s: float, monitor: CameraMonitor, recorder: PictureRecorder | None, may_skip_s: Callable[[], float]
    ) -> Iterator[Frame]:
        self._skip_limit.may_skip_s, last_frame = may_skip_s, None
        while (frame := self.next_frame) and frame.time_s < end_s - SAME_MOMENT_S:
            monitor.add_frame(frame)
            if recorder:
                recorder.add_frame(frame)
            yield frame
            last_frame, self.next_frame = frame, next(self._frames, None)
        if last_frame:
            monitor.sample(last_frame, locate=True)


def track_segments(
    stream: FrameStream,
    start_s: float,
    length_s: float,
    follow: Callable[[FrameReader], Iterable[Track]],
    stabilise: bool,
    until_s: float = math.inf,
    make_recorder: Callable[[Frame], PictureRecorder] | None = None,
) -> Iterator[Callable[[], Segment]]:
    """Track a stream from `start_s` on. Each segment starts afresh, so that it comes out the same after a restart.

    Each yielded function finishes one segment. That takes a second on a busy road, so a live camera calls it on
    another thread. `make_recorder` is given each segment's first frame; without it no pictures are gathered.
    """
    reader = _SegmentReader(stream, start_s)
    while (first_frame := reader.next_frame) and first_frame.time_s < until_s - SAME_MOMENT_S:
        start_s = first_frame.time_s
        boundary_s = (segment_number_at(start_s, length_s) + 1) * length_s
        monitor = CameraMonitor(first_frame, stream.rate, stabilise)
        recorder = make_recorder(first_frame) if make_recorder else None
        tracks = list(follow(partial(reader.read_until, boundary_s, monitor, recorder)))
        postprocess = partial(postprocess_tracks, tracks, start_s, monitor.last_frame_s)
        if next_frame := reader.next_frame:
            monitor.advance_to(next_frame.time_s)
        end_s = next_frame.time_s if next_frame else stream.read_s
        yield partial(
            _finish_segment, start_s, end_s, not next_frame, list(stream.notices), monitor, recorder, postprocess
        )


def _finish_segment(
    start_s: float,
    end_s: float,
    is_last: bool,
    notices: list[str],
    monitor: CameraMonitor,
    recorder: PictureRecorder | None,
    postprocess: Callable[[], list[Track]],
) -> Segment:
    tracks = postprocess()
    arrays = monitor.samples, monitor.first, monitor.last, monitor.blob_finder.finish(tracks)
    return Segment(
        start_s, end_s, is_last, monitor.gaps, notices, tracks, *arrays, recorder.finish(tracks) if recorder else None
    )
