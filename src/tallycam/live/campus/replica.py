"""A campus's replica of its part of the register. It is a site with its own key, and lasts as long as its lease."""

import threading
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, func, select

from tallycam.errors import TallycamError
from tallycam.live.campus.apply_lease import EMPTY_CONTENTS, apply_lease
from tallycam.live.campus.link import CAMPUS_FOLDER, LINK_FILE, BoxRevokedError, RegisterLink
from tallycam.live.campus.queue import SightingQueue
from tallycam.live.campus.receive import CLOCK_TOLERANCE
from tallycam.live.register import CameraRegister
from tallycam.live.sightings import Sighting
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change
from tallycam.store.rows import now, read_fact, write_fact
from tallycam.store.site import Site
from tallycam.store.tables import rooms, templates

_SAVE_TIME_EVERY_S = 60.0
_NO_LEASE_EFFECT = "It holds no faces, and marks and admits nobody, until the register renews its lease."


@dataclass(frozen=True)
class LinkStatus:
    link_fault: str  # why the register could not be reached at the last try
    renewed_at: datetime | None
    lease_ends_at: datetime | None  # None without a lease
    lease_fault: str  # why there is no lease
    rooms: list[str]
    people: int  # the number of people whose faces it holds
    queued: int
    oldest_queued_at: datetime | None
    set_aside: int  # sightings that the register keeps refusing
    refusal: str  # the register's reason for the latest refusal


@dataclass(frozen=True)
class _LeaseState:
    """The stored state of the lease. Times are Unix seconds, and `ended` is the reason why there is no lease."""

    digest: str = ""
    renewed_s: float = 0.0
    ends_s: float = 0.0
    reached_s: float = 0.0  # The time is known to be no earlier, whatever the clock says.
    ended: str = "It has had no lease yet."


def open_register(site: Site) -> CameraRegister:
    return RegisterReplica(site.folder) if site.url or (site.folder / LINK_FILE).exists() else CameraRegister(site)


class RegisterReplica(CameraRegister):
    def __init__(self, folder: Path) -> None:
        super().__init__(Site(folder / CAMPUS_FOLDER, database_url=""))
        self.queue = SightingQueue(self.site)
        self._lock = threading.RLock()
        # This offset turns the monotonic clock, which nobody can set, into `reached_s`.
        self._offset_s: float | None = None

    def check_usable(self) -> None:
        if ended := self.refresh_lease_state().ended:
            raise TallycamError(f"{ended} {_NO_LEASE_EFFECT}")

    def find_room_id(self, db: Connection, room: str, campus: str | None) -> int:
        try:
            return super().find_room_id(db, room, campus)
        except TallycamError as error:
            if not (self.site.folder.parent / LINK_FILE).exists():
                raise
            hint = Hint(cli="A box knows only the rooms that `tallycam box set` gives it.")
            raise TallycamError(Message(error.message, hint)) from None

    def record(self, change: Change, sighting: Sighting) -> bool:
        if has_changed := super().record(change, sighting):
            self.queue.add(change.db, sighting)
        return has_changed

    def refresh_lease_state(self) -> _LeaseState:
        """End the lease if it has expired or the clock has been set back, and return its state."""
        with self._lock:
            with self.site.reading() as db:
                state = _read_lease_state(db)
            if state.ended:
                return state
            clock_s, monotonic_s = now().timestamp(), time.monotonic()
            reached_s = max(state.reached_s, clock_s, 0 if self._offset_s is None else monotonic_s + self._offset_s)
            self._offset_s = reached_s - monotonic_s
            if reached_s >= state.ends_s:
                return self.end_lease("Its lease has run out.")
            if clock_s < reached_s - CLOCK_TOLERANCE.total_seconds():
                return self.end_lease("Its clock has been set back.")
            if reached_s >= state.reached_s + _SAVE_TIME_EVERY_S:
                with self.site.writing() as db:
                    _write_lease_state(db, replace(_read_lease_state(db), reached_s=reached_s))
            return state

    def renew(self, link: RegisterLink) -> None:
        """Take a new lease. The clock must agree with the register's, or the wrong lessons would be marked."""
        asked_at = now()
        try:
            lease = link.lease(self.refresh_lease_state().digest)
        except BoxRevokedError:
            self.end_lease("The register no longer knows this box.")
            raise
        if (clock_difference := max(asked_at - lease.starts_at, lease.starts_at - now())) > CLOCK_TOLERANCE:
            self.end_lease(
                f"Its clock is {clock_difference.total_seconds() / 60:,.0f} minutes off the register's; set it."
            )
            return
        starts_s = lease.starts_at.timestamp()
        with self._lock:
            with self.site.writing() as db:
                if lease.contents:
                    apply_lease(db, self.site.vault, lease.contents)
                elif _read_lease_state(db).digest != lease.digest:  # The lease expired during the request.
                    return
                _write_lease_state(db, _LeaseState(lease.digest, starts_s, lease.ends_at.timestamp(), starts_s, ""))
            self._offset_s = None
        self.site.purge_expired()

    def end_lease(self, reason: str) -> _LeaseState:
        """Erase the leased data and the crops of queued marks. The marks themselves are still delivered."""
        with self._lock:
            with self.site.writing() as db:
                state = _read_lease_state(db)
                if not state.ended:
                    apply_lease(db, self.site.vault, EMPTY_CONTENTS)
                    self.queue.drop_crops(db)
                _write_lease_state(db, state := _LeaseState(renewed_s=state.renewed_s, ended=reason))
            self._offset_s = None
        self.site.purge_expired()
        return state

    def save_link_error(self, message: str) -> None:
        with self.site.writing() as db:
            write_fact(db, "link_fault", message)

    def status(self) -> LinkStatus:
        state = self.refresh_lease_state()
        renewed_at, ends_at = (
            datetime.fromtimestamp(time_s, UTC) if time_s else None for time_s in (state.renewed_s, state.ends_s)
        )
        with self.site.reading() as db:
            refusals = self.queue.read_refusals(db)
            return LinkStatus(
                read_fact(db, "link_fault") or "",
                renewed_at,
                ends_at,
                state.ended and f"{state.ended} {_NO_LEASE_EFFECT}",
                list(db.scalars(select(rooms.c.code).order_by(rooms.c.code))),
                db.scalar(select(func.count(templates.c.consent_id.distinct()))) or 0,
                *self.queue.size(db),
                len(refusals),
                refusals[max(refusals)] if refusals else "",
            )


def _read_lease_state(db: Connection) -> _LeaseState:
    return _LeaseState(**read_fact(db, "lease") or {})


def _write_lease_state(db: Connection, state: _LeaseState) -> None:
    write_fact(db, "lease", vars(state))
