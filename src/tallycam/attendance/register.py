"""Recording roll calls as marks, and reading them back."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, insert, select

from tallycam.attendance.people import find_course
from tallycam.errors import TallycamError
from tallycam.store.site import Site, SiteFolder, find_or_add
from tallycam.store.tables import lessons, marks, people, roll_calls

_SAME_LESSON = timedelta(minutes=30)
_RANK = {"absent": 0, "review": 1, "present": 2}


@dataclass(frozen=True)
class Mark:
    person_id: int
    status: str
    score: float | None


def lesson_time(at: datetime | str) -> datetime:
    """A time without a zone is on this machine's clock."""
    try:
        return (datetime.fromisoformat(at) if isinstance(at, str) else at).astimezone()
    except (ValueError, OverflowError):
        raise TallycamError(f"{at!r} is not a time. Write it as 2027-03-01T09:00 or 2027-03-01T09:00+01:00.") from None


def _nearest_lesson(db: Connection, course_id: int, at: datetime) -> tuple[int, datetime] | None:
    near = lessons.c.starts_at.between(at - _SAME_LESSON, at + _SAME_LESSON)
    rows = db.execute(select(lessons.c.id, lessons.c.starts_at).filter_by(course_id=course_id).where(near))
    return min(((row.id, row.starts_at) for row in rows), key=lambda lesson: abs(lesson[1] - at), default=None)


def record(
    db: Connection,
    course_id: int,
    at: datetime,
    new: Sequence[Mark],
    models: dict[str, str],
    liveness: str,
) -> datetime:
    """Add a roll call to the lesson near `at`, or to a new one, and return its start. Marks can only improve."""
    lesson_id, start = _nearest_lesson(db, course_id, at) or (
        find_or_add(db, lessons, course_id=course_id, starts_at=at),
        at,
    )
    call = insert(roll_calls).values(lesson_id=lesson_id, taken_at=at, models=models, liveness=liveness)
    roll_call_id = db.scalar(call.returning(roll_calls.c.id))
    earlier = {row.person_id: row.status for row in db.execute(select(marks).filter_by(lesson_id=lesson_id))}
    for mark in new:
        if mark.person_id not in earlier or _RANK[mark.status] > _RANK[earlier[mark.person_id]]:
            db.execute(delete(marks).filter_by(lesson_id=lesson_id, person_id=mark.person_id))
            db.execute(insert(marks), {"lesson_id": lesson_id, "roll_call_id": roll_call_id, **asdict(mark)})
    return start.astimezone()


def sheet(course: str, at: datetime | str, *, site: SiteFolder = None) -> dict[str, str]:
    """Each person's mark for the course's lesson near `at`."""
    when = lesson_time(at)
    with Site(site).reading() as db:
        lesson = _nearest_lesson(db, find_course(db, course), when)
        if lesson is None:
            raise TallycamError(f"No roll was taken for {course} within half an hour of {when:%Y-%m-%d %H:%M}.")
        query = select(people.c.code, marks.c.status).join(marks).where(marks.c.lesson_id == lesson[0])
        return {row.code: row.status for row in db.execute(query.order_by(people.c.code))}
