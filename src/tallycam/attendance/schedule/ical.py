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

from tallycam.attendance.schedule.ical_repair import as_list, localise_until, read_calendar_text, separate_shared_uids
from tallycam.attendance.schedule.lessons import DEFAULT_LESSON_MINUTES, MAX_LESSON_MINUTES
from tallycam.clock import VALID_YEARS, Period, to_date
from tallycam.errors import FileError
from tallycam.messages import Hint, Message
from tallycam.tabular.skipped import SkippedRow
from tallycam.text import MAX_CODE_LENGTH, clean_text

MAX_LESSONS = 200_000
_HORIZON = timedelta(days=366)  # How far a rule with no end is followed.
_CANCELLED_PREFIXES = ("Canceled:", "Cancelled:", "CANCELED:", "CANCELLED:")
_SUB_DAILY_FREQUENCIES = {"SECONDLY", "MINUTELY", "HOURLY"}


@dataclass(frozen=True)
class CalendarEvent:
    series: str
    occurrence: str  # its original start
    starts_at: datetime  # perhaps with no zone
    length: timedelta
    title: str | None = None
    room: str | None = None
    cancelled: bool = False
    categories: str = ""

    def __str__(self) -> str:
        return f"{self.title or '(no title)'} at {self.starts_at:%Y-%m-%d %H:%M}"


@dataclass
class ParsedCalendar:
    period: Period
    events: list[CalendarEvent] = field(default_factory=list)
    series: set[str] = field(default_factory=set)  # those that it gives in full, even if no lesson of theirs is left
    skipped: list[SkippedRow] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def read_calendar(path: Path, period: Period, today: date) -> ParsedCalendar:
    text = read_calendar_text(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            calendars = icalendar.Calendar.from_ical(text, multiple=True)
            sources = [event for calendar in calendars for event in calendar.walk("VEVENT")]
            if not sources:
                raise FileError(path, "holds no events")
            starts = [_check_event(path, event) for event in sources]
            separate_shared_uids(sources)
            last_day = period.last_day or max(today, *starts, period.first_day or today) + _HORIZON
            # A message about one lesson of a series says nothing of the others.
            whole = {str(event["UID"]) for event in sources if "RECURRENCE-ID" not in event}
            result = ParsedCalendar(Period(period.first_day, last_day), series=whole)
            first_day = period.first_day or min(starts) - timedelta(days=1)
            for calendar in calendars:
                _add_occurrences(path, calendar, first_day, last_day, result)
            _skip_unused_events(sources, result)
            if period.last_day is None and any(_has_events_after(calendar, last_day) for calendar in calendars):
                result.notices.append(
                    Message(
                        f"Its lessons go on after {last_day}, and were read up to there.",
                        Hint(
                            cli="For more, give --to.",
                            web="For more, give a later last day.",
                            python="For more, give a `period` that ends later.",
                        ),
                    )
                )
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise FileError(path, f"is not a calendar that can be read ({error})") from error
    return result


def _check_event(path: Path, event: Any) -> date:
    """Refuse an event that would give wrong lessons or endless ones. Returns the day on which it starts."""
    name = f"the event {str(event.get('SUMMARY', event.get('UID', '')))[:80]!r}"
    if broken := [
        key for key, _ in event.errors if key in {"DTSTART", "DTEND", "RRULE", "EXDATE", "RDATE", "RECURRENCE-ID"}
    ]:
        raise FileError(path, f"{name} has a {broken[0]} that cannot be read")
    if "DTSTART" not in event or event["DTSTART"].dt.year not in VALID_YEARS:
        raise FileError(path, f"{name} has no usable start")
    start, zone_name = event["DTSTART"].dt, event["DTSTART"].params.get("TZID")
    if zone_name and isinstance(start, datetime) and start.tzinfo is None:
        raise FileError(path, f"{name} is in the time zone {zone_name!r}, which the file does not define")
    for rule in as_list(event.get("RRULE")):
        times_a_day = len(rule.get("BYHOUR", [0])) * len(rule.get("BYMINUTE", [0])) * len(rule.get("BYSECOND", [0]))
        if set(rule.get("FREQ", ())) & _SUB_DAILY_FREQUENCIES or times_a_day > 24:
            raise FileError(path, f"{name} repeats by the hour or faster, which no lesson does")
    localise_until(event)
    if "UID" not in event:
        event["UID"] = f"{event.get('SUMMARY', '')} {start.isoformat()}"
    return to_date(start)


def _add_occurrences(path: Path, calendar: Any, first_day: date, last_day: date, result: ParsedCalendar) -> None:
    repeating = {
        str(one["UID"]) for one in calendar.walk("VEVENT") if any(k in one for k in ("RRULE", "RDATE", "RECURRENCE-ID"))
    }
    passed_over, is_cancellation = 0, str(calendar.get("METHOD", "")).upper() == "CANCEL"
    for one in _iter_occurrences(calendar, first_day, last_day):
        start, length = one["DTSTART"].dt, one["DTEND"].dt - one["DTSTART"].dt
        if not isinstance(start, datetime) or length > timedelta(minutes=MAX_LESSON_MINUTES):
            passed_over += 1
            result.skipped.append(SkippedRow(f"{_title(one)} on {to_date(start)}", "the event lasts all day or longer"))
        elif start.date() in result.period:
            series = str(one["UID"])
            # A single event that is moved is still the same lesson.
            original = _occurrence_key(one.get("RECURRENCE-ID", one["DTSTART"]).dt) if series in repeating else ""
            categories = " ".join(str(name) for group in as_list(one.get("CATEGORIES")) for name in group.cats)
            result.events.append(
                CalendarEvent(
                    series,
                    original,
                    start,
                    length if length > timedelta() else timedelta(minutes=DEFAULT_LESSON_MINUTES),
                    _clean_field(one.get("SUMMARY")),
                    _clean_field(one.get("LOCATION")),
                    is_cancellation or _is_cancelled(one),
                    categories,
                )
            )
        if len(result.events) + passed_over > MAX_LESSONS:
            raise FileError(
                path,
                Message(
                    f"holds more than {MAX_LESSONS:,} lessons",
                    Hint(
                        cli="Choose a term with --from and --to",
                        web="Give the term's first and last days",
                        python="Choose a term with `period`",
                    ),
                ),
            )
    if passed_over:
        result.notices.append(f"Passed over {passed_over} events that last all day or longer.")


def _is_cancelled(event: Any) -> bool:
    """Outlook says so in the title."""
    return str(event.get("STATUS", "")).upper() == "CANCELLED" or str(event.get("SUMMARY", "")).startswith(
        _CANCELLED_PREFIXES
    )


def _title(event: Any) -> str:
    return _clean_field(event.get("SUMMARY")) or "(no title)"


def _skip_unused_events(sources: list[Any], result: ParsedCalendar) -> None:
    used = {event.series for event in result.events}
    listed = {row.what for row in result.skipped}
    for event in sources:
        what = f"{_title(event)} on {to_date(event['DTSTART'].dt)}"
        if str(event["UID"]) not in used and what not in listed:
            result.skipped.append(SkippedRow(what, f"the event gives no lesson {result.period}"))


def _iter_occurrences(calendar: Any, first_day: date, last_day: date) -> Iterator[Any]:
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


def _has_events_after(calendar: Any, last_day: date) -> bool:
    """Looks far enough to get past a summer's holidays."""
    return (
        next(_iter_occurrences(calendar, last_day + timedelta(days=1), last_day + timedelta(days=120)), None)
        is not None
    )


def _occurrence_key(original: date) -> str:
    return (original.astimezone(UTC) if isinstance(original, datetime) and original.tzinfo else original).isoformat()


def _clean_field(text: object) -> str | None:
    return clean_text(str(text or "")[:MAX_CODE_LENGTH], "text")


def named_zone(moment: datetime) -> ZoneInfo | None:
    """The place that a time names. UTC names none: calendars use it wherever they are."""
    zone = moment.tzinfo
    return zone if isinstance(zone, ZoneInfo) and zone.key and not zone.key.endswith("UTC") else None
