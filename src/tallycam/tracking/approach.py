"""Predicting the next box of a vehicle that approaches the camera fast, when frames are far apart.

At a constant speed on the road, such a vehicle accelerates in the picture, so both optical flow and the Kalman filter
fall behind it. What changes at a constant rate is the inverse of its size, and its position divided by its size.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Floats, Mask, areas, centres, iou, sizes, to_xyxy

TIMED_BOX_DTYPE = np.dtype([("time_s", float), ("xyxy", float, 4)])
LONG_STEP_S = 0.22  # From 5 frames a second up, the Kalman filter's prediction is close enough.
_GROWTH_RANGE = (1.1, 1.4)  # The growth in one step. Less may be noise, and more is clipped to the upper value.
_MAX_IOU = 0.5  # Boxes that overlap more than this from step to step need no special prediction.
_MAX_ASPECT = 1.6  # A taller box is usually a pedestrian, who grows only by stepping out from behind something.


def predict_approaching(latest: NDArray[Any], eligible: Mask, time_s: float) -> tuple[Mask, Floats]:
    """Return which `eligible` tracks are approaching, by their last two detections, and their boxes at `time_s`."""
    (earlier_s, last_s), (earlier, last) = latest["time_s"].T, latest["xyxy"].swapaxes(0, 1)
    growth = np.sqrt(areas(last) / areas(earlier).clip(1))
    rows = eligible & np.isclose(time_s - last_s, last_s - earlier_s, rtol=0.2)
    rows &= (growth > _GROWTH_RANGE[0]) & (areas(earlier) > 0) & (sizes(last)[:, 1] < _MAX_ASPECT * sizes(last)[:, 0])
    rows[rows] = iou(earlier[rows], last[rows]).diagonal() < _MAX_IOU
    growth = growth[:, None].clip(*_GROWTH_RANGE)
    moved = (centres(last) - centres(earlier)) * growth / (2 - growth)
    return rows, to_xyxy(centres(last) + moved, sizes(last) / (2 - growth))[rows]
