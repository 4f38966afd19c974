"""Cells that know how they were calculated. A page shows their values, and a workbook also has their formulas."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import Any

from tallycam.output.tables import format_cell


class CellFormat(Enum):
    """Each is a spreadsheet's number format, and Python's for the same look."""

    COUNT = ("#,##0", ",.0f")
    TENTHS = ("#,##0.0", ",.1f")
    HUNDREDTHS = ("0.00", ".2f")
    PERCENT = ("0.0%", ".1%")
    DATE = ("ddd d mmm yyyy", "{0:%a} {0.day} {0:%b %Y}")
    TIME = ("hh:mm", "%H:%M")
    DAY_AND_TIME = ("ddd d mmm hh:mm", "%a %d %b %H:%M")
    MOMENT = ("ddd d mmm hh:mm:ss", "%a %d %b %H:%M:%S")
    ELAPSED = ("[h]:mm", "")


@dataclass(slots=True, eq=False)
class Cell:
    value: Any  # None is an empty cell, which never means zero.
    format: CellFormat = CellFormat.COUNT
    formula: str = ""  # It has a field such as {0} for each operand, and never holds users' text.
    operands: Sequence[Sequence["Cell"]] = ()
    is_input: bool = False  # The reader is meant to change it.

    def __str__(self) -> str:
        if self.value is None:
            return ""
        if isinstance(self.value, timedelta):
            return "{}:{:02}".format(*divmod(round(self.value.total_seconds() / 60), 60))
        pattern: str = self.format.value[1]
        if self.format is CellFormat.DATE:
            return pattern.format(self.value)
        # Spreadsheets round halves up, and Python rounds them to even.
        return format(self.value * (1 + 1e-12) if isinstance(self.value, float) else self.value, pattern)


def format_value(cell: object) -> str:
    return f"{cell:,}" if type(cell) is int else format_cell(cell)


def link(cell: Cell) -> Cell:
    """The same value in another place."""
    return Cell(None, cell.format) if cell.value is None else Cell(cell.value, cell.format, "{0}", [[cell]])


def add(cells: Iterable[Cell]) -> Cell:
    """The sum is empty if all the cells are."""
    cells = list(cells)
    filled = [cell for cell in cells if cell.value is not None]
    return Cell(sum(cell.value for cell in filled), filled[0].format, "SUM({0})", [cells]) if filled else Cell(None)


def average(cells: Iterable[Cell]) -> Cell:
    cells = [cell for cell in cells if cell.value is not None]
    if not cells:
        return Cell(None)
    return Cell(sum(cell.value for cell in cells) / len(cells), CellFormat.COUNT, "AVERAGE({0})", [cells])


def share(parts: Sequence[Cell], whole: Cell) -> Cell:
    if not whole.value:
        return Cell(None)
    if not parts:
        return Cell(0.0, CellFormat.PERCENT)
    value = sum(part.value or 0 for part in parts) / whole.value
    return Cell(value, CellFormat.PERCENT, "IF({1}=0,0,SUM({0})/{1})", [parts, [whole]])


def add_weighted(cells: Sequence[Cell], weights: Sequence[Cell]) -> Cell:
    """Both must lie side by side in a row."""
    if all(cell.value is None for cell in cells):
        return Cell(None)
    value = sum((cell.value or 0) * weight.value for cell, weight in zip(cells, weights, strict=True))
    return Cell(round(value, 9), CellFormat.TENTHS, "SUMPRODUCT({0},{1})", [cells, weights])
