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
    other, kept = find_person(db, duplicate), find_person(db, into)
    if other == kept:
        raise TallycamError(f"{duplicate} and {into} are already one person.")
    return other, kept


def preview_merge(duplicate: str, into: str, *, site: SiteFolder = None) -> MergePreview:
    with reading(site) as db:
        other, kept = find_merge_pair(db, duplicate, into)
        details = [f"Goes: {_describe_person(db, other)}.", f"Stays: {_describe_person(db, kept)}."]
        return MergePreview(other, kept, details, _warnings(db, other, kept))


def check_same_person(db: Connection, other: Person, kept: Person) -> None:
    if warnings := _warnings(db, other, kept):
        raise LikelyTwoPeopleError(
            Message(
                f"Nothing was merged, because {other} and {kept} seem to be two people. {' '.join(warnings)}",
                Hint(
                    cli="If they are one, add --anyway.",
                    web="If they are one, confirm that you want to merge them anyway.",
                ),
            )
        )


def _warnings(db: Connection, other: Person, kept: Person) -> list[str]:
    warnings = []
    if other.name and kept.name and _name_words(other.name) != _name_words(kept.name):
        warnings.append(f"Their names differ: {other.name} and {kept.name}.")
    if _appear_in_one_roll_call(db, other, kept):
        warnings.append("One roll call has seen them both, as two different faces.")
    return warnings


def _describe_person(db: Connection, person: Person) -> str:
    email = db.scalar(select(people.c.email).filter_by(id=person.id))
    taken = select(courses.c.code).join(memberships).where(memberships.c.person_id == person.id).distinct()
    marked = db.scalar(select(func.count()).where(marks.c.person_id == person.id, marks.c.status != "by_hand"))
    on = short_list(db.scalars(taken.order_by(courses.c.code))) or "no course"
    return ", ".join(filter(None, [str(person), email, f"on {on}", f"with {marked:,} mark{'s' * (marked != 1)}"]))


def _name_words(name: str) -> list[str]:
    """In any order and case, since one list has "Abara, Ada" where another has "Ada Abara"."""
    return sorted(name.casefold().replace(",", " ").split())


def _appear_in_one_roll_call(db: Connection, other: Person, kept: Person) -> bool:
    first, second = findings.alias(), findings.alias()
    both = select(first.c.roll_call_id).join_from(first, second, first.c.roll_call_id == second.c.roll_call_id)
    both = both.where(first.c.person_id == other.id, second.c.person_id == kept.id, first.c.face != second.c.face)
    return db.scalar(both.where(first.c.outcome == "present", second.c.outcome == "present").limit(1)) is not None
