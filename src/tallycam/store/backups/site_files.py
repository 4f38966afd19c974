"""Which files of a site's folder belong in a backup, and the place where one is put together or taken apart."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.files import DRAFT_PATTERN, write_private

_STAGING = ".staging"
_DRAFT_NOTE = ".draft"
# The key and the database's whereabouts; what belongs to a running program; and half-finished uploads.
_EXCLUDED = re.compile(
    r"key|database-url|tallycam\.db.*|tallycam-erasures-\w+\.json|watch\.(json|lock)|(scratch|studies/\d+/partial)(/.*)?"
)


def is_backed_up(name: Path) -> bool:
    return not _EXCLUDED.fullmatch(name.as_posix()) and not any(part.startswith(".") for part in name.parts)


def list_backup_files(folder: Path, within: Path = Path(), above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Their names in the folder. Links are followed: the studies may well lie on a larger disk."""
    here = (folder / within).resolve()
    if not here.is_dir() or any(passed.is_relative_to(here) for passed in above):
        return
    with file_errors(here, "read"):
        names = sorted(within / path.name for path in here.iterdir())
    for name in filter(is_backed_up, names):
        if (folder / name).is_file():
            yield name
        else:
            yield from list_backup_files(folder, name, (*above, here))


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder inside the site's own, since what is put there is not encrypted."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        with file_errors(folder, "written"):
            try:
                stack.enter_context(FileLock(folder / f"{_STAGING}.lock", timeout=0, mode=0o600))
            except Timeout:
                raise FileError(folder, "is being backed up or restored. Try again when that has ended") from None
            with suppress(OSError):
                draft = Path(os.fsdecode((folder / _STAGING / _DRAFT_NOTE).read_bytes()))
                if draft.match(DRAFT_PATTERN):
                    draft.unlink()
            shutil.rmtree(folder / _STAGING, ignore_errors=True)
            stack.callback(shutil.rmtree, folder / _STAGING, ignore_errors=True)
            (folder / _STAGING).mkdir(0o700)
        yield folder / _STAGING


def record_draft(stage: Path, draft: Path) -> None:
    """If the backup is killed, its half-written file is deleted along with the staging folder."""
    write_private(stage / _DRAFT_NOTE, os.fsencode(draft))


def clear_staging(folder: Path) -> None:
    """A backup that was killed has left copies of the register, which erasure would not reach."""
    if (folder / _STAGING).exists():
        with suppress(TallycamError), staging(folder):
            pass
