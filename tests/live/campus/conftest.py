import shutil
from datetime import timedelta

import numpy as np
import pytest

from tallycam.attendance.enrolment.consent import Consent, ensure_consent
from tallycam.attendance.marks.absence import PhotoQuality
from tallycam.attendance.marks.record import PersonFinding
from tallycam.attendance.people.courses import add_members, ensure_course
from tallycam.attendance.people.details import add_person
from tallycam.attendance.people.lookup import find_person
from tallycam.attendance.people.places import find_room
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.clock import ALWAYS
from tallycam.live.campus.lease import LeaseScope, build_lease
from tallycam.live.campus.receive import receive_sighting
from tallycam.live.campus.replica import RegisterReplica
from tallycam.live.sightings import RoomSighting, split_findings
from tallycam.store.changes import changing
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.templates import add_templates

COURSES = {"C": ("A1", ["ada", "bo", "cy", "di"]), "D": ("B2", ["zed"])}


@pytest.fixture(scope="session")
def _made(_empty_site, tmp_path_factory):
    """A register with made-up templates, and an empty replica."""
    folder = shutil.copytree(_empty_site, tmp_path_factory.mktemp("campus") / "site")
    random, site, lessons = np.random.default_rng(0), Site(folder, ""), {}
    for course, (room, codes) in COURSES.items():
        with changing(site, None) as change:
            ids = [add_person(change, code) for code in codes]
            add_members(change, ensure_course(change, course).id, set(ids), ALWAYS)
            for person_id in ids:
                consent_id = ensure_consent(change, person_id, Consent("signed"), read_policy(change.db))
                add_templates(
                    change.db, site.vault, consent_id, np.zeros((1, 8, 8, 3), np.uint8), random.random((1, 8))
                )
        lessons[course] = add_lesson(course, now() - timedelta(minutes=2), minutes=600, room=room, site=site)
    return folder, RegisterReplica(folder.with_name("box")).site.folder.parent, lessons["C"]


class Campus:
    """A register, and a replica that leases the room A1, with no network between them."""

    def __init__(self, folder, lesson):
        self.site, self.replica, self.folder, self.lesson = Site(), RegisterReplica(folder), folder, lesson
        with self.site.reading() as db:
            self.scope = LeaseScope(room_ids=[find_room(db, "A1")], person_ids=[])
        self.renew()

    def lease(self, held_digest):
        with self.site.reading() as db:
            return build_lease(db, self.site.vault, self.scope, held_digest)

    def renew(self):
        self.replica.renew(self)

    def see(self, **outcomes):
        """Each doubtful person is shown the same face."""
        at = self.lesson.starts_at + timedelta(minutes=1)
        with changing(self.replica.site, "camera hall") as change:
            findings = {
                find_person(change.db, code).id: PersonFinding(outcome)
                if outcome == "absent"
                else PersonFinding(outcome, 5.0, at, 99 if outcome == "review" else face, b"\xff" + code.encode())
                for face, (code, outcome) in enumerate(outcomes.items())
            }
            seen, missed = split_findings(change.db, findings)
            place = {"room_id": self.scope.room_ids[0], "course_id": self.lesson.course_id}
            sighting = RoomSighting(
                camera="hall",
                at=at,
                models={},
                seen=seen,
                missed=list(missed),
                quality=PhotoQuality(len(seen)),
                lesson_at=self.lesson.starts_at,
                **place,
            )
            self.replica.record(change, sighting)
        return sighting

    def deliver(self):
        while first := self.replica.queue.first():
            receive_sighting(self.site, first[1], self.scope, "north")
            self.replica.queue.remove(first[0])


@pytest.fixture
def campus(_made, database, tmp_path):
    database.copy_site(_made[0])
    return Campus(shutil.copytree(_made[1], tmp_path / "box"), _made[2])
