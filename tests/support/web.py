"""A school's accounts, and shortcuts for talking to the web app."""

import time
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
from fastapi.testclient import TestClient

from tallycam.attendance.schedule.lessons import add_lesson

PASSWORD = "a few plain words"
STAFF = {
    "admin": ("admin", []),
    "registrar": ("registrar", []),
    "teacher": ("teacher", ["C"]),
    "other": ("teacher", ["D"]),
    "analyst": ("analyst", []),
}


class School:
    """`school("teacher")` is a client with that account's token, and `school()` a stranger's."""

    def __init__(self, app, secrets, running):
        self.app, self.site, self.secrets, self._running = app, app.state.site, secrets, running

    def __call__(self, who=None):
        headers = {"Authorization": f"Bearer {self.secrets.get(who, who)}"} if who else {}
        return TestClient(self.app, "http://localhost", headers=headers, follow_redirects=False)

    def start_workers(self):
        self._running.enter_context(self())


def lesson_now(course="C", room="A1", minutes_ago=1):
    return add_lesson(course, datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=minutes_ago), room=room)


def jpeg(pixels):
    return cv2.imencode(".jpg", np.ascontiguousarray(pixels))[1].tobytes()


def ok(response):
    assert response.status_code == 200, response.text
    return response.json() if response.headers["content-type"] == "application/json" else response


def eventually(check, within_s=90):
    deadline = time.monotonic() + within_s
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found
