"""A door's loop: sleep, wait for a face, run the liveness challenge and decide."""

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

AWAKE_S = 10.0  # how long a door stays awake without seeing a face
VERDICT_S = 3.0  # how long the decision stays on the screen
REFRESH_EVERY_S = 30.0  # how often a sleeping door rereads the register
_SAMPLE_EVERY_S = 0.2
_WORKING_SIDE_PX = 640  # A blink is brief, so every frame must be processed quickly.
_MIN_FACE_PX = 80  # at that size
_MAX_HEAD_TURN = 0.35
_FACING_S = 0.7  # Someone who only walks past starts no challenge, which would count as a failure.
_MOTION_GRID = 64, 48
_MIN_GREY_CHANGE = 15  # for a cell of the grid to count as changed
_MIN_CHANGED_SHARE = 0.01  # of the cells, to wake the door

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
        self._motion = _MotionDetector()
        self._has_updated_approvals = self._closed = False

    def prepare(self) -> None:
        door = self.camera
        if door.relay_pin is not None and not self._closed and (self._relay is None or self._relay.is_closed):
            self._relay = Relay(door.relay_pin, door.relay_active_low)
        if door.sensor_pin is not None and not self._closed and self._sensor is None:
            self._sensor = Sensor(door.sensor_pin)
        self._register.check_usable()
        if not self._has_updated_approvals:
            with self._register.site.writing() as db:
                update_approvals(db, self._register.site.vault, door)
            self._has_updated_approvals = True
        self._refresh()
        self.context.models.get_face_models("door")
        self.context.models.get_mesh()

    def run(self, feed: LiveFeed) -> None:
        try:
            while feed.is_up:
                self._wait_for_lockout(feed)
                self._refresh()
                models = self.context.models.get_face_models("door")
                if not self.awake:
                    self._sleep(feed)
                elif not self._await_face(feed, models.detector):
                    self.awake = False
                elif self._attempt(feed, models):
                    self._await_leaving(feed, models.detector)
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
        should_wake: Callable[[Frame], bool] = self._motion if self._sensor is None else self._is_sensor_triggered
        self.awake = any(map(should_wake, _sample_frames(feed, REFRESH_EVERY_S)))

    def _is_sensor_triggered(self, _frame: Frame) -> bool:
        return self._sensor is not None and self._sensor.was_triggered()

    def _await_face(self, feed: LiveFeed, detector: FaceDetector) -> bool:
        self.screen, since_s = _READY, math.inf
        for frame in _sample_frames(feed, AWAKE_S):
            since_s = min(since_s, frame.time_s) if _is_facing_door(frame, detector) else math.inf
            if frame.time_s - since_s >= _FACING_S:
                return True
        return since_s < math.inf and feed.is_up

    def _await_leaving(self, feed: LiveFeed, detector: FaceDetector) -> None:
        all(_is_facing_door(frame, detector) for frame in _sample_frames(feed, AWAKE_S))

    def _attempt(self, feed: LiveFeed, models: FaceModels) -> bool:
        # An attempt counts as a failure until it succeeds. Otherwise, walking away or cutting the power would give an
        # impostor a new random challenge at no cost.
        with self._register.site.writing() as db:
            lockout.count_failure(db, self.camera)
        challenge = Challenge.random()
        runner = ChallengeRunner(challenge, models.detector, self.context.models.get_mesh(), models.recogniser)

        def prompt(text: str) -> None:
            self.screen = DoorScreen("challenge", text, challenge.done + 1, len(challenge.actions))

        runner.run(map(_downscale, feed.clip()), prompt)
        match, locked_out = self._decide(challenge, runner.crop, models)
        if match:
            self._admit(match.person)
        else:
            # A failed challenge and an unknown face show the same text, so that an impostor learns nothing.
            self.screen = DoorScreen("refused", "Not admitted. Please try again.")
            self.context.outbox.send_now(
                make_event(self.camera, "door", outcome="locked_out" if locked_out else "refused")
            )
        feed.idle(VERDICT_S, _SAMPLE_EVERY_S)
        return match is not None

    def _decide(self, challenge: Challenge, crop: Pixels | None, models: FaceModels) -> tuple[DoorMatch | None, bool]:
        """Decide and log the attempt before the door opens.

        Returns the match, and whether the door is now locked out.
        """
        door, match = self.camera, None
        if self.context.models.get_face_models("door") is not models:
            challenge.passed, challenge.reason = False, "the site's face models changed"
        self._register.check_usable()
        with changing(self._register.site, self.author) as change:
            findings = {}
            if challenge.passed and crop is not None:
                gallery, recogniser = load_approved_gallery(change.db, change.vault, door)[0], models.recogniser
                match = identify_at_door(change.db, gallery, recogniser, recogniser.portrait_templates(crop[None]))
                if match:
                    lockout.clear_failures(change.db, door)
                    evidence = encode_face_crop(crop) if door.room else None
                    findings[match.person.id] = PersonFinding("present", match.score, change.at, crop=evidence)
            locked_out = lockout.locked_until(change.db, door) is not None
            outcome = "admitted" if match else f"refused: {challenge.reason or 'not recognised as anyone allowed'}"
            if locked_out:
                outcome += "; locked out"
            seen = split_findings(change.db, findings)[0]
            attempt = DoorAttempt(
                camera=door.name, at=change.at, room_id=self._room_id, models=models.hashes, seen=seen, outcome=outcome
            )
            self._register.record(change, attempt)
        self.notify(f"{outcome}.")
        return match, locked_out

    def _admit(self, person: Person) -> None:
        door = self.camera
        if self._relay:
            self._relay.pulse(door.unlock_s)
        self.screen = DoorScreen("admitted", f"Welcome, {person.name or person.code}.")
        self.context.outbox.send_now(make_event(door, "door", person.id, outcome="admitted"))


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


def _is_facing_door(frame: Frame, detector: FaceDetector) -> bool:
    faces = detector.detect(_downscale(frame))
    faces = faces[faces.score >= detector.config.start_score]
    if not len(faces):
        return False
    nearest = areas(faces.xyxy).argmax()
    return bool(
        sizes(faces.xyxy)[nearest, 1] >= _MIN_FACE_PX and estimate_yaw(faces.landmarks)[nearest] < _MAX_HEAD_TURN
    )


class _MotionDetector:
    """Detects whether a frame differs from a running average, which absorbs slow changes of light."""

    def __init__(self) -> None:
        self._background: np.ndarray | None = None

    def __call__(self, frame: Frame) -> bool:
        patches = resize(frame.grey, *_MOTION_GRID).astype(np.float32)
        if self._background is None:
            self._background = patches
        moved = (cv2.absdiff(patches, self._background) > _MIN_GREY_CHANGE).mean() > _MIN_CHANGED_SHARE
        cv2.accumulateWeighted(patches, self._background, 0.1)
        return bool(moved)
