"""Tables for spreadsheets, in which users' text stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable
from datetime import date, datetime

# Where the comma is the decimal mark, Excel starts a new cell at each semicolon.
_FORMULA_START = re.compile(r"^(?= *[-=+@\t\r])|(?<=;)(?=[-=+@])")


class Share(float):
    """A part of a whole, from 0 to 1: a percentage on pages and in workbooks, a plain number in CSV and JSON."""


def format_cell(cell: object) -> str:
    """A cell as a person reads it."""
    match cell:
        case None | bytes():
            return ""
        case float() if not math.isfinite(cell):
            return ""
        case Share():
            return f"{cell:.0%}"
        case datetime():
            return f"{cell:%Y-%m-%d %H:%M}"
        case date():
            return cell.isoformat()
    return str(cell)


def _escape_formula(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue()
