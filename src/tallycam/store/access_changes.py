"""When access or consent last changed. A restore uses this to tell which copy of a register is more recent."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, func, select

from tallycam.store.rows import now, read_fact, write_fact
from tallycam.store.tables import log

STUDENT_ACCESS = "student access"
# These actions in the log may revoke access or consent.
ACCESS_ACTIONS = frozenset({"account", "box", "consent", "faces", "kiosk", "person", "setting", STUDENT_ACCESS})
TICK = timedelta(microseconds=1)
_FACT, _COURSES_FACT = "access_changed_at", "courses_set_at"


def read_access_stamp(db: Connection) -> str | None:
    """Return the stored time of the last change, or None if none is stored. This is fast enough for every request."""
    stamp: str | None = read_fact(db, _FACT)
    return stamp


def read_last_access_change(db: Connection) -> datetime:
    if stamp := read_access_stamp(db):
        return datetime.fromisoformat(stamp)
    return db.scalar(select(func.max(log.c.at)).where(log.c.action.in_(ACCESS_ACTIONS))) or datetime.fromtimestamp(
        0, UTC
    )


def record_access_change(db: Connection, at: datetime | None = None) -> None:
    """Record the time of a change. The default is now, but later than the last change even if the clock went back."""
    if at is None:
        stamp = read_access_stamp(db)
        at = max(now(), datetime.fromisoformat(stamp) + 2 * TICK) if stamp else now()
    write_fact(db, _FACT, at.isoformat())


def read_courses_set_at(db: Connection) -> dict[str, str]:
    """Return when each account was last given its role and courses, keyed by its name."""
    return dict(read_fact(db, _COURSES_FACT) or {})


def record_courses_set(db: Connection, name: str) -> None:
    """A restore uses this time to tell a course that was taken from a teacher from one that was renamed or deleted."""
    write_fact(db, _COURSES_FACT, read_courses_set_at(db) | {name: now().isoformat()})
