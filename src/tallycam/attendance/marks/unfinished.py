"""Registers that have been begun and not finished: someone is still unmarked, or a review is unanswered."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import ColumnElement, Connection, exists, func, select

from tallycam.attendance.marks.rules import NOT_FOUND
from tallycam.attendance.people.expected import expects_member, shows_roll_taken
from tallycam.store.tables import findings, lessons, marks, memberships, roll_calls


@dataclass(frozen=True)
class UnfinishedRegister:
    unmarked: int
    reviews: int

    def __str__(self) -> str:
        counts = {"unmarked": self.unmarked, "to review": self.reviews}
        return " and ".join(f"{count} {label}" for label, count in counts.items() if count)


def read_unfinished(db: Connection, *conditions: ColumnElement[bool]) -> dict[int, UnfinishedRegister]:
    """What is unfinished, by lesson, among the lessons that fit the conditions and are not cancelled."""
    filters = (*conditions, lessons.c.cancelled.is_(None), marks.c.counts)

    def count(waiting: ColumnElement[bool]) -> Counter[int]:
        query = select(marks.c.lesson_id, func.count()).join(lessons).where(waiting, *filters)
        return Counter({row[0]: row[1] for row in db.execute(query.group_by(marks.c.lesson_id))})

    unmarked, reviews = (
        count(marks.c.status == "by_hand") + _count_missing_marks(db, *conditions),
        count(marks.c.queued),
    )
    return {lesson_id: UnfinishedRegister(unmarked[lesson_id], reviews[lesson_id]) for lesson_id in unmarked | reviews}


def find_latest_unfinished(db: Connection, since: date, limit: int, *conditions: ColumnElement[bool]) -> list[int]:
    """The lessons' ids. Those from before `since` are included only for their reviews."""
    in_review = select(lessons.c.id).where(
        lessons.c.id.in_(select(marks.c.lesson_id).where(marks.c.queued, marks.c.counts))
    )
    in_review = in_review.where(*conditions, lessons.c.cancelled.is_(None))
    older = db.scalars(in_review.where(lessons.c.day < since).order_by(lessons.c.starts_at.desc()).limit(limit)).all()
    unfinished = read_unfinished(db, lessons.c.day >= since, *conditions)
    recent = select(lessons.c.id).where(lessons.c.day >= since, *conditions).order_by(lessons.c.starts_at.desc())
    return [*(lesson_id for lesson_id in db.scalars(recent) if lesson_id in unfinished), *older][:limit]


def possible_absence_conditions(now: datetime) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    """For a query of marks and lessons: in review; and looked for and not found, but still unmarked after the end."""
    not_found = exists().where(
        findings.c.roll_call_id == marks.c.roll_call_id,
        findings.c.person_id == marks.c.person_id,
        findings.c.outcome.in_(NOT_FOUND),
    )
    return (
        marks.c.queued & (marks.c.status == "review"),
        (marks.c.status == "by_hand") & (lessons.c.ends_at <= now) & not_found,
    )


def _count_missing_marks(db: Connection, *conditions: ColumnElement[bool]) -> Counter[int]:
    """A roll call gives everyone a row. A roll by hand gives one only to those who have been marked."""
    lesson_marks = marks.c.lesson_id == lessons.c.id
    by_hand_alone = select(lessons.c.id).where(
        *conditions,
        lessons.c.cancelled.is_(None),
        ~exists().where(roll_calls.c.lesson_id == lessons.c.id),
        exists().where(lesson_marks, shows_roll_taken()),
    )
    query = select(lessons.c.id, func.count(memberships.c.person_id.distinct()))
    query = query.join_from(lessons, memberships, expects_member()).where(
        lessons.c.id.in_(by_hand_alone.correlate(None)),
        ~exists().where(lesson_marks, marks.c.person_id == memberships.c.person_id),
    )
    return Counter({row[0]: row[1] for row in db.execute(query.group_by(lessons.c.id))})
