"""The largest table that is read."""

from pathlib import Path

from tallycam.errors import FileError

MAX_ROWS, MAX_COLUMNS = 1_000_000, 2000
MAX_CELLS = 40_000_000  # Empty cells take no space in a file, but they take time and memory here.


def check_cell_count(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise FileError(
            path, f"has more than {MAX_CELLS:,} cells, empty ones included; delete the columns that are not needed"
        )
