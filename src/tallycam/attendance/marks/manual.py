"""Changes that people make: marks by hand, and undoing or moving a roll call."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import Connection, and_, delete, exists, select, update

from tallycam.attendance.marks.record import grace_period_end, refresh_marks
from tallycam.attendance.marks.rules import ATTENDED, MANUAL_STATUSES, describe_status_change
from tallycam.attendance.marks.sheet import LessonSheet, read_sheet
from tallycam.attendance.marks.verdicts import refresh_verdicts
from tallycam.attendance.people.expected import expects_person, read_expected
from tallycam.attendance.people.lookup import Codes, Course, Person, find_course, find_people, read_members
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import (
    Lesson,
    SeveralLessonsError,
    check_not_future,
    find_lesson,
    find_only_lesson,
    find_or_add_lesson,
    lesson_by_id,
    of_course,
)
from tallycam.clock import When, parse_when, to_zone
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing, reading
from tallycam.store.rows import add_rows, update_rows
from tallycam.store.site import SiteFolder
from tallycam.store.tables import crops, exported, findings, lessons, marks, roll_calls
from tallycam.text import clean_text

CAMERA = "camera"  # This status removes a mark by hand, so that the roll calls decide again.


def mark(
    course: str,
    at: When,
    status: str,
    people: Codes = (),
    *,
    group: str | None = None,
    rest: bool = False,
    note: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> LessonSheet:
    """Mark people present, late, absent or excused, whatever any camera has seen or will see.

    `rest` adds everyone who still waits to be marked by hand. The status "camera" takes a decision back.
    A mark keeps its note unless `note` is given, and "" clears it.
    """
    with changing(site, by) as change:
        selected = find_people(change.db, people)
        if not selected and not rest:
            raise TallycamError(
                Message(
                    "Say whom to mark.",
                    Hint(
                        cli="Give their ids, or --rest for everyone still unmarked.",
                        web="Choose them, or everyone still unmarked.",
                        python="Give their ids, or `rest=True` for everyone still unmarked.",
                    ),
                )
            )
        lesson = _find_their_lesson(change.db, find_course(change.db, course), at, group, [] if rest else selected)
        if rest:
            selected += read_sheet(change.db, lesson).unmarked
        set_marks(change, lesson, selected, status, note)
        return read_sheet(change.db, lesson)


def _find_their_lesson(db: Connection, course: Course, at: When, group: str | None, people: list[Person]) -> Lesson:
    """Where several lessons fit, the one at which all these people are expected."""
    try:
        return find_lesson(db, course, at, group)
    except SeveralLessonsError:
        theirs = and_(of_course(db, course, group), *(expects_person(person.id) for person in people))
        if people and (lesson := find_only_lesson(db, theirs, parse_when(at))):
            return lesson
        raise


def set_marks(
    change: Change,
    lesson: Lesson,
    people: Collection[Person],
    status: str,
    note: str | None,
    *,
    settles: bool = False,
    in_advance: bool = False,
) -> None:
    """A decision that `settles` a review answers one roll call, and is undone or moved with it."""
    db, status = change.db, status.lower()
    new_note = {} if note is None else {"note": clean_text(note, "note")}
    if status not in (*MANUAL_STATUSES, CAMERA):
        raise TallycamError(
            f"A mark is one of {', '.join(MANUAL_STATUSES)}; or {CAMERA}, to take one back. Not {status!r}."
        )
    if status not in {"excused", CAMERA} and not in_advance:
        check_not_future(lesson, change.at)
    roster = read_expected(db, lesson)
    if outsider := next((person for person in people if person.code not in roster), None):
        if outsider.code in read_members(db, lesson.course_id, lesson.day):
            raise TallycamError(
                Message(
                    f"{outsider} is not in {lesson.group} on {lesson.day}.",
                    Hint(
                        cli="If they came to this lesson instead of their own, use `tallycam group credit`.",
                        web="If they came to this lesson instead of their own, add them as a visitor.",
                        python="If they came to this lesson instead of their own, call `credit_visit`.",
                    ),
                )
            )
        raise TallycamError(
            Message(
                f"{outsider} is not on {lesson.course} on {lesson.day}.",
                Hint(
                    cli="To put them on it: "
                    f"`tallycam course add {outsider.code} --course {lesson.course} --from {lesson.day}`.",
                    web="Add them on the course's page first.",
                    python="Put them on it first, with `import_roster`.",
                ),
            )
        )
    person_ids = {person.id for person in people}
    their_marks = (marks.c.lesson_id == lesson.id) & marks.c.person_id.in_(person_ids)
    if status == CAMERA:
        handed_back = update(marks).where(their_marks, marks.c.decided_by.is_not(None)).returning(marks.c.person_id)
        for person_id in db.scalars(
            handed_back.values(decided_by=None, imported=False, settled=False, note=None)
        ).all():
            lesson.log(change, "mark", "decision taken back", person_id)
    else:
        old = {row.person_id: row for row in db.execute(select(marks).where(their_marks))}
        add_rows(
            db,
            marks,
            [
                {"lesson_id": lesson.id, "person_id": person_id, "status": status}
                for person_id in person_ids - old.keys()
            ],
        )
        if status in ATTENDED:
            _extend_crop_retention(change, lesson, person_ids)
        # An excuse stays if the roll call is undone. So does a mark by hand that a check-in sent to review.
        settled = marks.c.decided_by.is_(None) if settles and status != "excused" else False
        decision = {"status": status, "decided_by": change.by, "settled": settled, "queued": False, "imported": False}
        db.execute(update(marks).where(their_marks).values(decision | new_note))
        cause = ": ".join(filter(None, ["by hand", *new_note.values()]))
        for person_id in sorted(person_ids):
            transition = describe_status_change(old[person_id].status if person_id in old else None, status)
            lesson.log(change, "mark", f"{transition} ({cause})", person_id)
    refresh_marks(change, lesson, person_ids, "as the camera saw it")


def _extend_crop_retention(change: Change, lesson: Lesson, person_ids: Collection[int]) -> None:
    """The crop of a confirmed review is kept as long as that of a confident match."""
    confirmed = exists().where(
        marks.c.lesson_id == lesson.id,
        marks.c.person_id == crops.c.person_id,
        marks.c.roll_call_id == crops.c.roll_call_id,
        marks.c.queued,
    )
    until = change.at + timedelta(days=read_policy(change.db).crop_days)
    change.db.execute(update(crops).where(crops.c.person_id.in_(person_ids), confirmed).values(expires_at=until))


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
    return {row.person_id: {"status": row.status, "decided_by": row.decided_by, "note": row.note} for row in rows}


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
    references = [exists().where(table.c.lesson_id == lesson.id) for table in (marks, roll_calls, exported)]
    if db.execute(
        delete(lessons).filter_by(id=lesson.id, series=None).where(*(~reference for reference in references))
    ).rowcount:
        lesson.log(change, "lesson", "removed")
