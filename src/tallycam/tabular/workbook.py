"""A cell that is merged down a worksheet holds its value in the top row alone, though it is meant for every row."""

import re
from collections.abc import Iterable, Iterator

from openpyxl.utils import column_index_from_string

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")


def filled_down(lines: Iterable[tuple[int, list[str]]], sheet_xml: bytes) -> Iterator[tuple[int, list[str]]]:
    """The lines, each with its row's number, with those values repeated. openpyxl's fast reader gives no merges."""
    starts: dict[int, dict[int, int]] = {}  # By the top row, then by the column: the bottom row.
    for letters, top, bottom in _MERGED.findall(sheet_xml):
        starts.setdefault(int(top), {})[column_index_from_string(letters.decode()) - 1] = int(bottom)
    del sheet_xml
    running: dict[int, tuple[int, str]] = {}
    for number, cells in lines:
        running = {column: (bottom, text) for column, (bottom, text) in running.items() if bottom >= number}
        for column, (_, text) in running.items():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = cells[column] or text
        for column, bottom in starts.get(number, {}).items():
            if column < len(cells):
                running[column] = (bottom, cells[column])
        yield number, cells
