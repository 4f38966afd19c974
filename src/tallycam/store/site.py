"""A site: one folder with a key, and the database that holds its register."""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from sqlalchemy import Connection

from tallycam import settings
from tallycam.clock import local_zone_name
from tallycam.errors import FileError
from tallycam.messages import Hint, Message
from tallycam.store import erasure, kiosk_absences, tables
from tallycam.store.backups.erasure_lists import read_list_state, update_erasure_lists
from tallycam.store.backups.site_files import clear_staging
from tallycam.store.location import DatabaseLocation
from tallycam.store.rows import read_fact, write_fact
from tallycam.store.vault import KEY_FILE, Vault

SiteFolder: TypeAlias = "str | PathLike[str] | Site | None"  # A server opens its site once, and passes that.
_PURGE_RETRY_S = 60


class Site:
    """Opening a site creates it if it is new, migrates it if it is old, and erases whatever has expired.

    `database_url` overrides TALLYCAM_DATABASE_URL. If it is "", that variable is ignored.
    """

    def __init__(self, folder: str | PathLike[str] | None = None, database_url: str | None = None) -> None:
        self.folder = resolve_site_folder(folder)
        self._next_purge_s, self._unreachable = 0.0, list[Path]()
        location = DatabaseLocation(self.folder, database_url)
        if location.url and not location.saved_url and location.has_file():
            raise FileError(
                location.file,
                Message(
                    "holds this site's register, but TALLYCAM_DATABASE_URL names another database.",
                    Hint(
                        cli="To move there, run `tallycam backup` without that variable, then `tallycam restore` "
                        "with it",
                        python="To move there, call `backup` without that variable, then `restore` with it",
                    ),
                ),
            )
        self.database, self.url = location.open_database(), location.url
        with self.reading() as db:
            revision = self.database.revision(db)
        if not location.saved_url:
            location.save_url()
        if revision != tables.REVISION:
            with self.database.migrating() as (db, is_new):
                if is_new:
                    self._create_register(db)
        self.purge_expired()  # Erasing needs no key, so it happens even if the key is lost.
        with self.reading() as db:
            self.vault = Vault.load_for_site(self.folder, read_fact(db, "key_check"))
        location.save_url()  # Only now is a changed URL known to lead to the same register.

    @staticmethod
    def open(site: SiteFolder) -> "Site":
        if not isinstance(site, Site):
            return Site(site)
        site.purge_expired(finish_scrub=False)
        return site

    def reading(self) -> AbstractContextManager[Connection]:
        """Open a read-only transaction, which sees a consistent snapshot."""
        return self.database.reading()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Open a transaction that holds the write lock for all of the site's servers."""
        with self.database.writing() as db:
            self.database.known_revision(db)  # A newer version may have upgraded it since it was opened.
            yield db

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """Scrub after the erasures in the block. Until then nobody else starts to, which would hold up their work."""
        with self.database.scrub_lock(wait=True):
            try:
                yield
            finally:
                with self._retrying_later():
                    self.update_erasure_lists()
            with self._retrying_later():
                self._scrub()

    def purge_expired(self, *, finish_scrub: bool = True) -> None:
        """Erase what has expired, update the erasure lists, and scrub deleted rows from the database's files.

        This also records the absences that were waiting for the end of their lesson. Without `finish_scrub`, the
        scrub after an earlier erasure is left to a later call, so that a server's requests do not wait for it.
        """
        with self.reading() as db:
            has_expired, state = erasure.is_erasure_due(db), read_list_state(db, self.folder)
            is_due = has_expired or kiosk_absences.are_due(db)
            should_scrub = has_expired or (finish_scrub and read_fact(db, erasure.TO_SCRUB))
        self._update_erasure_lists(state)
        clear_staging(self.folder)
        if time.monotonic() < self._next_purge_s:
            return
        with self._retrying_later():
            if is_due:
                with self.writing() as db:
                    erasure.erase_expired(db)
                    kiosk_absences.record_due(db)
                self.update_erasure_lists()
            if should_scrub:
                with self.database.scrub_lock(wait=False) as is_held:
                    if is_held:
                        self._scrub()

    @contextmanager
    def _retrying_later(self) -> Iterator[None]:
        try:
            yield
        except FileError:  # A read-only or full site stays readable, without what has expired.
            self._next_purge_s = time.monotonic() + _PURGE_RETRY_S

    def _scrub(self) -> None:
        """It starts again if more has been erased meanwhile."""
        while True:
            with self.reading() as db:
                if not (token := read_fact(db, erasure.TO_SCRUB)):
                    return
            self.database.scrub()
            with self.writing() as db:
                erasure.clear_scrub_flag(db, token)

    def update_erasure_lists(self) -> None:
        """Write the latest erasures and changes of access to the lists beside the backups."""
        with self.reading() as db:
            state = read_list_state(db, self.folder)
        self._update_erasure_lists(state)

    def _update_erasure_lists(self, state: list[object]) -> None:
        unreachable = update_erasure_lists(self.database, self.folder, state)
        for place in set(unreachable).difference(self._unreachable):
            message = "The list of erasures in %s cannot be updated. Make that folder available, or make a new backup."
            logging.getLogger("tallycam").warning(message, place)
        self._unreachable = unreachable

    def _create_register(self, db: Connection) -> None:
        if (self.folder / KEY_FILE).exists():
            raise self.database.make_error(
                Message(
                    "is missing or empty, but the site has a key, so it had a register.",
                    Hint(
                        cli="Bring that back with `tallycam restore`. To start afresh, use another folder",
                        python="Bring that back with `restore`. To start afresh, use another folder",
                    ),
                )
            )
        write_fact(db, "key_check", Vault.create(self.folder).make_key_check())
        write_fact(db, "policy", {"time_zone": local_zone_name()})


def resolve_site_folder(site: SiteFolder) -> Path:
    return site.folder if isinstance(site, Site) else settings.default_site_folder() if site is None else Path(site)
