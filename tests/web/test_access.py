"""Every route, as a stranger, as a kiosk and as the wrong member of staff; and what no request may do."""

import re
from pathlib import Path

import pytest

import tallycam.web
from tallycam.attendance.reports.lists import change_log
from tallycam.web.access import ANYONE, STUDENTS
from tests.support.routes import ROUTES, visit
from tests.support.students import signed_in_student
from tests.support.web import PASSWORD, ok

OPEN = {"/healthz", "/help/{file:path}", "/sign-in", "/sign-out", "/welcome", "/kiosk", "/my/sign-in", "/my/link"}
# All that a teacher of another course may call. Each shows their own things only.
THEIR_OWN = {"/", "/today", "/courses", "/reports", "/account", "/api/lessons", "/api/courses", "/api/queries"}
THEIR_OWN.add("/api/models/downloads")  # It says nothing about the register.


def test_no_route_lies_outside_an_area(school):
    in_schema = set(ok(school().get("/openapi.json"))["paths"])
    assert in_schema <= {path for _, path, _ in ROUTES}
    assert {path for _, path, _ in ROUTES if path.startswith("/api/")} <= in_schema
    assert {path for _, path, roles in ROUTES if roles == ANYONE} == OPEN
    sources = "".join(path.read_text() for path in Path(tallycam.web.__file__).parent.rglob("*.py"))
    assert len(re.findall(r"^@\w+\.(?:get|post|put|patch|delete)\(", sources, re.MULTILINE)) == len(ROUTES)


@pytest.mark.parametrize("token", [None, "no-such-token"])
def test_a_stranger_gets_nothing(school, token):
    stranger = school(token)
    for method, path, _ in [*ROUTES, ("GET", "/api/unknown", ()), ("GET", "/api", ())]:
        if path not in OPEN:
            answer = visit(stranger, method, path)
            if path.startswith("/api"):
                assert answer.status_code == 401, path
            else:
                assert answer.status_code == 303 and answer.headers["location"].startswith("/sign-in"), path
    assert ok(stranger.get("/healthz")) == {"status": "ok"}


def test_a_student_is_a_stranger_outside_their_own_pages(school):
    student, log = signed_in_student(school, "a"), change_log(last=None).table.rows
    for method, path, roles in ROUTES:
        assert (roles == STUDENTS) == (path not in OPEN and bool(re.match("(/api)?/my", path))), path
        if path not in OPEN and roles != STUDENTS:
            assert visit(student, method, path).status_code == (401 if path.startswith("/api") else 303), path
    assert change_log(last=None).table.rows == log


def test_the_wrong_student_gets_nothing_of_another(school):
    student = signed_in_student(school, "x")
    for method, path, roles in sorted(ROUTES, key=lambda route: route[1].endswith("sign-out")):
        if roles == STUDENTS:
            answer = visit(student, method, path)
            assert answer.status_code != 401 and not re.search(r'Berg|Abara|"C"|<img src="/api', answer.text), path


def test_the_wrong_teacher_gets_nothing_and_changes_nothing(school):
    other, log = school("other"), change_log(last=None).table.rows
    for method, path, _ in ROUTES:
        if path not in OPEN and not path.startswith("/api/me"):
            answer = visit(other, method, path)
            assert answer.status_code == 403 or (method == "GET" and path in THEIR_OWN), (method, path)
            assert not re.search(r'Bo Berg|"C"|course=C\b|lessons/1\b', answer.text), path
    assert change_log(last=None).table.rows == log


def test_the_right_teacher_gets_what_the_wrong_one_was_refused(school):
    teacher = school("teacher")
    for path in ("/lessons/{id}", "/course", "/reports/{name}", "/reports/{name}/rows", "/api/reports/{name}"):
        ok(visit(teacher, "GET", path))
    assert ok(visit(teacher, "GET", "/api/lessons/{id}/faces/{which}")).content == b"crop"


def test_ones_own_course_is_no_way_to_anothers(school):
    other = school("other")
    refused = [
        other.get("/api/lessons/2/faces/seen?person=b"),
        other.get("/api/lessons/2/roll-calls/1/photos"),
        other.delete("/api/lessons/2/roll-calls/1"),
        other.post("/api/lessons/2/roll-calls/1/move", json={"course": "D"}),
        other.post("/api/lessons/2/marks", json={"status": "absent", "people": ["b"]}),
        other.get("/api/reports/student?course=D&person=b"),
        other.get("/api/reports/consents?course=D"),
        other.get("/api/reports/log"),
        other.get("/reports/risk/rows?course="),
        other.get("/api/reports/grid?course=none"),
        school("teacher").post("/api/lessons/1/roll-calls/1/move", json={"course": "D"}),
    ]
    for answer in refused:
        assert answer.status_code in (403, 404) and "Berg" not in answer.text, answer.url


@pytest.mark.parametrize(
    ("who", "allowed"),
    [
        ("kiosk", r"/api/kiosk(/|$)"),
        ("analyst", r"/$|/account|/api/me|(/api)?/(studies|counter|samples|models)"),
        ("registrar", r"(?!(/api)?/(my|stud|counter|camera|settings|kiosk|campuses|rooms)|/api/account)"),
        ("admin", r"(?!/api/kiosk(/|$)|(/api)?/my)"),
    ],
)
def test_a_role_gets_only_its_own(school, who, allowed):
    client = school(who)
    for method, path, _ in ROUTES:
        if path not in OPEN and not re.match(allowed, path):
            assert visit(client, method, path).status_code == 403, (method, path)


@pytest.mark.parametrize(
    "host", ["school.example", "localhost.example", "192.0.2.7", "x@localhost", "localhost/x", "["]
)
def test_a_foreign_host_is_refused(school, host):
    assert school("admin").get("/api/me", headers={"Host": host}).status_code == 400


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000", "LOCALHOST"])
def test_this_machine_is_no_foreign_host(school, host):
    ok(school("admin").get("/api/me", headers={"Host": host}))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_can_only_link_to_a_page(school, headers):
    browser = school()
    credentials = {"name": "teacher", "password": PASSWORD}
    assert browser.post("/sign-in", json=credentials, headers=headers).status_code == 403
    ok(browser.post("/sign-in", json=credentials, headers={"Origin": "http://localhost"}))
    assert browser.delete("/api/lessons/1/roll-calls/1", headers=headers).status_code == 403
    followed = headers | {"Sec-Fetch-Dest": "document"}
    assert browser.get("/api/lessons/1/faces/seen?person=b", headers=followed).status_code == 403
    page = ok(browser.get("/lessons/1", headers=followed))
    assert page.headers["cache-control"] == "no-store"
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_a_body_past_the_limit_is_refused(school):
    json = {"Content-Type": "application/json"}
    assert school().post("/sign-in", content=b" " * (2**20 + 1), headers=json).status_code == 413
    assert school().post("/sign-in", content=iter([b" " * 2**19] * 3), headers=json).status_code == 413
    announced = {"Content-Length": str(2**30)}
    assert school("teacher").post("/api/lessons/1/roll", content=b"", headers=announced).status_code == 413


def test_nothing_is_loaded_from_elsewhere():
    for path in Path(tallycam.web.__file__).parent.rglob("*"):
        if path.suffix in (".html", ".js", ".css"):
            assert not re.findall(r"""["'(](?:https?:)?//(?!www\.w3\.org/2000/svg)\w""", path.read_text()), path
