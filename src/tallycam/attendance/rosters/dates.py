"""Parsing the dates in a roster. An ambiguous date such as 01/02/2027 is an error."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache

from tallycam.clock import VALID_YEARS
from tallycam.errors import FileError
from tallycam.messages import Hint, Message
from tallycam.tabular.table import InputTable

_TIME_OF_DAY = re.compile(r"[T ]\d{1,2}:\d\d.*")
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_OLDEST_YEAR = 1753  # Student systems write "no start" as this or 1900, and "no end" as 9999. Both read as open.
_SERIAL = re.compile(r"(\d{5})(?:[.,]\d+)?")  # A spreadsheet counts days from `_DAY_ZERO`.
_DAY_ZERO, _SERIAL_YEARS = date(1899, 12, 30), range(2000, 2100)


def parse_date_columns(
    table: InputTable, meanings: tuple[str, ...], day_first: bool | None
) -> Mapping[str, date | None]:
    """Every text in these columns as a day. One unambiguous day settles the order for the whole file."""
    lines: dict[str, int] = {}
    for column in (table.columns[meaning] for meaning in meanings if meaning in table.columns):
        lines |= {cells[column]: number for number, cells in reversed(table.lines) if cells[column]}
    return parse_days(lines, day_first, table.error)


def parse_days(
    lines: Mapping[str, int], day_first: bool | None, make_error: Callable[[int, str], FileError]
) -> Mapping[str, date | None]:
    """Each of the texts as a day. `lines` has the number by which an error says where each one stands."""
    parse = cache(_parse_both_orders)  # Many texts differ only in their time of day.
    candidates = {}
    for text in sorted(lines, key=lines.__getitem__):
        candidates[text] = parse(_TIME_OF_DAY.sub("", text))
        if not any(candidates[text]):
            advice = "format its column as dates" if _SERIAL.fullmatch(text) else "write it as 2027-03-01"
            raise make_error(lines[text], f"{text[:80]!r} is not a day; {advice}")
    orders = [0, 1] if day_first is None else [0 if day_first else 1]
    valid_orders = [order for order in orders if all(pair[order] for pair in candidates.values())]
    if not valid_orders:
        bad_text = next(text for text, pair in candidates.items() if not pair[orders[0]])
        raise make_error(
            lines[bad_text], f"{bad_text!r} has its day and month in another order than the rest; write 2027-03-01"
        )
    if len(valid_orders) > 1 and (
        bad_text := next((text for text, pair in candidates.items() if pair[0] != pair[1]), "")
    ):
        choices = " or ".join(f"{day:%d %B}" for day in candidates[bad_text])
        raise make_error(
            lines[bad_text],
            Message(
                f"{bad_text!r} could be {choices}.",
                Hint(
                    cli="Add --day-first or --month-first",
                    web="Choose the order in “Dates” under Options",
                    python="Set `day_first` in `reading`",
                ),
            ),
        )
    days = {text: pair[valid_orders[0]] for text, pair in candidates.items()}
    return {"": None} | {text: day if day and day.year in VALID_YEARS else None for text, day in days.items()}


def _parse_both_orders(text: str) -> tuple[date | None, date | None]:
    """The date if the day comes first, and the date if the month comes first."""
    if serial := _SERIAL.fullmatch(text):
        return (day := _serial_day(serial[1])), day
    words = " ".join(re.findall(r"[^\W_]+", text))
    if unambiguous_day := _parse_first_match(words, ("%Y%m%d",) if re.fullmatch(r"\d{8}", words) else _UNAMBIGUOUS):
        return unambiguous_day, unambiguous_day
    day_first = _parse_first_match(words, _DAY_FIRST)
    return day_first, day_first if "." in text[:3] and day_first else _parse_first_match(words, _MONTH_FIRST)


def _serial_day(digits: str) -> date | None:
    """None where they could also be a day that lost its leading zero: 40327 for 04 03 27."""
    day = _DAY_ZERO + timedelta(days=int(digits))
    is_ambiguous = _parse_first_match(f"{digits[0]} {digits[1:3]} {digits[3:]}", _DAY_FIRST + _MONTH_FIRST)
    return day if day.year in _SERIAL_YEARS and not is_ambiguous else None


def _parse_first_match(words: str, patterns: tuple[str, ...]) -> date | None:
    for pattern in patterns:
        with suppress(ValueError):
            if (day := datetime.strptime(words, pattern).date()).year >= _OLDEST_YEAR:
                return day
    return None
