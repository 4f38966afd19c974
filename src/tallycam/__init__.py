"""Attendance and traffic counts from an ordinary camera and an ordinary CPU."""

import importlib
from typing import TYPE_CHECKING

from tallycam.errors import FileError, MissingAssetError, MissingMethodError, TallycamError

if TYPE_CHECKING:
    from tallycam.attendance.check_in import check_in
    from tallycam.attendance.clock import Period
    from tallycam.attendance.consent import Consent, withdraw_consent
    from tallycam.attendance.corrections import mark
    from tallycam.attendance.enrolment import Enrolment, enroll
    from tallycam.attendance.face_checks import challenge, liveness, verify
    from tallycam.attendance.lms import export_canvas, export_moodle
    from tallycam.attendance.reports.course import term_grid
    from tallycam.attendance.reports.risk import at_risk
    from tallycam.attendance.roll import roll
    from tallycam.attendance.roll_call import Roll
    from tallycam.attendance.rosters.importing import import_roster
    from tallycam.attendance.sheets import sheet
    from tallycam.attendance.site_methods import reembed
    from tallycam.attendance.timetable import import_timetable
    from tallycam.lab.capturing import capture
    from tallycam.lab.clustering import cluster
    from tallycam.lab.compare.budget import Prices
    from tallycam.lab.compare.comparison import compare
    from tallycam.lab.gender import predict_gender, train_gender
    from tallycam.lab.labelled_boxes import train_rcnn
    from tallycam.lab.photo_faces import find_faces
    from tallycam.learn.classifiers import Recipe
    from tallycam.live.forgetting import forget
    from tallycam.nets.assets import pull
    from tallycam.traffic.correcting import Corrections
    from tallycam.traffic.counting import count
    from tallycam.traffic.results import Count
    from tallycam.traffic.scene import Line
    from tallycam.traffic.track_files import track, track_detections

# Each name is imported on first use, so that a program pays only for the libraries that it needs.
_HOMES = {
    "attendance.check_in": ("check_in",),
    "attendance.clock": ("Period",),
    "attendance.consent": ("Consent", "withdraw_consent"),
    "attendance.corrections": ("mark",),
    "attendance.enrolment": ("Enrolment", "enroll"),
    "attendance.face_checks": ("challenge", "liveness", "verify"),
    "attendance.lms": ("export_canvas", "export_moodle"),
    "attendance.reports.course": ("term_grid",),
    "attendance.reports.risk": ("at_risk",),
    "attendance.roll": ("roll",),
    "attendance.roll_call": ("Roll",),
    "attendance.rosters.importing": ("import_roster",),
    "attendance.sheets": ("sheet",),
    "attendance.site_methods": ("reembed",),
    "attendance.timetable": ("import_timetable",),
    "lab.capturing": ("capture",),
    "lab.clustering": ("cluster",),
    "lab.compare.budget": ("Prices",),
    "lab.compare.comparison": ("compare",),
    "lab.gender": ("predict_gender", "train_gender"),
    "lab.labelled_boxes": ("train_rcnn",),
    "lab.photo_faces": ("find_faces",),
    "learn.classifiers": ("Recipe",),
    "live.forgetting": ("forget",),
    "nets.assets": ("pull",),
    "traffic.correcting": ("Corrections",),
    "traffic.counting": ("count",),
    "traffic.results": ("Count",),
    "traffic.scene": ("Line",),
    "traffic.track_files": ("track", "track_detections"),
}

__all__ = [
    "Consent", "Corrections", "Count", "Enrolment", "FileError", "Line", "MissingAssetError", "MissingMethodError",
    "Period", "Prices", "Recipe", "Roll", "TallycamError", "at_risk", "capture", "challenge", "check_in", "cluster",
    "compare", "count", "enroll", "export_canvas", "export_moodle", "find_faces", "forget", "import_roster",
    "import_timetable", "liveness", "mark", "predict_gender", "pull", "reembed", "roll", "sheet", "term_grid",
    "track", "track_detections", "train_gender", "train_rcnn", "verify", "withdraw_consent",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"tallycam.{module}"), name)
    raise AttributeError(f"module 'tallycam' has no attribute {name!r}")
