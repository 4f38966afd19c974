"""A door's round: sleep, wait for a face, put the challenge, decide."""

import math
import time
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from tallycam.attendance.lookup import Person
from tallycam.attendance.register import Finding
from tallycam.attendance.roll_pictures import small_jpeg
from tallycam.attendance.site_methods import SiteMethods
from tallycam.boxes import Pixels, areas, sizes
from tallycam.faces.finder import FaceFinder
from tallycam.faces.liveness.challenge import Challenge, Examiner
from tallycam.faces.view import turn_of_head
from tallycam.live.config_schema import Camera
from tallycam.live.door import lockout
from tallycam.live.door.admission import Admission, admission
from tallycam.live.door.approval import left_out, note_list, trusted_faces
from tallycam.live.door.pins import Relay, Sensor
from tallycam.live.events.event import event
from tallycam.live.job import Job, Shared
from tallycam.live.sightings import Attempt, seen_and_missed
from tallycam.live.status import DoorScreen
from tallycam.media.frame import Frame, resized, scaled
from tallycam.media.live_feed import LiveFeed
from tallycam.store.changes import changing
from tallycam.store.rows import now

AWAKE_S = 10.0  # without a face
VERDICT_S = 3.0  # on the screen
REVIEW_EVERY_S = 30.0  # how often a sleeping door looks at the register
_GLANCE_S = 0.2
_WORKING_SIDE_PX = 640  # A blink is brief, so every frame must be quick.
_MIN_FACE_PX = 80  # at that size
_FRONTAL = 0.35
_FACING_S = 0.7  # Someone who only walks past starts no challenge, which would count as a failure.
_PATCHES, _CHANGE, _MOVED_SHARE = (64, 48), 15, 0.01

_ASLEEP = DoorScreen("asleep", "Step up to the camera.")
_READY = DoorScreen("ready", "Come close and look at the camera.")


class Door(Job):
    max_age_s = 0.15  # Prompts must keep in step with the person.

    def __init__(self, camera: Camera, shared: Shared) -> None:
        super().__init__(camera, shared)
        self.screen = DoorScreen()
        self._relay: Relay | None = None
        self._sensor: Sensor | None = None
        self._register = shared.register
        self._room_id: int | None = None
        self._movement = _Movement()
        self._noted = self._closed = False

    def prepare(self) -> None:
        door = self.camera
        if door.relay_pin is not None and not self._closed and (self._relay is None or self._relay.is_closed):
            self._relay = Relay(door.relay_pin, door.relay_active_low)
        if door.sensor_pin is not None and not self._closed and self._sensor is None:
            self._sensor = Sensor(door.sensor_pin)
        self._register.check()
        if not self._noted:
            with self._register.site.writing() as db:
                note_list(db, self._register.site.vault, door)
            self._noted = True
        self._review()
        self.shared.models.faces("door")
        self.shared.models.mesh()

    def run(self, feed: LiveFeed) -> None:
        try:
            while feed.is_up:
                self._sit_out_lockout(feed)
                self._review()
                methods = self.shared.models.faces("door")
                if not self.awake:
                    self._sleep(feed)
                elif not self._await_face(feed, methods.finder):
                    self.awake = False
                elif self._attempt(feed, methods):
                    self._await_leaving(feed, methods.finder)
        finally:
            self.screen, self.awake = DoorScreen(), False

    def close(self) -> None:
        self._closed = True
        if self._relay:
            self._relay.close()
        if self._sensor:
            self._sensor.close()

    def _review(self) -> None:
        door, site = self.camera, self._register.site
        self._register.check()
        with site.reading() as db:
            self._room_id = self._register.room_id(db, door.room, door.campus) if door.room else None
            notice = left_out(db, site.vault, door)
        if notice not in ("", self.notice):
            self.tell(notice)
        self.notice = notice

    def _sit_out_lockout(self, feed: LiveFeed) -> None:
        while feed.is_up:
            with self._register.site.reading() as db:
                until = lockout.locked_until(db, self.camera)
            if until is None:
                return
            minutes = math.ceil((until - now()).total_seconds() / 60)
            self.screen = DoorScreen("locked out", f"Too many failed attempts. Try again in {minutes} min.")
            feed.rest(1, _GLANCE_S)

    def _sleep(self, feed: LiveFeed) -> None:
        self.screen = _ASLEEP
        stirred: Callable[[Frame], bool] = self._movement if self._sensor is None else self._sensed
        self.awake = any(map(stirred, _glances(feed, REVIEW_EVERY_S)))

    def _sensed(self, _frame: Frame) -> bool:
        return self._sensor is not None and self._sensor.has_tripped()

    def _await_face(self, feed: LiveFeed, finder: FaceFinder) -> bool:
        self.screen, since_s = _READY, math.inf
        for frame in _glances(feed, AWAKE_S):
            since_s = min(since_s, frame.time_s) if _faces_the_door(frame, finder) else math.inf
            if frame.time_s - since_s >= _FACING_S:
                return True
        return since_s < math.inf and feed.is_up

    def _await_leaving(self, feed: LiveFeed, finder: FaceFinder) -> None:
        all(_faces_the_door(frame, finder) for frame in _glances(feed, AWAKE_S))

    def _attempt(self, feed: LiveFeed, methods: SiteMethods) -> bool:
        # It is a failure until it succeeds: neither walking off nor cutting the power buys another draw of actions.
        with self._register.site.writing() as db:
            lockout.count_failure(db, self.camera)
        challenge = Challenge.random()
        examiner = Examiner(challenge, methods.finder, self.shared.models.mesh(), methods.recogniser)

        def prompt(text: str) -> None:
            self.screen = DoorScreen("challenge", text, challenge.done + 1, len(challenge.actions))

        examiner.watch(map(_shrunk, feed.clip()), prompt)
        admitted, locked_out = self._decide(challenge, examiner.crop, methods)
        if admitted:
            self._let_in(admitted.person)
        else:
            # The screen does not tell a failed challenge from an unknown face, which would guide an impostor.
            self.screen = DoorScreen("refused", "Not admitted. Please try again.")
            self.shared.outbox.flash(event(self.camera, "door", outcome="locked_out" if locked_out else "refused"))
        feed.rest(VERDICT_S, _GLANCE_S)
        return admitted is not None

    def _decide(self, challenge: Challenge, crop: Pixels | None, methods: SiteMethods) -> tuple[Admission | None, bool]:
        """Nobody comes in unless the log has it. Also returns whether the door is now locked out."""
        door, admitted = self.camera, None
        if self.shared.models.faces("door") is not methods:
            challenge.passed, challenge.reason = False, "the site's face models changed"
        self._register.check()
        with changing(self._register.site, self.author) as change:
            found = {}
            if challenge.passed and crop is not None:
                gallery, recogniser = trusted_faces(change.db, change.vault, door)[0], methods.recogniser
                admitted = admission(change.db, gallery, recogniser, recogniser.portrait_templates(crop[None]))
                if admitted:
                    lockout.clear_failures(change.db, door)
                    evidence = small_jpeg(crop) if door.room else None
                    found[admitted.person.id] = Finding("present", admitted.score, change.at, crop=evidence)
            locked_out = lockout.locked_until(change.db, door) is not None
            outcome = "admitted" if admitted else f"refused: {challenge.reason or 'not recognised as anyone allowed'}"
            outcome += "; locked out" * locked_out
            seen = seen_and_missed(change.db, found)[0]
            attempt = Attempt(
                camera=door.name, at=change.at, room_id=self._room_id, models=methods.models, seen=seen, outcome=outcome
            )
            self._register.record(change, attempt)
        self.tell(f"{outcome}.")
        return admitted, locked_out

    def _let_in(self, who: Person) -> None:
        door = self.camera
        if self._relay:
            self._relay.pulse(door.unlock_s)
        self.screen = DoorScreen("admitted", f"Welcome, {who.name or who.code}.")
        self.shared.outbox.flash(event(door, "door", who.id, outcome="admitted"))


def _glances(feed: LiveFeed, seconds: float) -> Iterator[Frame]:
    until_s, last_s = time.monotonic() + seconds, -math.inf
    for frame in feed.frames(lambda: _GLANCE_S):
        if time.monotonic() > until_s:
            return
        if frame.time_s - last_s >= 0.7 * _GLANCE_S:
            last_s = frame.time_s
            yield frame


def _shrunk(frame: Frame) -> Frame:
    return Frame(scaled(frame.pixels, min(1.0, _WORKING_SIDE_PX / max(frame.bounds))), frame.time_s)


def _faces_the_door(frame: Frame, finder: FaceFinder) -> bool:
    faces = finder.detect(_shrunk(frame))
    faces = faces[faces.score >= finder.habits.sure_score]
    if not len(faces):
        return False
    nearest = areas(faces.xyxy).argmax()
    return bool(sizes(faces.xyxy)[nearest, 1] >= _MIN_FACE_PX and turn_of_head(faces.points)[nearest] < _FRONTAL)


class _Movement:
    """Whether a frame differs from the recent ones. Slow changes of light fade into those."""

    def __init__(self) -> None:
        self._usual: np.ndarray | None = None

    def __call__(self, frame: Frame) -> bool:
        patches = resized(frame.grey, *_PATCHES).astype(np.float32)
        if self._usual is None:
            self._usual = patches
        moved = (cv2.absdiff(patches, self._usual) > _CHANGE).mean() > _MOVED_SHARE
        cv2.accumulateWeighted(patches, self._usual, 0.1)
        return bool(moved)
