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
_HORIZON = timedelta(days=366)  # A rule with no end is expanded this far.
_CANCELLED_PREFIXES = ("Canceled:", "Cancelled:", "CANCELED:", "CANCELLED:")
_SUB_DAILY_FREQUENCIES = {"SECONDLY", "MINUTELY", "HOURLY"}


@dataclass(frozen=True)
class CalendarEvent:
    series: str
    occurrence: str  # its original start
    starts_at: datetime  # It may have no zone.
    length: timedelta
    title: str | None = None
    room: str | None = None
    cancelled: bool = False
    categories: str = ""
    group: str | None = None
    course: str | None = None  # Only a spreadsheet states this and the campus.
    campus: str | None = None

    def __str__(self) -> str:
        return f"{self.title or '(no title)'} at {self.starts_at:%Y-%m-%d %H:%M}"


@dataclass
class ParsedCalendar:
    period: Period
    events: list[CalendarEvent] = field(default_factory=list)
    series: set[str] = field(default_factory=set)  # the UIDs that it defines in full, even with no lesson left
    skipped: list[SkippedRow] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def read_calendar(path: Path, period: Period, today: date) -> ParsedCalendar:
    text = read_calendar_text(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            calendars = icalendar.Calendar.from_ical(text, multiple=True)
            raw_events = [event for calendar in calendars for event in calendar.walk("VEVENT")]
            if not raw_events:
                raise FileError(path, "holds no events")
            starts = [_check_event(path, event) for event in raw_events]
            separate_shared_uids(raw_events)
            last_day = period.last_day or max(today, *starts, period.first_day or today) + _HORIZON
            # A message about one lesson of a series says nothing of the others.
            complete_series = {str(event["UID"]) for event in raw_events if "RECURRENCE-ID" not in event}
            result = ParsedCalendar(Period(period.first_day, last_day), series=complete_series)
            first_day = period.first_day or min(starts) - timedelta(days=1)
            for calendar in calendars:
                _add_occurrences(path, calendar, first_day, last_day, result)
            _skip_unused_events(raw_events, result)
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
    if bad_keys := [
        key for key, _ in event.errors if key in {"DTSTART", "DTEND", "RRULE", "EXDATE", "RDATE", "RECURRENCE-ID"}
    ]:
        raise FileError(path, f"{name} has a {bad_keys[0]} that cannot be read")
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
    repeating_series = {
        str(event["UID"])
        for event in calendar.walk("VEVENT")
        if any(key in event for key in ("RRULE", "RDATE", "RECURRENCE-ID"))
    }
    long_event_count, is_cancellation = 0, str(calendar.get("METHOD", "")).upper() == "CANCEL"
    for event in _iter_occurrences(calendar, first_day, last_day):
        start, length = event["DTSTART"].dt, event["DTEND"].dt - event["DTSTART"].dt
        if not isinstance(start, datetime) or length > timedelta(minutes=MAX_LESSON_MINUTES):
            long_event_count += 1
            result.skipped.append(
                SkippedRow(f"{_title(event)} on {to_date(start)}", "the event lasts all day or longer")
            )
        elif start.date() in result.period:
            series = str(event["UID"])
            # A single event that is moved is still the same lesson.
            original = (
                _occurrence_key(event.get("RECURRENCE-ID", event["DTSTART"]).dt) if series in repeating_series else ""
            )
            categories = " ".join(str(name) for group in as_list(event.get("CATEGORIES")) for name in group.cats)
            result.events.append(
                CalendarEvent(
                    series,
                    original,
                    start,
                    length if length > timedelta() else timedelta(minutes=DEFAULT_LESSON_MINUTES),
                    _clean_field(event.get("SUMMARY")),
                    _clean_field(event.get("LOCATION")),
                    is_cancellation or _is_cancelled(event),
                    categories,
                )
            )
        if len(result.events) + long_event_count > MAX_LESSONS:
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
    if long_event_count:
        result.notices.append(f"Skipped {long_event_count} events that last all day or longer.")


def _is_cancelled(event: Any) -> bool:
    """Outlook marks a cancellation in the title."""
    return str(event.get("STATUS", "")).upper() == "CANCELLED" or str(event.get("SUMMARY", "")).startswith(
        _CANCELLED_PREFIXES
    )


def _title(event: Any) -> str:
    return _clean_field(event.get("SUMMARY")) or "(no title)"


def _skip_unused_events(raw_events: list[Any], result: ParsedCalendar) -> None:
    used_series = {event.series for event in result.events}
    skipped_labels = {row.what for row in result.skipped}
    for event in raw_events:
        label = f"{_title(event)} on {to_date(event['DTSTART'].dt)}"
        if str(event["UID"]) not in used_series and label not in skipped_labels:
            result.skipped.append(SkippedRow(label, f"the event gives no lesson {result.period}"))


def _iter_occurrences(calendar: Any, first_day: date, last_day: date) -> Iterator[Any]:
    """Expands a window of days at a time, so that a calendar past the limit is refused early."""
    query, seen_keys = recurring_ical_events.of(calendar), set()
    day, window = first_day, timedelta(days=7)
    while day <= last_day:
        until = min(day + window, last_day + timedelta(days=1))
        events = query.between(day, until)
        for event in events:
            if (key := (event["UID"], event["DTSTART"].dt)) not in seen_keys:  # An event can span two windows.
                seen_keys.add(key)
                yield event
        day, window = until, window * (4 if len(events) < MAX_LESSONS // 16 else 1)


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
    """The time zone that a time names. UTC does not count, because calendars use it wherever they are."""
    zone = moment.tzinfo
    return zone if isinstance(zone, ZoneInfo) and zone.key and not zone.key.endswith("UTC") else None
