"""The challenge: random actions, each revealed only when its turn comes."""

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from tallycam.boxes import Detections, Faces, Floats, Ints, Pixels, areas
from tallycam.faces.align import aligned_crops
from tallycam.faces.detector import FaceDetector
from tallycam.faces.liveness.actions import PROMPTS, Action, ActionDetector
from tallycam.faces.liveness.mesh import FaceMesh, FacePose
from tallycam.faces.recogniser import Matcher, Recogniser
from tallycam.media.frame import Frame
from tallycam.tracking.follow import follow

STEPS = 4  # 108 sequences, of which a recording fits at most one.
STEP_LIMIT_S = 5.0
_REPEAT_GRACE_S = 2.0  # People keep nodding a little after the nod has been seen.
_MAX_GAP_S = 0.5
_IDENTITY_EVERY_S = 0.4
_SAME_PERSON = 3.5
_FRONTAL_YAW = 0.3


class Challenge:
    """The rules of a challenge, independent of any camera. `passed` is None until it is decided."""

    def __init__(self, actions: Sequence[Action]) -> None:
        self.actions = tuple(actions)
        self.passed: bool | None = None
        self.reason = ""
        self.done = 0
        self._prompted_s: float | None = None

    @classmethod
    def random(cls, source: random.Random | None = None) -> Self:
        source = source or random.SystemRandom()
        actions: list[Action] = []
        while len(actions) < STEPS:
            actions.append(source.choice([action for action in PROMPTS if [action] != actions[-1:]]))
        return cls(actions)

    @property
    def prompt(self) -> str | None:
        return PROMPTS[self.actions[self.done]] if self.passed is None else None

    def observe(self, time_s: float, action: Action | None) -> None:
        if self.passed is not None:
            return
        self._prompted_s = time_s if self._prompted_s is None else self._prompted_s
        waited_s, expected = time_s - self._prompted_s, self.actions[self.done]
        is_repeat = self.done and action == self.actions[self.done - 1] and waited_s < _REPEAT_GRACE_S
        if waited_s > STEP_LIMIT_S:
            self.fail(f"no {expected} within {STEP_LIMIT_S:g} s")
        elif action == expected:
            self.done, self._prompted_s = self.done + 1, time_s
            self.passed = True if self.done == len(self.actions) else None
        elif action and not is_repeat:
            self.fail(f"{action} instead of {expected}")

    def fail(self, reason: str) -> None:
        if self.passed is None:
            self.passed, self.reason = False, reason


class ChallengeRunner:
    """Runs one attempt, and fails it unless one unbroken track of one identity performs every action."""

    def __init__(self, challenge: Challenge, detector: FaceDetector, mesh: FaceMesh, recogniser: Recogniser) -> None:
        self._challenge, self._detector, self._mesh, self._recogniser = challenge, detector, mesh, recogniser
        self._reader = ActionDetector()
        self._track_id: int | None = None
        self._identity: Matcher | None = None
        self._last_seen_s = self._identified_s = 0.0
        self._prompt: str | None = None
        self.crop: Pixels | None = None  # Identify this face and no other: it is the one that was examined.

    def run(self, frames: Iterable[Frame], on_prompt: Callable[[str], None]) -> None:
        """Read frames until the challenge is decided. `on_prompt` is called with each prompt."""
        self._on_prompt = on_prompt
        undecided = itertools.takewhile(lambda _: self._challenge.passed is None, frames)
        for _ in follow(lambda _: undecided, self._detector, observer=self._observe, every_frame=True):
            pass
        self._challenge.fail("no face was seen" if self._track_id is None else "the video ended first")

    def _observe(self, frame: Frame, detections: Detections, ids: Ints) -> None:
        assert isinstance(detections, Faces)
        if self._track_id is None:
            if not ids.any():
                if frame.time_s > 2 * STEP_LIMIT_S:
                    self._challenge.fail("no face was seen")
                return
            self._track_id, self._last_seen_s = ids[(areas(detections.xyxy) * (ids > 0)).argmax()], frame.time_s
        face = detections[ids == self._track_id]
        if frame.time_s - self._last_seen_s > _MAX_GAP_S:
            self._challenge.fail("the face left the picture")
        elif len(face):
            self._last_seen_s = frame.time_s
            pose = self._mesh.pose(frame.pixels, face.xyxy[0], face.landmarks[0, :2])
            action = self._reader.read(frame.time_s, pose)
            self._check_identity(frame, face, pose, force=action is not None)
            self._challenge.observe(frame.time_s, action)
        if self._challenge.prompt not in (None, self._prompt):
            self._prompt = self._challenge.prompt
            self._on_prompt(str(self._prompt))

    def _check_identity(self, frame: Frame, face: Faces, pose: FacePose, force: bool) -> None:
        is_due = abs(pose.yaw) < _FRONTAL_YAW and frame.time_s - self._identified_s >= _IDENTITY_EVERY_S
        if not (force or is_due or self._identity is None):
            return
        crops = aligned_crops(frame.pixels, self._detector.refine(frame.pixels, face).landmarks)
        template: Floats = self._recogniser.templates(crops)
        self._identified_s = frame.time_s
        if self._identity is None:
            self._identity, self.crop = self._recogniser.fit([template]), crops[0]
        elif self._identity.scores([template]).item() < _SAME_PERSON:
            self._challenge.fail("the face changed")
