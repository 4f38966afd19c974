"""Courses, and putting people on and off them by hand."""

from collections.abc import Collection

from sqlalchemy import update

from tallycam.attendance.clock import ALWAYS, Day, Period, optional_day
from tallycam.attendance.codes import clean_code, clean_text
from tallycam.attendance.lookup import (
    Codes,
    Course,
    add_coded,
    course_by_id,
    find_campus,
    find_course,
    find_people,
    row_id,
)
from tallycam.attendance.stays import Membership, joined, last_held_days, left, read_memberships, write_memberships
from tallycam.errors import TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses


def set_course(
    course: str, *, title: str | None = None, campus: str | None = None, by: str | None = None, site: SiteFolder = None
) -> None:
    """Add a course, or change its title or its home campus. Its students may come from any campus."""
    with changing(site, by) as change:
        course_id = ensure_course(change, course).id
        this = update(courses).filter_by(id=course_id)
        if title is not None:
            change.db.execute(this.values(title=clean_text(title, "title")))
            change.log("course", f"title: {clean_text(title, 'title')}", course_id=course_id)
        if campus is not None:
            change.db.execute(this.values(campus_id=find_campus(change.db, campus)))
            change.log("course", f"campus: {campus}", course_id=course_id)


def join_course(
    course: str, people: Codes, *, period: Period = ALWAYS, by: str | None = None, site: SiteFolder = None
) -> None:
    """Put known people on a course, or change their dates. Without a first day they owe nothing for past lessons."""
    with changing(site, by) as change:
        person_ids = {person.id for person in find_people(change.db, people)}
        add_members(change, find_course(change.db, course).id, person_ids, period)


def leave_course(
    course: str, people: Codes, *, last_day: Day | None = None, by: str | None = None, site: SiteFolder = None
) -> None:
    """Take people off a course after `last_day`, or after its latest lesson. Their marks stay."""
    with changing(site, by) as change:
        course_id = find_course(change.db, course).id
        known = read_memberships(change.db, [course_id])
        day = optional_day(last_day) or last_held_days(change.db, [course_id]).get(course_id)
        changed = {}
        for person in find_people(change.db, people):
            if (seat := (course_id, person.id)) not in known:
                raise TallycamError(f"{person} is not on {course}.")
            changed[seat] = Membership(left(known[seat].stays, day), known[seat].listed, dropped=True)
            change.log("membership", f"dropped; member {changed[seat]}", person_id=person.id, course_id=course_id)
        write_memberships(change, changed)


def ensure_course(change: Change, course: str) -> Course:
    code = clean_code(course, "course")
    course_id = row_id(change.db, courses, code)
    if course_id is None:
        course_id = add_coded(change.db, courses, code)
        change.log("course", "added", course_id=course_id)
    return course_by_id(change.db, course_id)


def add_members(
    change: Change, course_id: int, person_ids: Collection[int], period: Period = ALWAYS, *, only_new: bool = False
) -> None:
    known = read_memberships(change.db, [course_id])
    last_held = last_held_days(change.db, [course_id]).get(course_id)
    changed = {}
    for person_id in person_ids:
        before = known.get((course_id, person_id), Membership())
        after = Membership(joined(before.stays, period, last_held), before.listed, [period] if period.first_day else ())
        if (after.stays != before.stays or after.owes_back) and not (only_new and before.stays):
            changed[course_id, person_id] = after
            change.log("membership", f"member {after}", person_id=person_id, course_id=course_id)
    write_memberships(change, changed)
