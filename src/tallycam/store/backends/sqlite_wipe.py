"""Overwriting the unused bytes of a large SQLite file, a few pages at a time, so that writers hardly wait.

`secure_delete` zeroes a deleted row, but not the copies that rebalancing left in a page's unused space, nor what a
rolled-back transaction left on free pages. SQLite never reads those bytes, so a crash while zeroing them does no harm.
The layout is that of https://www.sqlite.org/fileformat2.html.

This runs as a program of its own, because closing any handle of the file drops all of a process's locks on it.
It uses only the standard library, so that it starts quickly.
"""

import os
import sqlite3
import struct
import sys
import time
from bisect import bisect_left
from contextlib import closing
from typing import BinaryIO, NamedTuple

UNSUPPORTED = 3  # the exit status for a file that this cannot handle
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # of a b-tree page, by its first byte
_MAX_PAGES = 2**25  # Below this, no other page starts with such a byte, since those start with a page number.
_LOCK_OFFSET = 2**30  # The page here holds no data, and Windows does not let it be read.
_MAX_WRITTEN_BYTES = 4 * 2**20  # in one turn; the next writer's commit may have to flush them
_MAX_PASSES = 3


class _Header(NamedTuple):
    page_size: int
    change_count: int
    first_trunk: int  # of the list of free pages
    free_count: int


class _UnsupportedError(Exception):
    """The file has a write-ahead log, pointer maps or reserved bytes, none of which Tallycam switches on."""


class DamageError(Exception):
    """The file contradicts itself, so bytes that seem unused may hold rows that can still be saved."""


def wipe(path: str, lock_wait_s: float, turn_s: float, pause_s: float) -> None:
    """Hold the write lock for `turn_s` at a time, and leave it to others for `pause_s` in between."""
    with (
        open(path, "r+b", buffering=0) as file,  # noqa: PTH123 - pathlib is slow to import.
        closing(sqlite3.connect(path, lock_wait_s, isolation_level=None)) as db,
    ):
        # A writer can swap a page that is still to be wiped with one that has been, so a disturbed pass is repeated.
        for _ in range(_MAX_PASSES):
            next_page: int | None = 1
            change_counts = set()
            while next_page:
                db.execute("BEGIN IMMEDIATE")
                header = _read_header(file)
                change_counts.add(header.change_count)
                next_page = _wipe_pages(file, header, next_page, turn_s)
                db.execute("ROLLBACK")
                os.fsync(file.fileno())
                time.sleep(pause_s)
            if len(change_counts) == 1:
                return


def _read_header(file: BinaryIO) -> _Header:
    file.seek(0)
    header = file.read(100)
    size, write_version, reserved, change_count, page_count, *free_list = struct.unpack_from(">HBxB3x4I", header, 16)
    if write_version != 1 or reserved or any(header[52:56]) or page_count >= _MAX_PAGES:
        raise _UnsupportedError
    return _Header(2**16 if size == 1 else size, change_count, *free_list)


def _read_free_pages(file: BinaryIO, header: _Header) -> dict[int, int]:
    """Return the number of bytes in use at the start of each free page. Only those that list the others use any."""
    used_bytes, trunk = dict[int, int](), header.first_trunk
    while trunk and trunk not in used_bytes:
        file.seek((trunk - 1) * header.page_size)
        page = file.read(header.page_size)
        next_trunk, leaf_count = struct.unpack_from(">II", page)
        used_bytes |= dict.fromkeys(struct.unpack_from(f">{leaf_count}I", page, 8), 0)
        used_bytes[trunk], trunk = 8 + 4 * leaf_count, next_trunk
    if trunk or len(used_bytes) != header.free_count:
        raise DamageError
    return used_bytes


def _wipe_pages(file: BinaryIO, header: _Header, first_page: int, turn_s: float) -> int | None:
    """Return the page to go on from, or None at the end of the file."""
    free_pages, size = _read_free_pages(file, header), header.page_size
    deadline_s, written_bytes, zeros = time.monotonic() + turn_s, 0, bytes(size)
    for number in range(first_page, os.fstat(file.fileno()).st_size // size + 1):
        if (offset := (number - 1) * size) == _LOCK_OFFSET:
            continue
        file.seek(offset)
        page = file.read(size)
        spans = [(free_pages[number], size)] if number in free_pages else _unused_spans(page, 100 * (number == 1))
        if spans := [(start, end) for start, end in spans if not zeros.startswith(page[start:end])]:
            if number not in free_pages:
                _check_no_cell_starts_in(spans, page, 100 * (number == 1))
            for start, end in spans:
                file.seek(offset + start)
                file.write(zeros[start:end])
            written_bytes += size
        if written_bytes >= _MAX_WRITTEN_BYTES or time.monotonic() > deadline_s:
            return number + 1
    return None


def _unused_spans(page: bytes, header_at: int) -> list[tuple[int, int]]:
    """Return the gap between a b-tree page's cell pointers and its cells, and the free blocks among the cells."""
    kind, block, cell_count, cells_at = struct.unpack_from(">BHHH", page, header_at)
    if kind not in _HEADER_BYTES:
        return []
    end = cells_at or len(page)
    spans = [(header_at + _HEADER_BYTES[kind] + 2 * cell_count, end)]
    while block >= end:  # The blocks are listed in order, and the last points to 0.
        next_block, length = struct.unpack_from(">HH", page, block)
        spans.append((block + 4, end := block + max(length, 4)))
        block = next_block
    return spans


def _check_no_cell_starts_in(spans: list[tuple[int, int]], page: bytes, header_at: int) -> None:
    kind, cell_count = struct.unpack_from(">BxxH", page, header_at)
    cells = sorted(struct.unpack_from(f">{cell_count}H", page, header_at + _HEADER_BYTES[kind]))
    if any(bisect_left(cells, start) != bisect_left(cells, end) for start, end in spans):
        raise DamageError


if __name__ == "__main__":
    try:
        wipe(sys.argv[1], *map(float, sys.argv[2:]))
    except _UnsupportedError:
        sys.exit(UNSUPPORTED)
    except (DamageError, struct.error):
        sys.exit("it is damaged")
    except (OSError, sqlite3.Error) as error:
        sys.exit(str(error))
