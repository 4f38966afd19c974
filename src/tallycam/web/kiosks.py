"""The challenge over HTTP. The browser only sends frames: the actions, the clock and the verdict are the server's."""

import logging
import queue
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from time import monotonic
from typing import Literal

from tallycam.admin.accounts import User
from tallycam.admin.kiosks import finish_attempt
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.marks.sheet import Mark
from tallycam.boxes import Pixels
from tallycam.errors import TallycamError
from tallycam.faces.liveness.challenge import Challenge, ChallengeRunner
from tallycam.media.frame import Frame
from tallycam.store.site import Site
from tallycam.web.face_models import ModelPool, PooledModels
from tallycam.web.messages import page_text

_FRAME_TIMEOUT_S = 10  # An attempt whose frames stop is given up.
_ANSWER_TIMEOUT_S = 90
_NOT_RECOGNISED = "You were not recognised for a lesson here. Try again, or ask your teacher to mark you."


@dataclass(frozen=True)
class KioskScreen:
    """What the kiosk shows. In a `challenge`, the text is its prompt."""

    state: Literal["challenge", "welcome", "refused"]
    text: str
    detail: str = ""
    step: int = 0  # from 1
    steps: int = 0


class KioskAttempt:
    """One person's attempt. It has its own thread, since the runner pulls frames. Each frame gets one answer."""

    def __init__(self, site: Site, pool: ModelPool, kiosk: User, claimed: str | None) -> None:
        self._site, self._pool, self._kiosk, self._claimed = site, pool, kiosk, claimed
        self._frames, self._answers = queue.SimpleQueue[Frame | None](), queue.SimpleQueue[KioskScreen]()
        self._challenge, self._prompt = Challenge.random(), "Look at the camera"
        self._lock, self._first_s, self._shape = threading.Lock(), 0.0, tuple[int, ...]()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        self.screen = self._answers.get()

    def process_frame(self, pixels: Pixels) -> KioskScreen:
        with self._lock:
            if self.screen.state == "challenge":
                now_s = monotonic()
                self._first_s, self._shape = self._first_s or now_s, self._shape or pixels.shape
                self._frames.put(Frame(pixels, now_s - self._first_s) if pixels.shape == self._shape else None)
                self.screen = self._answers.get(timeout=_ANSWER_TIMEOUT_S)
            return self.screen

    def end(self) -> None:
        self._frames.put(None)
        self._thread.join()

    def _run(self) -> None:
        verdict = KioskScreen("refused", "Something went wrong", "Try again, or ask your teacher to mark you.")
        try:
            verdict = self._run_challenge()
        except TallycamError as error:
            verdict = KioskScreen("refused", "You were not marked", page_text(error.message, self._site.folder))
        except Exception:
            logging.getLogger(__name__).exception("A kiosk's attempt failed")
        self._answers.put(verdict)

    def _run_challenge(self) -> KioskScreen:
        challenge = self._challenge
        with self._pool.borrowed() as pooled:
            models = pooled.cache.get_models()
            runner = ChallengeRunner(challenge, models.detector, pooled.cache.get_mesh(), models.recogniser)
            runner.run(self._receive_frames(pooled), self._set_prompt)
            passed = bool(challenge.passed)
            mark = finish_attempt(self._site, self._kiosk, runner.crop, models, passed=passed, claimed=self._claimed)
        if not passed:
            return KioskScreen("refused", "Please try again", f"{challenge.reason.capitalize()}.")
        return _mark_screen(mark) if mark else KioskScreen("refused", "Not recognised", _NOT_RECOGNISED)

    def _set_prompt(self, prompt: str) -> None:
        self._prompt = prompt

    def _receive_frames(self, models: PooledModels) -> Iterator[Frame]:
        challenge = self._challenge
        while challenge.passed is None:
            self._answers.put(KioskScreen("challenge", self._prompt, "", challenge.done + 1, len(challenge.actions)))
            try:
                with models.released():
                    frame = self._frames.get(timeout=_FRAME_TIMEOUT_S)
            except queue.Empty:
                frame = None
            if frame is None:
                return
            yield frame


def _mark_screen(mark: Mark) -> KioskScreen:
    name, lesson = mark.person.name or mark.person.code, f"{mark.lesson.course} at {mark.lesson.starts_at:%H:%M}"
    if mark.is_visit:
        detail = f"This is the lesson of {mark.lesson.group}. Your teacher will be asked to count it instead of yours."
        return KioskScreen("welcome", f"Welcome, {name}", detail)
    if mark.status not in ATTENDED:
        advice = "Your teacher has been asked to look at it." if mark.queued else "If that is wrong, tell them."
        detail = f"Your teacher has marked you {mark.status} for {lesson}. {advice}"
        return KioskScreen("refused", f"{name}, you are marked {mark.status}", detail)
    if mark.decided_by:
        detail = f"Your teacher has already marked you {mark.status} for {lesson}."
    else:
        detail = f"You are marked {mark.status} for {lesson}."
    return KioskScreen("welcome", f"Welcome, {name}", detail)


class KioskAttempts:
    """Each kiosk has one attempt at a time."""

    def __init__(self, site: Site, pool: ModelPool) -> None:
        self._site, self._pool, self._attempts = site, pool, dict[int, KioskAttempt]()
        self._start_lock = threading.Lock()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        for attempt in self._attempts.values():
            attempt.end()

    def start(self, kiosk: User, claimed: str | None) -> KioskScreen:
        with self._start_lock:
            if previous := self._attempts.pop(kiosk.id, None):
                previous.end()
            self._attempts[kiosk.id] = KioskAttempt(self._site, self._pool, kiosk, claimed)
            return self._attempts[kiosk.id].screen

    def process_frame(self, kiosk: User, pixels: Pixels) -> KioskScreen:
        if (attempt := self._attempts.get(kiosk.id)) is None:
            raise TallycamError("Start an attempt first.")
        screen = attempt.process_frame(pixels)
        if screen.state != "challenge" and self._attempts.get(kiosk.id) is attempt:
            self._attempts.pop(kiosk.id, None)  # The result names a person, so it is sent only once.
        return screen
