"""A campus box's link, on a made-up register: `python -m benchmarks.campus`."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.timing import print_rows
from tallycam.admin.campus_boxes import set_box
from tallycam.attendance.enrolment.consent import Consent, ensure_consent
from tallycam.attendance.marks.record import PersonFinding
from tallycam.attendance.people.courses import add_members, ensure_course
from tallycam.attendance.people.details import add_person
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.places import find_room
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import Lesson, add_lesson
from tallycam.clock import ALWAYS
from tallycam.live.campus.link import ServerLink
from tallycam.live.campus.replica import RegisterReplica
from tallycam.live.config import parse_camera
from tallycam.live.sightings import RoomSighting, split_findings
from tallycam.store.changes import changing
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.templates import add_templates

_CLASS, _TEMPLATE_SIZE, _CROP_BYTES = 40, 128, 3000


def _fill_register(site: Site, courses: int) -> list[Lesson]:
    """Each course has its own people, and a lesson now in its own room."""
    random, crops = np.random.default_rng(0), np.zeros((1, 8, 8, 3), np.uint8)
    with changing(site, None) as change:
        policy = read_policy(change.db)
        for course in range(courses):
            ids = {add_person(change, f"s{course}-{seat}") for seat in range(_CLASS)}
            add_members(change, ensure_course(change, f"C{course}").id, ids, ALWAYS)
            for person_id in ids:
                consent_id = ensure_consent(change, person_id, Consent("made up"), policy)
                add_templates(change.db, site.vault, consent_id, crops, random.random((1, _TEMPLATE_SIZE), np.float32))
    return [
        add_lesson(f"C{course}", now() - timedelta(minutes=1), room=f"R{course}", site=site)
        for course in range(courses)
    ]


def _make_sighting(replica: RegisterReplica, lesson: Lesson) -> RoomSighting:
    with replica.site.reading() as db:
        roster = read_expected(db, lesson).values()
        findings = {
            member.id: PersonFinding("present", 5.0, now(), face, bytes(_CROP_BYTES))
            for face, member in enumerate(roster)
        }
        identified, room_id = split_findings(db, findings)[0], find_room(db, lesson.room or "")
    where = {"room_id": room_id, "course_id": lesson.course_id, "lesson_at": lesson.starts_at}
    return RoomSighting.model_validate(
        {"camera": "hall", "at": now(), "models": {}, "seen": identified, "missed": [], **where}
    )


def _time_s(work: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    work()
    return round(time.perf_counter() - start_s, 2)


def measure(folder: Path, courses: int) -> list[object]:
    site, replica = Site(folder / "register"), RegisterReplica(folder / "box")
    lessons = _fill_register(site, courses)
    token = set_box("north", [lesson.room or "" for lesson in lessons], add=True, site=site) or ""
    cameras = [parse_camera({"name": "hall", "role": "room", "source": "0", "room": lesson.room}) for lesson in lessons]
    command = [sys.executable, "-m", "tallycam", "serve", "--port", "0", "--tls", "--site", str(site.folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            fingerprint, url = (
                server.stdout.readline().split()[-1],
                re.findall(r"https://\S+", server.stdout.readline()),
            )
            link = ServerLink(url[0].rstrip("/"), token, fingerprint, cameras)
            megabytes = round(len(link.lease("").model_dump_json()) / 1e6, 1)
            first_lease_s, renewal_s = (_time_s(lambda: replica.renew(link)) for _ in range(2))
            sightings = [_make_sighting(replica, lesson) for lesson in lessons]
            return [
                courses * _CLASS,
                megabytes,
                first_lease_s,
                renewal_s,
                _time_s(lambda: list(map(link.send, sightings))),
            ]
        finally:
            server.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(Path(folder, str(courses)), courses) for courses in (12, 120)]
    print_rows(
        ["People", "Lease, MB", "Taking it, s", "Renewing it unchanged, s", "Delivering a mark for each, s"], *rows
    )


if __name__ == "__main__":
    main()
