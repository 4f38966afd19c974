"""Recognising a camera's view, whatever the light and the traffic."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.media.frame import resize

SIGNATURE_SIZE_PX = (256, 192)
_CAPTION_PX = 24  # Cameras of one network write the same captions at the top and the bottom.
_MAX_SHIFT_PX = (32, 16)  # How far the camera may have turned.
_MIN_CORRELATION = 0.1  # In 13 clips from 12 cameras, other views gave up to 0.06, and the same on another day 0.15.


def make_view_signature(greys: Iterable[Pixels]) -> Pixels:
    """Return a small picture of the static background."""
    return np.asarray(np.median([resize(grey, *SIGNATURE_SIZE_PX) for grey in greys], axis=0), np.uint8)


def matches_view(grey: Pixels, signatures: Sequence[Pixels]) -> bool:
    margin_x, margin_y = _MAX_SHIFT_PX
    middle = _edge_orientations(resize(grey, *SIGNATURE_SIZE_PX))[margin_y:-margin_y, margin_x:-margin_x]
    return any(
        cv2.matchTemplate(_edge_orientations(signature), middle, cv2.TM_CCOEFF_NORMED).max() > _MIN_CORRELATION
        for signature in signatures
    )


def _edge_orientations(grey: Pixels) -> Floats:
    """Return the direction of the edges at each pixel. Shadows add edges, but kerbs, walls and markings keep theirs."""
    smooth = np.log(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7) + 8)
    slope = cv2.Sobel(smooth, -1, 1, 0) + 1j * cv2.Sobel(smooth, -1, 0, 1)
    power = np.abs(slope) ** 2
    orientation = slope**2 / (power + np.median(power) + 1e-6)
    channels = np.dstack([orientation.real, orientation.imag]).astype(np.float32)
    fine = np.asarray(cv2.GaussianBlur(channels, (0, 0), 1) - cv2.GaussianBlur(channels, (0, 0), 2.5), np.float32)
    return fine[_CAPTION_PX:-_CAPTION_PX]
