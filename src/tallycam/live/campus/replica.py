"""A campus's copy of its part of the register: a site of its own, with its own key, for as long as a lease runs."""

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
    lease_fault: str  # why it has none
    rooms: list[str]
    people: int  # whose faces it holds
    queued: int
    oldest_queued_at: datetime | None
    set_aside: int  # sightings that the register keeps refusing
    refusal: str  # its reason for the latest of them


@dataclass(frozen=True)
class _LeaseState:
    """In Unix seconds."""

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
        self._offset_s: float | None = None  # from the monotonic clock, which nobody can set, to the time reached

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
        if is_news := super().record(change, sighting):
            self.queue.add(change.db, sighting)
        return is_news

    def refresh_lease_state(self) -> _LeaseState:
        """End the lease if its time is up, or if the clock can no longer be believed."""
        with self._lock:
            with self.site.reading() as db:
                term = _read_lease_state(db)
            if term.ended:
                return term
            clock_s, steady_s = now().timestamp(), time.monotonic()
            reached_s = max(term.reached_s, clock_s, 0 if self._offset_s is None else steady_s + self._offset_s)
            self._offset_s = reached_s - steady_s
            if reached_s >= term.ends_s:
                return self.end_lease("Its lease has run out.")
            if clock_s < reached_s - CLOCK_TOLERANCE.total_seconds():
                return self.end_lease("Its clock has been set back.")
            if reached_s >= term.reached_s + _SAVE_TIME_EVERY_S:
                with self.site.writing() as db:
                    _write_lease_state(db, replace(_read_lease_state(db), reached_s=reached_s))
            return term

    def renew(self, link: RegisterLink) -> None:
        """By a wrong clock it would mark the wrong lessons, so the register's must agree."""
        asked_at = now()
        try:
            lease = link.lease(self.refresh_lease_state().digest)
        except BoxRevokedError:
            self.end_lease("The register no longer knows this box.")
            raise
        if (error := max(asked_at - lease.starts_at, lease.starts_at - now())) > CLOCK_TOLERANCE:
            self.end_lease(f"Its clock is {error.total_seconds() / 60:,.0f} minutes off the register's; set it.")
            return
        starts_s = lease.starts_at.timestamp()
        with self._lock:
            with self.site.writing() as db:
                if lease.contents:
                    apply_lease(db, self.site.vault, lease.contents)
                elif _read_lease_state(db).digest != lease.digest:  # It ran out while the answer was on its way.
                    return
                _write_lease_state(db, _LeaseState(lease.digest, starts_s, lease.ends_at.timestamp(), starts_s, ""))
            self._offset_s = None
        self.site.purge_expired()

    def end_lease(self, reason: str) -> _LeaseState:
        """Erase all that was lent, and the crops of queued marks. The marks themselves still go."""
        with self._lock:
            with self.site.writing() as db:
                term = _read_lease_state(db)
                if not term.ended:
                    apply_lease(db, self.site.vault, EMPTY_CONTENTS)
                    self.queue.drop_crops(db)
                _write_lease_state(db, term := _LeaseState(renewed_s=term.renewed_s, ended=reason))
            self._offset_s = None
        self.site.purge_expired()
        return term

    def save_link_error(self, fault: str) -> None:
        with self.site.writing() as db:
            write_fact(db, "link_fault", fault)

    def status(self) -> LinkStatus:
        term = self.refresh_lease_state()
        renewed_at, ends_at = (datetime.fromtimestamp(s, UTC) if s else None for s in (term.renewed_s, term.ends_s))
        with self.site.reading() as db:
            refused = self.queue.read_refusals(db)
            return LinkStatus(
                read_fact(db, "link_fault") or "",
                renewed_at,
                ends_at,
                term.ended and f"{term.ended} {_NO_LEASE_EFFECT}",
                list(db.scalars(select(rooms.c.code).order_by(rooms.c.code))),
                db.scalar(select(func.count(templates.c.consent_id.distinct()))) or 0,
                *self.queue.size(db),
                len(refused),
                refused[max(refused)] if refused else "",
            )


def _read_lease_state(db: Connection) -> _LeaseState:
    return _LeaseState(**read_fact(db, "lease") or {})


def _write_lease_state(db: Connection, term: _LeaseState) -> None:
    write_fact(db, "lease", vars(term))
