"""A small copy of each segment's video, from which proof strips are drawn for any line without a second decoding."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from tallycam.boxes import Floats, Pixels, Region
from tallycam.media.frame import Frame

MAX_RATE = 15  # frames a second
_SIDE_PX = 240  # The mean side. It is too small to show a plate or a face, and a minute takes under a megabyte.
_ENCODER_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "qp": "37", "x264-params": "chroma-qp-offset=-6"}


class Preview(NamedTuple):
    video: bytes  # raw H.264
    time_s: Floats  # of each frame

    def frames(self, size: tuple[int, int]) -> Iterator[Pixels]:
        """Decode the frames at the given width and height."""
        decoder, reformatter = av.CodecContext.create("h264", "r"), VideoReformatter()
        decoder.thread_count = 1
        for packet in (*decoder.parse(self.video), *decoder.parse(), None):
            for picture in decoder.decode(packet):
                yield reformatter.reformat(picture, *size, "bgr24", interpolation="AREA", threads=1).to_ndarray()


def preview_scale(bounds: Region) -> float:
    return min(1.0, _SIDE_PX / math.sqrt(bounds.width * bounds.height))


def scaled_size(bounds: Region, scale: float) -> tuple[int, int]:
    """Return an even width and height, since colour is stored for 2 x 2 pixels."""
    return 2 * max(1, round(bounds.width * scale / 2)), 2 * max(1, round(bounds.height * scale / 2))


class PreviewEncoder:
    def __init__(self, bounds: Region) -> None:
        self._size = scaled_size(bounds, preview_scale(bounds))
        self._encoder = encoder = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height = self._size
        encoder.pix_fmt, encoder.time_base, encoder.options = "yuv420p", Fraction(1, MAX_RATE), dict(_ENCODER_OPTIONS)
        encoder.thread_count, encoder.gop_size = 1, 2**20  # It is only ever read from its start.
        self._packets: list[bytes] = []
        self._times_s: list[float] = []

    def add_frame(self, frame: Frame) -> None:
        if self._times_s and frame.time_s - self._times_s[-1] < 0.95 / MAX_RATE:
            return
        planes = cv2.cvtColor(frame.crop_and_resize(frame.bounds, self._size), cv2.COLOR_BGR2YUV_I420)
        picture = av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), "yuv420p")
        picture.pts = len(self._times_s)
        self._packets += map(bytes, self._encoder.encode(picture))
        self._times_s.append(frame.time_s)

    def finish(self) -> Preview:
        return Preview(b"".join([*self._packets, *map(bytes, self._encoder.encode())]), np.array(self._times_s))
