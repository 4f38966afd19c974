"""Telling the boxes in which something has moved from those on an unchanged picture."""

import cv2
import numpy as np

from tallycam.boxes import Floats, Mask, Pixels, areas
from tallycam.tracking.lighting import apply_gamma, make_gamma_table

_MIN_GREY_CHANGE = 7  # grey levels
_MIN_CHANGED_SHARE = 0.15  # of a box's pixels


def has_changed(before: Pixels, after: Pixels, xyxy: Floats) -> Mask:
    table = make_gamma_table(after)
    before, after = apply_gamma(before, table), apply_gamma(after, table)
    changed = cv2.integral(cv2.threshold(cv2.absdiff(before, after), _MIN_GREY_CHANGE, 1, cv2.THRESH_BINARY)[1])
    whole = xyxy.round().astype(int).clip(0, after.shape[::-1] * 2)
    left, top, right, bottom = whole.T
    count = changed[bottom, right] - changed[top, right] - changed[bottom, left] + changed[top, left]
    return np.asarray(count > _MIN_CHANGED_SHARE * areas(whole))
