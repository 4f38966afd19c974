"""Making a site's rows those of a lease, under the register's own numbers."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Table, delete, select, update

from tallycam.live.campus.lease import LeaseContents
from tallycam.store.camera_tables import queued_events
from tallycam.store.erasure import TO_SCRUB
from tallycam.store.rows import add_rows, in_chunks, python_type, read_fact, write_fact
from tallycam.store.tables import campuses, consents, courses, lessons, log, memberships, people, rooms, templates
from tallycam.store.vault import Vault

EMPTY_CONTENTS = LeaseContents(facts={}, rows={}, templates=[])
_TABLES = (campuses, rooms, courses, lessons, people, memberships, consents)  # each after those that it refers to
_PLACEHOLDERS = {consents: {"note": "", "recorded_by": "", "state": "active"}}


def apply_lease(db: Connection, vault: Vault, contents: LeaseContents) -> None:
    """`Site.tidy` then clears the file of all that has gone."""
    for renewed in (templates, log):
        db.execute(delete(renewed))
    write_fact(db, TO_SCRUB, secrets.token_hex(8))
    for table in _TABLES:
        _replace_rows(db, table, contents.rows.get(table.name, []))
    faces = [
        {"consent_id": consent_id, "sealed_template": vault.seal(template, "template"), "sealed_crop": b""}
        for consent_id, template in contents.templates
    ]
    add_rows(db, templates, faces)
    for name, value in contents.facts.items():
        write_fact(db, name, value)
    write_fact(db, "policy", read_fact(db, "policy") | {"crop_days": 0})  # Evidence is the register's to keep.


def _replace_rows(db: Connection, table: Table, plain: Sequence[Mapping[str, Any]]) -> None:
    """Rows that have not changed stay, and with them what the cameras have made of a lesson so far."""
    types = {
        column.name: TypeAdapter(python_type(column) | None) for column in table.c if plain and column.name in plain[0]
    }
    wanted = {
        row["id"]: {name: kind.validate_python(row[name]) for name, kind in types.items()}
        | _PLACEHOLDERS.get(table, {})
        for row in plain
    }
    held = {row["id"]: row for row in db.execute(select(table)).mappings()}
    same = {key for key in held.keys() & wanted if all(held[key][name] == new for name, new in wanted[key].items())}
    for chunk in in_chunks(held.keys() - same):
        if table is people:  # Events about them still go out, without a name.
            db.execute(update(queued_events).where(queued_events.c.person_id.in_(chunk)).values(person_id=None))
        db.execute(delete(table).where(table.c.id.in_(chunk)))
    add_rows(db, table, [row for key, row in wanted.items() if key not in same])
