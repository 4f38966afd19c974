"""The interface that SQLite and PostgreSQL both implement."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, Table, column, inspect, select
from sqlalchemy import table as named_table

from tallycam.errors import DatabaseUnavailableError
from tallycam.store.tables import REVISION

LOCK_WAIT_S = 60
# A long job works this long under the write lock, and then pauses. A writer that waits for SQLite tries every 0.1 s.
TURN_S, PAUSE_S = 0.1, 0.12
_REVISION = select(named_table("alembic_version", column("version_num")))
_MIGRATION_LOCK = threading.Lock()  # Alembic keeps the connection that it works on in a global.


class Database(ABC):
    @abstractmethod
    def make_error(self, reason: str) -> DatabaseUnavailableError:
        """Return an error that names the database without its password."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """Open a read-only transaction, which sees a consistent snapshot."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """Open a transaction that takes the write lock at once, so that what it reads stays true until it ends."""

    @abstractmethod
    def scrub_lock(self, *, wait: bool) -> AbstractContextManager[bool]:
        """Become the only thread of any process that may scrub. Yields False if another is, and `wait` is not set."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove all trace of deleted rows from the database's files, while others go on writing."""

    @abstractmethod
    def find_damage(self) -> str | None:
        """Run an integrity check, and return the problem that it finds."""

    @abstractmethod
    def dump(self, db: Connection, table: Table) -> Generator[Sequence[object]]:
        """Stream every row, with its values in the form that SQLite stores."""

    @abstractmethod
    def load(self, db: Connection, into: Table, rows: Iterable[Sequence[object]]) -> None:
        """Fill an empty table with what either kind of database has dumped."""

    def _changing_tables(self) -> AbstractContextManager[Connection]:
        return self.writing()

    def revision(self, db: Connection) -> str | None:
        """Return the schema's revision, or None if the database is empty. A newer revision is refused."""
        return self.known_revision(db) if inspect(db).has_table("alembic_version") else None

    def known_revision(self, db: Connection) -> str | None:
        revision: str | None = db.scalar(_REVISION)
        if revision and revision > REVISION:
            raise self.make_error("was written by a newer Tallycam; upgrade to open it")
        return revision

    @contextmanager
    def migrating(self) -> Iterator[tuple[Connection, bool]]:
        """Open a write transaction and migrate the tables. Yields the connection, and whether the tables are new."""
        with self._changing_tables() as db:
            revision = self.revision(db)
            if revision != REVISION:
                self._upgrade(db)
            yield db, revision is None

    def _upgrade(self, db: Connection) -> None:
        migrate(db)


def migrate(db: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "tallycam.store:migrations")
    with _MIGRATION_LOCK:
        command.upgrade(config, revision)
