"""The teacher's side of checking in by code: starting it, and what the screen in the room shows."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, exists, func, select, update

from tallycam.attendance.code_check_in.codes import code_at, seconds_until_next_code
from tallycam.attendance.marks.record import RollCallInfo, open_roll_call, refresh_marks
from tallycam.attendance.marks.rules import CODE_CHECK_IN
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.errors import ConflictError
from tallycam.store.changes import Change, changing
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.tables import findings, roll_calls

_TIME_TO_CHECK_IN = timedelta(minutes=3)  # for a whole room
_START_OF_ROLL = timedelta(minutes=10)  # A code that follows the first photo this soon belongs to the same roll.


@dataclass(frozen=True)
class CodeScreen:
    """The class sees this, so it names nobody."""

    code: str
    url: str  # what the QR code holds
    changes_in_s: float
    checked_in: int
    late_after: datetime
    is_late: bool


def is_open_for_check_in(lesson: Lesson, at: datetime) -> bool:
    return not lesson.cancelled and lesson.is_near(at, arriving=True)


def start_code_check_in(site: Site, lesson: Lesson, *, by: str) -> None:
    """Open the lesson's roll call for codes, unless it has one. That makes nobody absent.

    A lesson's first photo makes nobody late, whenever it is taken. Nor does a code shown instead or with it.
    """
    with changing(site, by) as change:
        _check_open(lesson, change.at)
        if _find_roll_call(change.db, lesson) is None:
            roll_call_id = open_roll_call(change, lesson, RollCallInfo(change.at, CODE_CHECK_IN))
            is_earlier = (roll_calls.c.lesson_id == lesson.id) & (roll_calls.c.taken_at < change.at - _START_OF_ROLL)
            if not change.db.scalar(select(exists().where(is_earlier))):
                _allow_time_to_check_in(change, lesson)
            expected_ids = [member.id for member in read_expected(change.db, lesson).values()]
            refresh_marks(change, lesson, expected_ids, f"roll call {roll_call_id}")


def read_code_screen(site: Site, lesson: Lesson, own_address: str) -> CodeScreen:
    """`own_address` is where the teacher reaches the site. It is used if no public address is set."""
    with site.reading() as db:
        call = _require_roll_call(db, lesson)
        checked_in = db.execute(select(func.count()).where(findings.c.roll_call_id == call.id)).scalar_one()
        address, at = read_policy(db).public_address or own_address, now()
    code = code_at(site.vault, call.id, at)
    return CodeScreen(
        code=code,
        url=f"{address}/my/check-in#{code}",
        changes_in_s=seconds_until_next_code(at),
        checked_in=checked_in,
        late_after=call.late_after.astimezone(lesson.zone),
        is_late=at > call.late_after,
    )


def count_as_on_time(site: Site, lesson: Lesson, *, by: str) -> datetime:
    """For a code that was shown late: nobody is late who has checked in, or does so before the returned time."""
    with changing(site, by) as change:
        db, call = change.db, _require_roll_call(change.db, lesson)
        late_after = _allow_time_to_check_in(change, lesson)
        checked_in_ids = db.scalars(select(findings.c.person_id).filter_by(roll_call_id=call.id)).all()
        refresh_marks(change, lesson, checked_in_ids, f"roll call {call.id}")
    return late_after


def _allow_time_to_check_in(change: Change, lesson: Lesson) -> datetime:
    call = _require_roll_call(change.db, lesson)
    late_after: datetime = max(call.late_after, change.at + _TIME_TO_CHECK_IN).astimezone(lesson.zone)
    if late_after > call.late_after:
        change.db.execute(update(roll_calls).filter_by(id=call.id).values(late_after=late_after))
        lesson.log(change, "roll call", f"{call.id} counts check-ins as on time until {late_after:%H:%M}")
    return late_after


def _check_open(lesson: Lesson, at: datetime) -> None:
    if lesson.cancelled:
        raise ConflictError(f"{lesson} is cancelled.")
    if not is_open_for_check_in(lesson, at):
        raise ConflictError("Students can check in from half an hour before the lesson until its end.")


def _find_roll_call(db: Connection, lesson: Lesson) -> Row[Any] | None:
    query = select(roll_calls).filter_by(lesson_id=lesson.id, kind=CODE_CHECK_IN)
    return db.execute(query.order_by(roll_calls.c.id)).first()


def _require_roll_call(db: Connection, lesson: Lesson) -> Row[Any]:
    _check_open(lesson, now())
    if (call := _find_roll_call(db, lesson)) is None:
        raise ConflictError("Checking in has not been started. Start it on the lesson's page.")
    return call
