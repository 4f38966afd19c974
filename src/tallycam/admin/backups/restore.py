"""Replacing a site's register and files with those of a backup."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path

from sqlalchemy import Connection

from tallycam.admin.backups.archive import damaged_backup_error, read_header, unpack
from tallycam.admin.backups.backup import record_key_copy
from tallycam.admin.backups.reapply_access import reapply_access_changes
from tallycam.admin.backups.reapply_erasures import reapply_erasures
from tallycam.attendance.lms.moodle.connection import pause_moodle
from tallycam.attendance.mail.setup import pause_mail
from tallycam.errors import FileError, WouldReplaceError, file_errors
from tallycam.files import flush_to_disk
from tallycam.live.config import remove_from_doors, restrict_to_later_config
from tallycam.messages import Hint, Message
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import CAMERAS_FILE, login_name
from tallycam.store.backends import sqlite
from tallycam.store.backends.sqlite import SQLite
from tallycam.store.backups.access import AccessRecord, AccessState, CamerasFile
from tallycam.store.backups.erasure_lists import (
    ErasureList,
    Tombstone,
    erasure_list_name,
    read_erasure_list,
    read_tombstones,
)
from tallycam.store.backups.site_files import is_backed_up, list_backup_files, staging
from tallycam.store.database import Database
from tallycam.store.location import DatabaseLocation
from tallycam.store.rows import add_row, now, read_fact
from tallycam.store.site import Site, SiteFolder, resolve_site_folder
from tallycam.store.snapshot import replace_rows
from tallycam.store.tables import log
from tallycam.store.vault import KEY_FILE, Vault
from tallycam.text import short_list

_DAMAGED_FILE = f"{sqlite.FILE}-damaged"
_CERTIFICATE = Path("tls.pem")


@dataclass
class RestoreResult:
    made_at: datetime
    files: int = 0
    forgotten: list[str] = field(default_factory=list)  # ids in the backup, of people who had been forgotten since
    consents_ended: int = 0
    # changes made after the backup that are kept, by heading
    later_changes: dict[str, list[str]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def restore(
    backup: str | PathLike[str],
    *,
    key: str | PathLike[str] | None = None,
    erasures: str | PathLike[str] | None = None,
    without_erasures: bool = False,
    replace: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
    progress: Progress = ignore_progress,
) -> RestoreResult:
    """Bring back a backup, less everything that has been erased, taken away or has expired since.

    The site may be running. A new folder needs the `key`, and the list of `erasures` unless that lies beside the
    backup. A site that holds data is left alone unless `replace` is set.
    """
    restorer = _Restorer(Path(backup), None if key is None else Path(key), resolve_site_folder(site))
    return restorer.run(
        erasures=None if erasures is None else Path(erasures),
        without_erasures=without_erasures,
        replace=replace,
        by=by or login_name(),
        progress=progress,
    )


class _Restorer:
    """The constructor checks the backup's header and the key. Nothing changes until the whole backup is checked."""

    def __init__(self, backup: Path, key: Path | None, folder: Path) -> None:
        self._backup, self._folder, self._header = backup, folder, read_header(backup)
        self._result = RestoreResult(self._header.made_at)
        self._later_access: list[AccessState] = []  # If two have the same time, the first is used.
        self._later_cameras = [CamerasFile.read(folder)]
        own_key = folder / KEY_FILE
        if key is None and not own_key.exists():
            raise FileError(
                backup,
                Message(
                    "cannot be read without its site's key.",
                    Hint(cli="Name the key's copy with --key", python="Name the key's copy as `key`"),
                ),
            )
        self._vault = Vault(key or own_key)
        if key and not self._vault.matches_key_check(self._header.key_check):
            raise FileError(key, f"is not the key of the site that {backup} was made from")
        if own_key.exists() and not Vault(own_key).matches_key_check(self._header.key_check):
            raise FileError(
                own_key,
                Message(
                    f"is not the key of the site that {backup} was made from, and a key is never replaced.",
                    Hint(
                        cli="Restore into a new folder with --site and --key",
                        python="Restore into a new folder, given as `site`, with `key`",
                    ),
                ),
            )

    def run(
        self, *, erasures: Path | None, without_erasures: bool, replace: bool, by: str, progress: Progress
    ) -> RestoreResult:
        location = DatabaseLocation(self._folder, None)
        file = SQLite(location.file) if location.has_file() else None
        is_damaged = bool(file and file.find_damage())
        databases = [
            *([file] if file and not is_damaged else []),
            *([location.open_database()] if location.url else []),
        ]
        has_register = any([self._holds_register(database) for database in databases])  # noqa: C419 - Check them all.
        if not replace and (has_register or is_damaged):
            raise self._would_replace_error()
        tombstones = self._read_listed_tombstones(
            erasures, needed=not (has_register or without_erasures), is_latest=not has_register
        )
        with staging(self._folder) as stage:
            snapshot, names = self._unpack(stage, progress)
            if not replace and any((self._folder / name).exists() for name in names):
                raise self._would_replace_error()
            with ExitStack() as stack:
                if is_damaged:
                    stack.enter_context(_set_aside(location.file))
                elif file and location.url:  # The site is moving from its file to a server.
                    former_db = stack.enter_context(_delete_after_use(file))
                    tombstones |= read_tombstones(former_db)
                    self._later_access.insert(0, AccessState.read(former_db))
                database = location.open_database()
                with database.migrating() as (db, is_new):
                    if not (is_new or replace):
                        raise self._would_replace_error()
                    if not is_new:
                        self._later_access.insert(0, AccessState.read(db))
                    self._load(database, db, snapshot, tombstones | read_tombstones(db), by)
                    if not (self._folder / KEY_FILE).exists():
                        self._vault.copy_to(self._folder / KEY_FILE)
            location.save_url()
            # Erasure would never reach a damaged database that a killed restore left behind.
            with file_errors(self._folder, "written"):
                (self._folder / _DAMAGED_FILE).unlink(missing_ok=True)
            self._reapply_door_changes(stage)
            self._move_files_in(stage, names)
        if self._vault.path != self._folder / KEY_FILE:
            record_key_copy(self._folder)
        Site(self._folder)  # Opening the site scrubs the rows that were replaced.
        later_changes = self._result.later_changes.items()
        self._result.notices[:0] = [f"{heading}: {short_list(names)}." for heading, names in later_changes]
        return self._result

    def _would_replace_error(self) -> WouldReplaceError:
        made_at = f"{self._header.made_at.astimezone():%Y-%m-%d %H:%M}"
        return WouldReplaceError(
            f"The site in {self._folder} holds data. Whatever it has gained since {made_at} would be lost."
        )

    def _holds_register(self, database: Database) -> bool:
        with database.reading() as db:
            if database.revision(db) is None:
                return False
            if read_fact(db, "key_check") != self._header.key_check:
                raise database.make_error("holds another site's register. Restore into an empty database")
        return True

    def _read_listed_tombstones(self, named_list: Path | None, *, needed: bool, is_latest: bool) -> set[Tombstone]:
        """Return the tombstones of every available list. A damaged list is skipped unless a list is `needed`."""
        key_check = self._header.key_check
        name, lists = erasure_list_name(key_check), [self._read_list(named_list)] if named_list else []
        for path in filter(Path.exists, (self._folder / name, self._backup.parent / name)):
            try:
                lists.append(self._read_list(path))
            except FileError as error:
                if needed and not named_list:
                    raise FileError(
                        path,
                        Message(
                            error.reason,
                            Hint(cli="Name a sound copy with --erasures", python="Name a sound copy as `erasures`"),
                        ),
                    ) from None
        if needed and not lists:
            raise FileError(
                self._backup,
                Message(
                    f"has no {name} beside it, so people who were erased since would come back.",
                    Hint(
                        cli="Name the newest copy of that file with --erasures. If all are lost, add "
                        "--without-erasures and erase them again",
                        python="Name the newest copy of that file as `erasures`. If all are lost, pass "
                        "`without_erasures=True` and erase them again",
                    ),
                ),
            )
        if is_latest:
            newest = max((erasure_list.written_at for erasure_list in lists), default=self._header.made_at).astimezone()
            self._result.notices.append(
                f"Erasures are known up to {newest:%Y-%m-%d %H:%M}. If there were later ones, or if access or consent "
                "was taken away later, repeat that now. "
                "Then make a new backup: from then on, this site keeps the list beside it up to date."
            )
        return {tombstone for erasure_list in lists for tombstone in erasure_list.tombstones}

    def _read_list(self, path: Path) -> ErasureList:
        erasure_list = read_erasure_list(path, self._header.key_check)
        if erasure_list.sealed_access:
            try:
                record = AccessRecord.unseal(erasure_list.sealed_access, self._vault)
            except (FileError, ValueError):
                raise FileError(path, "is damaged") from None
            self._later_access.append(record.access)
            self._later_cameras.append(record.cameras)
        return erasure_list

    def _unpack(self, stage: Path, progress: Progress) -> tuple[SQLite, list[Path]]:
        names, snapshot = unpack(self._backup, self._vault, stage, progress), SQLite(stage / sqlite.FILE)
        if names[:1] != [Path(sqlite.FILE)] or not all(map(is_backed_up, names[1:])) or snapshot.find_damage():
            raise damaged_backup_error(self._backup)
        with snapshot.migrating() as (db, _):
            if read_fact(db, "key_check") != self._header.key_check:
                raise damaged_backup_error(self._backup)
        return snapshot, names[1:]

    def _load(self, database: Database, db: Connection, snapshot: SQLite, tombstones: set[Tombstone], by: str) -> None:
        """Load the backup's rows. The write lock is held throughout, so no erasure can be missed."""
        with snapshot.writing() as staged_db:
            self._reapply_access_changes(staged_db)
            self._result.forgotten, self._result.consents_ended = reapply_erasures(staged_db, tombstones)
            self._result.notices += pause_mail(staged_db) + pause_moodle(staged_db)
            detail = f"restored from a backup of {self._header.made_at:%Y-%m-%d %H:%M %Z}"
            add_row(staged_db, log, at=now(), actor=by, action="site", detail=detail)
        replace_rows(database, db, snapshot)

    def _reapply_access_changes(self, staged_db: Connection) -> None:
        if not self._later_access:
            self._result.notices.append(
                "No list of erasures has a record of access, so accounts, tokens, doors' lists and consents are as the "
                "backup has them. Take away again whatever was taken away since."
            )
            return
        self._result.later_changes = reapply_access_changes(
            staged_db, self._vault, max(self._later_access, key=lambda access: access.changed_at)
        )

    def _reapply_door_changes(self, stage: Path) -> None:
        """Edit the cameras' file before it is moved into the site, so that no door ever uses the backup's list."""
        if backup_file := CamerasFile.read(stage):
            later = max([backup_file, *filter(None, self._later_cameras)], key=lambda file: file.changed_ns)
            self._edit_cameras_file(stage / CAMERAS_FILE, None if later is backup_file else later.text)
        elif CamerasFile.read(self._folder):
            self._edit_cameras_file(self._folder / CAMERAS_FILE, None)

    def _edit_cameras_file(self, path: Path, later_text: str | None) -> None:
        """Remove erased people from the doors, and anyone who is not on them in the file's `later_text`."""
        with file_errors(path, "written"):
            changed_ns = path.stat().st_mtime_ns
            try:
                for person in self._result.forgotten:
                    remove_from_doors(person, path)
                for door, codes in ({} if later_text is None else restrict_to_later_config(path, later_text)).items():
                    self._result.later_changes[f"Ids that stay off the door {door}"] = codes
            except FileError as error:
                self._result.notices.append(
                    Message(f"Check the doors' lists: {path.name}, then or since, ", error.reason)
                )
            os.utime(path, ns=(changed_ns, changed_ns))  # The edited file must not count as newer than the backup's.

    def _move_files_in(self, stage: Path, names: list[Path]) -> None:
        # Newer studies have just lost their rows, and nothing could show or delete their videos any more.
        for name in set(list_backup_files(self._folder, Path("studies"))).difference(names):
            with file_errors(self._folder / name, "deleted"):
                (self._folder / name).unlink()
        for name in names:
            target = (self._folder / name).resolve()
            if name == _CERTIFICATE and target.exists():  # The backup's may have been replaced because it leaked.
                continue
            with file_errors(target, "written"):
                target.parent.mkdir(0o700, parents=True, exist_ok=True)
                flush_to_disk(stage / name)
                shutil.move(stage / name, target)
        self._result.files = len(names)


@contextmanager
def _set_aside(file: Path) -> Iterator[None]:
    """Move a damaged database aside, and put it back if the restore fails."""
    aside = file.with_name(_DAMAGED_FILE)
    with file_errors(file, "replaced"):
        file.replace(aside)
        try:
            yield
        except BaseException:
            aside.replace(file)
            raise


@contextmanager
def _delete_after_use(file: SQLite) -> Iterator[Connection]:
    """Yield a connection, then delete the file while the write lock is still held, so that no write is lost."""
    with file.migrating() as (db, _):
        yield db
        with file_errors(file.path, "deleted"):
            file.path.unlink()
        db.rollback()
