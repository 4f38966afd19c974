"""Brightening dark pictures, in which detectors and optical flow miss many objects."""

import math

import cv2
import numpy as np

from tallycam.boxes import Pixels

# A picture whose mean grey level is below the first is raised to the second. `benchmarks/roads.py --tuning` checks
# them.
_DARK_LEVEL, _TARGET_LEVEL = 64, 90
_MIN_GAMMA = 0.45  # Stronger brightening only amplifies noise.


def make_gamma_table(pixels: Pixels) -> Pixels | None:
    """Return a lookup table for `apply_gamma`, or None for a picture that is bright enough."""
    mean = max(float(pixels[::8, ::8].mean()), 1)
    if mean >= _DARK_LEVEL:
        return None
    gamma = max(math.log(_TARGET_LEVEL / 255) / math.log(mean / 255), _MIN_GAMMA)
    return (255 * (np.arange(256) / 255) ** gamma).round().astype(np.uint8)


def apply_gamma(pixels: Pixels, table: Pixels | None) -> Pixels:
    return pixels if table is None else cv2.LUT(pixels, table)
