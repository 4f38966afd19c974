"""Finding the stored lessons that a timetable's new lessons may be meant to correct."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from datetime import date, timedelta
from typing import Any

from tallycam.attendance.schedule.weekly_rules import is_from_spreadsheet, weekly_start_time

LessonRow = Any  # a lesson's columns by name, as stored or as requested


def planned_day(row: LessonRow) -> date:
    """A weekly rule's lesson may since have been moved by hand."""
    return date.fromisoformat(row["occurrence"]) if weekly_start_time(row["series"]) else row["day"]


def find_conflicts(
    others: list[LessonRow],
    requested: list[LessonRow],
    new: list[LessonRow],
    pairs: Sequence[tuple[LessonRow, LessonRow]],
    known_series: Container[str | None],
) -> tuple[list[LessonRow], list[LessonRow]]:
    """The `others` that the `new` lessons are likely to correct, and those that they possibly do.

    `pairs` are the stored lessons that were found among the `requested` ones, each with its match.
    """
    if not others or not requested:
        return [], []
    new_by_day = defaultdict(list)
    for row in new:
        new_by_day[row["day"]].append(row)
    slots = {
        _slot(old)
        for old in others
        if not old["cancelled"] and any(_overlaps(old, row) for row in new_by_day.get(old["day"], ()))
    }
    groups = {row["group_id"] for row in requested}
    of_same_groups = [row for row in others if row["group_id"] in groups]
    if is_from_spreadsheet(requested[0]["series"]):
        # A row has no id, so a lesson that an earlier spreadsheet had and this one lacks has been moved or dropped.
        # Each group may have a file of its own, though.
        slots |= {
            _slot(row) for row in others if is_from_spreadsheet(row["series"]) and row["group_id"] in {None, *groups}
        }
        likely = (row for row in others if _slot(row) in slots)
        return [row for row in likely if not row["held"] or row["day"] in new_by_day], []
    if weekly_start_time(requested[0]["series"]):
        slots |= {_slot(old) for old, _ in pairs if weekly_start_time(old["series"])}
        return [row for row in others if _slot(row) in slots], [
            row for row in of_same_groups if row["day"] in new_by_day
        ]
    # A calendar that was exported again may have new UIDs, and its lessons may have moved within their weeks.
    # One that keeps its UIDs may be a feed that leaves out the past.
    is_known = any(row["series"] in known_series for row in requested)
    first_day = requested[0]["day"] if is_known else _monday(requested[0])
    slots |= {_slot(old) for old, row in pairs if old["series"] and old["series"] != row["series"]}
    near = [
        row
        for row in of_same_groups
        if row["day"] >= first_day and _monday(row) <= requested[-1]["day"] and not weekly_start_time(row["series"])
    ]
    weeks = {(_title(row), _monday(row)) for row in new if row["series"] not in known_series}
    same_title = [row for row in near if (_title(row), _monday(row)) in weeks]
    shared = Counter(title for title, _ in {(_title(row), _monday(row)) for row in same_title})
    slots |= {_slot(row) for row in near if shared[_title(row)] > 1}  # In one week, it may be an extra lesson.
    likely_rows = [row for row in others if row["day"] >= first_day and _slot(row) in slots]
    return likely_rows, same_title or (near if weeks and not is_known else [])


def _overlaps(old: LessonRow, new: LessonRow) -> bool:
    """Two different groups may meet at once."""
    share_students = old["group_id"] == new["group_id"] or None in (old["group_id"], new["group_id"])
    return bool(share_students and new["starts_at"] < old["ends_at"] and old["starts_at"] < new["ends_at"])


def _slot(row: LessonRow) -> tuple[str, int | None]:
    """One weekday of a rule may be corrected alone."""
    return row["series"], planned_day(row).weekday() if weekly_start_time(row["series"]) else None


def _title(row: LessonRow) -> tuple[str | None, int | None]:
    return row["title"], row["group_id"]


def _monday(row: LessonRow) -> date:
    day: date = row["day"]
    return day - timedelta(days=day.weekday())
