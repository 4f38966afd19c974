"""Marking one person who was seen at a door or a kiosk."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, and_, select

from tallycam.attendance.marks.record import (
    PersonFinding,
    RollCallInfo,
    add_findings,
    dispute_absences,
    grace_period_end,
    open_roll_call,
)
from tallycam.attendance.marks.sheet import Mark, read_marks
from tallycam.attendance.marks.verdicts import record_findings
from tallycam.attendance.people.expected import expects_person, read_expected
from tallycam.attendance.people.lookup import Member, Person, find_course, find_person, has_face, read_members
from tallycam.attendance.people.places import find_room
from tallycam.attendance.schedule.lessons import Lesson, check_not_future, find_nearest_lesson
from tallycam.clock import When, parse_when, to_zone
from tallycam.errors import TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.site import SiteFolder
from tallycam.store.tables import lessons, marks, memberships, people, roll_calls


def check_in(
    person: str,
    seen_at: When,
    *,
    room: str | None = None,
    campus: str | None = None,
    course: str | None = None,
    kind: str = "kiosk",
    score: float | None = None,
    crop: bytes | None = None,
    models: Mapping[str, str] | None = None,
    liveness: str = "not checked",
    by: str | None = None,
    site: SiteFolder = None,
) -> Mark:
    """Mark someone for their lesson in a `room`, or of a `course`: present, or late after the grace period.

    Nobody else is absent while the lesson runs. After it, those who could have used a kiosk and did not are absent, if
    about the usual number did use it. A door makes nobody absent. Sending a check-in twice, or out of order, changes
    nothing: the mark carries the first time seen. `crop` is a small JPEG.
    """
    when = parse_when(seen_at)
    if not isinstance(when, datetime) or kind not in {"door", "kiosk"} or not (room or course):
        raise TallycamError("A check-in needs a time of day, a room or a course, and the kind door or kiosk.")
    with changing(site, by) as change:
        db = change.db
        student, room_id = find_person(db, person), find_room(db, room, campus) if room else None
        course_id, call = (
            find_course(db, course).id if course else None,
            RollCallInfo(when, kind, models or {}, liveness),
        )
        mark = record_check_in(
            change, student, when, room_id=room_id, course_id=course_id, call=call, score=score, crop=crop
        )
        if mark is None:
            raise TallycamError(f"{student} has no lesson in {room or course} near {when:%Y-%m-%d %H:%M}.")
        return mark


def record_check_in(
    change: Change,
    person: Person,
    when: datetime,
    *,
    room_id: int | None,
    course_id: int | None,
    call: RollCallInfo,
    score: float | None,
    crop: bytes | None,
) -> Mark | None:
    """Returns None if they have no lesson there at that time, or if a door may not mark them.

    At the lesson of another group of their course, the mark `is_visit` and does not count until it is credited.
    """
    db = change.db
    their_courses = select(memberships.c.course_id).filter_by(person_id=person.id)
    among = and_(lessons.c.cancelled.is_(None), lessons.c.course_id.in_(their_courses))
    if room_id:
        among &= lessons.c.room_id == room_id
    if course_id:
        among &= lessons.c.course_id == course_id
    own_lesson = find_nearest_lesson(db, among & expects_person(person.id), when, arriving=True)
    lesson = own_lesson or find_nearest_lesson(db, among & lessons.c.group_id.is_not(None), when, arriving=True)
    member = read_members(db, lesson.course_id, lesson.day).get(person.code) if lesson else None
    if lesson is None or member is None or (call.kind == "door" and member.by_hand):
        return None
    roster = read_expected(db, lesson)
    check_not_future(lesson, change.at)
    when = to_zone(when, lesson.zone)
    is_their_mark = (marks.c.lesson_id == lesson.id) & (marks.c.person_id == person.id)
    before = read_marks(db, is_their_mark)
    if before and before[0].status == "present" and when > grace_period_end(db, lesson):
        return before[0]
    has_template = db.scalar(select(people.c.id).where(people.c.id == person.id, has_face())) is not None
    finding = {person.id: PersonFinding("present", score, when, crop=crop if has_template else None)}
    roll_call_id = _ensure_roll_call(change, lesson, replace(call, taken_at=when))
    if call.kind == "kiosk":
        record_findings(change, lesson, roll_call_id, _default_kiosk_findings(db, roster, ()) | finding, None)
    else:
        add_findings(
            change, lesson, roll_call_id, {member.id: PersonFinding("by_hand") for member in roster.values()} | finding
        )
    if before and before[0].status == "absent" and before[0].seen_at != when:
        dispute_absences(change, lesson, [person.id])
    return read_marks(db, is_their_mark)[0]


def record_turned_away(change: Change, lesson: Lesson, call: RollCallInfo, codes: Collection[str]) -> None:
    """Record a failed attempt that any of these people may have made, so that the kiosk marks none of them absent."""
    findings = _default_kiosk_findings(change.db, read_expected(change.db, lesson), codes)
    if any(finding.outcome == "turned_away" for finding in findings.values()):
        record_findings(change, lesson, _ensure_roll_call(change, lesson, call), findings, None)


def _default_kiosk_findings(
    db: Connection, roster: Mapping[str, Member], turned_away: Collection[str]
) -> dict[int, PersonFinding]:
    """Only those who could have used the kiosk count as missing. Twins could not, since it refuses them."""
    eligible_ids = set(
        db.scalars(select(people.c.id).where(people.c.code.in_(roster), people.c.twins.is_(None), has_face()))
    )
    findings = {member.id: PersonFinding("by_hand") for member in roster.values()}
    for code, member in roster.items():
        if member.id in eligible_ids and not member.by_hand:
            findings[member.id] = PersonFinding("turned_away" if code in turned_away else "absent")
    return findings


def _ensure_roll_call(change: Change, lesson: Lesson, call: RollCallInfo) -> int:
    """A lesson has one roll call for its kiosks, and one for its doors."""
    first = select(roll_calls.c.id).filter_by(lesson_id=lesson.id, kind=call.kind).order_by(roll_calls.c.id).limit(1)
    return change.db.scalar(first) or open_roll_call(change, lesson, call)
