"""Which templates from lessons are retained. Manual marking calls this, so it imports no face code."""

from collections.abc import Collection

from sqlalchemy import Connection, Exists, Table, delete, exists, func, select, tuple_, update

from tallycam.store.tables import findings, lesson_templates, marks, roll_calls

IN_USE = lesson_templates.c.waits_until.is_(None)


def sync_templates_with_marks(db: Connection, lesson_id: int, attended: Collection[str]) -> list[int]:
    """Delete a lesson's templates that its marks no longer support.

    Returns the people whose templates were confirmed.
    """
    in_lesson = lesson_templates.c.roll_call_id.in_(select(roll_calls.c.id).filter_by(lesson_id=lesson_id))
    mark = exists().where(marks.c.lesson_id == lesson_id, marks.c.person_id == lesson_templates.c.person_id)
    is_confident = _same_row(findings).where(findings.c.outcome == "present") & mark.where(marks.c.status.in_(attended))
    confirmed = _same_row(marks).where(marks.c.settled, marks.c.status.in_(attended))
    waiting = ~IN_USE & _same_row(marks).where(marks.c.queued)
    db.execute(delete(lesson_templates).where(in_lesson, ~((IN_USE & is_confident) | confirmed | waiting)))
    confirming = update(lesson_templates).where(in_lesson, ~IN_USE, confirmed).values(waits_until=None)
    return list(db.scalars(confirming.returning(lesson_templates.c.person_id)))


def _same_row(table: Table) -> Exists:
    return exists().where(*(table.c[name] == lesson_templates.c[name] for name in ("roll_call_id", "person_id")))


def trim_lesson_templates(db: Connection, limit: int, person_ids: Collection[int] | None = None) -> None:
    """Keep only the newest templates of these people, or of everyone. A limit of 0 also deletes those in review."""
    key = lesson_templates.c["roll_call_id", "person_id"]
    age = func.row_number().over(partition_by=key.person_id, order_by=key.roll_call_id.desc()).label("age")
    query = select(*key, age).where(*([IN_USE] if limit else []))
    ranked = (query if person_ids is None else query.where(key.person_id.in_(person_ids))).subquery()
    older = select(ranked.c.roll_call_id, ranked.c.person_id).where(ranked.c.age > limit)
    db.execute(delete(lesson_templates).where(tuple_(*key).in_(older)))
