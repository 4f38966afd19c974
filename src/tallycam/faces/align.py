"""Cropping and aligning faces."""

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, centres, sizes, to_xyxy
from tallycam.media.frame import rescale

FACE_PX = 112
MARGIN_PX = 24
CROP_PX = FACE_PX + 2 * MARGIN_PX
"""An aligned crop is ArcFace's square with a margin, so that each recogniser can take the part that it needs."""

# Where ArcFace's alignment puts the five points.
REFERENCE_LANDMARKS = MARGIN_PX + np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
)


def aligned_crops(pixels: Pixels, points: Floats) -> Pixels:
    """Return (n, CROP_PX, CROP_PX, 3): each face rotated, scaled and moved to fit `REFERENCE_LANDMARKS`."""
    # As complex numbers, a similarity is one multiplication and one addition.
    source, target = points @ (1, 1j), REFERENCE_LANDMARKS @ (1, 1j)
    centred = source - source.mean(axis=1, keepdims=True)
    rotations = centred.conj() @ (target - target.mean()) / np.maximum((abs(centred) ** 2).sum(axis=1), 1e-6)
    return warp_crops(pixels, rotations, target.mean() - rotations * source.mean(axis=1), CROP_PX)


def square_boxes(xyxy: Floats) -> Floats:
    return to_xyxy(centres(xyxy), sizes(xyxy).max(axis=1, keepdims=True))


def square_crops(pixels: Pixels, windows: Floats, side_px: int) -> Pixels:
    scales = side_px / np.maximum(windows[:, 2] - windows[:, 0], 1)
    return warp_crops(pixels, scales + 0j, -scales * (windows[:, :2] @ (1, 1j)), side_px)


def without_margin(crops: Pixels) -> Pixels:
    return crops[:, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]


def warp_crops(pixels: Pixels, rotations: Pixels, shifts: Pixels, side_px: int) -> Pixels:
    """Return square crops. The picture's point z, as a complex number, lands on rotation * z + shift in each."""
    crops = np.zeros((len(rotations), side_px, side_px, 3), np.uint8)
    for crop, rotation, shift in zip(crops, rotations.tolist(), shifts.tolist(), strict=True):
        source = pixels
        if 0 < abs(rotation) < 0.5:
            # Warping alone would alias a large face, so shrink its surroundings first.
            centre, radius = (side_px * (0.5 + 0.5j) - shift) / rotation, 0.75 * side_px / abs(rotation)
            left, top = max(0, int(centre.real - radius)), max(0, int(centre.imag - radius))
            patch = pixels[top : max(0, int(centre.imag + radius)), left : max(0, int(centre.real + radius))]
            if not patch.size:
                continue
            source = rescale(patch, 1.5 * abs(rotation))
            step = patch.shape[1] / source.shape[1]
            rotation, shift = rotation * step, shift + rotation * (complex(left, top) + (step - 1) * (0.5 + 0.5j))
        matrix = np.array([[rotation.real, -rotation.imag, shift.real], [rotation.imag, rotation.real, shift.imag]])
        cv2.warpAffine(source, matrix, (side_px, side_px), crop)
    return crops
