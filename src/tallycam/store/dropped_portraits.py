"""Portraits that others have replaced. Keyed digests of them are kept, so that no restore brings them back."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select, true

from tallycam.store.rows import read_fact, write_fact
from tallycam.store.tables import consents, learned, lesson_templates, people, templates
from tallycam.store.vault import Vault

_FACT = "dropped_portraits"


class _PortraitRow(NamedTuple):
    id: int
    person_id: int
    code: str


def read_dropped_portraits(db: Connection) -> set[str]:
    return set(read_fact(db, _FACT) or ())


@contextmanager
def recording_dropped_portraits(db: Connection, vault: Vault, codes: Collection[str]) -> Iterator[None]:
    """Around a change to these people's portraits. One that is enrolled again no longer counts as dropped."""
    theirs, dropped = people.c.code.in_(codes), read_dropped_portraits(db)
    before = _digest_portraits(db, vault, theirs)
    yield
    if (after := dropped.union(before).difference(_digest_portraits(db, vault, theirs))) != dropped:
        write_fact(db, _FACT, sorted(after))


def reapply_dropped_portraits(db: Connection, vault: Vault, dropped: set[str]) -> list[str]:
    """From a backup's register, with what was learned from them. Returns the ids of those who lose one."""
    known = read_dropped_portraits(db)
    since = dropped - known
    if dropped != known:
        write_fact(db, _FACT, sorted(dropped))
    portraits = _digest_portraits(db, vault, true()) if since else {}
    rows = {portraits[digest] for digest in since.intersection(portraits)}
    for row in rows:
        db.execute(delete(templates).filter_by(id=row.id))
        db.execute(delete(lesson_templates).filter_by(person_id=row.person_id))
        db.execute(delete(learned))
    return sorted({row.code for row in rows})


def _digest_portraits(db: Connection, vault: Vault, whose: ColumnElement[bool]) -> dict[str, _PortraitRow]:
    """A digest for each of the person's tags, since a photo may move to its right owner.

    It is made from the crop, which stays the same when the photo is enrolled again or the recogniser changes.
    """
    query = select(*templates.c["id", "sealed_crop"], consents.c.person_id, *people.c["code", "tags"])
    portraits = {}
    for row in db.execute(query.select_from(people.join(consents).join(templates)).where(whose)):
        crop = hashlib.sha256(vault.open(row.sealed_crop, "crop")).hexdigest()
        for tag in row.tags.split():
            portraits[vault.digest(f"portrait {tag} {crop}")] = _PortraitRow(row.id, row.person_id, row.code)
    return portraits
