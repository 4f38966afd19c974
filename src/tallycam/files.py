"""Atomic writes: a file is written completely or not at all."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from tallycam.errors import FileError, file_errors

_DRAFT_PREFIX = ".draft-tallycam-"  # Such files are deleted without asking, so the prefix must match no user's file.
DRAFT_PATTERN = f"{_DRAFT_PREFIX}*"
_ABANDONED_AFTER_S = 24 * 3600


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, an output that could not be written or would replace an input."""
    with file_errors(path, "written"):
        _check_replaceable(path)
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise FileError(path, "is also an input; choose another name for the output")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise FileError(path, "cannot be written: its folder is read-only")


def _check_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise FileError(path, f"is {'a folder' if path.is_dir() else 'a device or a pipe'}; give a file name")


def numbered_paths(path: Path, count: int) -> list[Path]:
    """Names for `count` outputs: the path itself for one, else name-1, name-2 and so on."""
    return [path] if count == 1 else [path.with_stem(f"{path.stem}-{number + 1}") for number in range(count)]


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a draft path that replaces `path` on success and is deleted otherwise.

    As with any other way of writing, a link stays a link and a private file stays private.
    """
    with file_errors(path, "written"):
        _check_replaceable(path)
        target = Path(os.path.realpath(path))
        draft = target.with_name(f"{_DRAFT_PREFIX}{secrets.token_hex(4)}{path.suffix}")
        target.parent.mkdir(parents=True, exist_ok=True)
        _delete_abandoned_drafts(target.parent, int(time.time() // 3600))
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            flush_to_disk(draft)  # Otherwise a power cut could leave an empty file under the new name.
            draft.replace(target)
            flush_to_disk(target.parent)
        finally:
            draft.unlink(missing_ok=True)


@lru_cache(maxsize=256)
def _delete_abandoned_drafts(folder: Path, _hour: int) -> None:
    """Delete drafts that a killed process left, since they may hold faces. A folder is searched once an hour."""
    with suppress(OSError):
        for draft in folder.glob(DRAFT_PATTERN):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_S:
                draft.unlink()


def write_private(path: Path, content: bytes) -> None:
    """Write atomically. If the file is new, only its owner can read it."""
    with atomic_write(path) as draft:
        draft.touch(0o600)
        draft.write_bytes(content)


def flush_to_disk(path: Path) -> None:
    try:
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
    except OSError as error:
        if error.errno not in {errno.EINVAL, errno.EACCES, errno.EBADF}:  # Not every file system supports it.
            raise
