"""Reading deliberate actions from a face's poses over time."""

from collections import deque
from typing import Literal

import numpy as np

from tallycam.boxes import Floats
from tallycam.faces.liveness.mesh import FacePose

Action = Literal["blink", "open-mouth", "shake", "nod"]
# Everyone blinks naturally, so only two blinks in quick succession count as the action.
PROMPTS: dict[Action, str] = {
    "blink": "Blink twice",
    "open-mouth": "Open your mouth wide",
    "shake": "Shake your head",
    "nod": "Nod",
}

_WINDOW_S = 2.0
_CLOSED, _OPEN = 0.6, 0.8  # of the person's own eye opening
_DOUBLE_BLINK_S = 1.2
_MOUTH_SHUT, _MOUTH_WIDE = 0.25, 0.45  # Speech stays under the second value.
# The least excursions of the yaw and the pitch. Lower accepts smaller movements, and more accidental ones.
_SHAKE, _NOD = 0.2, 0.16
_STEADY = 0.12  # A head that moves more than this distorts the eyes' measure.


def _max_excursion(values: Floats) -> float:
    """Return the largest movement, in either direction, that was also reversed."""
    signed = np.array([values, -values])
    before, after = np.minimum.accumulate(signed, axis=1), np.minimum.accumulate(signed[:, ::-1], axis=1)[:, ::-1]
    return float((signed - np.maximum(before, after)).max())


class ActionDetector:
    def __init__(self) -> None:
        self.blinks_s: deque[float] = deque(maxlen=2)
        self._recent: deque[tuple[float, FacePose]] = deque()
        self._eyes: deque[float] = deque(maxlen=100)
        self._eyes_closed = self._mouth_was_shut = False

    def read(self, time_s: float, pose: FacePose) -> Action | None:
        """The action that this pose completes, if any."""
        self._recent.append((time_s, pose))
        while self._recent[0][0] < time_s - _WINDOW_S:
            self._recent.popleft()
        poses = np.array([pose for _, pose in self._recent])
        if len(poses) < 3:
            return None
        # The median of three drops the single frames in which the mesh is wrong.
        _, mouth, yaw, pitch = np.median([poses[:-2], poses[1:-1], poses[2:]], axis=0).T
        steady = np.ptp(poses[-5:, 2:], axis=0).max() < _STEADY
        action = self._head(yaw, pitch) or self._mouth(mouth[-1]) or self._blink(time_s, pose.eyes, steady)
        if action:
            self._recent.clear()
            self.blinks_s.clear()
        return action

    def _head(self, yaw: Floats, pitch: Floats) -> Action | None:
        # Turning one way also shifts the other measure a little, so the larger movement decides.
        if np.ptp(yaw) >= np.ptp(pitch):
            return "shake" if _max_excursion(yaw) >= _SHAKE else None
        return "nod" if _max_excursion(pitch) >= _NOD else None

    def _mouth(self, opening: float) -> Action | None:
        """The mouth must be seen shut first, so that a photo of an open mouth does not pass."""
        opened = self._mouth_was_shut and opening >= _MOUTH_WIDE
        self._mouth_was_shut = opening < _MOUTH_SHUT or (self._mouth_was_shut and not opened)
        return "open-mouth" if opened else None

    def _blink(self, time_s: float, opening: float, steady: bool) -> Action | None:
        if not steady:
            self._eyes_closed = False
            return None
        self._eyes.append(opening)
        usual_opening = np.quantile(self._eyes, 0.7)
        if opening < _CLOSED * usual_opening:
            self._eyes_closed = True
        elif self._eyes_closed and opening > _OPEN * usual_opening:
            self._eyes_closed = False
            self.blinks_s.append(time_s)
            if len(self.blinks_s) == 2 and time_s - self.blinks_s[0] <= _DOUBLE_BLINK_S:
                return "blink"
        return None
