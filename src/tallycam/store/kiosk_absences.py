"""People who have not checked in at a kiosk are marked absent when their lesson ends, not before."""

from sqlalchemy import ColumnElement, Connection, exists, select, update

from tallycam.store.expected import describe_lesson
from tallycam.store.rows import add_rows, now
from tallycam.store.tables import lessons, log, marks


def _due() -> ColumnElement[bool]:
    return marks.c.absent_at_end & exists().where(lessons.c.id == marks.c.lesson_id, lessons.c.ends_at <= now())


def are_due(db: Connection) -> bool:
    return db.scalar(select(marks.c.lesson_id).where(_due()).limit(1)) is not None


def record_due(db: Connection) -> None:
    on_leave = update(marks).where(_due(), marks.c.without_leave.is_not(None))
    db.execute(on_leave.values(without_leave="absent", absent_at_end=False))
    absent = update(marks).where(_due()).values(status="absent", absent_at_end=False)
    entry = {"at": now(), "actor": "tallycam", "action": "mark", "detail": "by hand -> absent (did not check in)"}
    rows = db.execute(absent.returning(marks.c.lesson_id, marks.c.person_id)).all()
    for lesson in db.execute(select(lessons).where(lessons.c.id.in_({row.lesson_id for row in rows}))).all():
        about = entry | describe_lesson(lesson)
        add_rows(db, log, [about | {"person_id": row.person_id} for row in rows if row.lesson_id == lesson.id])
