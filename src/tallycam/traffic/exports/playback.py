"""A study's video for a browser: short pieces of H.264 on the study's timeline, whatever the files' own format."""

import io
import itertools
import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import UTC
from fractions import Fraction

import av
import cv2
import numpy as np

from tallycam.boxes import Pixels
from tallycam.errors import NotFoundError
from tallycam.media.frame import Frame
from tallycam.traffic.events.intervals import QUARTER_S
from tallycam.traffic.tracks.merge import MergedTracks
from tallycam.traffic.tracks.preview import scaled_size
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA
from tallycam.traffic.tracks.timeline import Timeline, TimelineVideo

PIECE_S = 4  # A longer piece takes longer to start, and a shorter one has more key frames.
_RATE = 25
_SIDE_PX = 960
_GAP_LEVEL = 48
_ENCODER_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "27"}
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof+frag_keyframe"}  # as Media Source Extensions need it


def describe_clock(timeline: Timeline) -> list[tuple[float, float]]:
    """Pair the start, and each change of the clocks, with the wall clock's seconds since 1970. Empty without a date."""
    if timeline.origin is None:
        return []
    quarters_s = np.arange(-timeline.origin.timestamp() % QUARTER_S, timeline.end_s, QUARTER_S).tolist()
    moments = ((time_s, moment) for time_s in (0.0, *quarters_s) if (moment := timeline.to_datetime(time_s)))
    changes = (next(run) for _, run in itertools.groupby(moments, key=lambda pair: pair[1].utcoffset()))
    return [(time_s, moment.replace(tzinfo=UTC).timestamp()) for time_s, moment in changes]


@dataclass
class _OpenVideo:
    video: TimelineVideo
    frames: Generator[Frame]
    shown: Frame | None
    following: Frame | None
    time_s: float  # in the video

    def frame_at(self, time_s: float) -> Frame | None:
        while self.following and (self.shown is None or self.following.time_s <= time_s + 0.5 / _RATE):
            self.shown, self.following = self.following, next(self.frames, None)
        self.time_s = time_s
        return self.shown


class Playback:
    """Pieces show the scene's view, so that lines and clicks are in the scene's pixels even if the camera has moved.

    The file stays open after a piece, since the next one is usually asked for, and seeking is slow in some formats.
    """

    def __init__(self, footage: MergedTracks) -> None:
        self._footage, bounds = footage, footage.bounds
        self._size = scaled_size(bounds, min(1, _SIDE_PX / max(bounds.width, bounds.height)))
        self._open: _OpenVideo | None = None

    def encode_piece(self, number: int) -> bytes:
        """Return an MP4 of the `PIECE_S` seconds from `number * PIECE_S` on. Times without video are grey."""
        if number >= math.ceil(self._footage.timeline.end_s / PIECE_S):
            raise NotFoundError("The study's video ends before that time.")
        file = io.BytesIO()
        with av.open(file, "w", "mp4", container_options=_FRAGMENTED) as container:
            stream = container.add_stream("libx264", _RATE, dict(_ENCODER_OPTIONS))
            (stream.width, stream.height), stream.pix_fmt = self._size, "yuv420p"
            for index, pixels in enumerate(self._pictures(number * PIECE_S)):
                planes = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420), np.uint8)
                picture = av.VideoFrame.from_ndarray(planes, "yuv420p")
                picture.pts, picture.time_base = index, Fraction(1, _RATE)
                container.mux(stream.encode(picture))
            container.mux(stream.encode())
        return file.getvalue()

    def close(self) -> None:
        if self._open:
            self._open.frames.close()
            self._open = None

    def _pictures(self, start_s: float) -> Iterator[Pixels]:
        times_s = start_s + np.arange(PIECE_S * _RATE) / _RATE
        is_covered = np.ravel(self._footage.covered_s).searchsorted(times_s, "right") % 2 == 1
        frames = (
            (time_s, self._frame_at(time_s) if has_video else None)
            for time_s, has_video in zip(times_s.tolist(), is_covered, strict=True)
        )
        for frame, repeats in itertools.groupby(frames, key=lambda pair: pair[1]):
            pixels = None
            for time_s, _ in repeats:
                pixels = self._draw(frame, time_s) if pixels is None else pixels
                yield pixels

    def _frame_at(self, time_s: float) -> Frame | None:
        video = self._footage.timeline.video_at(time_s)
        video_s = max(0.0, time_s - video.start_s)
        if not (self._open and self._open.video is video and 0 <= video_s - self._open.time_s <= PIECE_S):
            self.close()
            reader = self._footage.videos[video.path].video.open()
            reader.is_for_viewing = True
            frames = reader.frames(lambda: 1 / _RATE, max(0.0, video_s - 1 / reader.rate))
            self._open = _OpenVideo(video, frames, None, next(frames, None), video_s)
        return self._open.frame_at(video_s)

    def _draw(self, frame: Frame | None, time_s: float) -> Pixels:
        if frame is None:
            return np.full((*self._size[::-1], 3), _GAP_LEVEL, np.uint8)
        pixels = frame.crop_and_resize(frame.bounds, self._size)
        if self._footage.camera_path is FIXED_CAMERA:
            return pixels
        return self._footage.camera_path.at(time_s).warp(pixels, frame.bounds)
