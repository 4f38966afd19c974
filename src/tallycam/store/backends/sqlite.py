"""A register in one file."""

import sqlite3
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, NullPool, Table, create_engine, exc, insert, select

from tallycam.errors import DatabaseUnavailableError, file_errors
from tallycam.store.database import LOCK_WAIT_S, PAUSE_S, TURN_S, Database

FILE = "tallycam.db"
MAX_VACUUM_BYTES = 8 * 2**20  # VACUUM locks a file of this size for about 0.1 s.


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        self.path = path
        # In this mode, a file that has gone is an error and not a new, empty database.
        self._uri = f"{path.absolute().as_uri()}?mode=rw"
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)

    def _connect(self) -> sqlite3.Connection:
        # If the driver begins transactions itself, it leaves schema changes out of them.
        connection = sqlite3.connect(self._uri, LOCK_WAIT_S, isolation_level=None, check_same_thread=False, uri=True)
        connection.execute("PRAGMA secure_delete = ON")
        return connection

    def make_error(self, reason: str) -> DatabaseUnavailableError:
        return DatabaseUnavailableError(self.path, reason)

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("read", "PRAGMA query_only = ON", "BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        # A commit deletes the journal, and only EXTRA makes that deletion survive a power cut.
        return self._transaction("written", "PRAGMA foreign_keys = ON", "PRAGMA synchronous = EXTRA", "BEGIN IMMEDIATE")

    def _changing_tables(self) -> AbstractContextManager[Connection]:
        # Rebuilding a table must not delete the rows that refer to it.
        return self._transaction("written", "PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE")

    @contextmanager
    def scrub_lock(self, *, wait: bool) -> Iterator[bool]:
        from filelock import FileLock, Timeout

        with ExitStack() as held:
            with file_errors(self.path, "written"):
                try:
                    held.enter_context(FileLock(self.path.with_name(".scrub.lock"), -1 if wait else 0, 0o600))
                    is_held = True
                except Timeout:
                    is_held = False
            yield is_held

    def scrub(self) -> None:
        # Deleted rows are zeroed, but a page that was once split may still hold copies of them.
        with file_errors(self.path, "written"):
            is_wiped = self.path.stat().st_size > MAX_VACUUM_BYTES and self._wipe_unused_bytes()
        if not is_wiped:
            with self._transaction("written", "VACUUM"):
                pass

    def _wipe_unused_bytes(self) -> bool:
        """Returns False if the file is of a kind that only VACUUM can scrub."""
        import subprocess

        from tallycam.store.backends import sqlite_wipe

        arguments = map(str, (self.path.absolute(), LOCK_WAIT_S, TURN_S, PAUSE_S))
        command = [sys.executable, "-I", sqlite_wipe.__file__, *arguments]
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if ended.returncode not in (0, sqlite_wipe.UNSUPPORTED):
            raise self.make_error(f"cannot be scrubbed: {ended.stderr.decode(errors='replace').strip()}")
        return ended.returncode == 0

    def find_damage(self) -> str | None:
        with self.reading() as db:
            try:
                result = str(db.exec_driver_sql("PRAGMA quick_check(1)").scalar())
            except exc.OperationalError:  # The file is locked or unreadable, which is not damage.
                raise
            except exc.DatabaseError as error:
                result = str(error.orig)
                db.rollback()
        return None if result == "ok" else result

    def dump(self, db: Connection, table: Table) -> Generator[Sequence[object]]:
        yield from _driver(db).execute(str(select(table).compile(db)))

    def load(self, db: Connection, into: Table, rows: Iterable[Sequence[object]]) -> None:
        # Building an index afterwards is several times faster than keeping it up row by row.
        listing = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? AND sql IS NOT NULL"
        indexes = db.exec_driver_sql(listing, (into.name,)).all()
        for name, _ in indexes:
            db.exec_driver_sql(f'DROP INDEX "{name}"')
        _driver(db).executemany(str(insert(into).compile(db)), rows)
        for _, definition in indexes:
            db.exec_driver_sql(definition)

    def copy_to(self, path: Path) -> None:
        with self._transaction("copied") as db:
            db.exec_driver_sql("VACUUM INTO ?", (str(path.absolute()),))

    @contextmanager
    def _transaction(self, action: str, *statements: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as db:
                for statement in statements:
                    db.exec_driver_sql(statement)
                yield db
        except exc.IntegrityError:
            raise
        except (exc.DatabaseError, sqlite3.DatabaseError) as error:
            cause = error.orig if isinstance(error, exc.DatabaseError) else error
            if not isinstance(cause, sqlite3.Error):  # The error comes from another database.
                raise
            raise self.make_error(f"cannot be {action}: {cause}. Nothing was changed") from error


def _driver(db: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, db.connection.driver_connection)
