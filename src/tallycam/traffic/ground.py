"""From pixels to metres on the road, and so to speeds."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from tallycam.boxes import Floats, feet
from tallycam.tracking.track import Track

_WINDOW_S = 1.0  # either side of the moment. Longer is steadier, and less of a spot speed.
_MIN_ROWS, _MIN_SPAN_S = 4, 0.2
_MAX_MISFIT = 0.05  # of the points' spread
_MAX_KMH = 300


@dataclass(frozen=True)
class Ground:
    matrix: Floats  # 3 x 3, scaled so that points below the horizon get a positive third value

    @classmethod
    def fit(cls, pixels: Floats, metres: Floats) -> Self:
        """Raises a ValueError that says what is wrong with the points."""
        if len(pixels) < 4:
            raise ValueError("speeds need four points or more")
        matrix: Any = cv2.findHomography(pixels, metres - metres.mean(axis=0))[0]
        corners = (len(cv2.convexHull(np.asarray(one - one[0], np.float32))) for one in (pixels, metres))
        if matrix is None or min(corners) < (4 if len(pixels) == 4 else 3):
            raise ValueError("the points must span an area of road, with no three of four in a row")
        ground = cls(matrix * np.sign(matrix[2] @ (*pixels.mean(axis=0), 1)))
        misfit = np.hypot(*(ground.metres(pixels) - metres + metres.mean(axis=0)).T)
        if not misfit.max() <= _MAX_MISFIT * np.ptp(metres, axis=0).max():
            raise ValueError("the pixels and the metres fit no flat road; check each pair, and their order")
        return ground

    def metres(self, pixels: Floats) -> Floats:
        """NaN above the horizon."""
        points = pixels @ self.matrix[:, :2].T + self.matrix[:, 2]
        return points[:, :2] / np.where(points[:, 2:] > 0, points[:, 2:], np.nan)

    def speed_kmh(self, track: Track, time_s: float) -> float | None:
        """Around that moment, from whole boxes alone: the foot of a clipped one stands on the picture's edge."""
        rows = np.flatnonzero(~track.clipped & (np.abs(track.time_s - time_s) <= _WINDOW_S))
        if len(rows) < _MIN_ROWS or np.ptp(track.time_s[rows]) < _MIN_SPAN_S or not track.score[rows].any():
            return None
        # The median over pairs of rows half the window apart is not misled by a box that jumps.
        times_s, places, half = track.time_s[rows], self.metres(feet(track.xyxy[rows])), len(rows) // 2
        speeds = np.hypot(*(places[half:] - places[:-half]).T) / (times_s[half:] - times_s[:-half])
        speed_kmh = 3.6 * float(np.median(speeds))
        return speed_kmh if speed_kmh < _MAX_KMH else None
