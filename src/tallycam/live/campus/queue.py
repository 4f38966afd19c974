"""An encrypted queue on disk of the sightings that have not yet reached the register."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, func, select, update

from tallycam.errors import FileError
from tallycam.live.sightings import Sighting
from tallycam.store.camera_tables import queued_sightings
from tallycam.store.rows import add_row, read_fact, write_fact
from tallycam.store.site import Site

_SIGHTING: TypeAdapter[Sighting] = TypeAdapter(Sighting)
_SET_ASIDE = "set_aside"  # This fact maps the id of each refused sighting to the register's reason.


class SightingQueue:
    def __init__(self, site: Site) -> None:
        self._site = site

    def add(self, db: Connection, sighting: Sighting) -> None:
        add_row(db, queued_sightings, at=sighting.at, sealed=self._seal(sighting))

    def first(self) -> tuple[int, Sighting] | None:
        """Return the oldest sighting that is not set aside, with its id. An unreadable one is set aside now."""
        while True:
            with self._site.reading() as db:
                pending = (
                    select(queued_sightings.c.id)
                    .where(queued_sightings.c.id.not_in(self.read_refusals(db)))
                    .order_by(queued_sightings.c.id)
                )
                if (row_id := db.scalar(pending.limit(1))) is None:
                    return None
                if sighting := self.read(db, row_id):
                    return row_id, sighting
            self.set_aside(row_id, "It is damaged, or was written by another version of Tallycam.")

    def read(self, db: Connection, row_id: int) -> Sighting | None:
        with suppress(FileError, ValueError):
            return self._unseal(db.scalar(select(queued_sightings.c.sealed).filter_by(id=row_id)) or b"")
        return None

    def remove(self, row_id: int) -> None:
        with self._site.writing() as db:
            db.execute(delete(queued_sightings).filter_by(id=row_id))
            if (refusals := self.read_refusals(db)).pop(row_id, None):
                write_fact(db, _SET_ASIDE, refusals)

    def set_aside(self, row_id: int, reason: str) -> None:
        """Keep the sighting on disk, but stop it from blocking those behind it."""
        with self._site.writing() as db:
            write_fact(db, _SET_ASIDE, self.read_refusals(db) | {row_id: reason})

    def read_refusals(self, db: Connection) -> dict[int, str]:
        return {int(row_id): reason for row_id, reason in (read_fact(db, _SET_ASIDE) or {}).items()}

    def drop_crops(self, db: Connection, row_ids: Collection[int] | None = None) -> None:
        """Remove the crops of these sightings, or of all.

        An unreadable sighting is emptied, since it may hold crops.
        """
        for row_id in db.scalars(select(queued_sightings.c.id)).all() if row_ids is None else row_ids:
            sealed = self._seal(sighting.without_crops()) if (sighting := self.read(db, row_id)) else b""
            db.execute(update(queued_sightings).filter_by(id=row_id).values(sealed=sealed))

    def size(self, db: Connection) -> tuple[int, datetime | None]:
        """Return the number of sightings that are not set aside, and the time of the oldest."""
        pending = select(func.count(), func.min(queued_sightings.c.at)).where(
            queued_sightings.c.id.not_in(self.read_refusals(db))
        )
        count, oldest_at = db.execute(pending).one()
        return count, oldest_at

    def _seal(self, sighting: Sighting) -> bytes:
        return self._site.vault.seal(sighting.model_dump_json().encode(), "sighting")

    def _unseal(self, sealed: bytes) -> Sighting:
        return _SIGHTING.validate_json(self._site.vault.open(sealed, "sighting"))
