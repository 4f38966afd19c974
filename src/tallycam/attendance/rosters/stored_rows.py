"""Selecting only the stored rows that a file's ids may refer to, so that a small import is fast on a large site."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table, select

from tallycam.store.rows import in_chunks
from tallycam.text import loose_id

StoredRow = dict[str, Any]


def select_by_values(
    db: Connection, table: Table, columns: Sequence[str], key: str, values: Iterable[object]
) -> list[StoredRow]:
    query = select(*table.c[tuple(columns)])
    rows = (row for chunk in in_chunks(values) for row in db.execute(query.where(table.c[key].in_(chunk))))
    return [dict(zip(columns, row, strict=True)) for row in rows]


def select_by_loose_code(
    db: Connection, table: Table, columns: Sequence[str], codes: Collection[str], key: Callable[[str], str] = loose_id
) -> dict[str, StoredRow]:
    """By code: the rows with these codes and, for a code that none has, those that have the same loose `key`."""
    rows = {row["code"]: row for row in select_by_values(db, table, columns, "code", codes)}
    if missing := {key(code) for code in codes if code not in rows}:
        similar_codes = [code for code in db.scalars(select(table.c.code)).all() if key(code) in missing]
        rows |= {row["code"]: row for row in select_by_values(db, table, columns, "code", similar_codes)}
    return rows
