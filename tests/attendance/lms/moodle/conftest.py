from types import SimpleNamespace

import pytest

import tallycam
from tallycam.attendance.lms.moodle.connection import connect_moodle
from tallycam.attendance.lms.moodle.links import link_moodle
from tallycam.attendance.policy import change_setting
from tests.support.moodle import TOKEN, serving_moodle

NAMES = {"a": "Ada Abara", "b": "Bo Berg", "c": "Cy Cole"}


@pytest.fixture
def moodle():
    with serving_moodle() as served:
        yield served


@pytest.fixture
def linked(register, moodle):
    """Course C has a, b and c, here and in Moodle."""
    change_setting("time-zone", "UTC")
    tallycam.import_roster(register.file("\n".join(["id,name", *map(",".join, NAMES.items())])), course="C")
    course = moodle.add_course("C")
    users = {code: moodle.enrol(course, code, name) for code, name in NAMES.items()}
    activity = moodle.add_activity(course)
    connect_moodle(moodle.address, TOKEN)
    link_moodle("C")
    return SimpleNamespace(course=course, activity=activity, **users)
