"""The site's rows that a file's ids may mean. A class's list must not cost a reading of the whole university."""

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
    found = (row for chunk in in_chunks(values) for row in db.execute(query.where(table.c[key].in_(chunk))))
    return [dict(zip(columns, row, strict=True)) for row in found]


def select_by_loose_code(
    db: Connection, table: Table, columns: Sequence[str], codes: Collection[str], key: Callable[[str], str] = loose_id
) -> dict[str, StoredRow]:
    """By code: the rows with these codes and, for a code that none has, those that have the same loose `key`."""
    found = {row["code"]: row for row in select_by_values(db, table, columns, "code", codes)}
    if missing := {key(code) for code in codes if code not in found}:
        alike = [code for code in db.scalars(select(table.c.code)).all() if key(code) in missing]
        found |= {row["code"]: row for row in select_by_values(db, table, columns, "code", alike)}
    return found
