"""Slowing down guesses."""

import math
import threading
import time
from collections.abc import Callable, Hashable

from fastapi import HTTPException

_LONGEST_WAIT_S = 300
_MEMORY_S = 3600


class Throttle:
    """After its `free` tries, a key must wait, and twice as long each time."""

    def __init__(self, free: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._free, self._clock = free, clock
        self._tries: dict[Hashable, tuple[int, float]] = {}  # how many, and when the last was; the oldest first
        self._turn = threading.Lock()

    def count(self, key: Hashable) -> None:
        """Call this before judging a try, so that many at once gain nothing."""
        with self._turn:
            now_s = self._clock()
            while self._tries and self._tries[oldest := next(iter(self._tries))][1] < now_s - _MEMORY_S:
                del self._tries[oldest]
            tries, last_s = self._tries.get(key, (0, now_s))
            pause_s = min(2 ** (tries - self._free + 1), _LONGEST_WAIT_S) if tries >= self._free else 0
            if (wait_s := math.ceil(last_s + pause_s - now_s)) > 0:
                raise HTTPException(429, f"Too many tries. Wait {wait_s} s.", {"Retry-After": str(wait_s)})
            self._tries.pop(key, None)
            self._tries[key] = (tries + 1, now_s)

    def forgive(self, key: Hashable, *, only_last: bool = False) -> None:
        with self._turn:
            tries, last_s = self._tries.pop(key, (0, 0))
            if only_last and tries > 1:
                self._tries[key] = (tries - 1, last_s)
