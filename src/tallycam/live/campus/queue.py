"""Sightings that wait on disk, sealed, until the register has them."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, func, select, update

from tallycam.errors import FileError
from tallycam.live.sightings import Sighting
from tallycam.store.camera_tables import queued_sightings as waiting
from tallycam.store.rows import add_row, read_fact, write_fact
from tallycam.store.site import Site

_SIGHTING: TypeAdapter[Sighting] = TypeAdapter(Sighting)
_SET_ASIDE = "set_aside"  # A fact: why the register refused them, by their numbers.


class SightingQueue:
    def __init__(self, site: Site) -> None:
        self._site = site

    def add(self, db: Connection, sighting: Sighting) -> None:
        add_row(db, waiting, at=sighting.at, sealed=self._seal(sighting))

    def first(self) -> tuple[int, Sighting] | None:
        """Of those that have not been set aside. One that cannot be read is set aside now."""
        while True:
            with self._site.reading() as db:
                in_turn = select(waiting.c.id).where(waiting.c.id.not_in(self.read_refusals(db))).order_by(waiting.c.id)
                if (number := db.scalar(in_turn.limit(1))) is None:
                    return None
                if sighting := self.read(db, number):
                    return number, sighting
            self.set_aside(number, "It is damaged, or was written by another version of Tallycam.")

    def read(self, db: Connection, number: int) -> Sighting | None:
        with suppress(FileError, ValueError):
            return self._unseal(db.scalar(select(waiting.c.sealed).filter_by(id=number)) or b"")
        return None

    def remove(self, number: int) -> None:
        with self._site.writing() as db:
            db.execute(delete(waiting).filter_by(id=number))
            if (refused := self.read_refusals(db)).pop(number, None):
                write_fact(db, _SET_ASIDE, refused)

    def set_aside(self, number: int, reason: str) -> None:
        """It stays on disk, and no longer holds up those behind it."""
        with self._site.writing() as db:
            write_fact(db, _SET_ASIDE, self.read_refusals(db) | {number: reason})

    def read_refusals(self, db: Connection) -> dict[int, str]:
        return {int(number): reason for number, reason in (read_fact(db, _SET_ASIDE) or {}).items()}

    def drop_crops(self, db: Connection, numbers: Collection[int] | None = None) -> None:
        """Of these, or of all. Nothing is kept of one that cannot be read, since it may hold crops."""
        for number in db.scalars(select(waiting.c.id)).all() if numbers is None else numbers:
            sealed = self._seal(sighting.without_crops()) if (sighting := self.read(db, number)) else b""
            db.execute(update(waiting).filter_by(id=number).values(sealed=sealed))

    def size(self, db: Connection) -> tuple[int, datetime | None]:
        """Without those that have been set aside. With the time of the oldest."""
        in_turn = select(func.count(), func.min(waiting.c.at)).where(waiting.c.id.not_in(self.read_refusals(db)))
        count, oldest_at = db.execute(in_turn).one()
        return count, oldest_at

    def _seal(self, sighting: Sighting) -> bytes:
        return self._site.vault.seal(sighting.model_dump_json().encode(), "sighting")

    def _unseal(self, sealed: bytes) -> Sighting:
        return _SIGHTING.validate_json(self._site.vault.open(sealed, "sighting"))
