"""Finding people, courses and campuses by the ids and codes that users know."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, Row, Table, case, or_, select

from tallycam.attendance.enrolment.purposes import for_doors_only
from tallycam.attendance.policy import read_policy
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.erasure import consent_in_force
from tallycam.store.expected import covers_day as covers_day
from tallycam.store.group_tables import course_groups, group_members
from tallycam.store.rows import add_row
from tallycam.store.tables import campuses, consents, courses, memberships, people, templates
from tallycam.text import clean_code, code_key, format_with_name, short_list

Codes = str | Iterable[str]  # one id, or several


@dataclass(frozen=True)
class Course:
    id: int
    code: str
    title: str | None
    campus_id: int | None
    zone: ZoneInfo
    has_roster: bool

    def __str__(self) -> str:
        return f"{self.code} {self.title}" if self.title else self.code


@dataclass(frozen=True)
class Person:
    id: int
    code: str
    name: str | None

    def __str__(self) -> str:
        return format_with_name(self.code, self.name)


def find_row_id(db: Connection, table: Table, code: str) -> int | None:
    """Match the code or the OneRoster sourcedId. Case and spacing are ignored, except in a person's id."""
    query = select(table.c.id).where(or_(table.c.code == code, table.c.source_id == code))
    row_id: int | None = db.scalar(query.order_by(table.c.code != code).limit(1))
    if row_id is None and table is not people and len(matches := find_ignoring_case(db, table, code)) == 1:
        return int(matches[0].id)
    return row_id


def find_ignoring_case(db: Connection, table: Table, code: str) -> list[Row[Any]]:
    """Rows of `id` and `code`. Spacing counts only in people's ids. Python folds the case, which SQL does badly."""
    key: Callable[[str], str] = str.casefold if table is people else code_key
    search_key = key(code)
    matches = [stored_code for stored_code in db.scalars(select(table.c.code)).all() if key(stored_code) == search_key]
    return list(db.execute(select(table.c.id, table.c.code).where(table.c.code.in_(matches))))


def insert_with_code(db: Connection, table: Table, code: str) -> int:
    """Add a course or a campus that `find_row_id` did not find."""
    if matches := sorted(row.code for row in find_ignoring_case(db, table, code)):
        raise TallycamError(
            f"{code} could be {' or '.join(matches)}, which differ only in case or spacing. Write it as one of them."
        )
    return add_row(db, table, code=code)


def find_person(db: Connection, code: str) -> Person:
    person_id = find_row_id(db, people, clean_code(code))
    if person_id is None:
        raise TallycamError(f"Nobody has the id {code!r}.")
    return Person(*db.execute(select(people.c.id, people.c.code, people.c.name).filter_by(id=person_id)).one())


def find_people(db: Connection, codes: Codes) -> list[Person]:
    """A person who is named twice is returned once."""
    return list(dict.fromkeys(find_person(db, code) for code in ([codes] if isinstance(codes, str) else codes)))


def find_course(db: Connection, code: str) -> Course:
    course_id = find_row_id(db, courses, clean_code(code, "course"))
    if course_id is None:
        raise TallycamError(
            Message(
                f"There is no course {code!r}. {_describe_codes(db, courses)}",
                Hint(
                    cli="`roster import` or `enroll --course` makes one.",
                    web="An admin or a registrar can add it under Courses, or by importing its roster.",
                    python="`import_roster` or `enroll` makes one.",
                ),
            )
        )
    return course_by_id(db, course_id)


def course_by_id(db: Connection, course_id: int) -> Course:
    row = db.execute(select(courses, campuses.c.zone).outerjoin(campuses).where(courses.c.id == course_id)).one()
    zone = ZoneInfo(row.zone) if row.zone else read_policy(db).zone
    return Course(row.id, row.code, row.title, row.campus_id, zone, row.has_roster)


def read_group_names(db: Connection, course_id: int) -> dict[int, str]:
    """A course's groups by row id, in the order of their names."""
    query = select(*course_groups.c["id", "name"]).filter_by(course_id=course_id).order_by(course_groups.c.name)
    return {row.id: row.name for row in db.execute(query)}


def match_group(names: Mapping[int, str], name: str) -> int | None:
    """Case and spacing are ignored."""
    key = code_key(clean_code(name, "group"))
    return next((group_id for group_id, stored_name in names.items() if code_key(stored_name) == key), None)


def find_group_id(db: Connection, course: Course, name: str | None) -> int | None:
    """No name means the whole course, which is None."""
    if not name:
        return None
    if group_id := match_group(names := read_group_names(db, course.id), name):
        return group_id
    raise TallycamError(f"{course.code} has no group {name!r}. It has: {short_list(names.values()) or 'none'}.")


def find_campus(db: Connection, code: str) -> int:
    campus_id = find_row_id(db, campuses, clean_code(code, "campus"))
    if campus_id is None:
        raise TallycamError(
            Message(
                f"There is no campus {code!r}. {_describe_codes(db, campuses)}",
                Hint(
                    cli="`campus set` makes one.",
                    web="An admin can add it, with its time zone, under Settings, in “Campuses and rooms”.",
                ),
            )
        )
    return campus_id


def _describe_codes(db: Connection, table: Table) -> str:
    codes = short_list(db.scalars(select(table.c.code).order_by(table.c.code)))
    return f"This site has: {codes}." if codes else f"This site has no {table.name} yet."


def has_face() -> ColumnElement[bool]:
    """For a query of people: whether they have a face template under a consent that is in force."""
    return (
        select(templates.c.id)
        .select_from(consents.join(templates))
        .where(consents.c.person_id == people.c.id, consent_in_force())
        .correlate(people)
        .exists()
    )


@dataclass(frozen=True)
class Member(Person):
    by_hand: str | None


def by_hand_reason() -> ColumnElement[str | None]:
    """For a query of people: why no camera may mark them, whether or not it knows their face."""
    return case((people.c.by_hand.is_(None) & for_doors_only(), "consent for doors only"), else_=people.c.by_hand)


def read_members(db: Connection, course_id: int, day: date | None, group_id: int | None = None) -> dict[str, Member]:
    """A course's or a group's roster on one day, by id. Without a day, everyone who has not left.

    For the people of a lesson, call `read_expected`.
    """

    def is_current(periods: Table) -> ColumnElement[bool]:
        last = periods.c.last_day
        return covers_day(periods, day) if day else last.is_(None) | (last >= read_policy(db).today)

    is_member = is_current(memberships)
    if group_id is not None:
        in_group = select(group_members.c.person_id).filter_by(group_id=group_id).where(is_current(group_members))
        is_member &= people.c.id.in_(in_group)
    query = select(people.c.id, people.c.code, people.c.name, by_hand_reason()).join(memberships)
    rows = db.execute(query.where(memberships.c.course_id == course_id, is_member).order_by(people.c.code))
    return {row.code: Member(*row) for row in rows}
