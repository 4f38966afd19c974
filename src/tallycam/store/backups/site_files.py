"""Which of a site's files belong in a backup, and the staging folder in which a backup is packed or unpacked."""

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
# A backup excludes the key, the database and its URL, the files of running programs, and unfinished uploads.
_EXCLUDED = re.compile(
    r"key|database-url|tallycam\.db.*|tallycam-erasures-\w+\.json|watch\.(json|lock)|(scratch|studies/\d+/partial)(/.*)?"
)


def is_backed_up(name: Path) -> bool:
    return not _EXCLUDED.fullmatch(name.as_posix()) and not any(part.startswith(".") for part in name.parts)


def list_backup_files(folder: Path, within: Path = Path(), ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield paths relative to the folder. Symbolic links are followed, because studies may be on a larger disk."""
    resolved = (folder / within).resolve()
    if not resolved.is_dir() or any(ancestor.is_relative_to(resolved) for ancestor in ancestors):
        return
    with file_errors(resolved, "read"):
        names = sorted(within / path.name for path in resolved.iterdir())
    for name in filter(is_backed_up, names):
        if (folder / name).is_file():
            yield name
        else:
            yield from list_backup_files(folder, name, (*ancestors, resolved))


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty folder. It is inside the site's folder, because its contents are not encrypted."""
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
    """Delete the copies of the register that a killed backup left behind, which erasure would not reach."""
    if (folder / _STAGING).exists():
        with suppress(TallycamError), staging(folder):
            pass
