"""One camera at work: its feed, its job and its record of outages. Nothing that goes wrong here stops another."""

import math
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable

from sqlalchemy import Connection

from tallycam.errors import TallycamError
from tallycam.live import outages
from tallycam.live.events.event import make_event
from tallycam.live.job import CameraJob
from tallycam.live.status import CameraState, CameraStatus
from tallycam.media.addresses import CameraAddress
from tallycam.media.live_feed import LiveFeed, backoff_delays
from tallycam.media.wall_clock import check_clock, monotonic_to_datetime
from tallycam.messages import Interface, render
from tallycam.store.rows import now

_RECOVERED_S = 2.0  # A job that has been running again for this long is past its fault.
_HUNG_S = 180.0
_CLOSING_S = 20.0


class CameraWorker:
    def __init__(self, job: CameraJob, address: CameraAddress) -> None:
        self.job, self.camera, self._shared = job, job.camera, job.context
        self._fault, self._running_s = "", math.inf
        self._outages = 0
        self._online: bool | None = None
        self._unrecorded: deque[Callable[[Connection], None]] = deque()
        self._record(lambda db: outages.resume_watching(db, self.camera.name))
        self.feed = LiveFeed(address, self.camera.rotate, job.max_age_s, self._on_feed_change)
        self._thread = threading.Thread(target=self._work, name=f"camera {self.camera.name}", daemon=True)
        self._thread.start()

    @property
    def is_hung(self) -> bool:
        return time.monotonic() - self.feed.last_request_s > _HUNG_S

    @property
    def status(self) -> CameraStatus:
        feed, camera, frame = self.feed, self.camera, self.feed.latest
        fault = "Its work has hung." if self.is_hung else self._current_error()
        state: CameraState = "watching" if self.job.awake else "asleep"
        if feed.fault or fault or frame is None:
            state = "down" if feed.fault else "failed" if fault else "connecting"
        detail = feed.fault or fault or self.job.notice
        figures = round(feed.fps, 1), round(feed.lag_s, 3), feed.dropped_frames, self._outages
        size = (frame.bounds.width, frame.bounds.height) if frame else (0, 0)
        return CameraStatus(camera.name, camera.role, camera.shown_source, state, detail, *figures, *size)

    def stop(self) -> None:
        self.feed.close()

    def join(self) -> None:
        """After `stop`: wait until what the job had in hand is recorded."""
        try:
            self._thread.join(_CLOSING_S)
        finally:
            self.job.close()
        self.feed.join(0.5)
        stopped_at = now()
        self._record(lambda db: outages.begin_outage(db, self.camera.name, stopped_at, outages.NOT_WATCHED))

    def flush_outages(self) -> None:
        """On the clerk's thread. What the database could not take waits, or an outage would never end."""
        while self._unrecorded:
            with self._shared.site.writing() as db:
                self._unrecorded[0](db)
            self._unrecorded.popleft()

    def _current_error(self) -> str:
        return self._fault if time.monotonic() - self._running_s < _RECOVERED_S else ""

    def _work(self) -> None:
        feed, waits_s = self.feed, backoff_delays(2)
        while not feed.closed.is_set():
            try:
                check_clock()
                self.job.prepare()
                if feed.wait_until_up():
                    self._running_s = time.monotonic()
                    self.job.run(feed)
                    self._fault, waits_s = "", backoff_delays(2)
            except Exception as error:
                self._fail(error)
                until_s = time.monotonic() + next(waits_s)
                while time.monotonic() < until_s and not feed.closed.is_set():
                    if feed.wait_until_up():
                        feed.idle(until_s - time.monotonic())

    def _fail(self, error: Exception) -> None:
        expected = isinstance(error, TallycamError)
        fault = (
            error.message
            if isinstance(error, TallycamError)
            else f"A fault in Tallycam itself ({type(error).__name__}); its log has more."
        )
        if fault != self._current_error():
            self.job.notify(fault if expected else "".join(traceback.format_exception(error)))
        self._fault, self._running_s = fault, math.inf

    def _on_feed_change(self, reason: str | None, since_s: float) -> None:
        name, at, online = self.camera.name, monotonic_to_datetime(since_s), reason is None
        self.job.notify(reason or "receiving pictures.")
        if online == self._online:
            return
        self._online, self._outages = online, self._outages + (not online)
        self._record(
            lambda db: (
                outages.begin_outage(db, name, at, render(reason, Interface.FILE))
                if reason
                else outages.end_outage(db, name, at)
            )
        )
        news = make_event(self.camera, "camera", online=online, since=at)
        self._shared.write_later(lambda: self._shared.outbox.send(news))

    def _record(self, write: Callable[[Connection], None]) -> None:
        self._unrecorded.append(write)
        self._shared.write_later(self.flush_outages)
