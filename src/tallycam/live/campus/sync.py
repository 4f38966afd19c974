"""Synchronising a campus with the register while `watch` runs: renewing its lease and delivering its queue."""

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
_FINAL_DELIVERY_S = 5.0  # the time allowed at shutdown for what is still queued
_MAX_REFUSALS = 3  # A sighting that is refused this often in a row is set aside.
_RESEND_EVERY_S = 3600.0  # An upgrade may have fixed the cause of a refusal.


class CampusSync:
    def __init__(self, site: Site, replica: RegisterReplica, notify: Callable[[str], None]) -> None:
        self._site, self._replica, self._notify = site, replica, notify
        self._cameras: Collection[Camera] = ()
        self._error: str | None = None
        self._ended: str | None = None
        self._renew_s = self._resend_s = 0.0
        self._refusals = 0
        self._renew_lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)

    def set_cameras(self, cameras: Collection[Camera]) -> None:
        """Call this before the cameras start, because the lease holds only what they need."""
        self._cameras, self._renew_s = cameras, 0.0
        if self._site.url:
            self._attempt(self._renew)
        if self._thread.ident is None:
            self._thread.start()

    def check_lease(self) -> None:
        """End an expired lease. This runs outside the link's thread, which may be waiting for a response."""
        with suppress(TallycamError):  # The cameras report a replica that cannot be read.
            if (ended := self._replica.refresh_lease_state().ended) != self._ended:
                status = self._replica.status()
                summary = (
                    f"It holds the faces of {status.people} people, on a lease that is renewed while the link is up."
                )
                self._notify(f"link: {status.lease_fault or summary}")
                self._ended = ended

    def close(self) -> None:
        self._stopping.set()
        if self._thread.ident:
            self._thread.join(_FINAL_DELIVERY_S)
        # `watch` cannot restart without the database, so a replica left on disk would only keep faces that have since
        # been erased.
        if self._site.url:
            with self._renew_lock:
                self._replica.end_lease("No camera is being watched.")

    def _link(self) -> RegisterLink:
        if self._site.url:
            return DatabaseLink(self._site, self._cameras)
        with self._replica.site.reading() as db:
            return ServerLink.load(self._site.folder, self._cameras, len(self._replica.queue.read_refusals(db)))

    def _run(self) -> None:
        waits_s = backoff_delays(_QUEUE_EVERY_S, RENEW_EVERY_S)
        while not self._stopping.is_set():
            if self._attempt(self._synchronise):
                waits_s = backoff_delays(_QUEUE_EVERY_S, RENEW_EVERY_S)
            self._stopping.wait(next(waits_s))
        if not self._error:
            self._attempt(self._deliver)

    def _synchronise(self) -> None:
        if self._error or time.monotonic() >= self._renew_s:
            self._renew()
        self._resend_refused()
        self._deliver()

    def _renew(self) -> None:
        with self._renew_lock:
            self._replica.renew(self._link())
            self._renew_s = time.monotonic() + RENEW_EVERY_S

    def _deliver(self) -> None:
        """Send the queue in order. A sighting is removed once it is acknowledged, and the register ignores repeats."""
        while oldest := self._replica.queue.first():
            row_id, sighting = oldest
            try:
                self._link().send(sighting)
            except SightingRefusedError as error:
                self._refusals += 1
                if self._refusals < _MAX_REFUSALS:
                    raise  # The next try renews the lease first, which shows that the register works otherwise.
                self._replica.queue.set_aside(row_id, error.message)
                seen_at = f"{sighting.at.astimezone():%H:%M}"
                self._notify(f"link: what {sighting.camera} saw at {seen_at} is set aside. {error.message}")
            else:
                self._replica.queue.remove(row_id)
            self._refusals = 0

    def _resend_refused(self) -> None:
        """Resend the sightings that were set aside.

        Those still refused lose their crops, which no erasure would reach.
        """
        if time.monotonic() < self._resend_s:
            return
        queue, site = self._replica.queue, self._replica.site
        with site.reading() as db:
            row_ids = list(queue.read_refusals(db))
        for row_id in row_ids:
            with site.reading() as db:
                sighting = queue.read(db, row_id)
            if sighting:
                with suppress(SightingRefusedError):
                    self._link().send(sighting)
                    queue.remove(row_id)
                    continue
            with site.writing() as db:
                queue.drop_crops(db, [row_id])
        self._resend_s = time.monotonic() + _RESEND_EVERY_S

    def _attempt(self, work: Callable[[], None]) -> bool:
        message = ""
        try:
            work()
        except TallycamError as error:
            message = error.message
        # No error may stop the retries. Its text is withheld because it could contain a row of the register.
        except Exception as error:
            message = f"A fault in Tallycam itself ({type(error).__name__})."
        if message != self._error:
            self._error = message
            with suppress(TallycamError):
                self._replica.save_link_error(message)
            self._notify(f"link: down, so marks wait here. {message}" if message else "link: up.")
        return not message
