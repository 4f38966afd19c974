"""Attendance and traffic counts from an ordinary camera and an ordinary CPU."""

import importlib
from typing import TYPE_CHECKING

from tallycam.errors import FileError, MissingAssetError, MissingMethodError, TallycamError

if TYPE_CHECKING:
    from tallycam.attendance.enrolment import Enrolment, enroll
    from tallycam.attendance.face_checks import challenge, liveness, verify
    from tallycam.attendance.people import forget
    from tallycam.attendance.register import sheet
    from tallycam.attendance.roll import roll
    from tallycam.attendance.roll_call import Roll
    from tallycam.attendance.site_methods import reembed
    from tallycam.nets.assets import pull
    from tallycam.traffic.counting import Count, count
    from tallycam.traffic.scene import Line
    from tallycam.traffic.track_files import track, track_detections

# Each name is imported on first use, so that a program pays only for the libraries that it needs.
_HOMES = {
    "attendance.enrolment": ("Enrolment", "enroll"),
    "attendance.face_checks": ("challenge", "liveness", "verify"),
    "attendance.people": ("forget",),
    "attendance.register": ("sheet",),
    "attendance.roll": ("roll",),
    "attendance.roll_call": ("Roll",),
    "attendance.site_methods": ("reembed",),
    "nets.assets": ("pull",),
    "traffic.counting": ("Count", "count"),
    "traffic.scene": ("Line",),
    "traffic.track_files": ("track", "track_detections"),
}

__all__ = [
    "Count", "Enrolment", "FileError", "Line", "MissingAssetError", "MissingMethodError", "Roll", "TallycamError",
    "challenge", "count", "enroll", "forget", "liveness", "pull", "reembed", "roll", "sheet", "track",
    "track_detections", "verify",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"tallycam.{module}"), name)
    raise AttributeError(f"module 'tallycam' has no attribute {name!r}")
