"""Reading a HEIC a row of tiles at a time. Decoded whole, a phone's 200 megapixels take 900 MB.

pillow-heif has no call for this, so its own copy of libheif is called directly.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int, c_uint8, c_uint32, c_void_p
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np

from tallycam.boxes import Pixels
from tallycam.errors import FileError

_RGB, _INTERLEAVED = 1, 10  # libheif's colour space, and its number for both that layout and its one channel


class _HeifError(ctypes.Structure):
    _fields_ = (("code", c_int), ("subcode", c_int), ("message", c_char_p))


class _HeifTiling(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("version", "columns", "rows", "tile_width", "tile_height")),
        *((name, c_uint32) for name in ("width", "height", "top", "left")),
        ("unused", c_uint32 * 32),  # Further dimensions, and room for what later versions add.
    )


@cache
def _libheif() -> ctypes.CDLL:
    return ctypes.CDLL(import_module("_pillow_heif").__file__)


def can_read_tiles() -> bool:
    """Windows does not find a library's functions through the module that links to it."""
    return hasattr(_libheif(), "heif_image_handle_decode_image_tile")


def _call(name: str, *arguments: object) -> None:
    function = _libheif()[name]
    function.restype = _HeifError
    if (error := function(*arguments)).code:
        raise ValueError(error.message.decode(errors="replace"))


def read_tile_rows(path: Path, multiple: int) -> Iterator[Pixels]:
    """Yield upright RGB bands from the top. The height of each but the last is divisible by `multiple`."""
    library, image, tiling = _libheif(), c_void_p(), _HeifTiling(version=1)
    library.heif_context_alloc.restype = c_void_p
    library.heif_image_get_plane_readonly.restype = POINTER(c_uint8)
    with ExitStack() as stack:
        context = c_void_p(library.heif_context_alloc())
        stack.callback(library.heif_context_free, context)
        _call("heif_context_read_from_file", context, os.fsencode(path), None)
        _call("heif_context_get_primary_image_handle", context, byref(image))
        stack.callback(library.heif_image_handle_release, image)
        _call("heif_image_handle_get_image_tiling", image, True, byref(tiling))
        left = _padding(path, tiling.left, tiling.width, tiling.tile_width)
        above = _padding(path, tiling.top, tiling.height, tiling.tile_height)
        remainder = np.empty((0, tiling.width, 3), np.uint8)
        for row in range(tiling.rows):
            tiles = np.hstack([_decode_tile(image, column, row) for column in range(tiling.columns)])
            top = row * tiling.tile_height - above
            visible = tiles[max(0, -top) : max(0, tiling.height - top), left : left + tiling.width]
            rows = np.vstack([remainder, visible])
            band, remainder = np.split(rows, [len(rows) - len(rows) % multiple])
            if len(band):
                yield band
        if len(remainder):
            yield remainder


def _padding(path: Path, offset: int, length: int, tile: int) -> int:
    """Return the padding at the start of an axis.

    Tiles extend past the picture's end, which a rotation can bring to its start. libheif's offset is then the part that
    lies inside.
    """
    if offset not in (0, length % tile, -length % tile):
        raise FileError(path, "is a cropped HEIF that is too large to read; save it smaller, or as a plain JPEG")
    return -length % tile if offset else 0


def _decode_tile(image: c_void_p, column: int, row: int) -> Pixels:
    library, tile, stride = _libheif(), c_void_p(), c_int()
    _call("heif_image_handle_decode_image_tile", image, byref(tile), _RGB, _INTERLEAVED, None, column, row)
    try:
        width = library.heif_image_get_width(tile, _INTERLEAVED)
        height = library.heif_image_get_height(tile, _INTERLEAVED)
        plane = library.heif_image_get_plane_readonly(tile, _INTERLEAVED, byref(stride))
        return np.ctypeslib.as_array(plane, (height, stride.value))[:, : 3 * width].reshape(height, width, 3).copy()
    finally:
        library.heif_image_release(tile)
