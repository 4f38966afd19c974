"""Marks by hand."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Connection, and_, exists, select, update

from tallycam.attendance.marks.record import refresh_marks
from tallycam.attendance.marks.rules import ATTENDED, MANUAL_STATUSES, describe_status_change
from tallycam.attendance.marks.sheet import LessonSheet, read_sheet
from tallycam.attendance.people.expected import expects_person, read_expected
from tallycam.attendance.people.lookup import Codes, Course, Person, find_course, find_people, read_members
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import (
    Lesson,
    SeveralLessonsError,
    check_not_future,
    find_lesson,
    find_only_lesson,
    of_course,
)
from tallycam.clock import When, parse_when
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_rows
from tallycam.store.site import SiteFolder
from tallycam.store.tables import crops, marks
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
        # `refresh_marks` then applies leave to the new status.
        db.execute(update(marks).where(their_marks).values(decision | new_note).values(without_leave=None))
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
