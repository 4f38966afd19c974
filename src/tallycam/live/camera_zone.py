"""The time zone in which a camera's counts and outages are shown."""

from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select

from tallycam.attendance.policy import read_policy
from tallycam.clock import parse_zone
from tallycam.store.camera_tables import setups


def read_camera_zone(db: Connection, camera: str) -> ZoneInfo:
    """Return the zone of the scene that the camera last counted with, or else the site's zone."""
    drawing = db.scalar(select(setups.c.drawing).filter_by(camera=camera).order_by(setups.c.id.desc()).limit(1))
    if drawing:
        from tallycam.live.counter.setups import (
            CounterDefinition,  # This import loads OpenCV, which reports on other kinds of camera do not need.
        )

        if name := CounterDefinition(**drawing).scene.time_zone:
            return parse_zone(name)
    return read_policy(db).zone
