"""Finding a study's videos, scene and detector after they have been moved, copied or restored along with it."""

import os
from contextlib import suppress
from pathlib import Path


def find_moved_file(path: str, was_in: Path, is_in: Path) -> str:
    """The file that lies beside the study's folder as `path` did before. While the old file is still there, the new
    one must be of its size, since another survey's folder may hold another video of the same name."""
    with suppress(OSError, ValueError):
        old, new = Path(path), Path(os.path.normpath(is_in / os.path.relpath(path, was_in)))
        if old.is_absolute() and new.exists() and (not old.exists() or _is_copy(new, old)):
            return str(new)
    return path


def _is_copy(new: Path, old: Path) -> bool:
    return new.is_file() and (new.suffix == ".toml" or new.stat().st_size == old.stat().st_size)
