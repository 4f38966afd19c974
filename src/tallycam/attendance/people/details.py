"""People and their details."""

import secrets
from collections.abc import Mapping

from sqlalchemy import Connection, select, update

from tallycam.attendance.lms.history import changes_lms_identity, mark_for_resend
from tallycam.attendance.people.lookup import Person, find_ignoring_case, find_person
from tallycam.attendance.people.places import find_or_add_campus
from tallycam.edits import check_unchanged, describe_change
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_row
from tallycam.store.site import SiteFolder
from tallycam.store.tables import (
    campuses,
    people,
)
from tallycam.text import clean_code, clean_text


def set_person(
    person: str,
    *,
    new_id: str | None = None,
    name: str | None = None,
    email: str | None = None,
    username: str | None = None,
    campus: str | None = None,
    by_hand: str | None = None,
    add: bool = False,
    expected: Mapping[str, str | None] | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> None:
    """Change someone's details, or with `add` make a new person. None leaves a detail as it is, and "" clears it.

    `by_hand` is a standing reason, such as a veil, why they are always listed for marking by hand.
    Nothing is saved unless the details in `expected` still have those values.
    """
    details = {"name": name, "email": email, "username": username, "by_hand": by_hand}
    values: dict[str, object] = {key: clean_text(text, key) for key, text in details.items() if text is not None}
    with changing(site, by) as change:
        if add:
            _check_id_unused(change.db, clean_code(person))
            add_person(change, clean_code(person))
        stored_person = find_person(change.db, person)
        if expected:
            _check_unchanged(change.db, stored_person, expected)
        if new_id is not None and (code := clean_code(new_id)) != stored_person.code:
            _check_id_unused(change.db, code, stored_person.id)
            values["code"] = code
            change.people_with_new_ids.add(stored_person.id)
        old = change.db.execute(select(people).filter_by(id=stored_person.id)).mappings().one()
        for key, value in values.items():
            if value != old[key]:
                change.log("person", describe_change(key, old[key], value), person_id=stored_person.id)
        if changes_lms_identity(old, values):
            mark_for_resend(change.db, [stored_person.id])
        if campus is not None:
            values["campus_id"] = find_or_add_campus(change, campus) if campus else None
            if values["campus_id"] != old["campus_id"]:
                change.log("person", f"campus: {campus or 'none'}", person_id=stored_person.id)
        if values:
            change.db.execute(update(people).filter_by(id=stored_person.id).values(values))


def _check_unchanged(db: Connection, stored_person: Person, expected: Mapping[str, str | None]) -> None:
    details = (*people.c["name", "email", "username", "by_hand"], campuses.c.code.label("campus"))
    query = select(*details, people.c.code.label("new_id")).outerjoin_from(people, campuses)
    check_unchanged(
        stored_person, expected, dict(db.execute(query.where(people.c.id == stored_person.id)).mappings().one())
    )


def _check_id_unused(db: Connection, code: str, own_id: int | None = None) -> None:
    if other_codes := [row.code for row in find_ignoring_case(db, people, code) if row.id != own_id]:
        description = (
            repr(code) if code in other_codes else f"{other_codes[0]!r}, which differs from {code!r} only in case"
        )
        raise TallycamError(
            Message(
                f"Someone already has the id {description}.",
                Hint(
                    cli="If it is the same person, use `person merge`.", web="If it is the same person, merge the two."
                ),
            )
        )


def add_person(change: Change, code: str) -> int:
    person_id = add_row(change.db, people, code=code)
    change.people_with_new_ids.add(person_id)
    change.log("person", "added", person_id=person_id)
    return person_id


def link_twins(db: Connection, codes: list[str]) -> None:
    groups = select(people.c.twins).where(people.c.code.in_(codes))
    in_group = people.c.code.in_(codes) | people.c.twins.in_(db.scalars(groups).all())
    db.execute(update(people).where(in_group).values(twins=secrets.token_hex(8)))
