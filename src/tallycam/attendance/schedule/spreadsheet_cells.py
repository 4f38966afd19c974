"""Parsing the days, times and weeks in a timetable's cells. Whatever could mean two things is an error."""

import re
from collections.abc import Collection
from datetime import time, timedelta

from tallycam.attendance.schedule.lessons import lesson_duration
from tallycam.attendance.schedule.weekly_rules import parse_weekdays
from tallycam.errors import TallycamError

_RANGE = re.compile(r"\s*(?:[-\u2013\u2014]|\bto\b)\s*")
_LIST = re.compile(r"[,;/&+\s]+|\band\b")
_TIME = re.compile(r"(\d{1,2})(?:[:.h]?(\d\d)(?::\d\d(?:\.\d+)?)?|h)?\s?(?:([ap])\.?m\.?)?")
_DAY_FRACTION = re.compile(r"0[.,]\d+")  # A spreadsheet stores a time as a part of a day.
_DURATION = re.compile(r"(\d{2,3}) ?(?:m|mins?|minutes)?|(\d{1,2}):(\d\d)(?::00)?")
_DAWN_HOUR = 6  # A workbook stores "2:00" as 02:00, so a leading zero shows the morning only from this hour on.
_MAX_HOURS = 12  # A longer lesson is a time on the 12-hour clock that was misread.
_ALL_WEEKS = range(1, 120)
_WEEK_PATTERNS = dict.fromkeys(("", "all", "weekly", "every week"), _ALL_WEEKS) | {
    "odd": _ALL_WEEKS[::2],
    "even": _ALL_WEEKS[1::2],
}


def parse_day_names(cell: str) -> frozenset[int]:
    """Such as "Mon", "Tues, Thurs" or "Mon-Fri"."""
    weekdays = set[int]()
    for part in filter(None, _LIST.split(_RANGE.sub("-", cell.casefold()))):
        names = (name.rstrip(".").removesuffix("s") or name for name in part.split("-"))
        first, *others = (min(parse_weekdays([name])) for name in names)
        weekdays |= {(first + offset) % 7 for offset in range(((others or [first])[-1] - first) % 7 + 1)}
    if not weekdays:
        raise TallycamError("it has no day")
    return frozenset(weekdays)


def parse_lesson_times(start_cell: str, end_cell: str, minutes_cell: str) -> tuple[time, timedelta]:
    """The start and the length. The first cell may hold both times, as in "09:00-10:30"."""
    start_text, *rest = _RANGE.split(start_cell, maxsplit=1)
    end_text = end_cell or "".join(rest)
    start = _parse_start(start_text, end_text)
    if end_text:
        minutes = _parse_minute_of_day(end_text) - start
        if not 0 < minutes <= _MAX_HOURS * 60:
            raise TallycamError(f"a lesson cannot last from {start_text} to {end_text}; write times as 14:30")
    elif duration := _DURATION.fullmatch(minutes_cell.casefold()):
        minutes = int(duration[1]) if duration[1] else 60 * int(duration[2]) + int(duration[3])
    else:
        raise TallycamError("it does not say when the lesson ends; give its End as 10:30, or its Minutes as 90")
    return time(*divmod(start, 60)), lesson_duration(minutes)


def _parse_start(text: str, end_text: str) -> int:
    """In "2-4pm" the end's "pm" is the start's too, but not in "11-1pm"."""
    if re.fullmatch(r"([1-9]|1[01])([:.]\d\d)?", text) and "p" in end_text.casefold():
        in_afternoon = _parse_minute_of_day(f"{text}pm")
        if in_afternoon < _parse_minute_of_day(end_text):
            return in_afternoon
    return _parse_minute_of_day(text)


def _parse_minute_of_day(text: str) -> int:
    if _DAY_FRACTION.fullmatch(text):
        minutes = min(round(float(text.replace(",", ".")) * 24 * 60), 24 * 60 - 1)
        text = f"{minutes // 60:02}:{minutes % 60:02}"
    match = _TIME.fullmatch(text.casefold())
    hour, minute, half = (int(match[1]), int(match[2] or 0), match[3]) if match else (24, 0, None)
    if hour > (12 if half else 23) or minute > 59:
        raise TallycamError(f"{text[:80]!r} is not a time of day; write it as 09:00 or 14:30")
    if not half and 0 < hour <= _DAWN_HOUR and not text.startswith(f"{_DAWN_HOUR:02}"):
        raise TallycamError(
            f"{text!r} could be morning or afternoon; write {hour}:{minute:02}am or {hour + 12}:{minute:02}"
        )
    return 60 * (hour % 12 + 12 * (half == "p") if half else hour) + minute


def parse_weeks(cell: str, week_count: int) -> Collection[int]:
    """Such as "1-5, 7", "odd" or "even". A blank means every week.

    A week after the term's end shows that the file counts from another day, such as the start of the year.
    """
    text = _RANGE.sub("-", cell.casefold())
    if text in _WEEK_PATTERNS:
        return _WEEK_PATTERNS[text]
    weeks = set[int]()
    for part in filter(None, _LIST.split(text)):
        if not (match := re.fullmatch(r"(\d\d?)(?:-(\d\d?))?", part)) or int(match[2] or match[1]) < int(match[1]):
            raise TallycamError(f"{cell[:80]!r} are not weeks; write them as 1-5, 7, or as odd or even")
        weeks.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    if max(weeks, default=0) > week_count:
        raise TallycamError(
            f"it names week {max(weeks)}, but the term has only {week_count}. Week 1 is the week of the term's first "
            "day, so give the term's days from the file's week 1 to its last week"
        )
    return weeks
