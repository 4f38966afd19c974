"""Comparing a sheet's marks for a lesson with the register's, and writing those that differ."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, select

from tallycam.attendance.marks.record import refresh_marks
from tallycam.attendance.marks.rules import describe_status, describe_status_change
from tallycam.attendance.people.expected import read_expected_ids
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.store.changes import Change
from tallycam.store.leave import read_on_leave
from tallycam.store.rows import add_rows, update_rows
from tallycam.store.tables import marks
from tallycam.text import MAX_TEXT_LENGTH, clean_text

NewMarks = dict[Person, tuple[str, str]]  # each one's status and remark
StoredMarks = Mapping[int, Row[Any]]  # by person


@dataclass
class MarkComparison:
    to_write: NewMarks = field(default_factory=dict)
    unchanged: int = 0
    replaced: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)


def read_stored_marks(db: Connection, lesson: Lesson) -> StoredMarks:
    query = select(*marks.c["person_id", "status", "without_leave", "imported", "note"]).filter_by(lesson_id=lesson.id)
    return {row.person_id: row for row in db.execute(query)}


def compare_marks(lesson: Lesson, new: NewMarks, stored: StoredMarks, replace: bool) -> MarkComparison:
    comparison, label = MarkComparison(), lesson.label
    for person, (status, remark) in new.items():
        old = stored.get(person.id)
        old_status = old and (old.without_leave or old.status)
        if old_status == status:
            comparison.unchanged += 1
            continue
        if old and old_status != "by_hand":
            difference = f"{person}, {label}: {describe_status(old.status)} here, {status} in the file"
            if not (replace or old.imported):
                comparison.kept.append(difference)
                continue
            comparison.replaced.append(difference)
        comparison.to_write[person] = status, remark
    return comparison


def write_marks(change: Change, lesson: Lesson, new: NewMarks, replace: bool) -> None:
    """The marks are compared again, since a teacher may have changed the register after the import began."""
    db, added, updated = change.db, list[dict[str, Any]](), list[dict[str, Any]]()
    stored, expected_ids = read_stored_marks(db, lesson), read_expected_ids(db, lesson)
    new = {person: mark for person, mark in new.items() if person.id in expected_ids}
    decision = {"decided_by": change.by, "imported": True, "settled": False, "queued": False, "without_leave": None}
    label = lesson.label
    for person, (status, remark) in compare_marks(lesson, new, stored, replace).to_write.items():
        old = stored.get(person.id)
        note = clean_text(remark[:MAX_TEXT_LENGTH], "remark") or (old and old.note)
        row = {"lesson_id": lesson.id, "person_id": person.id, "status": status, "note": note}
        (updated if old else added).append(row | decision)
        detail = f"{describe_status_change(old.status if old else None, status)} (imported)"
        change.log("mark", detail, person_id=person.id, course_id=lesson.course_id, lesson=label)
    add_rows(db, marks, added)
    update_rows(db, marks, updated)
    # No camera has seen those who had no row, so only leave can alter their marks.
    on_leave = read_on_leave(db, lesson.id).intersection(row["person_id"] for row in added)
    if person_ids := on_leave.union(row["person_id"] for row in updated):
        refresh_marks(change, lesson, person_ids, "imported")
