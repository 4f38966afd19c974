"""Writing files whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tallycam.errors import FileError, blaming


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, an output that could not be written or would replace an input."""
    with blaming(path, "written"):
        if path.is_dir():
            raise FileError(path, "is a folder; give a file name")
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise FileError(path, "is also an input; choose another name for the output")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise FileError(path, "cannot be written: its folder is read-only")


def numbered(path: Path, count: int) -> list[Path]:
    """Names for `count` outputs: the path itself for one, else name-1, name-2 and so on."""
    return [path] if count == 1 else [path.with_stem(f"{path.stem}-{number + 1}") for number in range(count)]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path that becomes `path` on success and vanishes otherwise."""
    draft = path.with_name(f".draft-{secrets.token_hex(4)}{path.suffix}")
    with blaming(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
