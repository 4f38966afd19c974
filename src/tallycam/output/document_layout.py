"""What a document's three formats share in laying out a table."""

import itertools
from collections.abc import Sequence
from numbers import Real

from tallycam.output.cells import Cell, CellFormat
from tallycam.output.document import Column, Table

_SAMPLED_ROWS = 200
_LABEL_FORMATS = (CellFormat.DATE, CellFormat.TIME, CellFormat.DAY_AND_TIME, CellFormat.MOMENT, CellFormat.ELAPSED)


def list_column_groups(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """Return each heading above the titles with its number of columns, or nothing if there are no such headings."""
    groups = [(group, len(list(run))) for group, run in itertools.groupby(column.group for column in columns)]
    return groups if any(group for group, _ in groups) else []


def find_group_starts(columns: Sequence[Column]) -> set[int]:
    return {index for index in range(1, len(columns)) if columns[index].group != columns[index - 1].group}


def find_number_columns(table: Table) -> list[bool]:
    rows = table.rows[:_SAMPLED_ROWS]
    return [any(_is_number(row.cells[index]) for row in rows) for index in range(len(table.columns))]


def _is_number(cell: object) -> bool:
    return cell.format not in _LABEL_FORMATS if isinstance(cell, Cell) else isinstance(cell, Real)
