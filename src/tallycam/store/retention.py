"""Erasing the marks of lessons before a day, with everything that hangs on them. The lessons themselves stay."""

from collections.abc import Collection
from datetime import UTC, date

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, func, or_, select, update

from tallycam.clock import to_zone
from tallycam.errors import TallycamError
from tallycam.store.erasure import request_scrub
from tallycam.store.leave_tables import leaves
from tallycam.store.rows import add_rows, in_chunks, now, read_fact, write_fact
from tallycam.store.schema import all_tables
from tallycam.store.tables import findings, lessons, log, merges, roll_calls, tombstones

OLD_MARKS = "old marks"  # Such a tombstone's tag is the first day whose marks were kept.
RETENTION = "retention"  # This fact holds the period in days, while one is set.
_ERASED_BEFORE = "marks_erased_before"


def read_erased_before(db: Connection) -> date | None:
    """Return the day before which marks have been erased, if any have."""
    day = read_fact(db, _ERASED_BEFORE)
    return date.fromisoformat(day) if day else None


def check_not_erased(db: Connection, day: date) -> None:
    if read_fact(db, RETENTION) and (first_kept := read_erased_before(db)) and day < first_kept:
        raise TallycamError(f"Marks from before {first_kept} are no longer kept. Start on that day or later.")


def _lesson_tables() -> list[Table]:
    """Return the tables that say something about a person at a lesson. Findings and pictures go with roll calls."""
    return [*(table for table in all_tables() if {"lesson_id", "person_id"} <= set(table.c.keys())), roll_calls]


def is_old_lesson(first_kept: date) -> ColumnElement[bool]:
    """For a query of lessons: it is earlier, and has something to erase."""
    likeliest_first = sorted(_lesson_tables(), key=lambda table: table is not roll_calls)
    has_rows = (exists().where(table.c.lesson_id == lessons.c.id) for table in likeliest_first)
    return (lessons.c.day < first_kept) & or_(*has_rows)


def find_old_lessons(db: Connection, first_kept: date) -> list[int]:
    return list(db.scalars(select(lessons.c.id).where(is_old_lesson(first_kept)).order_by(lessons.c.id)))


def erase_lesson_marks(db: Connection, lesson_ids: Collection[int]) -> None:
    for table in _lesson_tables():
        db.execute(delete(table).where(table.c.lesson_id.in_(lesson_ids)))


def is_old_log_entry(first_kept: date) -> ColumnElement[bool]:
    """An entry names its lesson by a label that starts with the day."""
    about_lesson = log.c.person_id.is_not(None) & (log.c.lesson < first_kept.isoformat())
    return about_lesson | ((log.c.action == "leave") & (log.c.at < to_zone(first_kept, UTC)))


def begin_erasure(db: Connection, first_kept: date) -> None:
    """Leave goes first, or else it would excuse the emptied lessons again."""
    db.execute(delete(leaves).where(leaves.c.last_day < first_kept))
    db.execute(update(leaves).where(leaves.c.first_day < first_kept).values(first_day=first_kept))
    _trim_merge_records(db, first_kept)
    write_fact(db, _ERASED_BEFORE, max(first_kept, read_erased_before(db) or first_kept).isoformat())
    add_rows(db, tombstones, [{"tag": first_kept.isoformat(), "why": OLD_MARKS, "at": now()}])
    request_scrub(db)


def _trim_merge_records(db: Connection, first_kept: date) -> None:
    """What undoing a merge needs includes copies of both people's marks and findings."""
    if not db.scalar(select(func.count()).select_from(merges)):
        return
    kept_lessons = select(lessons.c.id).where(lessons.c.day >= first_kept)
    kept = {
        "lesson_id": set(db.scalars(kept_lessons)),
        "roll_call_id": set(db.scalars(select(roll_calls.c.id).where(roll_calls.c.lesson_id.in_(kept_lessons)))),
    }
    for merge_id, record in db.execute(select(*merges.c["id", "record"])).all():
        trimmed_count = 0
        for rows_by_table in (record["duplicate"]["rows"], record["kept"]["rows"]):
            for name, rows in rows_by_table.items():
                key = "roll_call_id" if name == findings.name else "lesson_id"
                rows_by_table[name] = [row for row in rows if key not in row or row[key] in kept[key]]
                trimmed_count += len(rows) - len(rows_by_table[name])
        if trimmed_count:
            db.execute(update(merges).filter_by(id=merge_id).values(record=record))


def erase_marks_at_once(db: Connection, first_kept: date) -> None:
    """Do it all in one transaction, in a register that nobody else is using."""
    begin_erasure(db, first_kept)
    for chunk in in_chunks(find_old_lessons(db, first_kept)):
        erase_lesson_marks(db, chunk)
    db.execute(delete(log).where(is_old_log_entry(first_kept)))
