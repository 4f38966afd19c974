"""A door's round: sleep, wait for a face, put the challenge, decide."""

import math
import time
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.record import PersonFinding
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.roll.annotate import encode_face_crop
from tallycam.boxes import Pixels, areas, sizes
from tallycam.faces.detector import FaceDetector
from tallycam.faces.liveness.challenge import Challenge, ChallengeRunner
from tallycam.faces.view import estimate_yaw
from tallycam.live.config_schema import Camera
from tallycam.live.door import lockout
from tallycam.live.door.admission import DoorMatch, identify_at_door
from tallycam.live.door.approval import describe_exclusions, load_approved_gallery, update_approvals
from tallycam.live.door.gpio import Relay, Sensor
from tallycam.live.events.event import make_event
from tallycam.live.job import CameraJob, WatchContext
from tallycam.live.sightings import DoorAttempt, split_findings
from tallycam.live.status import DoorScreen
from tallycam.media.frame import Frame, rescale, resize
from tallycam.media.live_feed import LiveFeed
from tallycam.store.changes import changing
from tallycam.store.rows import now

AWAKE_S = 10.0  # without a face
VERDICT_S = 3.0  # on the screen
REFRESH_EVERY_S = 30.0  # how often a sleeping door looks at the register
_SAMPLE_EVERY_S = 0.2
_WORKING_SIDE_PX = 640  # A blink is brief, so every frame must be quick.
_MIN_FACE_PX = 80  # at that size
_MAX_HEAD_TURN = 0.35
_FACING_S = 0.7  # Someone who only walks past starts no challenge, which would count as a failure.
_PATCHES, _CHANGE, _MOVED_SHARE = (64, 48), 15, 0.01

_ASLEEP = DoorScreen("asleep", "Step up to the camera.")
_READY = DoorScreen("ready", "Come close and look at the camera.")


class DoorJob(CameraJob):
    max_age_s = 0.15  # Prompts must keep in step with the person.

    def __init__(self, camera: Camera, context: WatchContext) -> None:
        super().__init__(camera, context)
        self.screen = DoorScreen()
        self._relay: Relay | None = None
        self._sensor: Sensor | None = None
        self._register = context.register
        self._room_id: int | None = None
        self._movement = _MotionDetector()
        self._noted = self._closed = False

    def prepare(self) -> None:
        door = self.camera
        if door.relay_pin is not None and not self._closed and (self._relay is None or self._relay.is_closed):
            self._relay = Relay(door.relay_pin, door.relay_active_low)
        if door.sensor_pin is not None and not self._closed and self._sensor is None:
            self._sensor = Sensor(door.sensor_pin)
        self._register.check_usable()
        if not self._noted:
            with self._register.site.writing() as db:
                update_approvals(db, self._register.site.vault, door)
            self._noted = True
        self._refresh()
        self.context.models.faces("door")
        self.context.models.mesh()

    def run(self, feed: LiveFeed) -> None:
        try:
            while feed.is_up:
                self._wait_for_lockout(feed)
                self._refresh()
                methods = self.context.models.faces("door")
                if not self.awake:
                    self._sleep(feed)
                elif not self._await_face(feed, methods.detector):
                    self.awake = False
                elif self._attempt(feed, methods):
                    self._await_leaving(feed, methods.detector)
        finally:
            self.screen, self.awake = DoorScreen(), False

    def close(self) -> None:
        self._closed = True
        if self._relay:
            self._relay.close()
        if self._sensor:
            self._sensor.close()

    def _refresh(self) -> None:
        door, site = self.camera, self._register.site
        self._register.check_usable()
        with site.reading() as db:
            self._room_id = self._register.find_room_id(db, door.room, door.campus) if door.room else None
            notice = describe_exclusions(db, site.vault, door)
        if notice not in ("", self.notice):
            self.notify(notice)
        self.notice = notice

    def _wait_for_lockout(self, feed: LiveFeed) -> None:
        while feed.is_up:
            with self._register.site.reading() as db:
                until = lockout.locked_until(db, self.camera)
            if until is None:
                return
            minutes = math.ceil((until - now()).total_seconds() / 60)
            self.screen = DoorScreen("locked out", f"Too many failed attempts. Try again in {minutes} min.")
            feed.idle(1, _SAMPLE_EVERY_S)

    def _sleep(self, feed: LiveFeed) -> None:
        self.screen = _ASLEEP
        stirred: Callable[[Frame], bool] = self._movement if self._sensor is None else self._is_sensor_triggered
        self.awake = any(map(stirred, _sample_frames(feed, REFRESH_EVERY_S)))

    def _is_sensor_triggered(self, _frame: Frame) -> bool:
        return self._sensor is not None and self._sensor.was_triggered()

    def _await_face(self, feed: LiveFeed, finder: FaceDetector) -> bool:
        self.screen, since_s = _READY, math.inf
        for frame in _sample_frames(feed, AWAKE_S):
            since_s = min(since_s, frame.time_s) if _is_facing_door(frame, finder) else math.inf
            if frame.time_s - since_s >= _FACING_S:
                return True
        return since_s < math.inf and feed.is_up

    def _await_leaving(self, feed: LiveFeed, finder: FaceDetector) -> None:
        all(_is_facing_door(frame, finder) for frame in _sample_frames(feed, AWAKE_S))

    def _attempt(self, feed: LiveFeed, methods: FaceModels) -> bool:
        # It is a failure until it succeeds: neither walking off nor cutting the power buys another draw of actions.
        with self._register.site.writing() as db:
            lockout.count_failure(db, self.camera)
        challenge = Challenge.random()
        examiner = ChallengeRunner(challenge, methods.detector, self.context.models.mesh(), methods.recogniser)

        def prompt(text: str) -> None:
            self.screen = DoorScreen("challenge", text, challenge.done + 1, len(challenge.actions))

        examiner.run(map(_downscale, feed.clip()), prompt)
        admitted, locked_out = self._decide(challenge, examiner.crop, methods)
        if admitted:
            self._admit(admitted.person)
        else:
            # The screen does not tell a failed challenge from an unknown face, which would guide an impostor.
            self.screen = DoorScreen("refused", "Not admitted. Please try again.")
            self.context.outbox.send_now(
                make_event(self.camera, "door", outcome="locked_out" if locked_out else "refused")
            )
        feed.idle(VERDICT_S, _SAMPLE_EVERY_S)
        return admitted is not None

    def _decide(self, challenge: Challenge, crop: Pixels | None, methods: FaceModels) -> tuple[DoorMatch | None, bool]:
        """Nobody comes in unless the log has it. Also returns whether the door is now locked out."""
        door, admitted = self.camera, None
        if self.context.models.faces("door") is not methods:
            challenge.passed, challenge.reason = False, "the site's face models changed"
        self._register.check_usable()
        with changing(self._register.site, self.author) as change:
            found = {}
            if challenge.passed and crop is not None:
                gallery, recogniser = load_approved_gallery(change.db, change.vault, door)[0], methods.recogniser
                admitted = identify_at_door(change.db, gallery, recogniser, recogniser.portrait_templates(crop[None]))
                if admitted:
                    lockout.clear_failures(change.db, door)
                    evidence = encode_face_crop(crop) if door.room else None
                    found[admitted.person.id] = PersonFinding("present", admitted.score, change.at, crop=evidence)
            locked_out = lockout.locked_until(change.db, door) is not None
            outcome = "admitted" if admitted else f"refused: {challenge.reason or 'not recognised as anyone allowed'}"
            outcome += "; locked out" * locked_out
            seen = split_findings(change.db, found)[0]
            attempt = DoorAttempt(
                camera=door.name, at=change.at, room_id=self._room_id, models=methods.models, seen=seen, outcome=outcome
            )
            self._register.record(change, attempt)
        self.notify(f"{outcome}.")
        return admitted, locked_out

    def _admit(self, who: Person) -> None:
        door = self.camera
        if self._relay:
            self._relay.pulse(door.unlock_s)
        self.screen = DoorScreen("admitted", f"Welcome, {who.name or who.code}.")
        self.context.outbox.send_now(make_event(door, "door", who.id, outcome="admitted"))


def _sample_frames(feed: LiveFeed, seconds: float) -> Iterator[Frame]:
    until_s, last_s = time.monotonic() + seconds, -math.inf
    for frame in feed.frames(lambda: _SAMPLE_EVERY_S):
        if time.monotonic() > until_s:
            return
        if frame.time_s - last_s >= 0.7 * _SAMPLE_EVERY_S:
            last_s = frame.time_s
            yield frame


def _downscale(frame: Frame) -> Frame:
    return Frame(rescale(frame.pixels, min(1.0, _WORKING_SIDE_PX / max(frame.bounds))), frame.time_s)


def _is_facing_door(frame: Frame, finder: FaceDetector) -> bool:
    faces = finder.detect(_downscale(frame))
    faces = faces[faces.score >= finder.config.start_score]
    if not len(faces):
        return False
    nearest = areas(faces.xyxy).argmax()
    return bool(
        sizes(faces.xyxy)[nearest, 1] >= _MIN_FACE_PX and estimate_yaw(faces.landmarks)[nearest] < _MAX_HEAD_TURN
    )


class _MotionDetector:
    """Whether a frame differs from the recent ones. Slow changes of light fade into those."""

    def __init__(self) -> None:
        self._usual: np.ndarray | None = None

    def __call__(self, frame: Frame) -> bool:
        patches = resize(frame.grey, *_PATCHES).astype(np.float32)
        if self._usual is None:
            self._usual = patches
        moved = (cv2.absdiff(patches, self._usual) > _CHANGE).mean() > _MOVED_SHARE
        cv2.accumulateWeighted(patches, self._usual, 0.1)
        return bool(moved)
