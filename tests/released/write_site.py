"""Writes site.zip: a site at migration 0005 with rows in every table, its backup at format 1, and the key's copy.

Run it with the release's code and not with today's: `PYTHONPATH=RELEASE/src:RELEASE python write_site.py site.zip`.
The people are made up, their templates are random numbers, and the road is drawn.
"""

import json
import os
import shutil
import sys
import tempfile
import time
import tomllib
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from argon2 import PasswordHasher
from fastapi.testclient import TestClient
from sqlalchemy import func, select, update

import tallycam
from tallycam.admin import accounts, campus_boxes, tokens
from tallycam.attendance.enrolment.consent import give_consent
from tallycam.attendance.marks.record import PersonFinding, RollCallInfo, add_findings, open_roll_call
from tallycam.attendance.people import places
from tallycam.attendance.people.details import link_twins, set_person
from tallycam.attendance.people.lookup import find_course, find_person
from tallycam.attendance.policy import change_setting
from tallycam.attendance.schedule import timetable
from tallycam.attendance.schedule.lessons import cancel_lesson, find_or_add_lesson
from tallycam.live import outages
from tallycam.live.campus.queue import SightingQueue
from tallycam.live.campus.receive import receive_sighting
from tallycam.live.config import find_camera
from tallycam.live.counter.setups import CounterDefinition, find_or_add_setup
from tallycam.live.door.approval import update_approvals
from tallycam.live.door.lockout import count_failure
from tallycam.live.sightings import DoorAttempt
from tallycam.media.frame import Frame
from tallycam.store import camera_tables, tables
from tallycam.store.changes import changing
from tallycam.store.evidence import ClassPhoto, save_photos
from tallycam.store.rows import add_row
from tallycam.store.schema import all_tables
from tallycam.store.site import Site
from tallycam.store.templates import add_templates, encode_jpeg, write_learned
from tallycam.web.app import create_app
from tests.support.crossroads import Crossroads, scene_text

AT = datetime(2026, 3, 2, 8, 1, tzinfo=UTC)
GREY = np.full((120, 160, 3), 128, np.uint8)
ROSTER = """id,name,email,course
a,Ada Abara,a@example.org,C
b,Bo Berg,,C
c,王芳,,C
d,Di Doe,,C
e,Ed Eze,,C
f,Fay Fox,,C
x,Xi Xu,,D
"""
CALENDAR = """BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:seminar@example.org
DTSTART;TZID=Europe/Berlin:20260303T140000
DURATION:PT1H
RRULE:FREQ=WEEKLY;COUNT=2
SUMMARY:Seminar
END:VEVENT
END:VCALENDAR
"""
CAMERAS = """# The lab's door.
[cameras.lab]
source = "usb:0"
role = "door"
allow = ["a", "b"]
relay_pin = 17

[cameras.gate]
source = "rtsp://192.0.2.1/stream"
role = "traffic"
scene = "gate.toml"
"""
GATE = """[[lines]]
name = "Gate"
points = [[10, 60], [150, 60]]

[[zones]]
name = "Bay"
points = [[10, 10], [50, 10], [50, 50]]
"""


def write_register(site, folder):
    change_setting("time-zone", "Europe/Berlin")
    places.set_campus("North", "Europe/Berlin")
    (folder / "roster.csv").write_text(ROSTER)
    (folder / "seminar.ics").write_text(CALENDAR)
    tallycam.import_roster(folder / "roster.csv")
    timetable.add_weekly("C", ["mon"], "09:00", "2026-03-02", "2026-03-16", room="A1", campus="North")
    tallycam.import_timetable(folder / "seminar.ics", course="D", period=tallycam.Period(AT.date()))
    cancel_lesson("C", "2026-03-16T09:00")
    random = np.random.default_rng(0)
    for number, (code, purpose) in enumerate(zip("abcef", ["both", "both", "Our register", None, None], strict=True)):
        give_consent([code], tallycam.Consent("Form", "A guardian", purpose=purpose))
        with site.writing() as db:
            add_templates(db, site.vault, number + 1, GREY[None], random.random((1, 128), np.float32))
    give_consent(["a"], tallycam.Consent("Renewed"))
    tallycam.withdraw_consent("e")
    tallycam.forget("f")
    set_person("d", by_hand="on request")
    with changing(site, "teacher") as change:
        ids = {code: find_person(change.db, code).id for code in "abcde"}
        lesson, crop = find_or_add_lesson(change, find_course(change.db, "C"), AT), encode_jpeg(GREY, 50)
        number = open_roll_call(change, lesson, RollCallInfo(AT, media=frozenset(["0" * 64])))
        found = {"a": PersonFinding("present", 7.0, AT, 1, crop), "b": PersonFinding("review", 3.0, AT, 2, crop)}
        found |= {"c": PersonFinding("absent"), "d": PersonFinding("by_hand"), "e": PersonFinding("by_hand")}
        add_findings(change, lesson, number, {ids[code]: finding for code, finding in found.items()})
        save_photos(
            change.db,
            site.vault,
            number,
            [ClassPhoto(crop, {1: [0, 0, 50, 50], 2: [60, 0, 110, 50]})],
            change.at + timedelta(days=1),
        )
        link_twins(change.db, ["c", "x"])
        write_learned(change.db, site.vault, "eigenfaces", b"learned")
    tallycam.mark("C", AT, "excused", "d", note="A doctor's note")
    tallycam.export_moodle("C", AT, out=folder / "moodle.csv")


def write_cameras(site):
    (site.folder / "cameras.toml").write_text(CAMERAS)
    (site.folder / "gate.toml").write_text(GATE)
    setup = find_or_add_setup(
        site, "gate", CounterDefinition.from_camera(find_camera("gate"), site.folder), Frame(GREY)
    )
    start_s, attempt = (
        AT.timestamp(),
        DoorAttempt(camera="lab", at=AT, room_id=None, models={}, seen=[], outcome="refused"),
    )
    receive_sighting(site, attempt)
    with site.writing() as db:
        span = {"setup_id": setup.id, "start_s": start_s, "end_s": start_s + 900}
        add_row(db, camera_tables.spans, **span, flag="")
        add_row(db, camera_tables.zone_stays, **span, zone="Bay")
        crossing = {"kind": "car", "line": "Gate", "direction": "forward", "lane": "", "from_leg": "", "to_leg": ""}
        add_row(db, camera_tables.passages, setup_id=setup.id, time_s=start_s + 5, **crossing)
        add_row(db, camera_tables.queued_events, receiver="webhook", topic="door", body={"door": "lab"}, person_id=1)
        outages.begin_outage(db, "gate", AT, "It refused the connection.")
        outages.write_heartbeats(db, ["gate"])
        count_failure(db, find_camera("lab"))
        update_approvals(db, site.vault, find_camera("lab"))
        SightingQueue(site).add(db, attempt.model_copy(update={"id": uuid.uuid4()}))


def write_accounts(site):
    accounts._HASHER = PasswordHasher(1, 8, 1)
    for name, courses in {"admin": [], "teacher": ["C"]}.items():
        accounts.accept_link(site, accounts.add_account(name, name, courses).partition("=")[2], "", "a few plain words")
    box = campus_boxes.set_box("north", ["A1"], door_people=["a"], add=True)
    with site.writing() as db:
        place = {"room": None, "campus": None, "course": "C", "door": None, "ask_id": False}
        return {
            "box": box,
            "kiosk": tokens.issue(db, "kiosk", None, "Hall", place),
            "admin": tokens.issue(db, "api", 1),
        }


def write_study(site, folder, token):
    video = Crossroads(movements=[("N", "S"), ("W", "N")]).film(folder / "2026-03-02_08-00-00.mp4", 6)
    with TestClient(create_app(site), "http://localhost", headers={"Authorization": f"Bearer {token}"}) as admin:
        admin.post("/api/studies", json={"name": "Crossroads"}).raise_for_status()
        admin.put(f"/api/studies/1/videos/{video.name}", content=video.read_bytes()).raise_for_status()
        admin.post("/api/studies/1/count", json={"scene": tomllib.loads(scene_text())}).raise_for_status()
        while admin.get("/api/studies/1").json()["state"] in ("queued", "running"):
            time.sleep(0.2)
        added = {"action": "add", "at": 1.0, "kind": "bus", "from_leg": "S", "to_leg": "E", "note": "Missed"}
        admin.post("/api/studies/1/corrections", json=added).raise_for_status()


def main(out):
    assert tables.REVISION == "0005"
    with tempfile.TemporaryDirectory() as scratch:
        folder, kept = Path(scratch), Path(scratch, "kept")
        os.environ |= {"TALLYCAM_SITE": str(kept / "site"), "LOGNAME": "registrar"}
        site = Site()
        write_register(site, folder)
        write_cameras(site)
        secrets = write_accounts(site)
        write_study(site, folder, secrets["admin"])
        (kept / "tokens.json").write_text(json.dumps(secrets))
        with site.writing() as db:
            for table in (tables.consents, tables.crops, tables.photos):  # The tests run long after this.
                db.execute(update(table).values(expires_at=AT.replace(year=2199)))
            assert all(db.scalar(select(func.count()).select_from(table)) for table in all_tables())
        shutil.rmtree(site.folder / "tracks")  # They are large, and are made again when they are needed.
        tallycam.backup(kept / "backups/site.backup", key=kept / "key")
        shutil.make_archive(out.removesuffix(".zip"), "zip", kept)


if __name__ == "__main__":
    main(sys.argv[1])
