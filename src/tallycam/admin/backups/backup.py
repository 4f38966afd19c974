"""Backing up a site while it runs."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from sqlalchemy import delete

from tallycam.admin.backups.archive import MAGIC, BackupHeader, pack
from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.files import atomic_write, check_output
from tallycam.messages import Hint, Message
from tallycam.progress import Progress, ignore_progress
from tallycam.store.backends import sqlite
from tallycam.store.backups.erasure_lists import erasure_list_name, write_erasure_lists
from tallycam.store.backups.site_files import list_backup_files, record_draft, staging
from tallycam.store.camera_tables import queued_events
from tallycam.store.location import URL_FILE
from tallycam.store.rows import now, read_fact
from tallycam.store.site import Site, SiteFolder, resolve_site_folder
from tallycam.store.snapshot import take_snapshot
from tallycam.store.vault import KEY_FILE, Vault
from tallycam.store.web_tables import tokens

_KEY_COPIED = ".key-copied"


@dataclass(frozen=True)
class BackupResult:
    file: Path
    erasures: Path  # the list beside it, which the site keeps up to date
    key: Path | None


def backup(
    to: str | PathLike[str],
    *,
    key: str | PathLike[str] | None = None,
    site: SiteFolder = None,
    progress: Progress = ignore_progress,
) -> BackupResult:
    """Write the register and the site's files to one encrypted file. In a folder, it is named by the time.

    The key is never in it. `key` says where to put a copy of that, and the first backup must say so.
    """
    folder = resolve_site_folder(site)
    if not any((folder / name).exists() for name in (KEY_FILE, sqlite.FILE, URL_FILE)):
        raise FileError(
            folder,
            Message(
                "holds no site to back up.",
                Hint(cli="Name the site's folder with --site", python="Name the site's folder as `site`"),
            ),
        )
    opened, made_at = Site.open(site), now()
    path = _resolve_outside_site(folder, to, f"tallycam-{made_at:%Y-%m-%dT%H%M%SZ}.backup")
    with file_errors(path, "read"):
        if path.exists() and path.stat().st_size and _read_magic(path) != MAGIC:
            raise FileError(path, "exists and is not a backup, so it is left alone. Choose another name")
    with opened.reading() as db:
        key_check = read_fact(db, "key_check")
    key_copy = None if key is None else _resolve_outside_site(folder, key, f"tallycam-{key_check[:8]}.key")
    if key_copy and key_copy.resolve() == path.resolve():
        raise FileError(path, "cannot be both the backup and the key. Keep the key somewhere else")
    _copy_key(opened, key_copy, key_check)
    with staging(folder) as stage:
        snapshot = take_snapshot(opened.database, stage / sqlite.FILE)
        # A register that is damaged must not take the place of the last good backup.
        if damage := snapshot.find_damage():
            raise opened.database.make_error(f"is damaged ({damage}), and was not backed up")
        with snapshot.writing() as db:
            db.execute(delete(queued_events))  # By the time of a restore they will have been sent.
            db.execute(delete(tokens).where(tokens.c.kind.in_(["session", "link"])))
        files = [
            (sqlite.FILE, snapshot.path),
            *((name.as_posix(), folder / name) for name in list_backup_files(folder)),
        ]
        for error in write_erasure_lists([folder, path.parent], opened.database, folder, is_new=True).values():
            raise error
        with atomic_write(path) as draft:
            record_draft(stage, draft)
            pack(draft, BackupHeader(key_check=key_check, made_at=made_at), opened.vault, files, progress)
    return BackupResult(path, path.parent / erasure_list_name(key_check), key_copy)


def _resolve_outside_site(folder: Path, target: str | PathLike[str], name: str) -> Path:
    path = Path(target)
    path = path / name if path.is_dir() or str(target).endswith("/") else path
    if path.resolve().is_relative_to(folder.resolve()):
        raise FileError(path, "lies in the site's folder, and would be lost with it. Choose another disk")
    check_output(path)
    return path


def _read_magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(MAGIC))


def _copy_key(site: Site, path: Path | None, key_check: str) -> None:
    if path is None:
        if not (site.folder / _KEY_COPIED).exists():
            raise TallycamError(
                Message(
                    "A backup cannot be read without the site's key, which has not been backed up yet.",
                    Hint(
                        cli="Add --key with a place for its copy, apart from the backups.",
                        python="Give `key` a place for its copy, apart from the backups.",
                    ),
                )
            )
        return
    if not path.exists():
        site.vault.copy_to(path)
    elif path.stat().st_size != site.vault.path.stat().st_size or not Vault(path).matches_key_check(key_check):
        raise FileError(path, "exists and is not this site's key, so it is left alone. Choose another name")
    record_key_copy(site.folder)


def record_key_copy(folder: Path) -> None:
    with file_errors(folder, "written"):
        (folder / _KEY_COPIED).touch(0o600)
