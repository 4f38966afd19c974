"""A constant-velocity Kalman filter that works in seconds, for all tracks at once."""

import numpy as np

from tallycam.boxes import Floats, Ints, Mask, centres, sizes, to_xyxy

# Deviations are in box sizes, so one setting suits near and far objects and any resolution.
_DETECTION_NOISE = 0.06
_ACCELERATION_NOISE = 1.0  # per second to the power 1.5
_DRIFT_NOISE = 0.15  # per root second: shake and changes of shape
_INITIAL_SPEED_NOISE = 2.0  # per second
_FLOW_NOISE = 0.08  # per root second
_STUCK_FLOW_ERROR = 0.25
_GROWTH_DAMPING = 0.2  # Sizes jump with occlusion, so little of a jump is taken for a trend.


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
        first = np.tile([_DETECTION_NOISE**2, 0, _INITIAL_SPEED_NOISE**2], (len(xyxy), 1))
        self._state = np.vstack([self._state, _centre_and_size(xyxy)])
        self._rate = np.vstack([self._rate, np.zeros_like(xyxy)])
        self._covariance = np.vstack([self._covariance, first])

    def keep(self, rows: Mask) -> None:
        self._state, self._rate, self._covariance = self._state[rows], self._rate[rows], self._covariance[rows]

    def predict(self, step_s: float, flow_boxes: Floats | None = None) -> None:
        """Move on in time. `flowed` holds the boxes as optical flow moved them, with NaN where it lost them."""
        before, covariance = self._state, self._covariance
        push = _ACCELERATION_NOISE**2 * step_s
        transition = np.array([[1, 0, 0], [2 * step_s, 1, 0], [step_s**2, step_s, 1]])
        noise = (push * step_s**2 / 3 + _DRIFT_NOISE**2 * step_s, push * step_s / 2, push)
        self._state, self._covariance = before + self._rate * step_s, covariance @ transition + noise
        if flow_boxes is not None and step_s > 0:
            rows = ~np.isnan(flow_boxes[:, 0])
            self._state[rows] = _centre_and_size(flow_boxes[rows])
            trust = np.maximum(covariance[rows, 2:] / _INITIAL_SPEED_NOISE**2, step_s / (step_s + 0.15)).clip(max=1)
            self._rate[rows] += trust * ((self._state[rows] - before[rows]) / step_s - self._rate[rows])
            self._covariance[rows] = covariance[rows] * (1, 0, 0) + (_FLOW_NOISE**2 * step_s, 0, 0.25)
        self._state[:, 2:] = np.maximum(self._state[:, 2:], np.maximum(before[:, 2:] / 2, 1))

    def correct(self, rows: Ints, xyxy: Floats, score: Floats, has_flow: Mask) -> None:
        """Take in a detection for each of `rows`. It moves its track less if it is weak, or flow has `carried` that."""
        covariance = self._covariance[rows]
        noise = _DETECTION_NOISE * np.where(has_flow, 1, 0.4) / score.clip(0.2, 1)
        gain = covariance[:, :2] / (covariance[:, :1] + noise[:, None] ** 2)
        surprise = _centre_and_size(xyxy) - self._state[rows]
        self._state[rows] += gain[:, :1] * surprise
        self._rate[rows] += gain[:, 1:] * surprise * (1, 1, _GROWTH_DAMPING, _GROWTH_DAMPING)
        self._covariance[rows] = covariance - gain[:, [0, 0, 1]] * covariance[:, [0, 1, 1]]

    def distrust_stuck_flow(self, rows: Ints, xyxy: Floats, since_s: Floats) -> None:
        """Where a box of the same size is found well away from the carried one, flow has clung to the road."""
        surprise = np.abs(_centre_and_size(xyxy) - self._state[rows]) / np.tile(self._state[rows, 2:], 2)
        off = surprise[:, :2].max(axis=1)
        clung = (off > _STUCK_FLOW_ERROR) & (off > 1.5 * surprise[:, 2:].max(axis=1))
        self._covariance[rows[clung]] = off[clung, None] ** 2 / since_s[clung, None].clip(0.01) ** (0, 1, 2)

    def set_boxes(self, rows: Mask, xyxy: Floats) -> None:
        self._state[rows] = _centre_and_size(xyxy)

    def shift(self, offset: Floats) -> None:
        self._state[:, :2] += offset

    def hold_size(self, rows: Mask) -> None:
        self._rate[rows, 2:] = 0
