"""Locking a door out after repeated failures. The count is on disk, so a restart does not reset it."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, insert, select

from tallycam.live.campus.replica import open_register
from tallycam.live.config import ConfigFile, find_camera
from tallycam.live.config_schema import Camera
from tallycam.store.camera_tables import door_failures
from tallycam.store.changes import changing
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder

_MAX_DOUBLINGS = 3
_FORGIVEN_AFTER = timedelta(hours=1)  # without an attempt, after the end of any lock-out


def locked_until(db: Connection, door: Camera) -> datetime | None:
    failures, last_at = _failures(db, door)
    until = last_at + _penalty(door, failures)
    return until if _penalty(door, failures) and until > now() else None


def count_failure(db: Connection, door: Camera) -> None:
    failures = _failures(db, door)[0]
    clear_failures(db, door)
    db.execute(insert(door_failures).values(camera=door.name, in_a_row=failures + 1, last_at=now()))


def clear_failures(db: Connection, door: Camera) -> None:
    db.execute(delete(door_failures).filter_by(camera=door.name))


def lift_lockout(door: str, file: ConfigFile = None, *, by: str | None = None, site: SiteFolder = None) -> None:
    """Let people try again. This does not unlock the door."""
    camera = find_camera(door, file, site=site)
    with open_register(opened := Site.open(site)).site.writing() as db:
        clear_failures(db, camera)
    with changing(opened, by) as change:
        change.log("door", f"{camera.name}: lock-out lifted")


def _failures(db: Connection, door: Camera) -> tuple[int, datetime]:
    row = db.execute(select(door_failures).filter_by(camera=door.name)).first()
    if row is None or now() > row.last_at + _penalty(door, row.in_a_row) + _FORGIVEN_AFTER:
        return 0, now()
    return row.in_a_row, row.last_at


def _penalty(door: Camera, failures: int) -> timedelta:
    """Each lock-out in a row lasts twice as long as the one before."""
    lockouts, failures_since_lockout = divmod(failures, door.max_failures)
    return timedelta(
        seconds=door.lockout_s * 2 ** min(lockouts - 1, _MAX_DOUBLINGS)
        if lockouts and not failures_since_lockout
        else 0
    )
