"""From the paths that a user gives to photos and videos."""

import re
import stat
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TypeVar

from tallycam.errors import FileError, TallycamError, blaming

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
Opened = TypeVar("Opened")

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def as_paths(paths: Paths) -> list[Path]:
    """One path or many, each once."""
    given = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    if not given:
        raise TallycamError("No file was given.")
    return list({path.absolute(): path for path in given}.values())


def files_in(folder: Path) -> list[Path]:
    """Every file below a folder, numbers in their natural order, without hidden and system files."""
    with blaming(folder, "read"):
        entries = sorted(folder.iterdir(), key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(24), entry.name))
    files = []
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FILES:
            continue
        if not entry.is_dir():
            files.append(entry)
        elif not folder.resolve().is_relative_to(entry.resolve()):  # A link back up the tree would never end.
            files += files_in(entry)
    return files


def check_file(path: Path) -> None:
    with blaming(path, "read"):
        facts = path.stat()
        if not stat.S_ISREG(facts.st_mode):
            raise FileError(path, "is not an ordinary file")
        if not facts.st_size:
            raise FileError(path, "is empty")
        path.open("rb").close()


def each_opened(paths: Paths, opener: Callable[[Path], Opened], notices: list[str]) -> Iterator[Opened]:
    """Open each file. One that was named must work; one found in a folder is passed over with a notice."""
    for path in as_paths(paths):
        if not path.is_dir():
            yield opener(path)
            continue
        failures, files = [], files_in(path)
        for file in files:
            try:
                yield opener(file)
            except FileError as error:
                failures.append(f"{error}")
        if len(failures) == len(files):
            raise FileError(path, "holds nothing that can be used" + "".join(f"; {one}" for one in failures[:3]))
        notices += [f"{failure} (passed over)" for failure in failures]
