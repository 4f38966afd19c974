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
    """Record the portraits that the enclosed change drops.

    A portrait that is enrolled again is taken off the record.
    """
    is_selected, dropped = people.c.code.in_(codes), read_dropped_portraits(db)
    before = _digest_portraits(db, vault, is_selected)
    yield
    if (after := dropped.union(before).difference(_digest_portraits(db, vault, is_selected))) != dropped:
        write_fact(db, _FACT, sorted(after))


def reapply_dropped_portraits(db: Connection, vault: Vault, dropped: set[str]) -> list[str]:
    """Delete dropped portraits, and what was learned from them, from a backup's register. Returns their owners' ids."""
    backup_digests = read_dropped_portraits(db)
    later_digests = dropped - backup_digests
    if dropped != backup_digests:
        write_fact(db, _FACT, sorted(dropped))
    portraits = _digest_portraits(db, vault, true()) if later_digests else {}
    rows = {portraits[digest] for digest in later_digests.intersection(portraits)}
    for row in rows:
        db.execute(delete(templates).filter_by(id=row.id))
        db.execute(delete(lesson_templates).filter_by(person_id=row.person_id))
        db.execute(delete(learned))
    return sorted({row.code for row in rows})


def _digest_portraits(db: Connection, vault: Vault, condition: ColumnElement[bool]) -> dict[str, _PortraitRow]:
    """Return a digest of each portrait for each of its owner's tags, because a photo may move to another person.

    The digest is made from the crop, which stays the same when the photo is enrolled again or the recogniser changes.
    """
    query = select(*templates.c["id", "sealed_crop"], consents.c.person_id, *people.c["code", "tags"])
    portraits = {}
    for row in db.execute(query.select_from(people.join(consents).join(templates)).where(condition)):
        crop = hashlib.sha256(vault.open(row.sealed_crop, "crop")).hexdigest()
        for tag in row.tags.split():
            portraits[vault.digest(f"portrait {tag} {crop}")] = _PortraitRow(row.id, row.person_id, row.code)
    return portraits
