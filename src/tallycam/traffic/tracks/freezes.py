"""Telling a frozen picture from an empty road.

Stillness alone cannot: between its key frames, a camera repeats an empty road exactly, and a frozen picture that is
compressed again flickers at each of them.
"""

from collections import deque
from functools import reduce

import cv2
import numpy as np

from tallycam.boxes import Floats, Ints, Mask, Pixels

_STILL_LEVELS, _FLICKER_LEVELS = 2, 20
_BRIEF_FREEZE_S = 5.0
LONG_FREEZE_S = 30.0  # Cameras that save bandwidth send key frames up to about 20 s apart.
_EARLIER = 6  # samples, in one of which each part of the road was in view
_MIN_NEW_PX = 12
_KERNEL = np.ones((3, 3), np.uint8)  # A vehicle that brakes to a stop moves by less in its last moment.


class HaltDetector:
    """Notices when moving traffic stops from one thumbnail to the next, as it does when the picture freezes."""

    def __init__(self) -> None:
        self._pictures: deque[Pixels] = deque(maxlen=_EARLIER + 1)
        self._was_moving = False

    def has_halted(self, grey: Pixels, change: float) -> bool:
        """Tell whether all movement has just stopped, while something that was moving is still in view."""
        stopped = self._was_moving and change <= _FLICKER_LEVELS and len(self._pictures) > _EARLIER // 2
        halted = stopped and self._new_px() >= _MIN_NEW_PX
        self._pictures.append(grey)
        self._was_moving = change > _FLICKER_LEVELS
        return halted

    def _new_px(self) -> int:
        *earlier, last = self._pictures
        min_difference = reduce(cv2.min, (cv2.absdiff(last, picture) for picture in earlier))
        return int(np.count_nonzero(cv2.erode(min_difference, _KERNEL) > _FLICKER_LEVELS))


def is_frozen(time_s: Floats, change: Floats, halted: Mask) -> Mask:
    still = change <= _STILL_LEVELS
    frozen_mask = np.zeros_like(still)
    for start, stop in find_runs(still):
        frozen_mask[start:stop] = time_s[stop - 1] - time_s[start] >= (
            _BRIEF_FREEZE_S if stop - start == len(still) else LONG_FREEZE_S
        )
    for start, stop in find_runs(change <= _FLICKER_LEVELS):
        frozen_mask[start:stop] |= time_s[stop - 1] - time_s[start] >= _BRIEF_FREEZE_S and halted[start:stop].any()
    return frozen_mask


def find_runs(mask: Mask) -> Ints:
    """Return the start and stop index of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
