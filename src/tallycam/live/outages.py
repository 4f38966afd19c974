"""Recording the periods in which a camera gave no pictures."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from tallycam.store.camera_tables import heartbeats, outages
from tallycam.store.rows import add_row, add_rows, now

NOT_WATCHED = "It was not being watched."


def begin_outage(db: Connection, camera: str, at: datetime, reason: str) -> None:
    """Start an outage. An open one keeps its start and its reason, unless `watch` starts or stops during it."""
    current = db.scalar(select(outages.c.reason).filter_by(camera=camera, ended_at=None))
    if current is None or (current == NOT_WATCHED) != (reason == NOT_WATCHED):
        end_outage(db, camera, at)
        add_row(db, outages, camera=camera, started_at=at, reason=reason)


def end_outage(db: Connection, camera: str, at: datetime) -> None:
    db.execute(update(outages).filter_by(camera=camera, ended_at=None).values(ended_at=at))


def write_heartbeats(db: Connection, cameras: Collection[str]) -> None:
    db.execute(delete(heartbeats).where(heartbeats.c.camera.in_(cameras)))
    add_rows(db, heartbeats, [{"camera": camera, "at": now()} for camera in cameras])


def resume_watching(db: Connection, camera: str) -> None:
    """Record an outage from the camera's last known activity, because a `watch` that was killed could not."""
    if last_at := db.scalar(select(heartbeats.c.at).filter_by(camera=camera)):
        newest = select(outages.c.started_at, outages.c.ended_at).filter_by(camera=camera).order_by(outages.c.id.desc())
        begin_outage(db, camera, max([last_at, *filter(None, db.execute(newest).first() or ())]), NOT_WATCHED)
    write_heartbeats(db, [camera])
