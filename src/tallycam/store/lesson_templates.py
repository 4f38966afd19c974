"""Templates that roll calls have added to people's portraits. They have a table of their own, which no door reads."""

import itertools
from collections.abc import Mapping
from datetime import datetime

import numpy as np
from sqlalchemy import Connection, delete, select

from tallycam.boxes import Floats
from tallycam.store.erasure import consent_in_force
from tallycam.store.lesson_template_retention import IN_USE
from tallycam.store.rows import add_rows
from tallycam.store.tables import consents, lesson_templates, memberships, people
from tallycam.store.templates import seal_template
from tallycam.store.vault import Vault


def load_lesson_templates(db: Connection, vault: Vault, course_id: int | None) -> dict[str, Floats]:
    """Return templates by person's id, for everyone or for those who have ever been on a course."""
    query = select(people.c.code, lesson_templates.c.sealed).join_from(people, lesson_templates).join(consents)
    query = query.where(IN_USE, consent_in_force(), consents.c.learning, people.c.twins.is_(None))
    if course_id is not None:
        query = query.where(people.c.id.in_(select(memberships.c.person_id).filter_by(course_id=course_id)))
    return {
        code: np.array([np.frombuffer(vault.open(row.sealed, "template"), "<f4") for row in rows])
        for code, rows in itertools.groupby(db.execute(query.order_by(people.c.code)), lambda row: row.code)
    }


def read_lesson_templates(db: Connection, vault: Vault, person_id: int) -> dict[int, bytes]:
    """Return templates by roll call, as little-endian 32-bit floats.

    Those in review may be someone else's, so are omitted.
    """
    query = select(lesson_templates).filter_by(person_id=person_id).where(IN_USE)
    return {row.roll_call_id: vault.open(row.sealed, "template") for row in db.execute(query)}


def add_lesson_templates(
    db: Connection, vault: Vault, roll_call_id: int, new_templates: Mapping[int, Floats], waits_until: datetime | None
) -> None:
    """Add templates for the people whose consent allows it. With `waits_until`, they are unused until a review."""
    consenting = select(consents.c.person_id).where(
        consents.c.person_id.in_(new_templates), consent_in_force(), consents.c.learning
    )
    person_ids = db.scalars(consenting).all()
    statement = delete(lesson_templates).filter_by(roll_call_id=roll_call_id)
    db.execute(statement.where(lesson_templates.c.person_id.in_(person_ids)))
    columns = {"roll_call_id": roll_call_id, "waits_until": waits_until}
    rows = [
        columns | {"person_id": person, "sealed": seal_template(vault, new_templates[person])} for person in person_ids
    ]
    add_rows(db, lesson_templates, rows)
