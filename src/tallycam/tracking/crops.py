"""Crops of a road user, which are kept so that its class can be decided once, when its track has ended."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, Region, centres, sizes
from tallycam.media.frame import Frame, resize
from tallycam.tracking.lighting import apply_gamma, make_gamma_table

CROPS_PER_TRACK = 3  # More crops give a steadier class, but each costs memory and may cost a run of the classifier.
# A crop's side, in lengths of the box's longer side. Higher shows more of a rider's vehicle, in less detail.
_CONTEXT = 2.2
_THUMBNAIL_CONTEXT = 1.3
_MAX_SIDE_PX = 256
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 92)


class CropClassifier(Protocol):
    def classify(self, pixels: Pixels, xyxy: Floats) -> dict[str, float]:
        """Return a score for each class of what is in the box."""


@dataclass(frozen=True)
class Crop:
    """A box with its surroundings."""

    classifier: CropClassifier | None  # None if the crop is kept only to be shown.
    picture: Pixels  # After `compress`, these are the bytes of a JPEG file.
    xyxy: Floats  # within the picture
    quality: float

    @classmethod
    def from_frame(cls, frame: Frame, xyxy: Floats, quality: float, classifier: CropClassifier | None) -> Self:
        aspect = np.array([frame.pixel_aspect, 1])
        half_size = max(_CONTEXT * float((sizes(xyxy) * aspect).max()) / 2, 4) / aspect
        corners = np.concatenate([centres(xyxy) - half_size, centres(xyxy) + half_size])
        right, bottom = frame.bounds[2:]
        corners = corners.clip((0, 0, 2, 2), (right - 2, bottom - 2, right, bottom))
        region = Region(*(2 * (corners // 2).astype(int)).tolist())  # Colour is stored for 2 x 2 pixels.
        scale = min(2 * half_size.min(), _MAX_SIDE_PX) / (2 * half_size)
        width, height = (2 * (scale * (region.width, region.height) / 2).round().clip(1).astype(int)).tolist()
        crop_xyxy = (xyxy - region[:2] * 2) * np.tile(scale, 2)
        return cls(classifier, frame.crop_and_resize(region, (width, height)).copy(), crop_xyxy, quality)

    def compress(self) -> Self:
        """Encode the picture as a JPEG. A busy minute's crops would otherwise take 100 MB."""
        return replace(self, picture=cv2.imencode(".jpg", self.picture, _JPEG_OPTIONS)[1])

    def classify(self, side_px: int, mirrored: bool, context: float = _CONTEXT) -> dict[str, float]:
        assert self.classifier
        return self.classifier.classify(*self._centre_in_square(side_px, mirrored, context))

    def make_thumbnail(self, side_px: int) -> bytes:
        """Return a square JPEG that the road user nearly fills."""
        square, _ = self._centre_in_square(2 * side_px, False, _THUMBNAIL_CONTEXT)
        return cv2.imencode(".jpg", resize(square, side_px, side_px), (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()

    def _centre_in_square(self, side_px: int, mirrored: bool, context: float) -> tuple[Pixels, Floats]:
        """Return the brightened picture, and the box within it."""
        pixels = np.asarray(cv2.imdecode(self.picture, cv2.IMREAD_COLOR))
        pixels = apply_gamma(pixels, make_gamma_table(pixels))
        scale = side_px / (context * max(float(sizes(self.xyxy).max()), 1))
        scales = np.array([-scale if mirrored else scale, scale])
        matrix = np.column_stack([np.diag(scales), side_px / 2 - scales * centres(self.xyxy)])
        square = cv2.warpAffine(pixels, matrix, (side_px, side_px), borderValue=(114,) * 3)
        half_size = scale * sizes(self.xyxy) / 2
        return square, side_px / 2 + np.concatenate([-half_size, half_size])


def select_best_crops(crops: Iterable[Crop]) -> tuple[Crop, ...]:
    return tuple(sorted(crops, key=lambda crop: -crop.quality)[:CROPS_PER_TRACK])
