"""Erasure lists, which hold what a restore must not undo: tombstones and an encrypted record of access and consent.

Copies are kept in the site's folder and beside its backups, so that they survive the loss of the machine.
"""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from tallycam.errors import FileError, file_errors
from tallycam.files import write_private
from tallycam.settings import CAMERAS_FILE
from tallycam.store.access_changes import read_access_stamp
from tallycam.store.database import LOCK_WAIT_S, Database
from tallycam.store.erasure import count_tombstones
from tallycam.store.rows import now, read_fact
from tallycam.store.tables import tombstones
from tallycam.store.vault import Vault

# This file lists the machine's backup folders, each with the state last written to it.
_FOLDERS_FILE = ".erasure-lists.json"


class Tombstone(NamedTuple):
    id: str
    tag: str
    why: str
    at: datetime


class ErasureList(NamedTuple):
    written_at: datetime
    tombstones: set[Tombstone]
    sealed_access: bytes  # empty in the lists of earlier versions


def read_tombstones(db: Connection) -> set[Tombstone]:
    return {Tombstone(*row) for row in db.execute(select(tombstones))}


def erasure_list_name(key_check: str) -> str:
    """Several sites may share a folder of backups."""
    return f"tallycam-erasures-{key_check[:8]}.json"


def read_erasure_list(path: Path, key_check: str) -> ErasureList:
    with file_errors(path, "read"), suppress(ValueError, KeyError, TypeError, RecursionError):
        content = json.loads(path.read_bytes())
        tombstone_set = {
            Tombstone(row_id, tag, why, datetime.fromisoformat(at)) for row_id, tag, why, at in content["tombstones"]
        }
        sealed = base64.b64decode(content.get("access", ""))
        if content["site"] == key_check and content["sha256"] == _digest(tombstone_set):
            return ErasureList(datetime.fromisoformat(content["written_at"]), tombstone_set, sealed)
    raise FileError(path, "is damaged, or is not this site's list of erasures")


def _rows(tombstone_set: set[Tombstone]) -> list[list[str]]:
    return sorted([*tombstone[:3], tombstone.at.isoformat()] for tombstone in tombstone_set)


def _digest(tombstone_set: set[Tombstone]) -> str:
    return hashlib.sha256(json.dumps(_rows(tombstone_set)).encode()).hexdigest()


def read_list_state(db: Connection, folder: Path) -> list[object]:
    """Return a value that changes whenever the erasure lists must be rewritten."""
    cameras_ns = None
    with suppress(OSError):
        cameras_ns = (folder / CAMERAS_FILE).stat().st_mtime_ns
    return [count_tombstones(db), read_access_stamp(db), cameras_ns]


def has_backups(folder: Path) -> bool:
    return bool(_read_folders(folder).keys() - {"."})


def update_erasure_lists(database: Database, folder: Path, state: list[object]) -> list[Path]:
    """Rewrite the lists that were written for another `state`. Returns the backup folders that could not be reached."""
    places = {".": [0]} | _read_folders(folder)
    compared_length = len(state) if len(places) > 1 else 1  # Without a backup, no access can come back.
    outdated = [
        place for place, written_state in places.items() if written_state[:compared_length] != state[:compared_length]
    ]
    unreachable = write_erasure_lists([folder / place for place in outdated], database, folder) if outdated else {}
    return [place for place in unreachable if place != folder]


def write_erasure_lists(
    places: list[Path], database: Database, folder: Path, *, is_new: bool = False
) -> dict[Path, FileError]:
    """Write a list in each folder and register the folder for later updates. Returns the errors by folder."""
    from tallycam.store.backups.access import AccessRecord, AccessState, CamerasFile  # pydantic is slow to import.

    vault, record, errors = None, None, {}
    with database.reading() as db:
        key_check, tombstone_set, state = read_fact(db, "key_check"), read_tombstones(db), read_list_state(db, folder)
        if is_new or has_backups(folder):
            with suppress(FileError):  # Erasures are listed even while the key is lost.
                vault = Vault.load_for_site(folder, key_check)
                record = AccessRecord(access=AccessState.read(db), cameras=CamerasFile.read(folder))

    def merge_access(earlier: bytes) -> bytes:
        if not (vault and record):
            return earlier
        with suppress(FileError, ValueError):
            return AccessRecord.unseal(earlier, vault).merge_newer(record.access, record.cameras).seal(vault)
        return record.seal(vault)

    for place in places:
        path = place / erasure_list_name(key_check)
        try:
            with file_errors(path, "written"):
                # A folder that has lost its list may be the mount point of a disk that has been taken away.
                if not (is_new or place == folder or path.exists()):
                    raise FileError(path, "is missing")
            _rewrite(path, key_check, tombstone_set, merge_access)
            _record_folder(folder, path, state if record else state[:1], prune=is_new)
        except FileError as error:
            errors[place] = error
    return errors


def _rewrite(path: Path, key_check: str, tombstone_set: set[Tombstone], merge_access: Callable[[bytes], bytes]) -> None:
    with _lock_file(path):
        earlier = ErasureList(now(), set(), b"")
        with suppress(FileError):  # Another server, or an earlier machine, may have listed more erasures.
            earlier = read_erasure_list(path, key_check)
        tombstone_set = tombstone_set | earlier.tombstones
        content = {"site": key_check, "written_at": now().isoformat(), "sha256": _digest(tombstone_set)}
        content["access"] = base64.b64encode(merge_access(earlier.sealed_access)).decode()
        write_private(path, json.dumps(content | {"tombstones": _rows(tombstone_set)}).encode())


def _record_folder(folder: Path, path: Path, state: list[object], *, prune: bool) -> None:
    with _lock_file(folder / _FOLDERS_FILE):
        places = _read_folders(folder) | {"." if path.parent == folder else str(path.parent.absolute()): state}
        if prune:
            places = {
                name: written_state for name, written_state in places.items() if (folder / name / path.name).exists()
            }
        write_private(folder / _FOLDERS_FILE, json.dumps(places).encode())


def _read_folders(folder: Path) -> dict[str, list[Any]]:
    with suppress(OSError, ValueError):
        places = dict(json.loads((folder / _FOLDERS_FILE).read_bytes()))
        return {
            name: written_state if isinstance(written_state, list) else [written_state]
            for name, written_state in places.items()
        }
    return {}


@contextmanager
def _lock_file(path: Path) -> Iterator[None]:
    from filelock import FileLock

    with file_errors(path, "written"), FileLock(path.with_name(f".{path.name.lstrip('.')}.lock"), LOCK_WAIT_S, 0o600):
        yield
