"""Slowing down guessing, and limiting how often something may be asked for."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable

from fastapi import HTTPException

_MAX_WAIT_S = 300
_EXPIRY_S = 3600


class Throttle:
    """After its `free_attempts`, a key must wait, and twice as long each time."""

    def __init__(self, free_attempts: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._free_attempts, self._clock = free_attempts, clock
        self._attempts: dict[Hashable, tuple[int, float]] = {}  # how many, and when the last was; the oldest first
        self._lock = threading.Lock()

    def record_attempt(self, key: Hashable) -> None:
        """Call this before checking the password, so that parallel attempts gain nothing."""
        with self._lock:
            now_s = self._clock()
            while self._attempts and self._attempts[oldest := next(iter(self._attempts))][1] < now_s - _EXPIRY_S:
                del self._attempts[oldest]
            attempts, last_s = self._attempts.get(key, (0, now_s))
            pause_s = (
                min(2 ** (attempts - self._free_attempts + 1), _MAX_WAIT_S) if attempts >= self._free_attempts else 0
            )
            if (wait_s := math.ceil(last_s + pause_s - now_s)) > 0:
                raise _too_many_tries(wait_s)
            self._attempts.pop(key, None)
            self._attempts[key] = (attempts + 1, now_s)

    def reset(self, key: Hashable, *, only_last: bool = False) -> None:
        with self._lock:
            attempts, last_s = self._attempts.pop(key, (0, 0))
            if only_last and attempts > 1:
                self._attempts[key] = (attempts - 1, last_s)


class RateLimit:
    """So many requests from each key in each period. Unlike a `Throttle`, steady use by a crowd never adds up."""

    def __init__(self, max_requests: int, period_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._max_requests, self._period_s, self._clock = max_requests, period_s, clock
        self._counts, self._period_end_s = Counter[Hashable](), -math.inf
        self._lock = threading.Lock()

    def record_request(self, key: Hashable) -> None:
        with self._lock:
            if (now_s := self._clock()) >= self._period_end_s:
                self._counts, self._period_end_s = Counter(), now_s + self._period_s
            if self._counts[key] >= self._max_requests:
                raise _too_many_tries(math.ceil(self._period_end_s - now_s))
            self._counts[key] += 1


def _too_many_tries(wait_s: int) -> HTTPException:
    return HTTPException(429, f"Too many tries. Wait {wait_s} s.", {"Retry-After": str(wait_s)})
