"""A camera as a video that never ends: it reconnects, and drops frames rather than lag."""

import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing

from tallycam.errors import TallycamError
from tallycam.media.addresses import CameraAddress
from tallycam.media.frame import Frame, skip_nothing
from tallycam.media.streams import CameraPacket, receive_packets, rotate_frame

TIMEOUT_S = 5.0
_GARBLED_S = 30.0  # Reconnect after this long without a decodable frame. Some cameras send key frames about 20 s apart.
_KEY_FRAMES_FROM_S = 1.0  # A caller that may skip this long is given key frames only.
_MAX_QUEUE_LENGTH = 1000
_RECENT_S = 5.0  # The frame rate and the lag are measured over this long.
_STABLE_CONNECTION_S = 10.0  # A connection that lasted this long resets the backoff.

StatusCallback = Callable[[str | None, float], None]
"""Is called with the reason why frames have stopped, or None when they are back, and the monotonic time of the change.
"""


def backoff_delays(first_s: float = 0.5, longest_s: float = 30.0) -> Iterator[float]:
    """Yield delays that double. Each is shortened at random, so that many cameras do not reconnect at once."""
    while True:
        yield first_s * random.uniform(0.8, 1)
        first_s = min(2 * first_s, longest_s)


class LiveFeed:
    """One thread receives packets, and the thread that asks for frames decodes them.

    Frames have the times of `time.monotonic`. A frame that has waited for more than `max_age_s` is dropped if a newer
    one is there.
    """

    def __init__(self, address: CameraAddress, rotate: int, max_age_s: float, on_change: StatusCallback) -> None:
        self._address, self._rotate, self._max_age_s, self._on_change = address, rotate, max_age_s, on_change
        self.latest: Frame | None = None  # None while the camera is down
        self.fault = ""
        self.dropped_frames = 0
        self.last_request_s = time.monotonic()  # This shows when the caller has hung.
        self.closed = threading.Event()
        # A string marks the end of a connection, and gives the reason.
        self._queue: deque[CameraPacket | str] = deque()
        self._queue_changed = threading.Condition()
        self._is_undecodable, self._needs_key = False, True
        self._arrivals_s: deque[float] = deque(maxlen=300)
        self._lags_s: deque[tuple[float, float]] = deque(maxlen=300)
        self._last_output_s = self._last_arrival_s = self.last_request_s
        self._receiver = threading.Thread(target=self._receive, name=f"receive {address}", daemon=True)
        self._receiver.start()

    @property
    def is_up(self) -> bool:
        return self.latest is not None and not self.closed.is_set()

    @property
    def fps(self) -> float:
        now_s = time.monotonic()
        recent = [arrival_s for arrival_s in self._arrivals_s.copy() if arrival_s > now_s - _RECENT_S]
        return (len(recent) - 1) / max(recent[-1] - recent[0], now_s - recent[0] - 1) if len(set(recent)) > 1 else 0.0

    @property
    def lag_s(self) -> float:
        """The longest recent time from a frame's arrival until the work on it was done."""
        return max((lag_s for at_s, lag_s in self._lags_s.copy() if at_s > time.monotonic() - _RECENT_S), default=0.0)

    def wait_until_up(self) -> bool:
        """Wait for a frame. Return False after each failed attempt to connect."""
        return self.is_up or self._next_frame(0.0) is not None

    def frames(self, may_skip_s: Callable[[], float] = skip_nothing) -> Iterator[Frame]:
        """Yield frames until the camera goes down or the feed is closed."""
        while self.is_up and (frame := self._next_frame(may_skip_s())):
            yield frame
            done_s = time.monotonic()
            self._lags_s.append((done_s, done_s - self._last_output_s))

    def clip(self, may_skip_s: Callable[[], float] = skip_nothing) -> Iterator[Frame]:
        """Like `frames`, with times that start at 0."""
        origin_s = None
        for frame in self.frames(may_skip_s):
            origin_s = frame.time_s if origin_s is None else origin_s
            frame.time_s -= origin_s
            yield frame

    def idle(self, seconds: float, step_s: float = _KEY_FRAMES_FROM_S) -> None:
        """Discard frames for so many seconds, at the least cost. With the default step, only key frames are decoded."""
        until_s = time.monotonic() + seconds
        for _ in self.frames(lambda: step_s):
            if time.monotonic() >= until_s:
                break

    def close(self) -> None:
        self.closed.set()
        self._put("")

    def join(self, timeout_s: float) -> None:
        """Wait until the camera has been released."""
        self._receiver.join(timeout_s)

    def _receive(self) -> None:
        waits_s = backoff_delays()
        while not self.closed.is_set():
            started_s, self._is_undecodable = time.monotonic(), False
            reason = f"{self._address} sends pictures that cannot be decoded."
            try:
                with closing(receive_packets(self._address, TIMEOUT_S)) as packets:
                    for packet in packets:
                        if self.closed.is_set() or self._is_undecodable:
                            break
                        self._arrivals_s.append(packet.arrived_s)
                        self._put(packet)
            except TallycamError as error:
                reason = error.message
            except Exception as error:  # A driver's own error must not end the retries. Its text may hold a password.
                reason = f"{self._address} failed with {type(error).__name__}."
            self._put(reason)
            if self._arrivals_s and self._arrivals_s[-1] > started_s + _STABLE_CONNECTION_S:
                waits_s = backoff_delays()
            self.closed.wait(next(waits_s))

    def _put(self, item: CameraPacket | str) -> None:
        with self._queue_changed:
            queue = self._queue
            if len(queue) > _MAX_QUEUE_LENGTH or (isinstance(item, CameraPacket) and item.is_key and self._is_behind()):
                reasons = [entry for entry in queue if isinstance(entry, str)]
                self.dropped_frames += len(queue) - len(reasons)
                self._queue, self._needs_key = deque(reasons[-1:]), True
            self._queue.append(item)
            self._queue_changed.notify()

    def _is_behind(self) -> bool:
        """Whether the queue is so old that decoding up to the present would waste time."""
        oldest = self._queue[0] if self._queue else None
        return isinstance(oldest, CameraPacket) and time.monotonic() - oldest.arrived_s > max(1.0, self._max_age_s)

    def _next_packet(self) -> CameraPacket | str:
        with self._queue_changed:
            self.last_request_s = time.monotonic()
            if self._queue_changed.wait_for(lambda: self._queue or self.closed.is_set(), TIMEOUT_S + 1):
                return "" if self.closed.is_set() else self._queue.popleft()
        return self.fault or f"{self._address} sent no picture within {TIMEOUT_S:g} s."

    def _next_frame(self, skip_s: float) -> Frame | None:
        request_s = time.monotonic()
        while isinstance(packet := self._next_packet(), CameraPacket):
            if self.latest:
                self._last_arrival_s = packet.arrived_s
            if packet.arrived_s - request_s > _GARBLED_S:
                self._is_undecodable = True
            if not packet.is_key and (self._needs_key or (self.latest and skip_s >= _KEY_FRAMES_FROM_S)):
                self._needs_key = True
                # An idle caller gets the last key frame again, so that it can check the time.
                if self.latest and skip_s >= _KEY_FRAMES_FROM_S and packet.arrived_s - self._last_output_s > skip_s:
                    self._last_output_s = packet.arrived_s
                    return self.latest
                continue
            is_late = time.monotonic() - packet.arrived_s > self._max_age_s and bool(self._queue)
            self._needs_key, self.dropped_frames = False, self.dropped_frames + is_late
            if packet.is_independent and (is_late or packet.arrived_s - self._last_output_s < 0.75 * skip_s):
                continue
            frames = packet.decode(math.inf if is_late else skip_s * (skip_s < _KEY_FRAMES_FROM_S))
            if frames and not is_late:
                was_down, self.fault = self.latest is None, ""
                self.latest, self._last_output_s = rotate_frame(frames[-1], self._rotate), packet.arrived_s
                if was_down:
                    self._last_arrival_s = packet.arrived_s
                    self._on_change(None, packet.arrived_s)
                return self.latest
        if not self.closed.is_set():
            is_new_fault, self.fault, self.latest, self._needs_key = packet != self.fault, packet, None, True
            if is_new_fault:
                self._on_change(packet, self._last_arrival_s)
        return None
