"""Reading videos: upright frames with true times."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter

from tallycam.boxes import Pixels, Region
from tallycam.errors import FileError
from tallycam.media.ahead import ahead
from tallycam.media.frame import Frame, every_frame, resized
from tallycam.media.sources import check_file
from tallycam.progress import Progress, silent

MAX_FRAME_PIXELS = 8192 * 8192
SAME_MOMENT_S = 1e-6
# Each thread delays a wish to skip frames by one frame, so results would differ between machines if their number did.
_THREADS, _LARGE_THREADS, _LARGE_PIXELS = 3, 8, 2_500_000
_SEAM_FRAMES = 32  # more than a decoder and the reading ahead hold
_SEEK_EARLY_S = 0.5  # An index is in decoding order, so a key frame may be shown later than it says.
_READ_AHEAD_PIXELS = 16_000_000
_TEXT_FORMATS = {"tty", "bin", "adf", "idf", "xbin"}  # FFmpeg would draw these files' characters as a film.
_LUMA_FIRST = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}
_INDEXED = ("mov", "matroska")  # Seeking in other formats may land anywhere, so they are read from the start.
_DURATION_SLACK_S = 0.5  # Containers round their length, and sound may outlast the picture.


class Video:
    """A video file, which is read through `file` if that is given. `notices` says what went wrong in the latest pass.

    From each multiple of `seam_s` on, the same frames come whether the pass started there or earlier.
    """

    seam_s = math.inf

    def __init__(
        self, path: Path, progress: Progress = silent, task: str = "Reading", file: BinaryIO | None = None
    ) -> None:
        if file is None:
            check_file(path)
        self.path, self._file = path, file
        self.notices: list[str] = []
        self.read_s = 0.0
        self._progress, self._task = progress, f"{task} {path.name}"
        with self._open() as container:
            stream = self._picture_stream(container)
            self.rate = float(stream.guessed_rate or stream.average_rate or 25)
            self.duration_s = _declared_duration_s(container, stream)
            self.taken_at = _creation_time(container)
            pictures = self._decode(container, stream)
            first, self.is_still = next(pictures, None), next(pictures, None) is None
            if first is None:
                raise FileError(path, "holds no picture that can be decoded; it is damaged or cut short")
            self._converter = Converter(first, stream.codec_context.name)
            self._codec_dates_frames = first.pts is not None and container.format.name != "avi"
            self._first_pts = first.pts if container.format.name.startswith(_INDEXED) else None
        self.bounds = self._converter.bounds
        self.can_seek = self._first_pts is not None

    def frames(self, may_skip_s: Callable[[], float] = every_frame, start_s: float = 0.0) -> Iterator[Frame]:
        """Frames in order from `start_s` on, decoded on other threads. The video's first is at 0 s."""
        self.notices = []
        pixels = self.bounds.width * self.bounds.height
        depth = min(16, max(2, _READ_AHEAD_PIXELS // pixels))
        with self._open() as container:
            stream = self._picture_stream(container)
            stream.thread_type, stream.thread_count = "AUTO", _LARGE_THREADS if pixels > _LARGE_PIXELS else _THREADS
            pictures = self._decode(container, stream)
            clock = _Clock(1 / self.rate, self._codec_dates_frames)
            if start_s > _SEEK_EARLY_S and self._first_pts is not None and stream.time_base:
                clock.origin_s = float(self._first_pts * stream.time_base)
                with suppress(av.FFmpegError):  # With a damaged index it is read from the start.
                    container.seek(self._first_pts + int((start_s - _SEEK_EARLY_S) / stream.time_base), stream=stream)
            seams, since_seam = 0.0, 0

            def next_frame(skip_s: float) -> Frame | None:
                nonlocal seams, since_seam
                passed, into_s = divmod(max(clock.time_s, 0) + SAME_MOMENT_S, self.seam_s)
                seams, since_seam = passed, since_seam + 1 if passed == seams else 0
                at_seam = (seams and since_seam < depth) or (self.seam_s - into_s) * self.rate < _SEAM_FRAMES
                # Frames that no other depends on need not be decoded. They usually come singly.
                skip = self._codec_dates_frames and skip_s * self.rate >= 1.5
                skip = skip and not at_seam and not self._near_end(clock.time_s)
                stream.codec_context.skip_frame = "NONREF" if skip else "DEFAULT"
                picture = next(pictures, None)
                return None if picture is None else DecodedFrame(picture, clock.read(picture), self._converter)

            with closing(ahead(next_frame, (may_skip_s() for _ in itertools.count()), depth)) as decoded:
                for frame in decoded:
                    if frame is None:
                        break
                    self._progress(self._task, frame.time_s, self.duration_s)
                    if frame.time_s >= start_s - SAME_MOMENT_S:
                        yield frame
        self.read_s = clock.end_s
        self._progress(self._task, self.read_s, self.read_s)
        if self.duration_s and self.read_s < self.duration_s - _DURATION_SLACK_S - 2 / self.rate:
            self.notices = [f"{self.path.name}: cut short; read {self.read_s:.1f} s of {self.duration_s:.1f} s"]

    def _near_end(self, time_s: float) -> bool:
        return self.duration_s is not None and time_s > self.duration_s - _DURATION_SLACK_S

    def _open(self) -> InputContainer:
        try:
            # A playlist must not make FFmpeg open a connection, nor a colon in a name pick a protocol.
            options = {"protocol_whitelist": "file", "pattern_type": "none"}
            limit = {"max_pixels": str(MAX_FRAME_PIXELS)}
            if self._file:
                self._file.seek(0)
            return av.open(
                self._file or f"file:{self.path}",
                "r",
                container_options=options,
                options=limit,
                metadata_errors="ignore",
            )
        except av.FFmpegError as error:
            reason = "is not a photo or video that can be read; if it is a recording, it was cut short before its index"
            raise FileError(self.path, reason) from error

    def _picture_stream(self, container: InputContainer) -> av.VideoStream:
        stream = container.streams.best("video")
        if (
            not isinstance(stream, av.VideoStream)
            or stream.disposition & stream.disposition.attached_pic
            or container.format.name in _TEXT_FORMATS
            or stream.codec_context is None
        ):
            raise FileError(self.path, "holds no photo or video")
        if stream.width * stream.height > MAX_FRAME_PIXELS:
            raise FileError(self.path, f"has frames of more than {MAX_FRAME_PIXELS // 10**6} megapixels")
        return stream

    def _decode(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        for packet in _packets(container, stream):
            try:
                pictures = stream.decode(packet)
                damaged = bool(packet is not None and packet.is_corrupt) or any(one.is_corrupt for one in pictures)
            except av.FFmpegError:
                pictures, damaged = [], True
            if damaged:
                self.notices = [f"{self.path.name}: damaged or cut short in places; the rest was read"]
            yield from pictures


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[Any]:
    """The stream's packets as far as they can be read, ending with one that drains the decoder."""
    try:
        yield from container.demux(stream)
    except av.FFmpegError:
        end = av.Packet()
        end.is_corrupt = True
        if stream.time_base:
            end.time_base = stream.time_base
        yield end


def _declared_duration_s(container: InputContainer, stream: av.VideoStream) -> float | None:
    if container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)  # FFmpeg shrinks `duration` to fit what is left of a cut file.
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # Matroska gives each stream's end as a tag, and its own end rather than its length.
    start_s = float((stream.start_time or 0) * (stream.time_base or 0))
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except (KeyError, ValueError):
        alone = len(container.streams) == 1
        return container.duration / av.time_base - start_s if container.duration and alone else None
    return hours * 3600 + minutes * 60 + seconds - start_s


def _creation_time(container: InputContainer) -> datetime | None:
    try:
        return datetime.fromisoformat(container.metadata.get("creation_time", ""))
    except ValueError:
        return None


class _Clock:
    """Turns timestamps that may start anywhere, restart or be missing into rising seconds from 0."""

    def __init__(self, step_s: float, use_pts: bool) -> None:
        self._step_s, self._use_pts = step_s, use_pts
        self.origin_s: float | None = None
        self.time_s = -step_s
        self.end_s = 0.0

    def read(self, picture: av.VideoFrame) -> float:
        stamp = picture.pts if self._use_pts else picture.dts
        expected_s = self.time_s + self._step_s
        if stamp is None or picture.time_base is None:
            self.time_s = expected_s
        else:
            stamp_s = float(stamp * picture.time_base)
            if self.origin_s is None or stamp_s - self.origin_s < self.time_s - 1:
                self.origin_s = stamp_s - expected_s
            self.time_s = max(stamp_s - self.origin_s, self.time_s + self._step_s / 100)
        shown_s = float(picture.duration * picture.time_base) if picture.duration and picture.time_base else 0.0
        self.end_s = self.time_s + max(shown_s, self._step_s)
        return self.time_s


class Converter:
    """Brings a video's pictures upright, at the size of its first."""

    def __init__(self, first: av.VideoFrame, codec: str) -> None:
        self._size = (first.width, first.height)
        self._reformatter, self._turn = VideoReformatter(), threading.Lock()
        cosine, sine = math.cos(math.radians(first.rotation)), math.sin(math.radians(first.rotation))
        a, b, c, d = cosine, -sine, sine, cosine
        # Only the matrix shows a mirroring, but PyAV crashes on the side data of a PNG's colour profile.
        if "png" not in codec and (matrix := first.side_data.get("DISPLAYMATRIX")):
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transpose = abs(b) > abs(a)
        mirror, flip = (c < 0, b < 0) if self._transpose else (a < 0, d < 0)
        self._flip_code = {(True, True): -1, (True, False): 1, (False, True): 0}.get((mirror, flip))
        self.bounds = Region(0, 0, *(self._size[::-1] if self._transpose else self._size))

    def colour(self, picture: av.VideoFrame) -> Pixels:
        with self._turn:
            return self._upright(self._reformatter.reformat(picture, *self._size, "bgr24", threads=1).to_ndarray())

    def shrunk_colour(self, picture: av.VideoFrame, region: Region, size: tuple[int, int]) -> Pixels | None:
        """Cut and shrink each plane first, so that only the pixels that are used are converted."""
        plain = picture.format.name == "yuv420p" and picture.color_range != ColorRange.JPEG
        if (
            not plain
            or (picture.width, picture.height) != self._size
            or size[0] >= region.width
            or any(side % 2 for side in size)
        ):
            return None
        luma, *chroma = (self._plane(picture, index) for index in range(3))
        half = Region(*(edge // 2 for edge in region))
        both = cv2.merge([resized(half.cut(plane), size[0] // 2, size[1] // 2) for plane in chroma])
        return cv2.cvtColorTwoPlane(resized(region.cut(luma), *size), both, cv2.COLOR_YUV2BGR_NV12)

    def luma(self, picture: av.VideoFrame) -> Pixels | None:
        """The brightness plane as it is stored, where that needs no conversion."""
        if picture.format.name not in _LUMA_FIRST or (picture.width, picture.height) != self._size:
            return None
        return self._plane(picture, 0)

    def _plane(self, picture: av.VideoFrame, index: int) -> Pixels:
        plane: Any = picture.planes[index]
        return self._upright(np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width])

    def _upright(self, pixels: Pixels) -> Pixels:
        if self._transpose:
            pixels = cv2.transpose(pixels)
        return pixels if self._flip_code is None else cv2.flip(pixels, self._flip_code)


class DecodedFrame(Frame):
    """Converts its pixels only when asked: most frames are never needed in colour."""

    def __init__(self, picture: av.VideoFrame, time_s: float, converter: Converter) -> None:
        self._picture, self._converter = picture, converter
        self.time_s = time_s
        self.bounds = converter.bounds

    @cached_property
    def pixels(self) -> Pixels:  # type: ignore[override]
        return self._converter.colour(self._picture)

    @cached_property
    def grey(self) -> Pixels:
        luma = self._converter.luma(self._picture)
        return super().grey if luma is None else luma

    def view(self, region: Region, size: tuple[int, int]) -> Pixels:
        pixels = self._converter.shrunk_colour(self._picture, region, size)
        return super().view(region, size) if pixels is None else pixels
