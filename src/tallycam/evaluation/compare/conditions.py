"""Poor light and distance, simulated on pictures."""

import cv2
import numpy as np

from tallycam.boxes import Pixels
from tallycam.media.frame import rescale

NORMAL, SMALL = "normal", "small"
LIGHTS = ("dim", "harsh", "side")
CONDITIONS = (*LIGHTS, SMALL)
SMALL_PHOTO_SCALE = 0.5
_SMALL_CROP_SCALE = 0.22  # leaves a face about 24 px high


def simulate_light(pixels: Pixels, light: str, seed: int = 0) -> Pixels:
    levels: Pixels = pixels.astype(np.float32)
    if light == "dim":  # A fifth of the brightness, with sensor noise.
        levels = levels / 5 + 3 * np.random.default_rng(seed).standard_normal(levels.shape, np.float32)
    elif light == "harsh":  # High contrast, which clips highlights and shadows.
        levels = (levels - 60) * 2.6
    else:
        levels *= np.interp(np.linspace(0, 1, levels.shape[1]), (0.3, 0.7), (1.5, 0.15)).astype(np.float32)[:, None]
    return levels.clip(0, 255).astype(np.uint8)


def simulate_condition(crops: Pixels, condition: str) -> Pixels:
    if condition == SMALL:
        return np.array([cv2.resize(rescale(crop, _SMALL_CROP_SCALE), crop.shape[:2]) for crop in crops])
    return np.array([simulate_light(crop, condition, seed) for seed, crop in enumerate(crops)])
