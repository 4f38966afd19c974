"""Students' browsers, and the code on a teacher's screen."""

import cv2
import numpy as np
from fastapi.testclient import TestClient

from tallycam.attendance.students.links import issue_student_links
from tests.support.web import lesson_now, ok


def link_secret(person, **options):
    return issue_student_links(person, address="http://localhost", **options).links[0].url.partition("#")[2]


def signed_in_student(school, person, browser=None, address="10.0.0.1"):
    browser = browser or TestClient(school.app, "http://localhost", follow_redirects=False, client=(address, 50000))
    ok(browser.post("/my/link", json={"secret": link_secret(person)}))
    return browser


def start_check_in(school, minutes_ago=1, course="C"):
    """Returns the API's path for a lesson that is on now."""
    api = f"/api/lessons/{lesson_now(course, minutes_ago=minutes_ago).id}"
    ok(school("admin").post(f"{api}/check-in"))
    return api


def send_code(school, api, student):
    return student.post("/api/my/check-in", json={"code": ok(school("admin").get(f"{api}/check-in"))["code"]})


def decode_qr(png):
    return cv2.QRCodeDetectorAruco().detectAndDecode(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE))[
        0
    ]


def ask(student, text="I was at the back", lesson=1):
    return student.post(f"/api/my/lessons/{lesson}/queries", json={"text": text})


def signs_in(school, secret):
    return school().post("/my/link", json={"secret": secret}).status_code == 200


def is_signed_in(student):
    return student.get("/api/my").status_code == 200
