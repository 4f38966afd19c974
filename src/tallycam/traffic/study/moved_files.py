"""Finding a study's videos, scene and detector after they have been moved, copied or restored along with it."""

import os
from contextlib import suppress
from pathlib import Path


def find_moved_file(path: str, old_folder: Path, new_folder: Path) -> str:
    """Return the file that lies relative to the study's folder as `path` did before the folder was moved.

    While the old file exists, the new one must have its size: another survey may have a video of the same name.
    """
    with suppress(OSError, ValueError):
        old, new = Path(path), Path(os.path.normpath(new_folder / os.path.relpath(path, old_folder)))
        if old.is_absolute() and new.exists() and (not old.exists() or _is_copy(new, old)):
            return str(new)
    return path


def _is_copy(new: Path, old: Path) -> bool:
    return new.is_file() and (new.suffix == ".toml" or new.stat().st_size == old.stat().st_size)
