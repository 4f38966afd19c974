"""What a restore must not go back on: the tombstones, and a sealed record of access and consent.

Copies are kept in the site's folder and beside its backups, so that they outlast the machine.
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

_FOLDERS_FILE = ".erasure-lists.json"  # This machine's backup folders, each with the state that it was last told.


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
        found = json.loads(path.read_bytes())
        stones = {Tombstone(one, tag, why, datetime.fromisoformat(at)) for one, tag, why, at in found["tombstones"]}
        sealed = base64.b64decode(found.get("access", ""))
        if found["site"] == key_check and found["sha256"] == _digest(stones):
            return ErasureList(datetime.fromisoformat(found["written_at"]), stones, sealed)
    raise FileError(path, "is damaged, or is not this site's list of erasures")


def _rows(stones: set[Tombstone]) -> list[list[str]]:
    return sorted([*stone[:3], stone.at.isoformat()] for stone in stones)


def _digest(stones: set[Tombstone]) -> str:
    return hashlib.sha256(json.dumps(_rows(stones)).encode()).hexdigest()


def read_list_state(db: Connection, folder: Path) -> list[object]:
    """It changes whenever the lists have to."""
    cameras_ns = None
    with suppress(OSError):
        cameras_ns = (folder / CAMERAS_FILE).stat().st_mtime_ns
    return [count_tombstones(db), read_access_stamp(db), cameras_ns]


def has_backups(folder: Path) -> bool:
    return bool(_read_folders(folder).keys() - {"."})


def update_erasure_lists(database: Database, folder: Path, state: list[object]) -> list[Path]:
    """Rewrite those that were told another `state`. Returns the backup folders that could not be reached."""
    places = {".": [0]} | _read_folders(folder)
    compared = len(state) if len(places) > 1 else 1  # Without a backup, no access can come back.
    behind = [place for place, told in places.items() if told[:compared] != state[:compared]]
    unreached = write_erasure_lists([folder / place for place in behind], database, folder) if behind else {}
    return [place for place in unreached if place != folder]


def write_erasure_lists(
    places: list[Path], database: Database, folder: Path, *, is_new: bool = False
) -> dict[Path, FileError]:
    """From now on. Returns what went wrong, by place."""
    from tallycam.store.backups.access import AccessRecord, AccessState, CamerasFile  # pydantic takes a while to load.

    vault, record, faults = None, None, {}
    with database.reading() as db:
        key_check, stones, state = read_fact(db, "key_check"), read_tombstones(db), read_list_state(db, folder)
        if is_new or has_backups(folder):
            with suppress(FileError):  # Erasures are listed even while the key is lost.
                vault = Vault.load_for_site(folder, key_check)
                record = AccessRecord(access=AccessState.read(db), cameras=CamerasFile.read(folder))

    def sealed_after(earlier: bytes) -> bytes:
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
            _rewrite(path, key_check, stones, sealed_after)
            _record_folder(folder, path, state if record else state[:1], prune=is_new)
        except FileError as error:
            faults[place] = error
    return faults


def _rewrite(path: Path, key_check: str, stones: set[Tombstone], sealed_after: Callable[[bytes], bytes]) -> None:
    with _lock_file(path):
        earlier = ErasureList(now(), set(), b"")
        with suppress(FileError):  # Another server, or the machine before this one, may know more.
            earlier = read_erasure_list(path, key_check)
        stones = stones | earlier.tombstones
        content = {"site": key_check, "written_at": now().isoformat(), "sha256": _digest(stones)}
        content["access"] = base64.b64encode(sealed_after(earlier.sealed_access)).decode()
        write_private(path, json.dumps(content | {"tombstones": _rows(stones)}).encode())


def _record_folder(folder: Path, path: Path, state: list[object], *, prune: bool) -> None:
    with _lock_file(folder / _FOLDERS_FILE):
        places = _read_folders(folder) | {"." if path.parent == folder else str(path.parent.absolute()): state}
        if prune:
            places = {name: told for name, told in places.items() if (folder / name / path.name).exists()}
        write_private(folder / _FOLDERS_FILE, json.dumps(places).encode())


def _read_folders(folder: Path) -> dict[str, list[Any]]:
    with suppress(OSError, ValueError):
        places = dict(json.loads((folder / _FOLDERS_FILE).read_bytes()))
        return {name: told if isinstance(told, list) else [told] for name, told in places.items()}
    return {}


@contextmanager
def _lock_file(path: Path) -> Iterator[None]:
    from filelock import FileLock

    with file_errors(path, "written"), FileLock(path.with_name(f".{path.name.lstrip('.')}.lock"), LOCK_WAIT_S, 0o600):
        yield
