"""Detecting that the whole picture has jumped, as it does when the camera is bumped."""

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels

_SAMPLES_ACROSS = 48
# A jump is a mean change in grey level above the second value plus the first times the usual change. Lower values
# notice smaller bumps, but run the phase correlation more often.
_CHANGE_FACTOR, _MIN_CHANGE = 2.5, 6.0
_MIN_RESPONSE = 0.1  # Below this peak of the phase correlation, the change is no shift of the picture.


class ShakeDetector:
    def __init__(self) -> None:
        self._previous: Pixels | None = None
        self._usual_change = 0.0

    def detect(self, grey: Pixels) -> bool:
        """Return whether far more has changed since the previous picture than usually does."""
        step = max(1, grey.shape[1] // _SAMPLES_ACROSS)
        before, self._previous = self._previous, grey[::step, ::step].copy()
        change = 0.0 if before is None else cv2.norm(before, self._previous, cv2.NORM_L1) / before.size
        is_sudden = change > _MIN_CHANGE + _CHANGE_FACTOR * self._usual_change
        self._usual_change += 0.2 * (change - self._usual_change)
        return is_sudden


def align_frames(before: Pixels, after: Pixels) -> tuple[Pixels, Floats]:
    """Return the earlier picture shifted onto the later one, and the shift. A cut or a flash gives no shift."""
    shift, response = cv2.phaseCorrelate(before.astype(np.float32), after.astype(np.float32))
    if not response >= _MIN_RESPONSE:
        return before, np.zeros(2)
    matrix = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(before, matrix, before.shape[1::-1], borderMode=cv2.BORDER_REPLICATE), np.array(shift)
