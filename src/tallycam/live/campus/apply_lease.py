"""Replacing a replica's rows with those of a lease, under the register's own row ids."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Table, delete, select, update

from tallycam.live.campus.lease import LeaseContents
from tallycam.store.camera_tables import queued_events
from tallycam.store.erasure import request_scrub
from tallycam.store.group_tables import course_groups, group_members
from tallycam.store.leave_tables import leaves
from tallycam.store.rows import add_rows, in_chunks, python_type, read_fact, write_fact
from tallycam.store.tables import campuses, consents, courses, lessons, log, memberships, people, rooms, templates
from tallycam.store.vault import Vault

EMPTY_CONTENTS = LeaseContents(facts={}, rows={}, templates=[])
# Each table comes after those that it refers to.
_TABLES = (campuses, rooms, courses, course_groups, lessons, people, memberships, group_members, leaves, consents)
_PLACEHOLDERS = {consents: {"note": "", "recorded_by": "", "state": "active"}}


def apply_lease(db: Connection, vault: Vault, contents: LeaseContents) -> None:
    """Call `Site.purge_expired` afterwards, to remove all trace of the deleted rows from the file."""
    for table_to_empty in (templates, log):
        db.execute(delete(table_to_empty))
    request_scrub(db)
    for table in _TABLES:
        _replace_rows(db, table, contents.rows.get(table.name, []))
    faces = [
        {"consent_id": consent_id, "sealed_template": vault.seal(template, "template"), "sealed_crop": b""}
        for consent_id, template in contents.templates
    ]
    add_rows(db, templates, faces)
    for name, value in contents.facts.items():
        write_fact(db, name, value)
    write_fact(db, "policy", read_fact(db, "policy") | {"crop_days": 0})  # Only the register keeps evidence.


def _replace_rows(db: Connection, table: Table, json_rows: Sequence[Mapping[str, Any]]) -> None:
    """Unchanged rows are left in place, so that the findings and marks that refer to them are kept."""
    types = {
        column.name: TypeAdapter(python_type(column) | None)
        for column in table.c
        if json_rows and column.name in json_rows[0]
    }
    leased_rows = {
        row["id"]: {name: adapter.validate_python(row[name]) for name, adapter in types.items()}
        | _PLACEHOLDERS.get(table, {})
        for row in json_rows
    }
    stored_rows = {row["id"]: row for row in db.execute(select(table)).mappings()}
    unchanged_ids = {
        key
        for key in stored_rows.keys() & leased_rows
        if all(stored_rows[key][name] == value for name, value in leased_rows[key].items())
    }
    for chunk in in_chunks(stored_rows.keys() - unchanged_ids):
        if table is people:  # Events about these people are still sent, without a name.
            db.execute(update(queued_events).where(queued_events.c.person_id.in_(chunk)).values(person_id=None))
        db.execute(delete(table).where(table.c.id.in_(chunk)))
    add_rows(db, table, [row for key, row in leased_rows.items() if key not in unchanged_ids])
