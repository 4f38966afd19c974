"""Repairing the common ways in which exported iCalendar files depart from the format."""

import re
from collections import Counter
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

from tallycam.errors import FileError
from tallycam.input_files import decode_text, read_bytes


def read_calendar_text(path: Path) -> str:
    """Lines are joined before the bytes are decoded, since a fold may lie inside a character."""
    lines = re.sub(rb"(?<!\n)\n++[ \t]", b"", re.sub(rb"\r\n?", b"\n", read_bytes(path)))
    text = "\r\n".join(map(str.rstrip, decode_text(path, lines, None, "save it as UTF-8").strip().split("\n")))
    if not text[:20].upper().startswith("BEGIN:VCALENDAR"):
        raise FileError(path, "is not an iCalendar file; export the timetable as .ics")
    if "END:VCALENDAR" not in text[-1000:].upper():
        raise FileError(path, "is cut short: it does not end with END:VCALENDAR. Export it again")
    return text


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def localise_until(event: Any) -> None:
    """A rule that ends on a day includes that day, and one that ends at a time with no zone means the start's."""
    start = event["DTSTART"].dt
    if not isinstance(start, datetime):
        return
    for rule in as_list(event.get("RRULE")):
        for until in rule.get("UNTIL", [])[:1]:
            end = until if isinstance(until, datetime) else datetime.combine(until, time(23, 59, 59))
            if end.tzinfo is None:
                rule["UNTIL"] = [end.replace(tzinfo=start.tzinfo).astimezone(UTC) if start.tzinfo else end]


def separate_shared_uids(events: list[Any]) -> None:
    """Some exporters give different lessons one UID. All but one would be dropped as older versions."""
    masters = [event for event in events if "RECURRENCE-ID" not in event]
    uid_counts = Counter((str(event["UID"]), str(event.get("SEQUENCE", 0))) for event in masters)
    first_starts: dict[str, object] = {}
    for event in masters:
        uid, start = str(event["UID"]), event["DTSTART"].dt
        if uid_counts[uid, str(event.get("SEQUENCE", 0))] > 1 and first_starts.setdefault(uid, start) != start:
            event["UID"] = f"{uid} {start.isoformat()}"
