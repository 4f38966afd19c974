"""A sharp picture of the road for reports, in which no face or number plate can be read."""

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, Region, sizes
from tallycam.media.frame import Frame, resize
from tallycam.tracking.detector import Detector
from tallycam.tracking.single_image import detect_in_image
from tallycam.traffic.tracks.blobs import median_image
from tallycam.traffic.tracks.preview import scaled_size

_EVERY_SEGMENTS = 20
_MAX_SIDE_PX = 1280
_STILLS = 7  # A road user that stays in one place for fewer than half of them vanishes from their median.
_MARGIN = 0.1  # in box sizes
MAX_SPAN_S = 21.0  # Longer removes more of a queue, but a swaying camera blurs the picture more.
# A box is left with this many pixels along its longer side, which gives a plate or a face about five.
_OBSCURED_PX = 20
# The score that a box needs, by its share of the picture's width. A large road user is found with ease, whereas faint
# large boxes are often on the road itself.
_MIN_SCORES = ((0.1, 0.3, 0.5), (0.0, 0.15, 0.5))


def has_site_picture(segment_number: int) -> bool:
    """A video gets one now and then, so that a report can choose one in daylight."""
    return segment_number % _EVERY_SEGMENTS == 0


class SitePictureMaker:
    """Takes the median of some frames of a segment, and obscures the road users that stood still in it."""

    def __init__(self, detector: Detector, start_s: float, length_s: float) -> None:
        self._detector, self._due_s, self._step_s = detector, start_s, min(length_s, MAX_SPAN_S) / _STILLS
        self._stills: list[Pixels] = []

    def add_frame(self, frame: Frame) -> None:
        if frame.time_s >= self._due_s and len(self._stills) < _STILLS:
            size = scaled_size(frame.bounds, min(1, _MAX_SIDE_PX / max(frame.bounds[2:])))
            self._stills.append(frame.crop_and_resize(frame.bounds, size))
            # After a gap in the video, stills from one moment would keep every passing road user in the median.
            self._due_s = max(self._due_s + self._step_s, frame.time_s + self._step_s / 2)

    def finish(self) -> bytes:
        """Return a JPEG file."""
        picture = np.array(median_image(self._stills))
        detections = detect_in_image(self._detector, Frame(picture))
        shares = sizes(detections.xyxy).max(axis=1) / max(picture.shape)
        for box in detections.xyxy[detections.score >= np.interp(shares, *_MIN_SCORES)]:
            _obscure(picture, box)
        return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 88))[1].tobytes()


def _obscure(picture: Pixels, xyxy: Floats) -> None:
    margin = _MARGIN * np.tile(xyxy[2:] - xyxy[:2], 2) * (-1, -1, 1, 1)
    region = Region(*(xyxy + margin).round().clip(0, picture.shape[1::-1] * 2).astype(int).tolist())
    if max(region.width, region.height) > _OBSCURED_PX and min(region.width, region.height) > 0:
        part, scale = region.crop(picture), _OBSCURED_PX / max(region.width, region.height)
        coarse = resize(part, round(region.width * scale), round(region.height * scale))
        part[:] = cv2.resize(coarse, (region.width, region.height), interpolation=cv2.INTER_LINEAR)
