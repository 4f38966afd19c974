"""Who would be merged, and what suggests that they are two people."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from tallycam.attendance.people.lookup import Person, find_person
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import reading
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses, findings, marks, memberships, people
from tallycam.text import short_list


class LikelyTwoPeopleError(TallycamError):
    """Two records seem to be different people, and the caller has not said to merge them anyway."""


@dataclass(frozen=True)
class MergePreview:
    duplicate: Person
    kept: Person
    details: list[str]
    warnings: list[str]


def find_merge_pair(db: Connection, duplicate: str, into: str) -> tuple[Person, Person]:
    source, target = find_person(db, duplicate), find_person(db, into)
    if source == target:
        raise TallycamError(f"{duplicate} and {into} are already one person.")
    return source, target


def preview_merge(duplicate: str, into: str, *, site: SiteFolder = None) -> MergePreview:
    with reading(site) as db:
        source, target = find_merge_pair(db, duplicate, into)
        details = [f"Goes: {_describe_person(db, source)}.", f"Stays: {_describe_person(db, target)}."]
        return MergePreview(source, target, details, _warnings(db, source, target))


def check_same_person(db: Connection, source: Person, target: Person) -> None:
    if warnings := _warnings(db, source, target):
        raise LikelyTwoPeopleError(
            Message(
                f"Nothing was merged, because {source} and {target} seem to be two people. {' '.join(warnings)}",
                Hint(
                    cli="If they are one, add --anyway.",
                    web="If they are one, confirm that you want to merge them anyway.",
                ),
            )
        )


def _warnings(db: Connection, source: Person, target: Person) -> list[str]:
    warnings = []
    if source.name and target.name and _name_words(source.name) != _name_words(target.name):
        warnings.append(f"Their names differ: {source.name} and {target.name}.")
    if _appear_in_one_roll_call(db, source, target):
        warnings.append("One roll call has seen them both, as two different faces.")
    return warnings


def _describe_person(db: Connection, person: Person) -> str:
    email = db.scalar(select(people.c.email).filter_by(id=person.id))
    course_query = select(courses.c.code).join(memberships).where(memberships.c.person_id == person.id).distinct()
    mark_count = db.scalar(select(func.count()).where(marks.c.person_id == person.id, marks.c.status != "by_hand"))
    course_codes = short_list(db.scalars(course_query.order_by(courses.c.code))) or "no course"
    return ", ".join(
        filter(None, [str(person), email, f"on {course_codes}", f"with {mark_count:,} mark{'s' * (mark_count != 1)}"])
    )


def _name_words(name: str) -> list[str]:
    """Order and case are ignored, since one list has "Abara, Ada" where another has "Ada Abara"."""
    return sorted(name.casefold().replace(",", " ").split())


def _appear_in_one_roll_call(db: Connection, source: Person, target: Person) -> bool:
    first, second = findings.alias(), findings.alias()
    query = select(first.c.roll_call_id).join_from(first, second, first.c.roll_call_id == second.c.roll_call_id)
    query = query.where(first.c.person_id == source.id, second.c.person_id == target.id, first.c.face != second.c.face)
    return db.scalar(query.where(first.c.outcome == "present", second.c.outcome == "present").limit(1)) is not None
