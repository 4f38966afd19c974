"""Undoing a roll call, or moving it to another lesson."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, select, update

from tallycam.attendance.marks.record import grace_period_end, refresh_marks
from tallycam.attendance.marks.sheet import read_sheet
from tallycam.attendance.marks.verdicts import refresh_verdicts
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import find_course, read_members
from tallycam.attendance.schedule.lessons import (
    Lesson,
    find_or_add_lesson,
    lesson_by_id,
)
from tallycam.clock import When, parse_when, to_zone
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing, reading
from tallycam.store.expected import has_marks
from tallycam.store.rows import update_rows
from tallycam.store.site import SiteFolder
from tallycam.store.tables import crops, findings, lessons, marks, roll_calls

_DECISION_COLUMNS = ("status", "without_leave", "decided_by", "note")


def undo_roll_call(number: int, *, by: str | None = None, site: SiteFolder = None) -> Lesson:
    """Take back a roll call, with its pictures and its reviews. Other roll calls and marks by hand stay."""
    with changing(site, by) as change:
        lesson, _ = find_roll_call(change.db, number)
        _reopen_reviews(change, lesson, number)
        change.db.execute(delete(roll_calls).filter_by(id=number))
        lesson.log(change, "roll call", f"{number} undone")
        _refresh_lesson(change, lesson, f"roll call {number} undone")
        return lesson


def move_roll_call(
    number: int,
    at: When | None = None,
    *,
    course: str | None = None,
    group: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> Lesson:
    """Give a roll call another time, course or group. People whom it did not look for are left to be marked by hand."""
    with changing(site, by) as change:
        db = change.db
        source, taken_at = find_roll_call(change.db, number)
        target_course = find_course(db, course or source.course)
        when = taken_at if at is None else parse_when(at)
        target = find_or_add_lesson(change, target_course, when, group)
        if target.id == source.id:
            raise TallycamError(
                Message(
                    f"Roll call {number} already belongs to {source}.",
                    Hint(
                        cli="To split a lesson, see `lesson add`.",
                        web="To split a lesson, add another on the course's page.",
                    ),
                )
            )
        moved_to = to_zone(when, target.zone) if isinstance(when, datetime) else target.starts_at
        settled = _reopen_reviews(change, source, number)
        roster = {member.id: member for member in read_expected(db, target).values()}
        seen_ids = set(db.scalars(select(findings.c.person_id).filter_by(roll_call_id=number, outcome="present")))
        course_members = read_members(db, target.course_id, target.day).values()
        roster |= {member.id: member for member in course_members if member.id in seen_ids}  # Some may be visitors.
        _reassign_roll_call(change, number, target, roster.keys(), moved_to, moved_to - taken_at)
        source.log(change, "roll call", f"{number} moved to {target}")
        target.log(change, "roll call", f"{number} moved here from {source}")
        refresh_verdicts(db, target)
        refresh_marks(change, target, roster.keys(), f"roll call {number} moved")
        open_reviews = update(marks).filter_by(lesson_id=target.id, roll_call_id=number, queued=True)
        for person_id, decision in settled.items():
            if db.execute(
                open_reviews.filter_by(person_id=person_id).values(settled=True, queued=False, **decision)
            ).rowcount:
                target.log(change, "mark", f"{decision['status']} (as settled by {decision['decided_by']})", person_id)
        _refresh_lesson(change, source, f"roll call {number} moved")
        refresh_marks(change, target, settled.keys() & roster.keys(), f"roll call {number} moved")
        return target


def explain_unmarked_after_move(number: int, *, site: SiteFolder = None) -> list[str]:
    """Faces are not kept, so a moved roll call cannot look for those who were not on its first roster."""
    with reading(site) as db:
        lesson, _ = find_roll_call(db, number)
        searched_ids = set(db.scalars(select(findings.c.person_id).filter_by(roll_call_id=number)))
        not_searched = sum(person.id not in searched_ids for person in read_sheet(db, lesson).unmarked)
    return [
        f"{not_searched} of the students of {lesson.course} are unmarked, because the roll call did not look for them. "
        "Add the photo again, to this lesson, to mark them."
    ] * bool(not_searched)


def find_roll_call(db: Connection, number: int) -> tuple[Lesson, datetime]:
    row = db.execute(select(roll_calls).filter_by(id=number)).first() if 0 < number < 2**31 else None
    if row is None:
        raise TallycamError(
            Message(f"There is no roll call {number}.", Hint(cli="`tallycam roll-call list` shows their numbers."))
        )
    return lesson_by_id(db, row.lesson_id), row.taken_at


def _reopen_reviews(change: Change, lesson: Lesson, number: int) -> dict[int, dict[str, str]]:
    """Remove the decisions that only answered this roll call's reviews, and return them by person."""
    answers = (marks.c.lesson_id == lesson.id) & (marks.c.roll_call_id == number) & marks.c.settled
    rows = change.db.execute(select(marks).where(answers)).all()
    change.db.execute(update(marks).where(answers).values(decided_by=None, settled=False, note=None))
    return {row.person_id: {name: row._mapping[name] for name in _DECISION_COLUMNS} for row in rows}


def _reassign_roll_call(
    change: Change, number: int, target: Lesson, roster: Collection[int], taken_at: datetime, shift: timedelta
) -> None:
    db = change.db
    for table in (findings, crops):
        db.execute(delete(table).filter_by(roll_call_id=number).where(table.c.person_id.not_in(roster)))
    rows = db.execute(select(findings).filter_by(roll_call_id=number).where(findings.c.seen_at.is_not(None)))
    update_rows(
        db,
        findings,
        [{"roll_call_id": number, "person_id": row.person_id, "seen_at": row.seen_at + shift} for row in rows],
    )
    moved = {"lesson_id": target.id, "taken_at": taken_at, "late_after": grace_period_end(db, target)}
    db.execute(update(roll_calls).filter_by(id=number).values(moved))


def _refresh_lesson(change: Change, lesson: Lesson, cause: str) -> None:
    """Recompute the lesson's marks. An unscheduled lesson is deleted once nothing is recorded for it."""
    db = change.db
    refresh_verdicts(db, lesson)
    refresh_marks(change, lesson, db.scalars(select(marks.c.person_id).filter_by(lesson_id=lesson.id)).all(), cause)
    if db.execute(delete(lessons).filter_by(id=lesson.id, series=None).where(~has_marks())).rowcount:
        lesson.log(change, "lesson", "removed")
