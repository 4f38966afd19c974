"""The web app's routes, for `benchmarks.scale`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi.testclient import TestClient

from benchmarks.scale_commands import PAST_MARKS, Timing, roll_in_review
from benchmarks.university import FIRST_LESSON, PASSWORD
from tallycam.admin.campus_boxes import set_box
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.live.sightings import DoorAttempt
from tallycam.media.photo import read_photo
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.templates import encode_jpeg
from tallycam.web.app import ROUTERS, create_app
from tests.support.datasets import classes, data_folder
from tests.support.smtp import smtp_server

_called: set[tuple[str, str]] = set()
_WAIT_FOR_A_CAMERA = {"/api/cameras/test", "/api/camera/test", "/api/camera/preview"}
_DAY = FIRST_LESSON.date()
_VIDEOS = 3

# A star marks a job that is itself ten times as large on the larger site. Lesson 1 is SMALL's, and 2 is HUGE's.
_GET_URLS = f"""
  / /healthz /sign-in /kiosk /account /api/me /api/me/tokens /roster /enrol /reports /reports/risk /settings
  /today /today?day={_DAY}&q=small /api/lessons?day={_DAY}&q=small /lessons/1 /api/lessons/1
* /today?day={_DAY} /api/lessons?day={_DAY} /lessons/2 /api/lessons/2
  /api/lessons/1/faces/portrait?person=s0101 /courses /courses?q=small /course?course=SMALL
  /api/course/lessons?course=SMALL /people /people?q=s0101 /api/people?q=fam&limit=20
* /api/courses /course?course=HUGE /course?course=LONG /api/course/lessons?course=LONG /api/people /person?id=busy
  /person?id=s0101 /api/person?id=s0101 /api/person/portrait?id=s0101 /consent-form?course=SMALL
  /reports/grid/rows?course=SMALL /reports/risk/rows?course=SMALL /reports/campuses/rows?course=SMALL
  /reports/student/rows?person=s0101 /reports/sheet/rows?course=SMALL&at={_DAY} /reports/roster/rows?course=SMALL
  /reports/roll-calls/rows?course=SMALL /reports/consents/rows?person=s0101 /reports/log/rows
* /reports/grid/rows?course=HUGE /reports/grid/rows?course=LONG /reports/risk/rows /reports/campuses/rows
* /reports/roster/rows /reports/roll-calls/rows /reports/consents/rows /api/reports/risk /api/reports/risk?format=xlsx
* /api/reports/grid?course=HUGE&format=csv /api/accounts
  /api/kiosks /api/settings /cameras /cameras/new /api/cameras /api/counters /counter?name=Gate /counter/rows?name=Gate
  /api/counter?name=Gate
  /settings/mail /api/settings/mail /course/catch-up?course=SMALL /api/course/thresholds?course=SMALL
"""


class _Caller:
    """`call("POST /path", ...)` times one request, as an admin."""

    def __init__(self, client: TestClient, timing: Timing) -> None:
        self.client, self._timing = client, timing

    def __call__(self, request: str, json: object = None, *, grows: bool = False, note: str = "", **more: Any) -> Any:
        method, url = request.split()
        job_name = f"{method} {url.format_map(dict.fromkeys(more.get('values', ()), '…'))} {note}".strip()
        url = url.format_map(more.pop("values", {}))
        with self._timing(job_name, grows):
            response = self.client.request(method, url, json=json, **more)
        assert response.status_code < 400, (request, response.text)
        _called.add((method, url.partition("?")[0]))
        return response.json() if response.headers.get("content-type") == "application/json" else response


@contextmanager
def serving(folder: Path, timing: Timing) -> Iterator[_Caller]:
    with TestClient(create_app(Site(folder / "site")), "http://localhost", follow_redirects=False) as client:
        call = _Caller(client, timing)
        client.get("/healthz")
        call("POST /sign-in", {"name": "admin", "password": PASSWORD})
        yield call


def register(folder: Path, times: int, timing: Timing) -> None:
    with serving(folder, timing) as call:
        call("POST /api/cameras", {"name": "Lab", "role": "door", "source": "usb:0", "allow": ["s0101"]})
        for line in _GET_URLS.strip("\n").splitlines():
            for url in line[2:].split():
                call(f"GET {url}", grows=line.startswith("*"))
        _teaching(call, Site(folder / "site"))
        _students(call, Site(folder / "site"))
        _groups(call)
        _kiosk(call)
        _box(call, Site(folder / "site"))
        _registry(call, folder)
        _leave_and_erasure(call)
        _administration(call)


def _teaching(call: _Caller, site: Site) -> None:
    number, face, person_in_review = roll_in_review(site)
    call_id, room = {"values": {"call": number}}, {"files": ("room.jpg", classes()[0].room.read_bytes())}
    call("GET /api/lessons/1/roll-calls/{call}/photos", **call_id)
    call(
        "POST /api/lessons/1/roll-calls/{call}/strangers",
        {"face": face, "person": "guest", "consent": "form"},
        grows=True,
        **call_id,
    )
    call("POST /api/lessons/1/reviews", {"person": person_in_review, "status": "absent"})
    call("POST /api/lessons/1/marks", {"status": "late", "people": ["s0101"]})
    call("POST /api/lessons/2/marks", {"status": "late", "people": ["0000010"]}, grows=True)
    call("POST /api/lessons/1/roll-calls/{call}/move", {"course": "SMALL", "at": "2022-02-21T09:05"}, **call_id)
    call("POST /api/lessons/1/roll", files=room)
    call("POST /api/course/roll?course=SMALL", files=room, data={"at": "2022-02-14T09:05"})
    call("POST /api/course/rolls?course=SMALL", files={"files": ("20220214_091000.jpg", room["files"][1])})
    call("POST /api/course/mark-sheet?course=SMALL", files={"file": ("marks.csv", PAST_MARKS)}, data={"dry_run": True})
    call("PUT /api/course/thresholds?course=SMALL", {"risk_run": 2})
    call("POST /api/course/exports/moodle?course=SMALL", {})
    call("POST /api/course/exports/canvas?course=HUGE", {}, grows=True)
    call("DELETE /api/lessons/1/roll-calls/1")
    call("PUT /api/lessons/1/cancelled", {"cancelled": True})
    call("POST /api/course/lessons?course=SMALL", {"at": "now"})
    weekly = {"days": ["mon"], "starts": "09:00", "first_day": "2029-02-01", "last_day": "2029-06-01"}
    call("POST /api/course/weekly?course=SMALL", weekly)


def _students(call: _Caller, site: Site) -> None:
    call("POST /api/course/student-links?course=SMALL", {})
    call("POST /api/course/student-links?course=HUGE", {}, grows=True)
    call("POST /api/person/student-slip?id=s0102", {})
    call("POST /my/sign-in", {"who": "s0102"})
    for person, course in (("s0102", "SMALL"), ("0000010", "HUGE"), ("busy", None)):
        about: dict[str, Any] = {"note": f"as {person}", "grows": course != "SMALL"}
        link = call(f"POST /api/person/student-link?id={person}", {})["secret"]
        call("POST /my/link", {"secret": link.partition("#")[2]}, note=about["note"])
        call("GET /my", **about)
        latest_mark = call("GET /api/my", **about)["marks"][0]
        call("POST /api/my/lessons/{lesson_id}/queries", {"text": "I was there."}, values=latest_mark, **about)
        if course:
            lesson = {"values": {"id": add_lesson(course, now() - timedelta(minutes=2), site=site).id}, **about}
            call("POST /api/lessons/{id}/check-in", **lesson)
            call("GET /lessons/{id}/check-in", **lesson)
            call("POST /api/my/check-in", {"code": call("GET /api/lessons/{id}/check-in", **lesson)["code"]}, **about)
            call("POST /api/lessons/{id}/check-in/on-time", **lesson)
            call("GET /api/lessons/{id}/check-in/doubts", **lesson)
    for url in ("/my/sign-in", "/my/link", "/my/check-in", "/today"):
        call(f"GET {url}", note="with queries" * (url == "/today"))
    call("POST /api/lessons/{lesson_id}/queries/{number}", {"status": "late"}, values=call("GET /api/queries")[0])
    call("POST /api/person/consent?id=busy", {"consent": "form"})
    call("DELETE /api/my/consent", grows=True)
    call("POST /api/my/sign-out", {})
    call("DELETE /api/person/student-access?id=s0102")


def _groups(call: _Caller) -> None:
    for course, grows in (("SMALL", False), ("HUGE", True)):
        url = f"/api/course/groups?course={course}"
        students = [mark["id"] for mark in call.client.get(f"/api/lessons/{1 + grows}").json()["marks"]]
        for name, members in (("Lab A", students[::2]), ("Lab B", students[1::2]), ("Spare", [])):
            call(f"POST {url}", {"group": name, "people": members}, grows=grows, note=name)
        rows = b"Day,Start,End,Group\nMon,07:00,08:00,Lab A\nTue,07:00,08:00,Lab B\n"
        term = {"course": course, "first_day": "2021-09-06", "last_day": "2021-12-17"}
        call("POST /api/timetable", files={"file": ("labs.csv", rows)}, data=term, note=f"{course} labs.csv")
        lessons = call.client.get(f"/api/course/lessons?course={course}").json()
        lesson: dict[str, Any] = {
            "values": next(row for row in lessons if row["group"]),
            "grows": grows,
            "note": course,
        }
        for request in ("POST /api/lessons/{id}/visitors", "POST /api/lessons/{id}/visits"):
            call(request, {"person": students[1]}, **lesson)
        call("POST /api/lessons/{id}/visitors", {"person": students[3]}, **lesson)
        for request in ("GET /lessons/{id}", "GET /api/lessons/{id}/visits"):
            call(request, **lesson)
        call(f"GET /course/groups?course={course}", grows=grows)
        call(f"GET {url}", grows=grows)
        call(f"DELETE /api/lessons/{{id}}/visits?person={students[1]}", **lesson)
        call(f"POST {url}", {"group": "Lab B", "people": students[:1], "out_of": "Lab A"}, grows=grows, note="move")
        call(
            f"POST /api/course/groups/removals?course={course}", {"group": "Lab B", "people": students[:1]}, grows=grows
        )
        call(f"PATCH {url}&group=Spare", {"name": "Unused"})
        call(f"DELETE {url}&group=Unused")


def _kiosk(call: _Caller) -> None:
    secret = call("POST /api/kiosks", {"label": "Hall", "course": "SMALL"})["secret"].partition("#")[2]
    token, jpeg = {"Authorization": f"Bearer {secret}"}, {"Content-Type": "image/jpeg"}
    frame = encode_jpeg(read_photo(data_folder() / "yale/subject03.normal").frame.pixels, 80)
    call("POST /api/enrolments/advice", content=frame, headers=jpeg)
    call("GET /api/kiosk", headers=token)
    call("GET /api/kiosk/door", headers=token)
    call("POST /api/kiosk/attempt", {}, headers=token)
    call("POST /api/kiosk/frame", content=frame, headers=token | jpeg)
    call("DELETE /api/kiosks/{id}", values=call.client.get("/api/kiosks").json()[0])


def _box(call: _Caller, site: Site) -> None:
    token = {"Authorization": f"Bearer {set_box('North', ['R1'], door_people=['s0101'], add=True, site=site)}"}
    call("POST /api/box/lease", {"digest": ""}, headers=token)
    attempt = DoorAttempt(camera="Lab", at=now(), room_id=None, models={}, seen=[], outcome="refused")
    call("POST /api/box/sightings", attempt.model_dump(mode="json"), headers=token)


def _registry(call: _Caller, folder: Path) -> None:
    def upload(url: str, name: str, grows: bool = False, **data: object) -> None:
        call(f"POST {url}", files={"file": (name, (folder / name).read_bytes())}, data=data, grows=grows, note=name)

    upload("/api/roster", "class.csv", course="SMALL", dry_run=True)
    upload("/api/roster", "roster.csv", True, dry_run=True)
    upload("/api/timetable", "class.ics")
    upload("/api/grades", "class-grades.csv", course="SMALL")
    call("POST /api/courses", {"code": "SMALL", "title": "Seminar"})
    call("POST /api/people", {"id": "new"})
    call("PATCH /api/person?id=new", {"name": "New"})
    call("POST /api/course/members?course=SMALL", {"people": ["new"]})
    call("POST /api/person/consent?id=new", {"consent": "form"})
    portrait = {"files": ("new.gif", (data_folder() / "yale/subject05.happy").read_bytes())}
    call("POST /api/enrolments", files=portrait, data={"consent": "form"}, grows=True)
    call("DELETE /api/course/members?course=SMALL&person=new")
    call("POST /api/person/export?id=s0101")
    call("POST /api/person/merge?id=0000041", {"into": "0000042", "anyway": True})
    call("POST /api/person/unmerge?id=0000041")
    call("DELETE /api/person/consent?id=0000043")
    call("DELETE /api/person?id=0000044")


def _leave_and_erasure(call: _Caller) -> None:
    week = {"first_day": str(_DAY), "last_day": str(_DAY + timedelta(days=4))}
    call("POST /api/leave", {"person": "s0101", "reason": "Flu", **week})
    call("PATCH /api/leave/1", {"last_day": "2022-06-01"})
    call(f"GET /api/closures/preview?first_day={_DAY}", grows=True)
    call("POST /api/closures", {"with_marks": True, **week}, grows=True)
    for url in ("/leave", "/leave?person=s0101", "/api/leave", "/leavers", "/settings/retention"):
        call(f"GET {url}")
    call("GET /closures", grows=True)
    call("GET /api/closures", grows=True)
    call("DELETE /api/closures/1", grows=True)
    call("DELETE /api/leave/1")
    for path in ("/registers", "/api/registers"):
        call(f"GET {path}?last_day={_DAY + timedelta(days=13)}", grows=True)
    call("GET /api/settings/retention/preview?days=400", grows=True)
    call("PUT /api/settings/retention", {"days": 36_500})
    call("DELETE /api/settings/retention")
    ids = ["0000045", "0000046"]
    preview = call("POST /api/leavers/preview", data={"ids": ",".join(ids)}, grows=True)
    call("POST /api/leavers/erase", {"ids": ids, "expect": preview["preview"]}, grows=True)


def _administration(call: _Caller) -> None:
    call("PATCH /api/settings", {"grace_minutes": 7})
    call("POST /api/campuses", {"campus": "North"})
    call("POST /api/rooms", {"room": "A1"})
    call("POST /api/person/consent?id=s0101", {"consent": "form", "purpose": "both"})
    call("POST /api/camera/approval?name=Lab", {"people": ["s0101"]})
    call("DELETE /api/camera/lockout?name=Lab")
    call("DELETE /api/camera?name=Lab")
    call("POST /api/accounts", {"name": "pat", "role": "teacher", "courses": ["SMALL"]})
    call("PUT /api/account?name=pat", {"role": "registrar"})
    call("PUT /api/account/email?name=pat", {"email": "pat@example.org"})
    call("DELETE /api/account?name=pat")
    with TemporaryDirectory() as scratch, smtp_server(Path(scratch)) as inbox:
        server = {"host": "127.0.0.1", "port": inbox.port, "security": "none"}
        call("PUT /api/settings/mail", server | {"sender": "register@example.org"})
        call("POST /api/settings/mail/test", {"address": "pat@example.org"})
        call("DELETE /api/settings/mail")
    call("POST /api/me/tokens", {"label": "Script"})
    call("DELETE /api/me/tokens/{id}", values=call.client.get("/api/me/tokens").json()[0])
    call("PUT /api/me/password", {"old": PASSWORD, "new": PASSWORD})
    link = {"token": call("POST /api/account/link?name=admin")["secret"].partition("=")[2]}
    call("GET /welcome?token={token}", values=link)
    call("POST /welcome", link | {"password": PASSWORD})
    call("POST /sign-out")


def line_at(y: int) -> dict[str, object]:
    return {"lines": [{"name": "Avenue", "points": [[280, y], [900, y]]}]}


def studies(folder: Path, times: int, timing: Timing) -> None:
    """Three minutes of video or thirty. The copies are dated alike, so that they share one set of stored tracks."""
    clip = (data_folder() / "traffic/avenue.mp4").read_bytes()
    with serving(folder, timing) as call:
        api = "/api" + call("POST /api/studies", {"name": "Avenue"})["location"]
        for number in range(_VIDEOS * times):
            call.client.put(f"{api}/videos/{number}.mp4", content=clip)
        call(f"PUT {api}/videos/last.mp4", content=clip)
        call(f"DELETE {api}/videos/last.mp4")
        for path in folder.glob("site/studies/*/videos/*"):
            os.utime(path, (0, 0))
        call(f"POST {api}/count", {"scene": line_at(300)})
        while (study := call.client.get(api).json())["state"] != "done":
            assert study["state"] != "failed", study["error"]
            time.sleep(0.5)
        call(f"POST {api}/preview", line_at(310), grows=True, note="at first")
        call(f"POST {api}/preview", line_at(320), grows=True)
        for url in ("/studies", "/api/studies", f"{api}/frame?at_s=70", f"{api}/strips/0/0", f"{api}/events/1/clip"):
            call(f"GET {url}")
        for url in (api.removeprefix("/api"), api, f"{api}/results", f"{api}/files/all.zip"):
            call(f"GET {url}", grows=True)
        call(f"POST {api}/corrections", {"action": "remove", "event": "1"}, grows=True)
        call(f"POST {api}/preview", line_at(330), grows=True, note="after a correction")
        scene = call.client.get(f"{api}/files/scene.toml").content
        call(f"POST {api}/scene-file", files={"file": ("scene.toml", scene)})
        call(f"DELETE {api}/count")
        call(f"DELETE {api}", grows=True)


def list_untimed() -> Iterator[str]:
    """The areas hold every route of the OpenAPI schema, and the pages too."""
    for route in (route for area in ROUTERS for route in area.routes if route.path not in _WAIT_FOR_A_CAMERA):
        if not any(method in route.methods and route.path_regex.match(path) for method, path in _called):
            yield f"{min(route.methods)} {route.path}"
