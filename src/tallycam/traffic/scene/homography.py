"""The homography from pixels to metres on the road, from which speeds are measured."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from tallycam.boxes import Floats, Mask, Region, bottom_centres
from tallycam.tracking.track import Track

_WINDOW_S = 1.0  # either side of the moment. Longer is steadier, and less of a spot speed.
_MIN_ROWS, _MIN_SPAN_S = 4, 0.2
_MAX_RESIDUAL = 0.05  # of the points' spread
_MAX_KMH = 300
_METRES_PER_PIXEL = (0.0005, 0.7)  # Beyond these, a car would not fit into the picture, or be too small to see.
_FOCAL_LENGTHS = np.geomspace(0.3, 20, 40)  # in picture widths
_MAX_RADII = 1.25
_MAX_ANISOTROPY = 1.6  # Paced-out points, lens distortion and cropped pictures stretch a map by less.


@dataclass(frozen=True)
class Homography:
    matrix: Floats  # 3 x 3, scaled so that points below the horizon get a positive third value
    centre: Floats  # of its points, in pixels
    radius_px: float  # from there to the furthest

    @classmethod
    def fit(cls, pixels: Floats, metres: Floats) -> Self:
        """Fit it to pairs of points, or raise a ValueError that says what is wrong with them."""
        if len(pixels) < 4:
            raise ValueError("speeds need four points or more")
        matrix: Any = cv2.findHomography(pixels, metres - metres.mean(axis=0))[0]
        corners = (len(cv2.convexHull(np.asarray(points - points[0], np.float32))) for points in (pixels, metres))
        if matrix is None or min(corners) < (4 if len(pixels) == 4 else 3):
            raise ValueError("the points must span an area of road, with no three of four in a row")
        centre = pixels.mean(axis=0)
        homography = cls(
            matrix * np.sign(matrix[2] @ (*centre, 1)), centre, float(np.hypot(*(pixels - centre).T).max())
        )
        residuals = np.hypot(*(homography.to_metres(pixels) - metres + metres.mean(axis=0)).T)
        if not residuals.max() <= _MAX_RESIDUAL * np.ptp(metres, axis=0).max():
            raise ValueError("the pixels and the metres fit no flat road; check each pair, and their order")
        return homography

    def to_metres(self, pixels: Floats) -> Floats:
        """Map (n, 2) pixels to the road. Points above the horizon become NaN."""
        points = pixels @ self.matrix[:, :2].T + self.matrix[:, 2]
        return points[:, :2] / np.where(points[:, 2:] > 0, points[:, 2:], np.nan)

    def is_near(self, pixels: Floats) -> Mask:
        """Tell which pixels are near the ground points. Further away, small errors in those points grow large."""
        near: Mask = np.hypot(*(pixels - self.centre).T) <= _MAX_RADII * self.radius_px
        return near

    def metres_per_pixel(self, pixels: Floats) -> Floats:
        """Measure the scale across the line of sight, where nothing is foreshortened. It is NaN above the horizon."""
        points_m = self.to_metres(pixels)
        steps = np.stack([self.to_metres(pixels + step) - points_m for step in np.eye(2)], axis=-1)
        smallest: Floats = np.linalg.svd(np.nan_to_num(steps), compute_uv=False)[:, -1]
        return np.where(smallest > 0, smallest, np.nan)

    def fits_a_camera(self, bounds: Region) -> bool:
        """Tell whether a real camera could give this view. A wrong unit or a mistyped point usually rules that out."""
        low, high = _METRES_PER_PIXEL
        return (
            bool(low < self.metres_per_pixel(self.centre[None])[0] < high) and self.anisotropy(bounds) < _MAX_ANISOTROPY
        )

    def anisotropy(self, bounds: Region) -> float:
        """Measure how much longer a metre is in one direction than in another, for the lens that fits best."""
        centred = np.array([(1, 0, -bounds.width / 2), (0, 1, -bounds.height / 2), (0, 0, 1)])
        axes = (centred @ np.linalg.inv(self.matrix))[:, :2]
        lenses = np.column_stack([np.ones((len(_FOCAL_LENGTHS), 2)), bounds.width * _FOCAL_LENGTHS])
        lengths = np.linalg.svd(lenses[..., None] * axes, compute_uv=False)
        return float((lengths[:, 0] / lengths[:, 1]).min())

    def speed_kmh(self, track: Track, time_s: float) -> float | None:
        """Measure the speed around `time_s`. Clipped boxes are left out, because they end at the picture's edge."""
        rows = np.flatnonzero(~track.clipped & (np.abs(track.time_s - time_s) <= _WINDOW_S))
        if len(rows) < _MIN_ROWS or np.ptp(track.time_s[rows]) < _MIN_SPAN_S or not track.score[rows].any():
            return None
        # The median over pairs of rows half the window apart is not misled by a box that jumps.
        times_s, points_m, half = track.time_s[rows], self.to_metres(bottom_centres(track.xyxy[rows])), len(rows) // 2
        speeds = np.hypot(*(points_m[half:] - points_m[:-half]).T) / (times_s[half:] - times_s[:-half])
        speed_kmh = 3.6 * float(np.median(speeds))
        return speed_kmh if speed_kmh < _MAX_KMH else None
