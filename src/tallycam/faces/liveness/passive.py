"""Passive liveness: whether a face looks like a print or a screen. The result is advice, and blocks nothing."""

import numpy as np

from tallycam.boxes import Floats, Pixels, areas, centres, sizes, to_xyxy
from tallycam.faces.align import square_crops
from tallycam.faces.liveness.minifasnet import MiniFasNets

_LIVE, _FAKE = 0.75, 0.25  # Between the two it cannot tell. `benchmarks/liveness.py` shows the rates.
# The networks call nearly every face fake that is small, grey, or so close that it has no surroundings.
_MIN_FACE_PX = 64
_MIN_COLOUR = 4.0
_MIN_SURROUNDINGS = 1.2


class PassiveLiveness:
    def __init__(self, device: str) -> None:
        self._nets = MiniFasNets(device)
        self.models = self._nets.models

    def __call__(self, pixels: Pixels, xyxy: Floats) -> Floats:
        """For each face, the probability that it is real; NaN where the networks cannot judge."""
        side = np.sqrt(areas(xyxy))
        windows = to_xyxy(centres(xyxy), side[:, None])
        colour = np.ptp(square_crops(pixels, windows, 16), axis=3).mean(axis=(1, 2))
        is_usable = (sizes(xyxy)[:, 1] >= _MIN_FACE_PX) & (colour >= _MIN_COLOUR)
        is_usable &= min(pixels.shape[:2]) >= _MIN_SURROUNDINGS * side
        probabilities = np.full(len(xyxy), np.nan)
        probabilities[is_usable] = self._nets.live_probabilities(pixels, windows[is_usable]).mean(axis=1)
        return probabilities


def is_live(score: float | None) -> bool | None:
    return None if score is None or _FAKE <= score < _LIVE else score >= _LIVE
