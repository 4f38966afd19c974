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
from tallycam.live.events.event import event
from tallycam.live.job import Job
from tallycam.live.status import CameraStatus, State
from tallycam.media.addresses import Address
from tallycam.media.live_feed import LiveFeed, back_off
from tallycam.media.wall_clock import check_clock, moment_at
from tallycam.store.rows import now

_RECOVERED_S = 2.0  # A job that has been running again for this long is past its fault.
_HUNG_S = 180.0
_CLOSING_S = 20.0


class Station:
    def __init__(self, job: Job, address: Address) -> None:
        self.job, self.camera, self._shared = job, job.camera, job.shared
        self._fault, self._running_s = "", math.inf
        self._outages = 0
        self._online: bool | None = None
        self._unrecorded: deque[Callable[[Connection], None]] = deque()
        self._record(lambda db: outages.resume(db, self.camera.name))
        self.feed = LiveFeed(address, self.camera.rotate, job.max_age_s, self._changed)
        self._thread = threading.Thread(target=self._work, name=f"camera {self.camera.name}", daemon=True)
        self._thread.start()

    @property
    def is_hung(self) -> bool:
        return time.monotonic() - self.feed.asked_s > _HUNG_S

    @property
    def status(self) -> CameraStatus:
        feed, camera, frame = self.feed, self.camera, self.feed.latest
        fault = "Its work has hung." if self.is_hung else self._lasting_fault()
        state: State = "watching" if self.job.awake else "asleep"
        if feed.fault or fault or frame is None:
            state = "down" if feed.fault else "failed" if fault else "connecting"
        detail = feed.fault or fault or self.job.notice
        figures = round(feed.fps, 1), round(feed.lag_s, 3), feed.dropped, self._outages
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

    def catch_up(self) -> None:
        """On the clerk's thread. What the database could not take waits, or an outage would never end."""
        while self._unrecorded:
            with self._shared.site.writing() as db:
                self._unrecorded[0](db)
            self._unrecorded.popleft()

    def _lasting_fault(self) -> str:
        return self._fault if time.monotonic() - self._running_s < _RECOVERED_S else ""

    def _work(self) -> None:
        feed, waits_s = self.feed, back_off(2)
        while not feed.closed.is_set():
            try:
                check_clock()
                self.job.prepare()
                if feed.wait_until_up():
                    self._running_s = time.monotonic()
                    self.job.run(feed)
                    self._fault, waits_s = "", back_off(2)
            except Exception as error:
                self._fail(error)
                until_s = time.monotonic() + next(waits_s)
                while time.monotonic() < until_s and not feed.closed.is_set():
                    if feed.wait_until_up():
                        feed.rest(until_s - time.monotonic())

    def _fail(self, error: Exception) -> None:
        expected = isinstance(error, TallycamError)
        fault = str(error) if expected else f"A fault in Tallycam itself ({type(error).__name__}); its log has more."
        if fault != self._lasting_fault():
            self.job.tell(fault if expected else "".join(traceback.format_exception(error)))
        self._fault, self._running_s = fault, math.inf

    def _changed(self, reason: str | None, since_s: float) -> None:
        name, at, online = self.camera.name, moment_at(since_s), reason is None
        self.job.tell(reason or "receiving pictures.")
        if online == self._online:
            return
        self._online, self._outages = online, self._outages + (not online)
        self._record(
            lambda db: outages.begin_outage(db, name, at, reason) if reason else outages.end_outage(db, name, at)
        )
        news = event(self.camera, "camera", online=online, since=at)
        self._shared.later(lambda: self._shared.outbox.send(news))

    def _record(self, write: Callable[[Connection], None]) -> None:
        self._unrecorded.append(write)
        self._shared.later(self.catch_up)
