"""Helpers for reading and writing rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from tallycam.store.tables import facts

Item = TypeVar("Item")
_MAX_PARAMETERS = 10_000  # Both databases limit how many one statement may have.


def now() -> datetime:
    return datetime.now(UTC)


def read_fact(db: Connection, name: str) -> Any:
    return db.scalar(select(facts.c.value).where(facts.c.name == name))


def write_fact(db: Connection, name: str, value: object) -> None:
    db.execute(delete(facts).where(facts.c.name == name))
    db.execute(insert(facts).values(name=name, value=value))


def add_row(db: Connection, table: Table, **values: object) -> int:
    return int(db.execute(insert(table).returning(table.c.id), values).scalar_one())


def add_rows(db: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        db.execute(insert(table), rows)


def update_rows(db: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Each row holds its primary key and its new values, for the same columns as the others."""
    if rows:
        keys = {column.name for column in table.primary_key}
        statement = update(table).where(*(table.c[key] == bindparam(f"key_{key}") for key in sorted(keys)))
        db.execute(
            statement, [{f"key_{name}" if name in keys else name: value for name, value in row.items()} for row in rows]
        )


def python_type(column: Any) -> Any:
    return getattr(column.type, "impl", column.type).python_type


def in_chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Yield lists that are short enough for `in_`."""
    everything = list(items)
    for start in range(0, len(everything), _MAX_PARAMETERS):
        yield everything[start : start + _MAX_PARAMETERS]
