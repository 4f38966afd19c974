"""A cell's value as text, which is the same whether it comes from a CSV file or a workbook."""

import re
from datetime import date

from tallycam.clock import to_date
from tallycam.text import normalise_text

NumberedRow = tuple[int, list[str]]  # the row's number in the file, and its cells
MAX_EXACT_NUMBER = 1e15  # Spreadsheets round numbers to 15 digits.


def clean_cell(cell: str) -> str:
    """Remove padding, and the quoting that stops a spreadsheet from reading an id as a number."""
    cell = normalise_text(cell.strip("\0"))  # Fixed-width exports pad with NUL.
    if cell.startswith(("'", "=")) and (quoted := re.fullmatch(r"""'([\d=+@-].*)|="(.*)\"""", cell)):
        return quoted[1] or quoted[2]
    return cell


def format_cell(value: object) -> str:
    if isinstance(value, date):
        return to_date(value).isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= MAX_EXACT_NUMBER:
            return f"{value:E}"
        if float(value).is_integer():
            return str(int(value))
    return clean_cell(str(value))
