"""One face in one frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from tallycam.boxes import Faces, Floats, Pixels, centres, sizes, to_xyxy
from tallycam.faces.align import FACE_PX, aligned_crops, square_crops
from tallycam.faces.detector import FaceDetector
from tallycam.media.frame import Frame

_DETAIL_PX = 24


@dataclass(frozen=True)
class FaceSample:
    crop: Pixels  # aligned
    xyxy: Floats
    points: Floats
    score: float
    quality: float
    time_s: float
    context: Pixels | None  # The original pixels around a small face, centred on it.

    @property
    def height_px(self) -> float:
        return float(self.xyxy[3] - self.xyxy[1])

    def mirror_crop(self, detector: FaceDetector) -> Pixels:
        """Return a mirrored aligned crop. A small face's landmarks are found again, so the two crops' errors differ."""
        if self.context is None:
            return self.crop[:, ::-1]
        shift = (len(self.context) - 1) / 2 - centres(self.xyxy)
        landmarks = ((self.points - centres(self.xyxy)) * (-1, 1) + centres(self.xyxy) + shift)[[1, 0, 2, 4, 3]]
        face = Faces.create(self.xyxy[None] + np.tile(shift, 2), np.array([self.score]), landmarks[None])
        mirror = cv2.flip(self.context, 1)
        crop: Pixels = aligned_crops(mirror, detector.refine(mirror, face).landmarks)[0]
        return crop


def extract_views(frame: Frame, faces: Faces, qualities: Floats, detector: FaceDetector) -> list[FaceSample]:
    refined = detector.refine(frame.pixels, faces)
    columns = (
        aligned_crops(frame.pixels, refined.landmarks),
        faces.xyxy,
        refined.landmarks,
        refined.score,
        qualities,
    )
    return [
        FaceSample(
            crop.copy(), xyxy, landmarks, float(score), float(quality), frame.time_s, _crop_context(frame.pixels, xyxy)
        )
        for crop, xyxy, landmarks, score, quality in zip(*columns, strict=True)
    ]


def _crop_context(pixels: Pixels, xyxy: Floats) -> Pixels | None:
    side = int(sizes(xyxy).max())
    if side > FACE_PX:
        return None
    return cv2.getRectSubPix(pixels, (2 * side + 1,) * 2, centres(xyxy).round().tolist())


def estimate_yaw(landmarks: Floats) -> Floats:
    """From 0 for a face seen from the front, to about 1 for a profile: how far the nose is off centre."""
    eye_axis = landmarks[..., 1, :] - landmarks[..., 0, :]
    nose = landmarks[..., 2, :] - landmarks[..., [0, 1, 3, 4], :].mean(axis=-2)
    yaw: Floats = np.abs((nose * eye_axis).sum(axis=-1)) / np.maximum((eye_axis**2).sum(axis=-1), 1e-6)
    return yaw.clip(max=1)


def score_quality(faces: Faces, pixels: Pixels) -> Floats:
    """For ranking one face's views: large, sharp, clear and seen from the front."""
    centre_crops = square_crops(pixels, to_xyxy(centres(faces.xyxy), 0.7 * sizes(faces.xyxy)[:, :1]), _DETAIL_PX)
    green = centre_crops[..., 1].astype(np.float32)
    # Motion blurs in one direction only, so the direction with less detail shows it.
    detail = np.minimum(*(np.abs(np.diff(green, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2)))
    size = np.sqrt(sizes(faces.xyxy)[:, 1].clip(1, FACE_PX) / FACE_PX)
    quality: Floats = size * np.sqrt(detail) * faces.score**6 * (1 - 0.6 * estimate_yaw(faces.landmarks))
    return quality
