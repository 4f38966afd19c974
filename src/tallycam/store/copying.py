"""Copying a whole register between a site's database and a file in SQLite's format."""

from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from tallycam.errors import blaming
from tallycam.store.database import Database
from tallycam.store.schema import all_tables
from tallycam.store.sqlite import SQLite

_ROWS_AT_ONCE = 2000
_PICTURES_AT_ONCE = 50


def snapshot(database: Database, path: Path) -> SQLite:
    """The register as it is at one moment, in a new file."""
    with blaming(path, "written"):
        path.touch(0o600, exist_ok=False)
    copy = SQLite(path)
    if isinstance(database, SQLite):
        database.copy_to(path)
        return copy
    with copy.migrating() as (target, _), database.reading() as source:
        for table in all_tables():
            at_once = _PICTURES_AT_ONCE if "sealed" in table.c else _ROWS_AT_ONCE
            for rows in source.execute(select(table).execution_options(yield_per=at_once)).mappings().partitions():
                target.execute(insert(table), [dict(row) for row in rows])
    return copy


def replace_rows(database: Database, db: Connection, copy: SQLite) -> None:
    """In the transaction `db`, put the copy's rows in place of all the database's."""
    for table in reversed(all_tables()):
        db.execute(delete(table))
    with copy.reading() as source:
        for table in all_tables():
            database.load(db, table, map(tuple, source.exec_driver_sql(str(select(table).compile(source)))))
