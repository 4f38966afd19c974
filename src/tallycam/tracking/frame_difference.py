"""Finding the boxes in which the picture has changed between two frames."""

import cv2
import numpy as np

from tallycam.boxes import Floats, Mask, Pixels, areas
from tallycam.tracking.lighting import apply_gamma, make_gamma_table

_MIN_GREY_CHANGE = 7  # In grey levels. Lower notices faint vehicles, but takes noise for movement.
_MIN_CHANGED_SHARE = 0.15  # Of a box's pixels. Lower admits slow vehicles, but also signs beside moving traffic.


def has_changed(before: Pixels, after: Pixels, xyxy: Floats) -> Mask:
    gamma_table = make_gamma_table(after)
    before, after = apply_gamma(before, gamma_table), apply_gamma(after, gamma_table)
    integral = cv2.integral(cv2.threshold(cv2.absdiff(before, after), _MIN_GREY_CHANGE, 1, cv2.THRESH_BINARY)[1])
    corners = xyxy.round().astype(int).clip(0, after.shape[::-1] * 2)
    left, top, right, bottom = corners.T
    count = integral[bottom, right] - integral[top, right] - integral[bottom, left] + integral[top, left]
    return np.asarray(count > _MIN_CHANGED_SHARE * areas(corners))
