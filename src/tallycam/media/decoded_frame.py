"""From FFmpeg's pictures to upright frames."""

import math
import threading
from fractions import Fraction
from functools import cached_property
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from tallycam.boxes import Pixels, Region
from tallycam.media.frame import Frame, Pyramid, resize

_YUV_420 = {"yuv420p", "yuvj420p"}
_LUMA_FIRST = {*_YUV_420, "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}
_MAX_PIXEL_ASPECT = 4  # No recorder goes further, so a larger ratio is damage.


class FrameConverter:
    """Turns a video's pictures upright, at the size of the first one.

    `aspect` is a stored pixel's width over its height. With `square`, the picture is resized to square pixels.
    """

    def __init__(self, first: av.VideoFrame, codec: str, aspect: Fraction | None, square: bool = False) -> None:
        ratio = float(aspect) if aspect and 1 / _MAX_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT else 1.0
        self._size = (first.width, first.height)
        if square:
            self._size, ratio = (round(first.width * ratio**0.5), round(first.height / ratio**0.5)), 1.0
        self._reformatter, self._lock = VideoReformatter(), threading.Lock()
        cosine, sine = math.cos(math.radians(first.rotation)), math.sin(math.radians(first.rotation))
        a, b, c, d = cosine, -sine, sine, cosine
        # Only the matrix shows a mirroring, but PyAV crashes on the side data of a PNG's colour profile.
        if "png" not in codec and (matrix := first.side_data.get("DISPLAYMATRIX")):
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transpose = abs(b) > abs(a)
        mirror, flip = (c < 0, b < 0) if self._transpose else (a < 0, d < 0)
        self._flip_code = {(True, True): -1, (True, False): 1, (False, True): 0}.get((mirror, flip))
        self.bounds = Region(0, 0, *(self._size[::-1] if self._transpose else self._size))
        self.pixel_aspect = 1 / ratio if self._transpose else ratio

    def to_bgr(self, picture: av.VideoFrame) -> Pixels:
        with self._lock:
            return self._orient(self._reformatter.reformat(picture, *self._size, "bgr24", threads=1).to_ndarray())

    def to_scaled_bgr(self, picture: av.VideoFrame, luma: Pyramid, region: Region, size: tuple[int, int]) -> Pixels:
        """Crop and shrink each plane before converting it, which is faster."""
        half, half_size = Region(*(edge // 2 for edge in region)), (size[0] // 2, size[1] // 2)
        small_luma = luma.crop_and_resize(region, size)
        chroma = cv2.merge([_shrink_chroma(half.crop(self._plane(picture, index)), half_size) for index in (1, 2)])
        if picture.format.name == "yuvj420p" or picture.color_range == ColorRange.JPEG:
            # OpenCV expects the narrower range of broadcast video.
            small_luma = cv2.convertScaleAbs(small_luma, alpha=219 / 255, beta=16)
            chroma = cv2.convertScaleAbs(chroma, alpha=224 / 255, beta=128 * 31 / 255)
        return cv2.cvtColorTwoPlane(small_luma, chroma, cv2.COLOR_YUV2BGR_NV12)

    def can_scale_planes(self, picture: av.VideoFrame, region: Region, size: tuple[int, int]) -> bool:
        is_stored_plainly = picture.format.name in _YUV_420 and (picture.width, picture.height) == self._size
        is_smaller = size[0] <= region.width and size != self.bounds[2:]
        return is_stored_plainly and is_smaller and not any(side % 2 for side in size)

    def luma(self, picture: av.VideoFrame) -> Pixels | None:
        """The brightness plane as it is stored, where that needs no conversion."""
        if picture.format.name not in _LUMA_FIRST or (picture.width, picture.height) != self._size:
            return None
        return self._plane(picture, 0)

    def _plane(self, picture: av.VideoFrame, index: int) -> Pixels:
        plane: Any = picture.planes[index]
        return self._orient(np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width])

    def _orient(self, pixels: Pixels) -> Pixels:
        if self._transpose:
            pixels = cv2.transpose(pixels)
        return pixels if self._flip_code is None else cv2.flip(pixels, self._flip_code)


def _shrink_chroma(plane: Pixels, size: tuple[int, int]) -> Pixels:
    """Colour has little fine detail, so a far smaller copy needs no filtering, which would triple its cost."""
    return cv2.resize(plane, size) if plane.shape[1] > 5 * size[0] else resize(plane, *size)


class DecodedFrame(Frame):
    """Converts its pixels only when asked: most frames are never needed in colour."""

    def __init__(self, picture: av.VideoFrame, time_s: float, converter: FrameConverter) -> None:
        self._picture, self._converter = picture, converter
        self.time_s = time_s
        self.bounds, self.pixel_aspect = converter.bounds, converter.pixel_aspect

    @cached_property
    def pixels(self) -> Pixels:  # type: ignore[override]
        return self._converter.to_bgr(self._picture)

    @cached_property
    def grey(self) -> Pixels:
        luma = self._converter.luma(self._picture)
        return super().grey if luma is None else luma

    def crop_and_resize(self, region: Region, size: tuple[int, int]) -> Pixels:
        if self._converter.can_scale_planes(self._picture, region, size):
            return self._converter.to_scaled_bgr(self._picture, self._grey_pyramid, region, size)
        return super().crop_and_resize(region, size)
