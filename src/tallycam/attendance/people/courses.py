"""Courses, and adding and removing their members by hand."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, delete, func, select, update

from tallycam.attendance.people.lookup import (
    Codes,
    Course,
    course_by_id,
    find_course,
    find_people,
    find_row_id,
    insert_with_code,
)
from tallycam.attendance.people.membership import (
    Membership,
    periods_after_joining,
    periods_after_leaving,
    read_last_held_days,
    read_memberships,
    write_memberships,
)
from tallycam.attendance.people.places import find_or_add_campus
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lesson_zones import update_course_zones
from tallycam.clock import ALWAYS, Day, Period, parse_optional_day
from tallycam.edits import ExpectedFields, check_unchanged
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing
from tallycam.store.expected import is_recorded
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, courses, lessons, marks, memberships
from tallycam.store.web_tables import tokens
from tallycam.text import clean_code, clean_text


def set_course(
    course: str,
    *,
    add: bool = False,
    new_code: str | None = None,
    title: str | None = None,
    campus: str | None = None,
    expected: ExpectedFields = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> tuple[Course, list[str]]:
    """Add a course, or change its code, title or home campus. With `add`, it must be new. Returns it, and notices.

    Its students may come from any campus. Its lessons use the campus's time zone, unless held on another campus.
    """
    with changing(site, by) as change:
        db, notices = change.db, list[str]()
        if add:
            _check_unused(db, clean_code(course, "course"))
        stored_course = ensure_course(change, course) if new_code is None else find_course(db, course)
        home_campus = db.scalar(select(campuses.c.code).filter_by(id=stored_course.campus_id))
        check_unchanged(stored_course.code, expected, {"title": stored_course.title, "campus": home_campus})
        statement = update(courses).filter_by(id=stored_course.id)
        if new_code is not None and (code := clean_code(new_code, "course")) != stored_course.code:
            _rename(change, stored_course, code)
        if title is not None and clean_text(title, "title") != stored_course.title:
            db.execute(statement.values(title=clean_text(title, "title")))
            change.log("course", f"title: {clean_text(title, 'title')}", course_id=stored_course.id)
        if campus is not None:
            db.execute(statement.values(campus_id=find_or_add_campus(change, campus, notices)))
            change.log("course", f"campus: {campus}", course_id=stored_course.id)
            notices += update_course_zones(change, read_policy(db).zone, [stored_course.id])
        return course_by_id(db, stored_course.id), notices


def _check_unused(db: Connection, code: str, own_id: int | None = None) -> None:
    if (other_id := find_row_id(db, courses, code)) not in {None, own_id}:
        raise TallycamError(f"There already is a course {course_by_id(db, other_id or 0)}. Choose another code.")


def _rename(change: Change, course: Course, code: str) -> None:
    db = change.db
    _check_unused(db, code, course.id)
    for kiosk in db.execute(select(tokens.c.id, tokens.c.options).filter_by(kind="kiosk")).all():
        if (kiosk_course := kiosk.options.get("course")) and find_row_id(
            db, courses, clean_code(kiosk_course, "course")
        ) == course.id:
            db.execute(update(tokens).filter_by(id=kiosk.id).values(options=kiosk.options | {"course": code}))
    db.execute(update(courses).filter_by(id=course.id).values(code=code))
    change.log("course", f"code: {course.code} -> {code}", course_id=course.id)


@dataclass(frozen=True)
class CourseContents:
    students: int
    lessons: int
    marks: int

    def __str__(self) -> str:
        counts = {"student": self.students, "lesson": self.lessons, "mark": self.marks}
        return "{}, {} and {}".format(*(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items()))


def count_course_contents(db: Connection, course_id: int) -> CourseContents:
    queries = (
        select(func.count(memberships.c.person_id.distinct())).filter_by(course_id=course_id),
        select(func.count()).select_from(lessons).filter_by(course_id=course_id),
        select(func.count()).select_from(marks.join(lessons)).where(lessons.c.course_id == course_id, is_recorded()),
    )
    return CourseContents(*(db.scalar(query) or 0 for query in queries))


def delete_course(
    course: str, *, with_marks: int = 0, by: str | None = None, site: SiteFolder = None
) -> CourseContents:
    """Delete a course, its lessons and its roster. The people stay. `with_marks` must be the number of its marks."""
    with changing(site, by) as change:
        stored_course = find_course(change.db, course)
        contents = count_course_contents(change.db, stored_course.id)
        if contents.marks not in {0, with_marks}:
            raise TallycamError(
                Message(
                    f"{stored_course.code} was not deleted: it has {contents}.",
                    Hint(
                        cli=f"To erase those marks for good, add --with-marks {contents.marks}.",
                        web="That has changed since this page was shown. Reload it.",
                        python=f"To erase those marks for good, pass with_marks={contents.marks}.",
                    ),
                )
            )
        change.db.execute(delete(courses).filter_by(id=stored_course.id))
        change.log("course", f"{stored_course.code} deleted, with {contents}")
        return contents


def join_course(
    course: str, people: Codes, *, period: Period = ALWAYS, by: str | None = None, site: SiteFolder = None
) -> None:
    """Add known people to a course, or change their dates. Without a first day, past lessons do not count."""
    with changing(site, by) as change:
        person_ids = {person.id for person in find_people(change.db, people)}
        add_members(change, find_course(change.db, course).id, person_ids, period)


def leave_course(
    course: str, people: Codes, *, last_day: Day | None = None, by: str | None = None, site: SiteFolder = None
) -> None:
    """Take people off a course after `last_day`, or after its latest lesson. Their marks stay."""
    with changing(site, by) as change:
        course_id = find_course(change.db, course).id
        stored_memberships = read_memberships(change.db, [course_id])
        day = parse_optional_day(last_day) or read_last_held_days(change.db, [course_id]).get(course_id)
        updates = {}
        for person in find_people(change.db, people):
            if (key := (course_id, person.id)) not in stored_memberships:
                raise TallycamError(f"{person} is not on {course}.")
            updates[key] = Membership(
                periods_after_leaving(stored_memberships[key].periods, day),
                stored_memberships[key].listed,
                dropped=True,
            )
            change.log("membership", f"dropped; member {updates[key]}", person_id=person.id, course_id=course_id)
        write_memberships(change, updates)


def ensure_course(change: Change, course: str) -> Course:
    code = clean_code(course, "course")
    course_id = find_row_id(change.db, courses, code)
    if course_id is None:
        course_id = insert_with_code(change.db, courses, code)
        change.log("course", "added", course_id=course_id)
    return course_by_id(change.db, course_id)


def add_members(
    change: Change, course_id: int, person_ids: Collection[int], period: Period = ALWAYS, *, only_new: bool = False
) -> None:
    stored_memberships = read_memberships(change.db, [course_id])
    last_held = read_last_held_days(change.db, [course_id]).get(course_id)
    updates = {}
    for person_id in person_ids:
        before = stored_memberships.get((course_id, person_id), Membership())
        after = Membership(
            periods_after_joining(before.periods, period, last_held),
            before.listed,
            [period] if period.first_day else (),
        )
        if (after.periods != before.periods or after.backdated_periods) and not (only_new and before.periods):
            updates[course_id, person_id] = after
            change.log("membership", f"member {after}", person_id=person_id, course_id=course_id)
    write_memberships(change, updates)
