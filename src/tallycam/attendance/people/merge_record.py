"""Two people's records as they were before a merge. They hold no face data, so erasure can skip them."""

import hashlib
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import BaseModel, TypeAdapter
from sqlalchemy import Connection, Table, func, select

from tallycam.clock import Period
from tallycam.store.changes import Change
from tallycam.store.group_tables import group_members, visits
from tallycam.store.leave_tables import leaves
from tallycam.store.mail_tables import mail
from tallycam.store.rows import python_type
from tallycam.store.student_tables import code_check_ins, mark_queries
from tallycam.store.tables import (
    consents,
    courses,
    exported,
    findings,
    log,
    marks,
    memberships,
    merges,
    people,
    roll_calls,
    templates,
)

RecordRow = dict[str, Any]
_COPIED_TABLES = (consents, memberships, group_members, visits, findings, marks, exported)
# A merge changes only the `person_id` of these rows.
REASSIGNED_TABLES = (log, merges, leaves, mail, mark_queries, code_check_ins)


class PersonRecord(BaseModel):
    details: RecordRow
    rows: dict[str, list[RecordRow]]  # by table
    ids: dict[str, list[int]]  # by table
    portraits: dict[str, int]  # each portrait's consent id, by the portrait's digest

    def parse_rows(self, table: Table) -> list[RecordRow]:
        """The table's rows, with their dates and times parsed from JSON."""
        parsers = _column_parsers(table)
        return [
            {name: parsers[name].validate_python(row[name]) for name in row} for row in self.rows.get(table.name, ())
        ]


class MergeRecord(BaseModel):
    at: datetime
    last_roll_call: int
    course_codes: dict[int, str]  # A deleted course's row id may be reused.
    duplicate: PersonRecord
    kept: PersonRecord
    marks_handed_over: set[int] = set()  # by lesson
    visits_handed_over: set[int] = set()  # by lesson
    merged_groups: dict[int, list[Period]] = {}  # the target's periods after the merge, in each group that it changed


def record_before_merge(change: Change, duplicate_id: int, target_id: int) -> MergeRecord:
    db = change.db
    course_query = select(*courses.c["id", "code"]).join(memberships).where(memberships.c.person_id == duplicate_id)
    return MergeRecord(
        at=change.at,
        last_roll_call=db.scalar(select(func.max(roll_calls.c.id))) or 0,
        course_codes={row.id: row.code for row in db.execute(course_query)},
        duplicate=_read_person_record(db, duplicate_id),
        kept=_read_person_record(db, target_id),
    )


def read_person_rows(db: Connection, table: Table, person_id: int) -> list[RecordRow]:
    query = select(table).filter_by(person_id=person_id).order_by(*table.primary_key)
    return [dict(row) for row in db.execute(query).mappings()]


def read_portrait_digests(db: Connection, person_id: int) -> dict[str, Mapping[Any, Any]]:
    """The portraits by their digest, because an erased portrait's row id may be reused."""
    query = select(*templates.c["id", "consent_id", "sealed_crop"]).join(consents)
    rows = db.execute(query.where(consents.c.person_id == person_id)).mappings()
    return {hashlib.sha256(row["sealed_crop"]).hexdigest(): row for row in rows}


def _read_person_record(db: Connection, person_id: int) -> PersonRecord:
    return PersonRecord(
        details=dict(db.execute(select(people).filter_by(id=person_id)).mappings().one()),
        rows={table.name: read_person_rows(db, table, person_id) for table in _COPIED_TABLES},
        ids={
            table.name: list(db.scalars(select(table.c.id).filter_by(person_id=person_id)))
            for table in REASSIGNED_TABLES
        },
        portraits={digest: row["consent_id"] for digest, row in read_portrait_digests(db, person_id).items()},
    )


@cache
def _column_parsers(table: Table) -> dict[str, TypeAdapter[Any]]:
    return {column.name: TypeAdapter(python_type(column) | None) for column in table.c}
