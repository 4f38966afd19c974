"""Finding the courses and the groups that a calendar's events name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from sqlalchemy import Connection, select

from tallycam.attendance.people.lookup import read_group_names
from tallycam.attendance.schedule.ical import CalendarEvent
from tallycam.attendance.schedule.reconcile import TimetableChanges
from tallycam.store.tables import courses
from tallycam.tabular.skipped import SkippedRow
from tallycam.text import short_list

_MAX_NAME_WORDS = 5


def skip_events(events: Iterable[CalendarEvent], reason: str) -> list[SkippedRow]:
    """One entry for each event of the file, however often it repeats."""
    first_events: dict[str, CalendarEvent] = {}
    for event in events:
        first_events.setdefault(event.series, event)
    return [SkippedRow(str(event), reason) for event in first_events.values()]


def split_by_course(
    db: Connection, events: Sequence[CalendarEvent], result: TimetableChanges
) -> dict[int, list[CalendarEvent]]:
    """An event belongs to each course whose code is among its words, or to the only course with the same title."""
    codes, titles = defaultdict(list), defaultdict(list)
    for row in db.execute(select(courses)):
        codes["".join(_words(row.code))].append(row.id)
        titles[_words(row.title)].append(row.id)

    @cache
    def find_courses(title: str | None, categories: str) -> set[int]:
        title_matches = titles[_words(title)] if title else []
        return _find_names(f"{title or ''} {categories}", codes) or set(
            title_matches if len(title_matches) == 1 else ()
        )

    by_course, unmatched_events = defaultdict(list), []
    for event in events:
        for course_id in find_courses(event.title, event.categories):
            by_course[course_id].append(event)
        if not find_courses(event.title, event.categories):
            unmatched_events.append(event)
    if unmatched_events:
        result.skipped += skip_events(unmatched_events, "the event names no course")
        names = sorted({event.title or "(no title)" for event in unmatched_events})
        result.notices.append(f"Skipped events that name no course: {short_list(names)}")
    return by_course


def split_by_group(db: Connection, course_id: int, events: list[CalendarEvent]) -> list[CalendarEvent]:
    """An event that names groups of its course gives a lesson for each.

    A name of one word must follow "group", or else "Lecture 1" would be for the group 1.
    """
    if not (names := read_group_names(db, course_id)):
        return events
    keys = defaultdict(list)
    for group_id, name in names.items():
        keys["group" * (len(_words(name)) == 1) + "".join(_words(name))].append(group_id)

    @cache
    def find_groups(text: str) -> list[str | None]:
        return [names[group_id] for group_id in sorted(_find_names(text, keys))] or [None]

    return [
        replace(event, group=group) for event in events for group in find_groups(f"{event.title} {event.categories}")
    ]


def _words(text: str | None) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", (text or "").casefold()))


def _find_names(text: str, row_ids: Mapping[str, list[int]]) -> set[int]:
    """The longest name wins, so that "CS101-B" is not also CS101."""
    found, words, start = set[int](), _words(text), 0
    while start < len(words):
        ends = range(start + _MAX_NAME_WORDS, start, -1)
        end = next((end for end in ends if "".join(words[start:end]) in row_ids), None)
        found.update(row_ids["".join(words[start:end])] if end else ())
        start = end or start + 1
    return found
