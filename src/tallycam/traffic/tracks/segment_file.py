"""The file of a stored segment: a few parts, each of which is a set of arrays that is read and checked alone."""

import json
import os
import struct
import zlib
from collections.abc import Iterable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from tallycam.errors import FileError, file_errors

SUFFIX = ".segment"
Arrays = Mapping[str, NDArray[Any]]


class SegmentPart(IntEnum):
    TRACKS = 0
    CAMERA = 1  # the samples, thumbnails and blobs
    PICTURES = 2


_INDEX = struct.Struct(f"<{2 * len(SegmentPart)}I")  # each part's length and checksum


def pack_parts(parts: Iterable[Arrays]) -> bytes:
    packed = [safetensors.numpy.save({name: np.ascontiguousarray(part[name]) for name in part}) for part in parts]
    return b"".join([_INDEX.pack(*(value for part in packed for value in (len(part), zlib.crc32(part)))), *packed])


def read_part(path: Path, part: SegmentPart) -> Arrays:
    """A damaged file is removed, so that the next count makes it again."""
    with file_errors(path, "read"), path.open("rb") as file:
        index = _INDEX.unpack(file.read(_INDEX.size).ljust(_INDEX.size))
        lengths, checksums = index[::2], index[1::2]
        is_whole = _INDEX.size + sum(lengths) == file.seek(0, os.SEEK_END)
        file.seek(_INDEX.size + sum(lengths[:part]))
        if is_whole and zlib.crc32(packed := file.read(lengths[part])) == checksums[part]:
            return safetensors.numpy.load(packed)
    with file_errors(path, "removed"):
        path.unlink(missing_ok=True)
    raise FileError(path, "was damaged; count again")


def encode_json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)
