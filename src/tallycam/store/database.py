"""What a site needs of its database, whichever kind that is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, Table, column, inspect, select
from sqlalchemy import table as named_table

from tallycam.errors import DatabaseUnavailableError
from tallycam.store.tables import REVISION

LOCK_WAIT_S = 60
_REVISION = select(named_table("alembic_version", column("version_num")))
_MIGRATION_LOCK = threading.Lock()  # Alembic keeps the connection that it works on in a global.


class Database(ABC):
    @abstractmethod
    def make_error(self, reason: str) -> DatabaseUnavailableError:
        """An error that says which database is meant, and no password."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """Sees the database as it was at one moment."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """All or nothing. Writers take turns from the start, so what one has read stays true until it ends."""

    @abstractmethod
    def scrub(self) -> bool:
        """Leave no copy of a deleted row in the database's files. False if another process is already at it."""

    @abstractmethod
    def find_damage(self) -> str | None:
        """What a search of the database's files finds wrong."""

    @abstractmethod
    def dump(self, db: Connection, table: Table) -> Generator[Sequence[object]]:
        """Every row, with its values as SQLite keeps them, and few in memory at a time."""

    @abstractmethod
    def load(self, db: Connection, into: Table, rows: Iterable[Sequence[object]]) -> None:
        """Fill an empty table with what either kind of database has dumped."""

    def _changing_tables(self) -> AbstractContextManager[Connection]:
        return self.writing()

    def revision(self, db: Connection) -> str | None:
        """None if the database is empty. A newer one is refused."""
        return self.known_revision(db) if inspect(db).has_table("alembic_version") else None

    def known_revision(self, db: Connection) -> str | None:
        revision: str | None = db.scalar(_REVISION)
        if revision and revision > REVISION:
            raise self.make_error("was written by a newer Tallycam; upgrade to open it")
        return revision

    @contextmanager
    def migrating(self) -> Iterator[tuple[Connection, bool]]:
        """A writer's turn in which the tables have just been brought up to date, and whether they are new."""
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
