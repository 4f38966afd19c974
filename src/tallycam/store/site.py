"""A site: one folder with a database and its key."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

from sqlalchemy import URL, Connection, NullPool, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError, IntegrityError

from tallycam import settings
from tallycam.errors import FileError, blaming
from tallycam.store import erasure, tables
from tallycam.store.rows import read_fact, write_fact
from tallycam.store.vault import Vault

SiteFolder: TypeAlias = "str | PathLike[str] | Site | None"  # A server opens its site once, and passes that.
_LOCK_WAIT_S = 60


class Site:
    """Opening one makes it if it is new, migrates it if it is old, and erases whatever has expired."""

    def __init__(self, folder: str | PathLike[str] | None = None) -> None:
        self.folder = settings.site_folder() if folder is None else Path(folder)
        self._database = self.folder / "tallycam.db"
        with blaming(self.folder, "used as a site"):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            if not self._database.exists():
                self._database.touch(0o600)
        url = URL.create("sqlite", database=str(self._database))
        self._engine = create_engine(url, poolclass=NullPool, connect_args={"timeout": _LOCK_WAIT_S})
        event.listen(self._engine, "connect", _configure)
        with self.reading() as db:
            revision = _revision(db)
        if revision != tables.REVISION:
            self._migrate()
        self.tidy()  # Erasing needs no key, so a lost one does not hold it up.
        self.vault = Vault(self.folder / "key")
        with self.reading() as db:
            self.vault.open(bytes.fromhex(read_fact(db, "key_check")), "key check")

    @staticmethod
    def of(site: SiteFolder) -> "Site":
        if not isinstance(site, Site):
            return Site(site)
        site.tidy()
        return site

    def tidy(self) -> None:
        """Erase what has expired, and rewrite the file if a person's data has been erased from it."""
        with self.reading() as db:
            if not erasure.is_due(db):
                return
        # A read-only or full site stays readable, without what has expired; the next opening tries again.
        with suppress(FileError):
            with self.writing() as db:
                erasure.expire(db)
                erased = read_fact(db, erasure.TO_SCRUB)
            if erased:
                # Deleted rows are zeroed, but a page that was once split may still hold copies of them.
                with self._transaction("VACUUM", "written") as db:
                    erasure.scrubbed(db, erased)

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN", "read")

    def writing(self) -> AbstractContextManager[Connection]:
        """All or nothing. Writers take turns from the start, so none fails halfway for want of the lock."""
        return self._transaction("BEGIN IMMEDIATE", "written")

    @contextmanager
    def _transaction(self, begin: str, action: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as db:
                db.exec_driver_sql(begin)
                yield db
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise FileError(self._database, f"cannot be {action}: {error.orig}. Nothing was changed") from error

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        with self.writing() as db:
            # Rebuilding a table must not delete the rows that refer to it. The setting is ignored in a transaction.
            for statement in ("COMMIT", "PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE"):
                db.exec_driver_sql(statement)
            revision = _revision(db)
            if revision and revision > tables.REVISION:
                raise FileError(self._database, "was written by a newer Tallycam; upgrade to open it")
            config = Config(attributes={"connection": db})
            config.set_main_option("script_location", "tallycam.store:migrations")
            command.upgrade(config, "head")
            if revision is None:
                write_fact(db, "key_check", Vault.create(self.folder / "key").seal(b"", "key check").hex())
                write_fact(db, "policy", {"time_zone": _machine_zone()})


def _machine_zone() -> str:
    import tzlocal

    # A container often names no zone, and then runs on UTC.
    with warnings.catch_warnings(action="ignore"), suppress(LookupError, ValueError):
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC").key
    return "UTC"


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # Left to itself, the driver keeps schema changes out of transactions.
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")


def _revision(db: Connection) -> str | None:
    known = inspect(db).has_table("alembic_version")
    return db.scalar(text("SELECT version_num FROM alembic_version")) if known else None
