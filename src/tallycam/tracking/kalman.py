"""A constant-velocity Kalman filter that works in seconds, for all tracks at once."""

import numpy as np

from tallycam.boxes import Floats, Ints, Mask, centres, sizes, to_xyxy

# Deviations are in box sizes, so one setting suits near and far objects and any resolution. `benchmarks/tracking.py`
# and `benchmarks/traffic.py` set them.
_DETECTION_NOISE = 0.06  # Higher smooths a track more, and makes it lag.
# Per second to the power 1.5. Higher follows turns, but lets a hidden track take a neighbour.
_ACCELERATION_NOISE = 1.0
_DRIFT_NOISE = 0.15  # Per root second. It allows for camera shake and changes of shape.
_INITIAL_SPEED_NOISE = 2.0  # Per second. Higher lets a new track follow a faster object, or take a wrong one.
_FLOW_NOISE = 0.08  # Per root second. Lower trusts optical flow more, against the next detection.
_STUCK_FLOW_ERROR = 0.25  # A detection this far from the propagated box means that the flow followed the road.
_GROWTH_DAMPING = 0.2  # Sizes jump with occlusion, so only this share of a jump changes their rate.


def _centre_and_size(xyxy: Floats) -> Floats:
    return np.hstack([centres(xyxy), sizes(xyxy)])


class KalmanFilter:
    """Each box's centre and size, their rates, and one covariance that the four share."""

    def __init__(self) -> None:
        self._state = np.empty((0, 4))
        self._rate = np.empty((0, 4))
        self._covariance = np.empty((0, 3))  # of state with state, state with rate, rate with rate

    @property
    def xyxy(self) -> Floats:
        return to_xyxy(self._state[:, :2], self._state[:, 2:])

    @property
    def velocity(self) -> Floats:
        """(n, 2), in pixels a second."""
        return self._rate[:, :2]

    @property
    def uncertainty(self) -> Floats:
        """How far each prediction may be off, in box sizes."""
        return np.sqrt(self._covariance[:, 0])

    def add(self, xyxy: Floats) -> None:
        initial_covariance = np.tile([_DETECTION_NOISE**2, 0, _INITIAL_SPEED_NOISE**2], (len(xyxy), 1))
        self._state = np.vstack([self._state, _centre_and_size(xyxy)])
        self._rate = np.vstack([self._rate, np.zeros_like(xyxy)])
        self._covariance = np.vstack([self._covariance, initial_covariance])

    def keep(self, rows: Mask) -> None:
        self._state, self._rate, self._covariance = self._state[rows], self._rate[rows], self._covariance[rows]

    def predict(self, step_s: float, flow_boxes: Floats | None = None) -> None:
        """Advance in time. `flow_boxes` holds the boxes as optical flow moved them, with NaN where it lost them."""
        before, covariance = self._state, self._covariance
        process_noise = _ACCELERATION_NOISE**2 * step_s
        transition = np.array([[1, 0, 0], [2 * step_s, 1, 0], [step_s**2, step_s, 1]])
        noise = (process_noise * step_s**2 / 3 + _DRIFT_NOISE**2 * step_s, process_noise * step_s / 2, process_noise)
        self._state, self._covariance = before + self._rate * step_s, covariance @ transition + noise
        if flow_boxes is not None and step_s > 0:
            rows = ~np.isnan(flow_boxes[:, 0])
            self._state[rows] = _centre_and_size(flow_boxes[rows])
            flow_gain = np.maximum(covariance[rows, 2:] / _INITIAL_SPEED_NOISE**2, step_s / (step_s + 0.15)).clip(max=1)
            self._rate[rows] += flow_gain * ((self._state[rows] - before[rows]) / step_s - self._rate[rows])
            self._covariance[rows] = covariance[rows] * (1, 0, 0) + (_FLOW_NOISE**2 * step_s, 0, 0.25)
        self._state[:, 2:] = np.maximum(self._state[:, 2:], np.maximum(before[:, 2:] / 2, 1))

    def correct(self, rows: Ints, xyxy: Floats, score: Floats, has_flow: Mask) -> None:
        """Apply a detection to each of `rows`. It moves its track less if its score is low or the track `has_flow`."""
        covariance = self._covariance[rows]
        noise = _DETECTION_NOISE * np.where(has_flow, 1, 0.4) / score.clip(0.2, 1)
        gain = covariance[:, :2] / (covariance[:, :1] + noise[:, None] ** 2)
        innovation = _centre_and_size(xyxy) - self._state[rows]
        self._state[rows] += gain[:, :1] * innovation
        self._rate[rows] += gain[:, 1:] * innovation * (1, 1, _GROWTH_DAMPING, _GROWTH_DAMPING)
        self._covariance[rows] = covariance - gain[:, [0, 0, 1]] * covariance[:, [0, 1, 1]]

    def distrust_stuck_flow(self, rows: Ints, xyxy: Floats, since_s: Floats) -> None:
        """Raise the uncertainty where a box of the same size is detected far from where the flow put it.

        The flow has then followed the road's texture, and not the object.
        """
        innovation = np.abs(_centre_and_size(xyxy) - self._state[rows]) / np.tile(self._state[rows, 2:], 2)
        centre_error = innovation[:, :2].max(axis=1)
        is_stuck = (centre_error > _STUCK_FLOW_ERROR) & (centre_error > 1.5 * innovation[:, 2:].max(axis=1))
        elapsed_s = since_s[is_stuck, None].clip(0.01)
        self._covariance[rows[is_stuck]] = centre_error[is_stuck, None] ** 2 / elapsed_s ** (0, 1, 2)

    def set_boxes(self, rows: Mask, xyxy: Floats) -> None:
        self._state[rows] = _centre_and_size(xyxy)

    def shift(self, offset: Floats) -> None:
        self._state[:, :2] += offset

    def hold_size(self, rows: Mask) -> None:
        self._rate[rows, 2:] = 0
