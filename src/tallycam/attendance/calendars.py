"""Reading a timetable's lessons from an iCalendar file."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

from tallycam.attendance.clock import YEARS, Period, day_of
from tallycam.attendance.codes import MAX_CODE_LENGTH, clean_text
from tallycam.attendance.lessons import MAX_MINUTES, SPOT_MINUTES
from tallycam.attendance.uploads import read_text
from tallycam.errors import FileError

MAX_LESSONS = 200_000
_HORIZON = timedelta(days=366)  # How far a rule with no end is followed.
_TOO_FINE = {"SECONDLY", "MINUTELY", "HOURLY"}


@dataclass(frozen=True)
class Event:
    series: str
    occurrence: str  # its original start
    starts_at: datetime  # perhaps with no zone
    length: timedelta
    title: str | None = None
    room: str | None = None
    cancelled: bool = False
    categories: str = ""


@dataclass
class Calendar:
    period: Period
    events: list[Event] = field(default_factory=list)
    series: set[str] = field(default_factory=set)  # also those with no lesson left in the period
    notices: list[str] = field(default_factory=list)


def read_calendar(path: Path, period: Period, today: date) -> Calendar:
    text = read_text(path).strip()
    if not text.upper().startswith("BEGIN:VCALENDAR"):
        raise FileError(path, "is not an iCalendar file; export the timetable as .ics")
    try:
        with warnings.catch_warnings(action="ignore"):
            calendars = icalendar.Calendar.from_ical(text, multiple=True)
            sources = [event for calendar in calendars for event in calendar.walk("VEVENT")]
            if not sources:
                raise FileError(path, "holds no events; it may be cut short")
            starts = [_checked(path, event) for event in sources]
            last_day = period.last_day or max(today, *starts, period.first_day or today) + _HORIZON
            result = Calendar(Period(period.first_day, last_day), series={str(event["UID"]) for event in sources})
            first_day = period.first_day or min(starts) - timedelta(days=1)
            for calendar in calendars:
                _expand(path, calendar, first_day, last_day, result)
            if period.last_day is None and any(_goes_on(calendar, last_day) for calendar in calendars):
                result.notices.append(
                    f"Its lessons go on after {last_day}, and were read up to there. For more, give --to."
                )
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise FileError(path, f"is not a calendar that can be read ({error})") from error
    return result


def _checked(path: Path, event: Any) -> date:
    """Refuse an event that would give wrong lessons or endless ones. Returns the day on which it starts."""
    name = f"the event {str(event.get('SUMMARY', event.get('UID', '')))[:80]!r}"
    if broken := [
        key for key, _ in event.errors if key in {"DTSTART", "DTEND", "RRULE", "EXDATE", "RDATE", "RECURRENCE-ID"}
    ]:
        raise FileError(path, f"{name} has a {broken[0]} that cannot be read")
    if "DTSTART" not in event or event["DTSTART"].dt.year not in YEARS:
        raise FileError(path, f"{name} has no usable start")
    start, zone_name = event["DTSTART"].dt, event["DTSTART"].params.get("TZID")
    if zone_name and isinstance(start, datetime) and start.tzinfo is None:
        raise FileError(path, f"{name} is in the time zone {zone_name!r}, which the file does not define")
    for rule in _as_list(event.get("RRULE")):
        times_a_day = len(rule.get("BYHOUR", [0])) * len(rule.get("BYMINUTE", [0])) * len(rule.get("BYSECOND", [0]))
        if set(rule.get("FREQ", ())) & _TOO_FINE or times_a_day > 24:
            raise FileError(path, f"{name} repeats by the hour or faster, which no lesson does")
    if "UID" not in event:
        event["UID"] = f"{event.get('SUMMARY', '')} {start.isoformat()}"
    return day_of(start)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _expand(path: Path, calendar: Any, first_day: date, last_day: date, result: Calendar) -> None:
    repeating = {
        str(one["UID"]) for one in calendar.walk("VEVENT") if any(k in one for k in ("RRULE", "RDATE", "RECURRENCE-ID"))
    }
    passed_over = 0
    for one in _occurrences(calendar, first_day, last_day):
        start, length = one["DTSTART"].dt, one["DTEND"].dt - one["DTSTART"].dt
        if not isinstance(start, datetime) or length > timedelta(minutes=MAX_MINUTES):
            passed_over += 1
        elif start.date() in result.period:
            series = str(one["UID"])
            # A single event that is moved is still the same lesson.
            original = _key(one.get("RECURRENCE-ID", one["DTSTART"]).dt) if series in repeating else ""
            categories = " ".join(str(name) for group in _as_list(one.get("CATEGORIES")) for name in group.cats)
            result.events.append(
                Event(
                    series,
                    original,
                    start,
                    length if length > timedelta() else timedelta(minutes=SPOT_MINUTES),
                    _short(one.get("SUMMARY")),
                    _short(one.get("LOCATION")),
                    str(one.get("STATUS", "")).upper() == "CANCELLED",
                    categories,
                )
            )
        if len(result.events) + passed_over > MAX_LESSONS:
            raise FileError(path, f"holds more than {MAX_LESSONS:,} lessons; choose a term with --from and --to")
    if passed_over:
        result.notices.append(f"Passed over {passed_over} events that last all day or longer.")


def _occurrences(calendar: Any, first_day: date, last_day: date) -> Iterator[Any]:
    """A stretch at a time, so that a calendar past the limit is refused before all of it is worked out."""
    query, seen = recurring_ical_events.of(calendar), set()
    day, stretch = first_day, timedelta(days=7)
    while day <= last_day:
        until = min(day + stretch, last_day + timedelta(days=1))
        found = query.between(day, until)
        for one in found:
            if (key := (one["UID"], one["DTSTART"].dt)) not in seen:  # One that spans midnight is in two stretches.
                seen.add(key)
                yield one
        day, stretch = until, stretch * (4 if len(found) < MAX_LESSONS // 16 else 1)


def _goes_on(calendar: Any, last_day: date) -> bool:
    """Looks far enough to get past a summer's holidays."""
    return next(_occurrences(calendar, last_day + timedelta(days=1), last_day + timedelta(days=120)), None) is not None


def _key(original: date) -> str:
    return (original.astimezone(UTC) if isinstance(original, datetime) and original.tzinfo else original).isoformat()


def _short(text: object) -> str | None:
    return clean_text(str(text or "")[:MAX_CODE_LENGTH], "text")


def named_zone(moment: datetime) -> ZoneInfo | None:
    """The place that a time names. UTC names none: calendars use it wherever they are."""
    zone = moment.tzinfo
    return zone if isinstance(zone, ZoneInfo) and zone.key and not zone.key.endswith("UTC") else None
