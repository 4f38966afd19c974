"""Copies of the tombstones, kept in the site's folder and beside its backups, so that they outlast the machine."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from tallycam.errors import FileError, blaming
from tallycam.files import write_private
from tallycam.store.database import LOCK_WAIT_S, Database
from tallycam.store.rows import now, read_fact
from tallycam.store.tables import tombstones

_PLACES = ".erasure-lists.json"  # This machine's backup folders, each with the number of tombstones that it was told.


class Tombstone(NamedTuple):
    id: str
    tag: str
    why: str
    at: datetime


class ErasureList(NamedTuple):
    written_at: datetime
    tombstones: set[Tombstone]


def read_tombstones(db: Connection) -> set[Tombstone]:
    return {Tombstone(*row) for row in db.execute(select(tombstones))}


def list_name(key_check: str) -> str:
    """Several sites may share a folder of backups."""
    return f"tallycam-erasures-{key_check[:8]}.json"


def read_list(path: Path, key_check: str) -> ErasureList:
    with blaming(path, "read"), suppress(ValueError, KeyError, TypeError, RecursionError):
        found = json.loads(path.read_bytes())
        stones = {Tombstone(one, tag, why, datetime.fromisoformat(at)) for one, tag, why, at in found["tombstones"]}
        if found["site"] == key_check and found["sha256"] == _digest(stones):
            return ErasureList(datetime.fromisoformat(found["written_at"]), stones)
    raise FileError(path, "is damaged, or is not this site's list of erasures")


def _rows(stones: set[Tombstone]) -> list[list[str]]:
    return sorted([*one[:3], one.at.isoformat()] for one in stones)


def _digest(stones: set[Tombstone]) -> str:
    return hashlib.sha256(json.dumps(_rows(stones)).encode()).hexdigest()


def update_lists(database: Database, folder: Path, count: int) -> list[Path]:
    """Rewrite those that lack some of the `count` tombstones. Returns the backup folders that could not be reached."""
    behind = [place for place, told in ({".": 0} | _read_places(folder)).items() if told != count]
    for place in list(behind):
        with suppress(FileError):
            keep_list_in(folder / place, database, folder)
            behind.remove(place)
    return [Path(place) for place in behind if place != "."]


def keep_list_in(place: Path, database: Database, folder: Path, *, is_new: bool = False) -> None:
    """From now on. A folder that has lost its list may be the mount point of a disk that has been taken away."""
    with database.reading() as db:
        key_check, stones = read_fact(db, "key_check"), read_tombstones(db)
    path, count = place / list_name(key_check), len(stones)
    with blaming(path, "written"):
        if not (is_new or place == folder or path.exists()):
            raise FileError(path, "is missing")
    with _turn(path):
        with suppress(FileError):  # Another server, or the machine before this one, may know more.
            stones |= read_list(path, key_check).tombstones
        content = {"site": key_check, "written_at": now().isoformat(), "sha256": _digest(stones)}
        write_private(path, json.dumps(content | {"tombstones": _rows(stones)}).encode())
    with _turn(folder / _PLACES):
        places = _read_places(folder) | {"." if place == folder else str(place.absolute()): count}
        if is_new:
            places = {name: told for name, told in places.items() if (folder / name / path.name).exists()}
        write_private(folder / _PLACES, json.dumps(places).encode())


def _read_places(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / _PLACES).read_bytes()))
    return {}


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    from filelock import FileLock

    with blaming(path, "written"), FileLock(path.with_name(f".{path.name.lstrip('.')}.lock"), LOCK_WAIT_S, 0o600):
        yield
