"""Reading videos: upright frames with true times."""

import itertools
import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.format import Flags

from tallycam.errors import FileError
from tallycam.media.capture_time import read_video_start
from tallycam.media.decoded_frame import DecodedFrame, FrameConverter
from tallycam.media.frame import Frame, skip_nothing
from tallycam.media.prefetch import prefetch_map
from tallycam.media.sources import check_file
from tallycam.progress import Progress, VideoTask, ignore_progress

MAX_FRAME_PIXELS = 8192 * 4608  # 8K, the most that a level of H.264, HEVC or AV1 allows. More would take over 1 GB.
SAME_MOMENT_S = 1e-6
# Each thread delays a request to skip frames by one frame. Their number is fixed, so results match between machines.
_THREADS, _LARGE_THREADS, _LARGE_PIXELS = 3, 8, 2_500_000
_HUGE_THREADS, _HUGE_PIXELS = 2, 13_000_000  # Each thread holds frames, and above 5K eight would take a gigabyte.
# From this size and bit rate on, the filter that hides block edges changes little and takes an eighth of the decoding.
_COARSE_PIXELS, _COARSE_BITS_PER_PIXEL = 1_900_000, 0.1
_BOUNDARY_FRAMES = 32  # This is more than the decoder and the prefetch queue hold together.
_SEEK_EARLY_S = 0.5  # An index is in decoding order, so a key frame may be shown later than it says.
_READ_AHEAD_PIXELS = 16_000_000
_TEXT_FORMATS = {"tty", "bin", "adf", "idf", "xbin"}  # FFmpeg would render these files' characters as a video.
_INDEXED_FORMATS = ("mov", "matroska")  # Seeking in other formats may land anywhere, so they are read from the start.
_RESYNC_BYTES = 2**16  # FFmpeg searches this far for the next packet before it gives up.
_MAX_LOST_FRAMES = 8  # Once more are lost, the frames that depend on them show vehicles that are not there.
_MAX_CORRUPT_S = 20.0  # Some streams have no key frames, and refresh their picture gradually.
_MAX_HELD_PACKETS = 2000  # since the last key frame, while packets are skipped
_DURATION_SLACK_S = 0.5  # Containers round their length, and sound may outlast the picture.


class Video:
    """A video file, which is read through `file` if that is given. `notices` says what went wrong in the latest pass.

    From each multiple of `segment_s` on, the same frames come whether the pass started there or earlier.
    `fps` is the true frame rate, in place of the file's. Frames keep their stored size, in which scenes are drawn,
    unless `square` pixels are asked for.
    """

    segment_s = math.inf
    is_for_shrinking = False  # Its large frames will only be used shrunk, so they may be decoded less finely.
    is_for_viewing = False  # Without an index, it skips to a start undecoded. A damaged file's times may then differ.

    def __init__(
        self,
        path: Path,
        progress: Progress = ignore_progress,
        task: str = "Reading",
        file: BinaryIO | None = None,
        *,
        fps: float | None = None,
        square: bool = False,
    ) -> None:
        if file is None:
            check_file(path)
        self.path, self._file = path, file
        self.notices: list[str] = []
        self.read_s = 0.0
        self._progress, self._task = progress, VideoTask(task, path)
        with self._open() as container:
            stream = self._picture_stream(container)
            pictures = self._decode(_read_packets(container, stream), stream)
            first, self.is_still = next(pictures, None), next(pictures, None) is None
            if first is None:
                causes = (
                    f"it is damaged or cut short, or has frames of more than {MAX_FRAME_PIXELS // 10**6} megapixels"
                )
                raise FileError(path, f"holds no picture that can be decoded; {causes}")
            self.states_rate, self.rate, self.time_scale = _read_rates(container, stream, fps)
            declared_s = _declared_duration_s(container, stream)
            self.duration_s = declared_s and declared_s * self.time_scale
            self.taken_at = read_video_start(path, stream.metadata | container.metadata, self.duration_s)
            self._converter = FrameConverter(first, stream.codec_context.name, stream.sample_aspect_ratio, square)
            self._has_pts = first.pts is not None and container.format.name != "avi"
            self._first_stamp = first.pts if self._has_pts else first.dts
            self._first_pts = first.pts if container.format.name.startswith(_INDEXED_FORMATS) else None
        self.bounds = self._converter.bounds
        self.can_seek = self._first_pts is not None

    def frames(self, may_skip_s: Callable[[], float] = skip_nothing, start_s: float = 0.0) -> Generator[Frame]:
        """Frames in order from `start_s` on, decoded on other threads. The video's first is at 0 s."""
        self.notices = []
        pixels = self.bounds.width * self.bounds.height
        depth = min(16, max(2, _READ_AHEAD_PIXELS // pixels))
        with self._open() as container:
            # Threads and the reading ahead are sized for the first frame, so far larger ones count as damaged.
            stream = self._picture_stream(container, min(max(4 * pixels, _HUGE_PIXELS), MAX_FRAME_PIXELS))
            threads = _HUGE_THREADS if pixels > _HUGE_PIXELS else _LARGE_THREADS if pixels > _LARGE_PIXELS else _THREADS
            stream.thread_type, stream.thread_count = "AUTO", threads
            if self.is_for_shrinking and pixels >= _COARSE_PIXELS and self._has_high_bit_rate(container):
                stream.codec_context.options |= {"skip_loop_filter": "all"}
            packets = _read_packets(container, stream)
            clock = _TimestampClock(1 / self.rate, self._has_pts, self.time_scale)
            if start_s > _SEEK_EARLY_S and self._first_pts is not None and stream.time_base:
                tick_s = float(stream.time_base) * self.time_scale
                clock.origin_s = float(self._first_pts * stream.time_base) * self.time_scale
                with suppress(av.FFmpegError):  # With a damaged index it is read from the start.
                    container.seek(self._first_pts + int((start_s - _SEEK_EARLY_S) / tick_s), stream=stream)
            elif start_s > _SEEK_EARLY_S and self.is_for_viewing:
                if self._first_stamp is not None and stream.time_base:
                    clock.origin_s = float(self._first_stamp * stream.time_base) * self.time_scale
                packets = _skip_packets(packets, clock, start_s - _SEEK_EARLY_S)
            pictures = self._decode(packets, stream)
            boundaries = _SegmentBoundaries(self.segment_s, self.rate, depth)

            def next_frame(skip_s: float) -> Frame | None:
                near_boundary = boundaries.advance(clock.time_s)
                # Frames that no other depends on need not be decoded. They usually come singly.
                skip = self._has_pts and skip_s * self.rate >= 1.5
                skip = skip and not near_boundary and not self._near_end(clock.time_s)
                stream.codec_context.skip_frame = "NONREF" if skip else "DEFAULT"
                picture = next(pictures, None)
                return None if picture is None else DecodedFrame(picture, clock.read(picture), self._converter)

            with closing(prefetch_map(next_frame, (may_skip_s() for _ in itertools.count()), depth)) as decoded:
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

    def _has_high_bit_rate(self, container: InputContainer) -> bool:
        return (container.bit_rate or 0) >= _COARSE_BITS_PER_PIXEL * self.bounds.width * self.bounds.height * self.rate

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

    def _picture_stream(self, container: InputContainer, max_pixels: int | None = None) -> av.VideoStream:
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
        # The container may state another size than the frames have, and its own limit does not reach the decoder.
        stream.codec_context.options = {"max_pixels": str(max_pixels or MAX_FRAME_PIXELS)}
        return stream

    def _decode(self, packets: Iterator[Any], stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        """After lost frames, pictures are left out until the next key frame, so that their time counts as missing."""
        max_gap_s = _MAX_LOST_FRAMES / float(stream.guessed_rate or 25)
        is_damaged, last_s, corrupt_until_s = False, math.inf, -math.inf
        for packet in packets:
            try:
                pictures = [] if packet is None else stream.decode(packet)
                damaged = packet is None or packet.is_corrupt or any(picture.is_corrupt for picture in pictures)
            except av.FFmpegError:
                pictures, damaged = [], True
            if damaged:
                self.notices = [f"{self.path.name}: damaged or cut short in places; the rest was read"]
            is_damaged |= damaged
            for picture in pictures:
                time_s = picture.time or 0.0
                if picture.key_frame and not picture.is_corrupt:
                    is_damaged, corrupt_until_s = damaged, -math.inf
                elif is_damaged and time_s - last_s > max_gap_s:
                    corrupt_until_s = time_s + _MAX_CORRUPT_S
                last_s = time_s
                if time_s >= corrupt_until_s:
                    yield picture


def _read_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[Any]:
    """The stream's packets, with None for each damaged place, and last one that drains the decoder."""
    failures = 0
    while failures <= (container.size or 0) // _RESYNC_BYTES + 1:
        try:
            for packet in container.demux(stream):
                failures = 0
                yield packet
            return
        except (av.BlockingIOError, av.InvalidDataError):  # The next attempt searches on for the end of the damage.
            failures += 1
            yield None
        except av.FFmpegError:
            yield None
            break
    end = av.Packet()
    if stream.time_base:
        end.time_base = stream.time_base
    yield end


def _skip_packets(packets: Iterator[Any], clock: "_TimestampClock", until_s: float) -> Iterator[Any]:
    """Skip to the last key frame before a time, and set the clock to just before that frame."""
    held, before_key = list[Any](), vars(clock).copy()
    for packet in packets:
        if packet and packet.is_keyframe:
            held, before_key = [], vars(clock).copy()
        held.append(packet)
        if (packet and packet.size and clock.read(packet) >= until_s) or len(held) > _MAX_HELD_PACKETS:
            break
    vars(clock).update(before_key)
    return itertools.chain(held, packets)


def _read_rates(container: InputContainer, stream: av.VideoStream, fps: float | None) -> tuple[bool, float, float]:
    """Return whether the file states its frame rate, the rate to use, and the true length of a second in FFmpeg."""
    guessed_rate, name = float(stream.guessed_rate or stream.average_rate or 25), container.format.name
    if Flags.no_timestamps in Flags(container.format.flags) or name.endswith(("_pipe", "mpjpeg")):
        codec_rate = stream.codec_context.framerate  # A raw stream has no container, and FFmpeg assumes 25.
        rate = fps or float(codec_rate or guessed_rate)
        return bool(codec_rate), rate, guessed_rate / rate
    return True, fps or guessed_rate, float(stream.average_rate or guessed_rate) / fps if fps else 1.0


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
        is_only_stream = len(container.streams) == 1
        return container.duration / av.time_base - start_s if container.duration and is_only_stream else None
    return hours * 3600 + minutes * 60 + seconds - start_s


class _SegmentBoundaries:
    """Finds the frames near a segment's start. None is skipped there, since a pass that starts there skips none."""

    def __init__(self, segment_s: float, rate: float, frames_after: int) -> None:
        self._segment_s, self._rate, self._frames_after = segment_s, rate, frames_after
        self._segment, self._frames_in_segment = 0.0, 0

    def advance(self, time_s: float) -> bool:
        """Count one more frame, and return whether it is near a boundary."""
        segment, offset_s = divmod(max(time_s, 0) + SAME_MOMENT_S, self._segment_s)
        self._frames_in_segment = self._frames_in_segment + 1 if segment == self._segment else 0
        self._segment = segment
        is_just_after = segment > 0 and self._frames_in_segment < self._frames_after
        return is_just_after or (self._segment_s - offset_s) * self._rate < _BOUNDARY_FRAMES


class _TimestampClock:
    """Turns timestamps that may start anywhere, restart or be missing into rising seconds from 0."""

    def __init__(self, step_s: float, use_pts: bool, time_scale: float) -> None:
        self._step_s, self._use_pts, self._time_scale = step_s, use_pts, time_scale
        self.origin_s: float | None = None
        self.time_s = -step_s
        self.end_s = 0.0

    def read(self, picture: "av.VideoFrame | av.Packet[Any]") -> float:
        stamp = picture.pts if self._use_pts else picture.dts
        expected_s, frame_duration_s = self.time_s + self._step_s, 0.0
        if stamp is None or picture.time_base is None:
            self.time_s = expected_s
        else:
            stamp_s = float(stamp * picture.time_base) * self._time_scale
            frame_duration_s = float((picture.duration or 0) * picture.time_base) * self._time_scale
            if self.origin_s is None or stamp_s - self.origin_s < self.time_s - 1:
                self.origin_s = stamp_s - expected_s
            self.time_s = max(stamp_s - self.origin_s, self.time_s + self._step_s / 100)
        self.end_s = self.time_s + max(frame_duration_s, self._step_s)
        return self.time_s
