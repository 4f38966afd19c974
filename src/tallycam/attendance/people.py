"""People and the courses that they take."""

import secrets
import unicodedata

from sqlalchemy import Connection, delete, insert, select, update

from tallycam.errors import TallycamError
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses, memberships, people
from tallycam.store.templates import remove_templates

MAX_CODE_LENGTH = 200


def clean_code(text: str, what: str = "id") -> str:
    """One spelling for an id, whichever system wrote its accents."""
    code = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(code) <= MAX_CODE_LENGTH or any(unicodedata.category(letter) in {"Cc", "Cs"} for letter in code):
        raise TallycamError(f"{text!a} cannot be used as the {what}: write 1 to {MAX_CODE_LENGTH} printable characters")
    return code


def find_course(db: Connection, code: str) -> int:
    course_id = db.scalar(select(courses.c.id).filter_by(code=clean_code(code, "course")))
    if course_id is None:
        known = ", ".join(db.scalars(select(courses.c.code).order_by(courses.c.code).limit(12))) or "none"
        raise TallycamError(f"There is no course {code!r}; `enroll --course` makes one. This site has: {known}.")
    return int(course_id)


def join_course(db: Connection, course_id: int, person_id: int) -> None:
    member = {"course_id": course_id, "person_id": person_id}
    if db.execute(select(memberships).filter_by(**member)).first() is None:
        db.execute(insert(memberships), member)


def roster(db: Connection, course_id: int) -> dict[str, int]:
    """The members' ids, each with its row in `people`."""
    query = select(people.c.code, people.c.id).join(memberships).where(memberships.c.course_id == course_id)
    return {row.code: row.id for row in db.execute(query)}


def link_twins(db: Connection, codes: list[str]) -> None:
    groups = select(people.c.twins).where(people.c.code.in_(codes))
    linked = people.c.code.in_(codes) | people.c.twins.in_(db.scalars(groups).all())
    db.execute(update(people).where(linked).values(twins=secrets.token_hex(8)))


def forget(person: str, *, site: SiteFolder = None) -> None:
    """Erase a person with their consents, faces and marks, from the database's free pages too."""
    with Site(site).writing() as db:
        person_id = db.scalar(select(people.c.id).filter_by(code=clean_code(person)))
        if person_id is None:
            raise TallycamError(f"Nobody has the id {person!r}.")
        remove_templates(db, person_id)
        db.execute(delete(people).filter_by(id=person_id))
