"""When access or consent last changed. By this a restore tells which copy of a register has the last word on them."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, func, select

from tallycam.store.rows import now, read_fact, write_fact
from tallycam.store.tables import log

# Those of the log that may take something away.
ACCESS_ACTIONS = frozenset({"account", "box", "consent", "faces", "kiosk", "person", "setting"})
TICK = timedelta(microseconds=1)
_FACT, _COURSES_FACT = "access_changed_at", "courses_set_at"


def read_access_stamp(db: Connection) -> str | None:
    """Quick enough for every request. None in a register that has had no change since an earlier version wrote it."""
    noted: str | None = read_fact(db, _FACT)
    return noted


def read_last_access_change(db: Connection) -> datetime:
    if noted := read_access_stamp(db):
        return datetime.fromisoformat(noted)
    return db.scalar(select(func.max(log.c.at)).where(log.c.action.in_(ACCESS_ACTIONS))) or datetime.fromtimestamp(
        0, UTC
    )


def record_access_change(db: Connection, at: datetime | None = None) -> None:
    """By default now, but always later than the one before, even if the clock has been set back."""
    if at is None:
        noted = read_access_stamp(db)
        at = max(now(), datetime.fromisoformat(noted) + 2 * TICK) if noted else now()
    write_fact(db, _FACT, at.isoformat())


def read_courses_set_at(db: Connection) -> dict[str, str]:
    """When each account was last given its role and courses, by its name."""
    return dict(read_fact(db, _COURSES_FACT) or {})


def record_courses_set(db: Connection, name: str) -> None:
    """By this a restore tells a course that was taken from a teacher from one that was renamed or deleted."""
    write_fact(db, _COURSES_FACT, read_courses_set_at(db) | {name: now().isoformat()})
