"""Sightings that wait on disk, sealed, until the register has them."""

from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, func, select, update

from tallycam.live.sightings import Sighting
from tallycam.store.camera_tables import queued_sightings as waiting
from tallycam.store.rows import add_row
from tallycam.store.site import Site

_SIGHTING: TypeAdapter[Sighting] = TypeAdapter(Sighting)


class Queue:
    def __init__(self, site: Site) -> None:
        self._site = site

    def add(self, db: Connection, sighting: Sighting) -> None:
        add_row(db, waiting, at=sighting.at, sealed=self._sealed(sighting))

    def first(self) -> tuple[int, Sighting] | None:
        with self._site.reading() as db:
            row = db.execute(select(waiting).order_by(waiting.c.id).limit(1)).first()
        return (row.id, self._opened(row.sealed)) if row else None

    def remove(self, number: int) -> None:
        with self._site.writing() as db:
            db.execute(delete(waiting).filter_by(id=number))

    def drop_crops(self, db: Connection) -> None:
        for number in db.scalars(select(waiting.c.id)).all():
            sighting = self._opened(db.execute(select(waiting.c.sealed).filter_by(id=number)).scalar_one())
            db.execute(update(waiting).filter_by(id=number).values(sealed=self._sealed(sighting.without_crops())))

    def size(self, db: Connection) -> tuple[int, datetime | None]:
        """With the time of the oldest."""
        count, oldest_at = db.execute(select(func.count(), func.min(waiting.c.at))).one()
        return count, oldest_at

    def _sealed(self, sighting: Sighting) -> bytes:
        return self._site.vault.seal(sighting.model_dump_json().encode(), "sighting")

    def _opened(self, sealed: bytes) -> Sighting:
        return _SIGHTING.validate_json(self._site.vault.open(sealed, "sighting"))
