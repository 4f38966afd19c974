"""Files for the models that users train: plain arrays, so that opening one runs no code."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import FileError, file_errors
from tallycam.files import atomic_write

MAX_BYTES = 2**29
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)  # A flipped flag bit raises the last.
_MALFORMED = (LookupError, ValueError, TypeError, AttributeError)


def write_model(path: Path, kind: str, metadata: Mapping[str, object], arrays: Mapping[str, Floats]) -> None:
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, facts=json.dumps({"kind": kind, **metadata}), **arrays)


def is_model(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return "facts.npy" in archive.namelist()
    except (OSError, *_DAMAGED):
        return False


@contextmanager
def open_model(path: Path, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Floats]]]:
    """Yields the metadata and the arrays. A missing or malformed value in the block is reported as a damaged file."""
    try:
        with file_errors(path, "read"), path.open("rb") as file:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise FileError(path, f"unpacks to more than {MAX_BYTES // 2**20} MiB, which no model needs")
            file.seek(0)
            arrays = dict(np.load(file))
        metadata = json.loads(arrays.pop("facts").item())
        if metadata.pop("kind") != kind:
            raise ValueError
        yield metadata, arrays
    except _DAMAGED + _MALFORMED as error:
        raise FileError(path, f"is damaged, or is no {kind} model that Tallycam trained") from error
