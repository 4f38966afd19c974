"""Keeping a campus in step with the register while `watch` runs: renewing its lease, and emptying its queue."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from tallycam.errors import TallycamError
from tallycam.live.campus.link import DatabaseLink, RegisterLink, ServerLink, SightingRefusedError
from tallycam.live.campus.replica import RegisterReplica
from tallycam.live.config_schema import Camera
from tallycam.media.live_feed import backoff_delays
from tallycam.store.site import Site

RENEW_EVERY_S = 30.0
_QUEUE_EVERY_S = 1.0
_FINAL_DELIVERY_S = 5.0  # for what is still queued at the end
_MAX_REFUSALS = 3  # A sighting that is refused this often in a row is set aside.
_RESEND_EVERY_S = 3600.0  # An upgrade may have mended the cause.


class CampusSync:
    def __init__(self, site: Site, copy: RegisterReplica, notify: Callable[[str], None]) -> None:
        self._site, self._copy, self._tell = site, copy, notify
        self._cameras: Collection[Camera] = ()
        self._fault: str | None = None
        self._ended: str | None = None
        self._renew_s = self._offer_s = 0.0
        self._refusals = 0
        self._renewing, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)

    def set_cameras(self, cameras: Collection[Camera]) -> None:
        """Call this before they start: the lease holds only what they need."""
        self._cameras, self._renew_s = cameras, 0.0
        if self._site.url:
            self._attempt(self._renew)
        if self._thread.ident is None:
            self._thread.start()

    def check_lease(self) -> None:
        """On another thread than the link's, so that the lease ends on time while that one waits for an answer."""
        with suppress(TallycamError):  # The cameras report a copy that cannot be read.
            if (ended := self._copy.refresh_lease_state().ended) != self._ended:
                status = self._copy.status()
                held = f"It holds the faces of {status.people} people, on a lease that is renewed while the link is up."
                self._tell(f"link: {status.lease_fault or held}")
                self._ended = ended

    def close(self) -> None:
        self._stopping.set()
        if self._thread.ident:
            self._thread.join(_FINAL_DELIVERY_S)
        if self._site.url:  # It cannot start without the database, so the copy would only outlive an erasure.
            with self._renewing:
                self._copy.end_lease("No camera is being watched.")

    def _link(self) -> RegisterLink:
        if self._site.url:
            return DatabaseLink(self._site, self._cameras)
        with self._copy.site.reading() as db:
            return ServerLink.load(self._site.folder, self._cameras, len(self._copy.queue.read_refusals(db)))

    def _run(self) -> None:
        waits_s = backoff_delays(_QUEUE_EVERY_S, RENEW_EVERY_S)
        while not self._stopping.is_set():
            if self._attempt(self._synchronise):
                waits_s = backoff_delays(_QUEUE_EVERY_S, RENEW_EVERY_S)
            self._stopping.wait(next(waits_s))
        if not self._fault:
            self._attempt(self._deliver)

    def _synchronise(self) -> None:
        if self._fault or time.monotonic() >= self._renew_s:
            self._renew()
        self._resend_refused()
        self._deliver()

    def _renew(self) -> None:
        with self._renewing:
            self._copy.renew(self._link())
            self._renew_s = time.monotonic() + RENEW_EVERY_S

    def _deliver(self) -> None:
        """In order. One leaves the queue only on its receipt, and the register knows one that comes again."""
        while first := self._copy.queue.first():
            try:
                self._link().send(first[1])
            except SightingRefusedError as error:
                self._refusals += 1
                if self._refusals < _MAX_REFUSALS:
                    raise  # The next try renews the lease first, which shows that the register works otherwise.
                self._copy.queue.set_aside(first[0], str(error))
                self._tell(
                    f"link: what {first[1].camera} saw at {first[1].at.astimezone():%H:%M} is set aside. {error}"
                )
            else:
                self._copy.queue.remove(first[0])
            self._refusals = 0

    def _resend_refused(self) -> None:
        """Those that were set aside. One that is still refused loses its crops, which no erasure would reach."""
        if time.monotonic() < self._offer_s:
            return
        queue, site = self._copy.queue, self._copy.site
        with site.reading() as db:
            numbers = list(queue.read_refusals(db))
        for number in numbers:
            with site.reading() as db:
                sighting = queue.read(db, number)
            if sighting:
                with suppress(SightingRefusedError):
                    self._link().send(sighting)
                    queue.remove(number)
                    continue
            with site.writing() as db:
                queue.drop_crops(db, [number])
        self._offer_s = time.monotonic() + _RESEND_EVERY_S

    def _attempt(self, work: Callable[[], None]) -> bool:
        fault = ""
        try:
            work()
        except TallycamError as error:
            fault = error.message
        except Exception as error:  # Nothing may end the retries. Its text could hold a row of the register.
            fault = f"A fault in Tallycam itself ({type(error).__name__})."
        if fault != self._fault:
            self._fault = fault
            with suppress(TallycamError):
                self._copy.save_link_error(fault)
            self._tell(f"link: down, so marks wait here. {fault}" if fault else "link: up.")
        return not fault
