"""Keeping a campus in step with the register while `watch` runs: renewing its lease, and emptying its queue."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from tallycam.errors import TallycamError
from tallycam.live.campus.copy import Copy
from tallycam.live.campus.link import DatabaseLink, Link, ServerLink
from tallycam.live.config_schema import Camera
from tallycam.media.live_feed import back_off
from tallycam.store.site import Site

RENEW_EVERY_S = 30.0
_QUEUE_EVERY_S = 1.0
_LAST_CALL_S = 5.0  # for what is still queued at the end


class Keeper:
    def __init__(self, site: Site, copy: Copy, tell: Callable[[str], None]) -> None:
        self._site, self._copy, self._tell = site, copy, tell
        self._cameras: Collection[Camera] = ()
        self._fault: str | None = None
        self._ended: str | None = None
        self._renew_s = 0.0
        self._renewing, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)

    def follow(self, cameras: Collection[Camera]) -> None:
        """Call this before they start: a database leases what they need, and a box what it was granted."""
        self._cameras = cameras
        if self._site.url:
            self._attempt(self._renew)
        if self._thread.ident is None:
            self._thread.start()

    def tend(self) -> None:
        """On another thread than the link's, so that the lease ends on time while that one waits for an answer."""
        with suppress(TallycamError):  # The cameras report a copy that cannot be read.
            if (ended := self._copy.review().ended) != self._ended:
                status = self._copy.status()
                held = f"It holds the faces of {status.people} people, on a lease that is renewed while the link is up."
                self._tell(f"link: {status.lease_fault or held}")
                self._ended = ended

    def close(self) -> None:
        self._stopping.set()
        if self._thread.ident:
            self._thread.join(_LAST_CALL_S)
        if self._site.url:  # It cannot start without the database, so the copy would only outlive an erasure.
            with self._renewing:
                self._copy.end("`watch` is not running.")

    def _link(self) -> Link:
        return DatabaseLink(self._site, self._cameras) if self._site.url else ServerLink.load(self._site.folder)

    def _run(self) -> None:
        waits_s = back_off(_QUEUE_EVERY_S, RENEW_EVERY_S)
        while not self._stopping.is_set():
            if self._attempt(self._exchange):
                waits_s = back_off(_QUEUE_EVERY_S, RENEW_EVERY_S)
            self._stopping.wait(next(waits_s))
        if not self._fault:
            self._attempt(self._deliver)

    def _exchange(self) -> None:
        if self._fault or time.monotonic() >= self._renew_s:
            self._renew()
        self._deliver()

    def _renew(self) -> None:
        with self._renewing:
            self._copy.renew(self._link())
            self._renew_s = time.monotonic() + RENEW_EVERY_S

    def _deliver(self) -> None:
        """In order. One leaves the queue only on its receipt, and the register knows one that comes again."""
        while first := self._copy.queue.first():
            self._link().send(first[1])
            self._copy.queue.remove(first[0])

    def _attempt(self, work: Callable[[], None]) -> bool:
        fault = ""
        try:
            work()
        except TallycamError as error:
            fault = str(error)
        except Exception as error:  # Nothing may end the retries. Its text could hold a row of the register.
            fault = f"A fault in Tallycam itself ({type(error).__name__})."
        if fault != self._fault:
            self._fault = fault
            with suppress(TallycamError):
                self._copy.note_link(fault)
            self._tell(f"link: down, so marks wait here. {fault}" if fault else "link: up.")
        return not fault
