"""Writing a cell's formula, once it is known where its operands lie in the workbook."""

from collections.abc import Sequence

from xlsxwriter.utility import xl_range

from tallycam.output.cells import Cell

_MAX_AREAS, _MAX_LENGTH = 255, 8192  # Excel's own limits


class CellAddresses:
    def __init__(self) -> None:
        self._addresses: dict[Cell, tuple[str, int, int]] = {}

    def place(self, cells: Sequence[object], sheet: str, row: int) -> None:
        for column, cell in enumerate(cells):
            if isinstance(cell, Cell):
                self._addresses.setdefault(cell, (sheet, row, column))

    def write_formula(self, cell: Cell, sheet: str) -> str | None:
        """Return None if the cell must be a plain value: an operand is in no sheet, or there are too many."""
        if not cell.formula or not all(part in self._addresses for operand in cell.operands for part in operand):
            return None
        operands = [self._list_areas(operand, sheet) for operand in cell.operands]
        formula = "=" + cell.formula.format(*map(",".join, operands))
        return formula if max(map(len, operands)) <= _MAX_AREAS and len(formula) <= _MAX_LENGTH else None

    def _list_areas(self, cells: Sequence[Cell], own_sheet: str) -> list[str]:
        """Join cells that follow each other in a row or in a column."""
        areas: list[tuple[str, int, int, int, int]] = []
        for sheet, row, column in map(self._addresses.__getitem__, cells):
            if areas and areas[-1][0] == sheet:
                _, top, left, bottom, right = areas[-1]
                if (top == bottom == row and column == right + 1) or (left == right == column and row == bottom + 1):
                    areas[-1] = (sheet, top, left, row, column)
                    continue
            areas.append((sheet, row, column, row, column))
        return [("" if sheet == own_sheet else quote_sheet(sheet)) + xl_range(*corners) for sheet, *corners in areas]


def quote_sheet(sheet: str) -> str:
    return "'" + sheet.replace("'", "''") + "'!"
