"""Copying a whole register between a site's database and a file in SQLite's format."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, delete

from tallycam.errors import file_errors
from tallycam.store.backends.sqlite import SQLite
from tallycam.store.database import Database
from tallycam.store.schema import all_tables


def take_snapshot(database: Database, path: Path) -> SQLite:
    """Copy the register, as it is at one moment, into a new SQLite file."""
    with file_errors(path, "written"):
        path.touch(0o600, exist_ok=False)
    copy = SQLite(path)
    if isinstance(database, SQLite):
        database.copy_to(path)
    else:
        with copy.migrating() as (db, _):
            replace_rows(copy, db, database)
    return copy


def replace_rows(database: Database, db: Connection, source: Database) -> None:
    """Within the transaction `db`, replace all of the database's rows with those of the source."""
    for table in reversed(all_tables()):
        db.execute(delete(table))
    with source.reading() as reader:
        for table in all_tables():
            with closing(source.dump(reader, table)) as rows:
                database.load(db, table, rows)
