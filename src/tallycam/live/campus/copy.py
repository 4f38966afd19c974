"""A campus's copy of its part of the register: a site of its own, with its own key, for as long as a lease runs."""

import threading
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, func, select

from tallycam.errors import TallycamError
from tallycam.live.campus.link import FOLDER, LINK_FILE, Link, RevokedError
from tallycam.live.campus.mirror import NOTHING, mirror
from tallycam.live.campus.queue import Queue
from tallycam.live.campus.receiving import CLOCK_SLACK
from tallycam.live.register import Register
from tallycam.live.sightings import Sighting
from tallycam.store.changes import Change
from tallycam.store.rows import now, read_fact, write_fact
from tallycam.store.site import Site
from tallycam.store.tables import rooms, templates

_NOTED_EVERY_S = 60.0
_CURE = "It holds no faces, and marks and admits nobody, until the register renews its lease."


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
class _Term:
    """In Unix seconds."""

    digest: str = ""
    renewed_s: float = 0.0
    ends_s: float = 0.0
    reached_s: float = 0.0  # The time is known to be no earlier, whatever the clock says.
    ended: str = "It has had no lease yet."


def register_of(site: Site) -> Register:
    return Copy(site.folder) if site.url or (site.folder / LINK_FILE).exists() else Register(site)


class Copy(Register):
    def __init__(self, folder: Path) -> None:
        super().__init__(Site(folder / FOLDER, database_url=""))
        self.queue = Queue(self.site)
        self._turn = threading.RLock()
        self._offset_s: float | None = None  # from the monotonic clock, which nobody can set, to the time reached

    def check(self) -> None:
        if ended := self.review().ended:
            raise TallycamError(f"{ended} {_CURE}")

    def room_id(self, db: Connection, room: str, campus: str | None) -> int:
        try:
            return super().room_id(db, room, campus)
        except TallycamError as error:
            cure = (
                " A box knows only the rooms that `tallycam box set` gives it."
                * (self.site.folder.parent / LINK_FILE).exists()
            )
            raise TallycamError(f"{error}{cure}") from None

    def record(self, change: Change, sighting: Sighting) -> bool:
        if is_news := super().record(change, sighting):
            self.queue.add(change.db, sighting)
        return is_news

    def review(self) -> _Term:
        """End the lease if its time is up, or if the clock can no longer be believed."""
        with self._turn:
            with self.site.reading() as db:
                term = _term(db)
            if term.ended:
                return term
            clock_s, steady_s = now().timestamp(), time.monotonic()
            reached_s = max(term.reached_s, clock_s, 0 if self._offset_s is None else steady_s + self._offset_s)
            self._offset_s = reached_s - steady_s
            if reached_s >= term.ends_s:
                return self.end("Its lease has run out.")
            if clock_s < reached_s - CLOCK_SLACK.total_seconds():
                return self.end("Its clock has been set back.")
            if reached_s >= term.reached_s + _NOTED_EVERY_S:
                with self.site.writing() as db:
                    _note(db, replace(_term(db), reached_s=reached_s))
            return term

    def renew(self, link: Link) -> None:
        """By a wrong clock it would mark the wrong lessons, so the register's must agree."""
        asked_at = now()
        try:
            lease = link.lease(self.review().digest)
        except RevokedError:
            self.end("The register no longer knows this box.")
            raise
        if (error := max(asked_at - lease.starts_at, lease.starts_at - now())) > CLOCK_SLACK:
            self.end(f"Its clock is {error.total_seconds() / 60:,.0f} minutes off the register's; set it.")
            return
        starts_s = lease.starts_at.timestamp()
        with self._turn:
            with self.site.writing() as db:
                if lease.contents:
                    mirror(db, self.site.vault, lease.contents)
                elif _term(db).digest != lease.digest:  # It ran out while the answer was on its way.
                    return
                _note(db, _Term(lease.digest, starts_s, lease.ends_at.timestamp(), starts_s, ""))
            self._offset_s = None
        self.site.tidy()

    def end(self, reason: str) -> _Term:
        """Erase all that was lent, and the crops of queued marks. The marks themselves still go."""
        with self._turn:
            with self.site.writing() as db:
                term = _term(db)
                if not term.ended:
                    mirror(db, self.site.vault, NOTHING)
                    self.queue.drop_crops(db)
                _note(db, term := _Term(renewed_s=term.renewed_s, ended=reason))
            self._offset_s = None
        self.site.tidy()
        return term

    def note_link(self, fault: str) -> None:
        with self.site.writing() as db:
            write_fact(db, "link_fault", fault)

    def status(self) -> LinkStatus:
        term = self.review()
        renewed_at, ends_at = (datetime.fromtimestamp(s, UTC) if s else None for s in (term.renewed_s, term.ends_s))
        with self.site.reading() as db:
            refused = self.queue.refused(db)
            return LinkStatus(
                read_fact(db, "link_fault") or "",
                renewed_at,
                ends_at,
                term.ended and f"{term.ended} {_CURE}",
                list(db.scalars(select(rooms.c.code).order_by(rooms.c.code))),
                db.scalar(select(func.count(templates.c.consent_id.distinct()))) or 0,
                *self.queue.size(db),
                len(refused),
                refused[max(refused)] if refused else "",
            )


def _term(db: Connection) -> _Term:
    return _Term(**read_fact(db, "lease") or {})


def _note(db: Connection, term: _Term) -> None:
    write_fact(db, "lease", vars(term))
