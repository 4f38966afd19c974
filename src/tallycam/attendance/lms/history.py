"""Which marks each LMS has received, and which of those must be cleared there because they were removed here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, exists, select, update

from tallycam.attendance.marks.rules import MANUAL_STATUSES
from tallycam.attendance.marks.sheet import LessonSheet, read_sheet
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.store.changes import Change
from tallycam.store.rows import add_rows, in_chunks
from tallycam.store.tables import exported, lessons, people

# These replace the status when the mark in the LMS is not known. Any mark differs from them, so it is sent.
_TO_CLEAR = "to clear"  # The user has been asked to clear it there.
_UNKNOWN = "unknown"


@dataclass
class ExportBatch:
    """One lesson's marks for one LMS, by the person's row id."""

    sheet: LessonSheet
    statuses: dict[int, str]  # the marks that are decided
    sent: dict[int, str]  # the statuses that earlier exports sent
    stale: dict[int, str]  # the ids of people whose mark was sent and later removed
    written: set[int] = field(default_factory=set)  # the people whose marks this export holds

    @property
    def lesson(self) -> Lesson:
        return self.sheet.lesson

    @property
    def undecided(self) -> set[int]:
        return {mark.person.id for mark in self.sheet.marks.values()} - self.statuses.keys()

    def statuses_to_send(self, only_changed: bool) -> dict[int, str]:
        return {
            person: status
            for person, status in self.statuses.items()
            if not only_changed or self.sent.get(person) != status
        }


def read_batch(db: Connection, lesson: Lesson, target: str, *, cleared: bool) -> ExportBatch:
    """`cleared` says that the user has cleared the marks that an earlier export asked for. Newer ones stay stale."""
    sheet = LessonSheet(lesson, {}) if lesson.cancelled else read_sheet(db, lesson)
    statuses = {mark.person.id: mark.status for mark in sheet.marks.values() if mark.status in MANUAL_STATUSES}
    query = select(exported.c.person_id, exported.c.status, people.c.code).join(people)
    sent = db.execute(query.where(exported.c.lesson_id == lesson.id, exported.c.target == target)).all()
    stale = [row for row in sent if row.person_id not in statuses and not (cleared and row.status == _TO_CLEAR)]
    return ExportBatch(
        sheet, statuses, {row.person_id: row.status for row in sent}, {row.person_id: row.code for row in stale}
    )


def record_export(change: Change, target: str, batch: ExportBatch) -> None:
    lms_statuses = {person: status for person, status in batch.sent.items() if person in batch.statuses}
    lms_statuses |= {person: batch.statuses[person] for person in batch.written} | dict.fromkeys(batch.stale, _TO_CLEAR)
    # The lesson may have been removed, or someone forgotten, since the marks were read.
    if lms_statuses == batch.sent or not change.db.scalar(select(exists().where(lessons.c.id == batch.lesson.id))):
        return
    key = {"lesson_id": batch.lesson.id, "target": target}
    change.db.execute(delete(exported).filter_by(**key))
    existing_ids = change.db.scalars(select(people.c.id).where(people.c.id.in_(lms_statuses))).all()
    add_rows(
        change.db, exported, [key | {"person_id": person, "status": lms_statuses[person]} for person in existing_ids]
    )
    changed_ids = batch.written & batch.statuses_to_send(only_changed=True).keys()
    cleared_count = len(batch.sent.keys() - lms_statuses.keys())
    batch.lesson.log(
        change,
        "export",
        f"{len(changed_ids)} new or changed marks to {target}"
        + f"; {cleared_count} cleared there" * bool(cleared_count),
    )


def changes_lms_identity(old: Mapping[Any, Any], new: Mapping[str, object]) -> bool:
    """Whether a person's `new` details change anything by which an LMS knows them."""
    return any(new.get(key, old[key]) != old[key] for key in ("code", "email", "username", "canvas_id"))


def mark_for_resend(db: Connection, person_ids: Iterable[int]) -> None:
    """An LMS cannot have accepted marks that were sent under a wrong id, email or username."""
    for chunk in in_chunks(person_ids):
        statement = update(exported).where(exported.c.person_id.in_(chunk), exported.c.status != _TO_CLEAR)
        db.execute(statement.values(status=_UNKNOWN))
