"""From the paths that a user gives to photos and videos."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TypeVar

from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.messages import join_messages
from tallycam.progress import Progress, ignore_progress, with_progress

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
Opened = TypeVar("Opened")

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
_PREVIEW_SUFFIXES = {".lrv", ".lrf", ".thm"}


def as_paths(paths: Paths) -> list[Path]:
    """One path or many, each once."""
    named_paths = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    if not named_paths:
        raise TallycamError("No file was given.")
    return list({path.absolute(): path for path in named_paths}.values())


def list_folder(folder: Path, _above: frozenset[Path] = frozenset()) -> list[Path]:
    """Every file below a folder, numbers in their natural order, without hidden and system files.

    A subfolder that cannot be read is listed as a file, so that it is reported and stops nothing else.
    """
    ancestors = _above | {folder.resolve(), *folder.resolve().parents}
    with file_errors(folder, "read"):
        entries = sorted(folder.iterdir(), key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(24), entry.name))
    files = []
    for entry in entries:
        if is_system_file(entry.name):
            continue
        if not os.access(entry, os.R_OK | os.X_OK) or not entry.is_dir():
            files.append(entry)
        elif entry.resolve() not in ancestors:  # A link back to a parent folder would make the walk endless.
            files += list_folder(entry, ancestors)
    return files


def is_system_file(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FILES


def list_files(paths: Paths) -> list[Path]:
    """The files that are named, and those below the folders that are, each once."""
    files = [file for path in as_paths(paths) for file in (list_folder(path) if path.is_dir() else [path])]
    return _drop_previews(as_paths(files)) if files else []


def is_preview(path: Path) -> bool:
    """Whether it is the small copy or the thumbnail that an action camera puts beside each recording."""
    return path.suffix.lower() in _PREVIEW_SUFFIXES


def _drop_previews(files: list[Path]) -> list[Path]:
    def recording(file: Path) -> tuple[Path, str]:
        return file.parent, file.stem[2:].lower()  # GL010042.LRV is the copy of GX010042.MP4.

    originals = {recording(file) for file in files if file.suffix.lower() in (".mp4", ".mov")}
    return [file for file in files if not (is_preview(file) and recording(file) in originals)]


def check_file(path: Path) -> None:
    with file_errors(path, "read"):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
            raise FileError(path, "is not an ordinary file")
        path.open("rb").close()
        if not status.st_size:
            raise FileError(path, "is empty")


def open_each(
    paths: Paths, opener: Callable[[Path], Opened], failures: list[FileError], progress: Progress = ignore_progress
) -> Iterator[Opened]:
    """Open each file. A named file that fails raises its error, while one found in a folder is added to `failures`."""
    named_paths = as_paths(paths)
    files = list_files(named_paths)
    absolute_paths, used = {path.absolute() for path in named_paths}, set[Path]()
    for file in with_progress(files, "Files", progress if len(files) > 1 else ignore_progress):
        try:
            opened = opener(file)
        except FileError as error:
            if file.absolute() in absolute_paths:
                raise
            failures.append(error)
        else:
            used.update((file.absolute(), *file.absolute().parents))
            yield opened
    for path in named_paths:
        if path.absolute() not in used and not is_preview(path):
            causes = [failure.message for failure in failures if failure.path.is_relative_to(path)]
            raise FileError(path, join_messages("; ", ["holds nothing that can be used", *causes[:3]]))
