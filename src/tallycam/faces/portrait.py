"""Choosing the main face of a portrait or a short clip, and checking its quality."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Floats, Pixels, centres
from tallycam.errors import FileError
from tallycam.faces.align import FACE_PX, without_margin
from tallycam.faces.detector import FaceDetector
from tallycam.faces.tracks import FaceTrack, FaceTracker
from tallycam.faces.view import FaceSample, estimate_yaw
from tallycam.media.frame import MediaSource
from tallycam.media.photo import Photo, read_photo

WORKING_PIXELS = 3_200_000  # A portrait is first read at this size, which a 12-megapixel one reaches by halving.
_MIN_FACE_PX = 28
# Sharp portraits of any skin tone reach 0.5. Below the lower value, true matches fail and strangers' rise.
_TOO_BLURRED, _BLURRED = 0.32, 0.45
_SECOND_FACE_SHARE = 0.75  # A second face this prominent makes it unclear whose portrait this is.


class SeveralFacesError(FileError):
    """It is unclear whose portrait this is."""


@dataclass(frozen=True)
class Portrait:
    views: list[FaceSample]  # best first; several only from a clip

    @property
    def crops(self) -> Pixels:
        return np.array([view.crop for view in self.views])

    @property
    def too_blurred(self) -> bool:
        return is_too_blurred(self.views[0].crop)

    @property
    def advice(self) -> list[str]:
        """What a better photo would do differently. None of it stops an enrolment."""
        view = self.views[0]
        grey = _face_centre(view.crop)
        darkest, brightest = np.percentile(grey, (5, 98))  # Unlike the mean, these depend little on skin tone.
        faults = {
            "the face is small: move closer": view.height_px < 64,
            "the face is blurred: hold still and focus": view.height_px >= 64 and _sharpness(grey) < _BLURRED,
            "the face is dark: add light": brightest < 60,
            "the face is washed out: use less light": darkest > 190,
            "the head is turned: face the camera": estimate_yaw(view.points) > 0.5,
        }
        return [advice for advice, applies in faults.items() if applies]


def is_too_blurred(crop: Pixels) -> bool:
    return _sharpness(_face_centre(crop)) < _TOO_BLURRED


def _face_centre(crop: Pixels) -> Floats:
    """The eyes, nose and mouth, in grey."""
    return cv2.cvtColor(without_margin(crop[None])[0, 30:-10, 25:-25], cv2.COLOR_BGR2GRAY).astype(np.float32)


def _sharpness(grey: Floats) -> float:
    """Fine detail as a share of coarse detail, in the direction that has least, since motion blurs only one way."""

    def gradient_covariance(picture: Pixels) -> NDArray[np.float64]:
        return np.cov([cv2.Sobel(picture, -1, *axis)[2:-2, 2:-2].ravel() for axis in ((1, 0), (0, 1))])

    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.8, 2))
    shares = np.linalg.eigvals(np.linalg.pinv(gradient_covariance(coarse)) @ gradient_covariance(fine - coarse))
    return float(np.sqrt(np.abs(shares).min()))


def rank_by_prominence(tracker: FaceTracker) -> list[tuple[float, FaceTrack]]:
    """The main face first: the largest and most central one, and in a clip the one that stays longest."""
    tracks = list(tracker)
    picture = np.array(tracker.key_frame.pixels.shape[1::-1])

    def prominence(track: FaceTrack) -> float:
        view = track.views[0]
        off_centre = np.linalg.norm((centres(view.xyxy) / picture - 0.5) * (1, 0.7))
        return float(view.height_px * view.score * np.exp(-((off_centre / 0.3) ** 2)) * (1 + track.duration_s))

    return sorted(((prominence(track), track) for track in tracks), key=lambda pair: -pair[0])


def rank_with_full_size_retry(tracker: FaceTracker) -> list[tuple[float, FaceTrack]]:
    """Rank the faces of a source opened at `WORKING_PIXELS`, and read it again at full size if the face is small."""
    ranked, source = rank_by_prominence(tracker), tracker.source
    if (
        isinstance(source, Photo)
        and source.is_downscaled
        and not (ranked and ranked[0][1].views[0].height_px >= FACE_PX)
    ):
        tracker.source = read_photo(source.path)
        return rank_by_prominence(tracker)
    return ranked


def read_portrait(source: MediaSource, detector: FaceDetector) -> Portrait:
    ranked = rank_with_full_size_retry(FaceTracker(source, detector))
    if not ranked:
        raise FileError(source.path, "shows no face")
    (main_prominence, main), *others = ranked
    if any(
        prominence > _SECOND_FACE_SHARE * main_prominence
        and other.start_s <= main.end_s
        and main.start_s <= other.end_s
        for prominence, other in others
    ):
        raise SeveralFacesError(source.path, "shows two faces that are equally large and central; crop it to one")
    if main.views[0].height_px < _MIN_FACE_PX:
        raise FileError(source.path, f"shows a face under {_MIN_FACE_PX} pixels high, which is too small to use")
    return Portrait(main.views)
