"""Moving boxes from one frame to the next by Lucas-Kanade optical flow."""

import cv2
import numpy as np

from tallycam.boxes import Floats, Mask, Pixels, centres, sizes, to_xyxy

# The points that are tracked in each box, in box sizes. A wider grid measures growth better, but includes the road.
_GRID = np.stack(np.meshgrid(*[np.linspace(-0.28, 0.28, 3)] * 2), axis=-1).reshape(-1, 2)
_WINDOW_PX = 9  # A larger window, like more levels, tracks larger steps but takes in more background.
_PYRAMID_LEVELS = 2
_STOP_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
_MAX_ROUND_TRIP_ERROR_PX = 1.0  # A point that is tracked forwards and back must land this near its start.
_MIN_POINTS = 3  # With fewer valid points, the Kalman filter predicts the box instead.


def _track_points(before: Pixels, after: Pixels, points: Floats, guess: Floats) -> tuple[Floats, Mask]:
    settings = (_WINDOW_PX,) * 2, _PYRAMID_LEVELS, _STOP_CRITERIA, cv2.OPTFLOW_USE_INITIAL_FLOW
    moved, status, _ = cv2.calcOpticalFlowPyrLK(before, after, points, guess, None, None, *settings)
    return np.asarray(moved, np.float32), status.ravel() == 1


def _masked_median(values: Floats, valid: Mask) -> Floats:
    """Take the median of the valid entries along the second axis. This is many times faster than `np.nanmedian`."""
    ordered, rows = np.sort(np.where(valid, values, 1e9), axis=1), np.arange(len(values))
    count = valid.reshape(valid.shape[:2]).sum(axis=1)
    middle: Floats = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    return middle


def propagate_boxes(before: Pixels, after: Pixels, xyxy: Floats, expected_shift: Floats) -> Floats:
    """Move and scale each box as most of its points move. A box with too few valid points becomes NaN."""
    if not len(xyxy):
        return xyxy
    centre, size = centres(xyxy), sizes(xyxy)
    offsets = _GRID * size[:, None]
    start = (centre[:, None] + offsets).astype(np.float32).reshape(-1, 2)
    initial_shift = np.repeat(expected_shift, len(_GRID), axis=0).astype(np.float32)
    end, forward_ok = _track_points(before, after, start, start + initial_shift)
    round_trip, backward_ok = _track_points(after, before, end, end - initial_shift)
    is_consistent = np.abs(round_trip - start).max(axis=1) < _MAX_ROUND_TRIP_ERROR_PX
    valid = (forward_ok & backward_ok & is_consistent).reshape(len(xyxy), -1)
    shifts = (end - start).reshape(offsets.shape)
    shift = _masked_median(shifts, valid[..., None])
    residuals = shifts - shift[:, None]
    valid &= np.abs(residuals).max(axis=2) < 1 + 0.3 * np.abs(shift).max(axis=1, keepdims=True)
    # Fit the growth that best explains the residuals of the points that agree.
    count = valid.sum(axis=1, keepdims=True)
    weights = (valid / np.maximum(count, 1))[..., None]
    middle, drift = (weights * offsets).sum(axis=1), (weights * residuals).sum(axis=1)
    spread = offsets - middle[:, None]
    growth = (weights * spread * residuals).sum(axis=(1, 2)) / np.maximum((weights * spread**2).sum(axis=(1, 2)), 1)
    growth = np.where(count > 4, growth[:, None].clip(-0.2, 0.2), 0)
    moved = to_xyxy(centre + shift + drift - growth * middle, size * (1 + growth))
    return np.where(count >= _MIN_POINTS, moved, np.nan)
