"""Searching people and courses, and reading their details for display."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Select, select

from tallycam.attendance.people.courses import CourseContents, count_course_contents
from tallycam.attendance.people.lookup import Course, Person, find_person, find_row_id, has_face
from tallycam.attendance.people.merge_undo import last_merged_into
from tallycam.attendance.reports.lists import student_count
from tallycam.attendance.search import CourseScope, clamp_limit, in_scope, search_condition
from tallycam.store.changes import reading
from tallycam.store.evidence import read_portraits
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import campuses, courses, memberships, people
from tallycam.text import clean_code


@dataclass(frozen=True)
class CourseSummary:
    code: str
    title: str | None
    students: int


@dataclass(frozen=True)
class PersonSummary:
    id: str
    name: str | None
    email: str | None
    username: str | None
    campus: str | None
    by_hand: str | None
    enrolled: bool


@dataclass(frozen=True)
class CoursePeriod:
    """One period during which a person is on a course."""

    code: str
    title: str | None
    first_day: date | None
    last_day: date | None


@dataclass(frozen=True)
class PersonProfile:
    person: PersonSummary
    course_periods: list[CoursePeriod]
    merged_id: str | None  # the id that was last merged into this person, if that can be undone


_SUMMARY_QUERY: Select[*tuple[Any, ...]] = select(
    *people.c["code", "name", "email", "username"], campuses.c.code, people.c.by_hand, has_face()
).outerjoin_from(people, campuses)


def search_courses(site: Site, scope: CourseScope, search: str = "", limit: int = 10_000) -> list[CourseSummary]:
    conditions = (in_scope(courses.c.id, scope), search_condition(search, *courses.c["code", "title"]))
    query = select(*courses.c["code", "title"], student_count()).where(*conditions).order_by(courses.c.code)
    with site.reading() as db:
        return [CourseSummary(row[0], row[1], row[2]) for row in db.execute(query.limit(clamp_limit(limit)))]


def read_course_contents(site: Site, course: Course) -> CourseContents:
    with site.reading() as db:
        return count_course_contents(db, course.id)


def search_people(site: Site, search: str, limit: int) -> list[PersonSummary]:
    query = _SUMMARY_QUERY.where(search_condition(search, *people.c["code", "name"])).order_by(people.c.code)
    with site.reading() as db:
        return [PersonSummary(*row) for row in db.execute(query.limit(clamp_limit(limit)))]


def read_person(code: str, *, site: SiteFolder = None) -> Person:
    with reading(site) as db:
        return find_person(db, code)


def read_person_if_known(site: Site, code: str) -> Person | None:
    with site.reading() as db:
        return None if find_row_id(db, people, clean_code(code)) is None else find_person(db, code)


def read_person_summary(site: Site, code: str) -> PersonSummary:
    with site.reading() as db:
        return PersonSummary(*db.execute(_SUMMARY_QUERY.where(people.c.id == find_person(db, code).id)).one())


def read_person_profile(site: Site, code: str) -> PersonProfile:
    query = select(*courses.c["code", "title"], *memberships.c["first_day", "last_day"]).join(memberships)
    query = query.order_by(courses.c.code, memberships.c.id)
    with site.reading() as db:
        person_id = find_person(db, code).id
        summary = PersonSummary(*db.execute(_SUMMARY_QUERY.where(people.c.id == person_id)).one())
        periods = [CoursePeriod(*row) for row in db.execute(query.where(memberships.c.person_id == person_id))]
        return PersonProfile(summary, periods, last_merged_into(db, person_id))


def read_first_portrait(site: Site, code: str) -> bytes | None:
    with site.reading() as db:
        return next((jpeg for jpeg, _ in read_portraits(db, site.vault, find_person(db, code).id)), None)
