"""Which marks each LMS has received, and which of those must be cleared there because they were taken back."""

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

# These stand in place of a status when we cannot know what the LMS holds. Any mark differs from them, and so is sent.
_TO_CLEAR = "to clear"  # The user has been asked to clear it there.
_UNKNOWN = "unknown"


@dataclass
class ExportBatch:
    """One lesson's marks for one LMS, by the person's row."""

    sheet: LessonSheet
    statuses: dict[int, str]  # the marks that are decided
    sent: dict[int, str]  # by earlier exports
    stale: dict[int, str]  # the ids of those whose mark was sent, and has been taken back
    written: set[int] = field(default_factory=set)  # whose marks this export holds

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
    held = {person: status for person, status in batch.sent.items() if person in batch.statuses}
    held |= {person: batch.statuses[person] for person in batch.written} | dict.fromkeys(batch.stale, _TO_CLEAR)
    # The lesson may have been removed, or someone forgotten, since the marks were read.
    if held == batch.sent or not change.db.scalar(select(exists().where(lessons.c.id == batch.lesson.id))):
        return
    key = {"lesson_id": batch.lesson.id, "target": target}
    change.db.execute(delete(exported).filter_by(**key))
    known = change.db.scalars(select(people.c.id).where(people.c.id.in_(held))).all()
    add_rows(change.db, exported, [key | {"person_id": person, "status": held[person]} for person in known])
    news = batch.written & batch.statuses_to_send(only_changed=True).keys()
    dropped = len(batch.sent.keys() - held.keys())
    batch.lesson.log(
        change, "export", f"{len(news)} new or changed marks to {target}" + f"; {dropped} cleared there" * bool(dropped)
    )


def changes_lms_identity(old: Mapping[Any, Any], new: Mapping[str, object]) -> bool:
    """Whether a person's `new` details change anything by which an LMS knows them."""
    return any(new.get(key, old[key]) != old[key] for key in ("code", "email", "username", "canvas_id"))


def mark_for_resend(db: Connection, person_ids: Iterable[int]) -> None:
    """An LMS cannot have taken marks that came under a wrong id, email or username."""
    for chunk in in_chunks(person_ids):
        theirs = update(exported).where(exported.c.person_id.in_(chunk), exported.c.status != _TO_CLEAR)
        db.execute(theirs.values(status=_UNKNOWN))
