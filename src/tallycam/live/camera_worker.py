"""The thread that runs one camera's feed and job and records its outages. Its errors do not affect other cameras."""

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

_RECOVERED_S = 2.0  # A job that has been running again for this long has recovered from its error.
_HUNG_S = 180.0
_CLOSING_S = 20.0


class CameraWorker:
    def __init__(self, job: CameraJob, address: CameraAddress) -> None:
        self.job, self.camera, self._context = job, job.camera, job.context
        self._error, self._running_s = "", math.inf
        self._outages = 0
        self._online: bool | None = None
        self._pending_writes: deque[Callable[[Connection], None]] = deque()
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
        error = "Its work has hung." if self.is_hung else self._current_error()
        state: CameraState = "watching" if self.job.awake else "asleep"
        if feed.fault or error or frame is None:
            state = "down" if feed.fault else "failed" if error else "connecting"
        detail = feed.fault or error or self.job.notice
        figures = round(feed.fps, 1), round(feed.lag_s, 3), feed.dropped_frames, self._outages
        size = (frame.bounds.width, frame.bounds.height) if frame else (0, 0)
        return CameraStatus(camera.name, camera.role, camera.shown_source, state, detail, *figures, *size)

    def stop(self) -> None:
        self.feed.close()

    def join(self) -> None:
        """After `stop`, wait until the job has recorded its remaining work."""
        try:
            self._thread.join(_CLOSING_S)
        finally:
            self.job.close()
        self.feed.join(0.5)
        stopped_at = now()
        self._record(lambda db: outages.begin_outage(db, self.camera.name, stopped_at, outages.NOT_WATCHED))

    def flush_outages(self) -> None:
        """Write the pending outages, on the database thread. A failed write is kept, or an outage would never end."""
        while self._pending_writes:
            with self._context.site.writing() as db:
                self._pending_writes[0](db)
            self._pending_writes.popleft()

    def _current_error(self) -> str:
        return self._error if time.monotonic() - self._running_s < _RECOVERED_S else ""

    def _work(self) -> None:
        feed, waits_s = self.feed, backoff_delays(2)
        while not feed.closed.is_set():
            try:
                check_clock()
                self.job.prepare()
                if feed.wait_until_up():
                    self._running_s = time.monotonic()
                    self.job.run(feed)
                    self._error, waits_s = "", backoff_delays(2)
            except Exception as error:
                self._fail(error)
                until_s = time.monotonic() + next(waits_s)
                while time.monotonic() < until_s and not feed.closed.is_set():
                    if feed.wait_until_up():
                        feed.idle(until_s - time.monotonic())

    def _fail(self, error: Exception) -> None:
        if isinstance(error, TallycamError):
            message = log_text = error.message
        else:
            message = f"A fault in Tallycam itself ({type(error).__name__}); its log has more."
            log_text = "".join(traceback.format_exception(error))
        if message != self._current_error():
            self.job.notify(log_text)
        self._error, self._running_s = message, math.inf

    def _on_feed_change(self, reason: str | None, since_s: float) -> None:
        name, at, online = self.camera.name, monotonic_to_datetime(since_s), reason is None
        self.job.notify(reason or "receiving pictures.")
        if online == self._online:
            return
        self._online, self._outages = online, self._outages + (not online)
        if reason:
            self._record(lambda db: outages.begin_outage(db, name, at, render(reason, Interface.FILE)))
        else:
            self._record(lambda db: outages.end_outage(db, name, at))
        event = make_event(self.camera, "camera", online=online, since=at)
        self._context.write_later(lambda: self._context.outbox.send(event))

    def _record(self, write: Callable[[Connection], None]) -> None:
        self._pending_writes.append(write)
        self._context.write_later(self.flush_outages)
