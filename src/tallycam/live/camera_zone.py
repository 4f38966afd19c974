"""The clock on which a camera's counts and outages are shown, wherever they are shown."""

from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select

from tallycam.attendance.policy import read_policy
from tallycam.clock import parse_zone
from tallycam.store.camera_tables import setups


def read_camera_zone(db: Connection, camera: str) -> ZoneInfo:
    """That of the scene by which it last counted, or else the site's."""
    drawing = db.scalar(select(setups.c.drawing).filter_by(camera=camera).order_by(setups.c.id.desc()).limit(1))
    if drawing:
        from tallycam.live.counter.setups import (
            CounterDefinition,  # It loads OpenCV, which other cameras' reports do without.
        )

        if name := CounterDefinition(**drawing).scene.time_zone:
            return parse_zone(name)
    return read_policy(db).zone
