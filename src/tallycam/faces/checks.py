"""Face checks that need no site: verifying that two photos show one person, and liveness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from tallycam.errors import FileError, TallycamError
from tallycam.faces.liveness.actions import PROMPTS
from tallycam.faces.liveness.challenge import Challenge, ChallengeRunner
from tallycam.faces.liveness.mesh import FaceMesh
from tallycam.faces.liveness.passive import PassiveLiveness, is_live
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.faces.portrait import WORKING_PIXELS, rank_with_full_size_retry, read_portrait
from tallycam.faces.recogniser import SAME_PERSON_SCORE, score_threshold
from tallycam.faces.tracks import FaceTracker
from tallycam.media.local_camera import read_camera_frames
from tallycam.media.opening import open_media
from tallycam.media.sources import Paths, open_each
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE

_UNSURE_SCORE = score_threshold(0.01)


@dataclass(frozen=True)
class Verification:
    same: bool | None  # None when a person should decide
    score: float


@dataclass(frozen=True)
class Liveness:
    file: str
    live: bool | None  # None when it cannot tell
    score: float | None
    reason: str = ""


def verify(
    first: str | PathLike[str],
    second: str | PathLike[str],
    *,
    detector: str | None = None,
    recogniser: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> Verification:
    """Compare the main faces of two photos or clips."""
    sources = [open_media(Path(path), progress, WORKING_PIXELS) for path in (first, second)]
    face_detector, method = FACE_DETECTORS.make(detector, device), RECOGNISERS.make(recogniser, device)
    portraits = [read_portrait(source, face_detector) for source in sources]
    faces = [method.portrait_templates(portrait.crops) for portrait in portraits]
    score = sum(method.fit([enrolled]).scores([probe]).item() for enrolled, probe in (faces, faces[::-1])) / 2
    if score >= SAME_PERSON_SCORE:
        return Verification(True, round(score, 2))
    # A low score from a blurred face does not show that the people differ.
    unsure = score > _UNSURE_SCORE or any(portrait.too_blurred for portrait in portraits)
    return Verification(None if unsure else False, round(score, 2))


def liveness(
    media: Paths, *, detector: str | None = None, device: str = DEFAULT_DEVICE, progress: Progress = ignore_progress
) -> list[Liveness]:
    """The passive verdict on each file's main face, pooled over its track in a video."""
    face_detector, check = FACE_DETECTORS.make(detector, device), PassiveLiveness(device)
    results, failures = [], list[FileError]()
    for source in open_each(media, lambda path: open_media(path, progress, WORKING_PIXELS), failures, progress):
        ranked = rank_with_full_size_retry(FaceTracker(source, face_detector, check))
        score = ranked[0][1].liveness_score if ranked else None
        reason = "the score is in between" if is_live(score) is None else ""
        if score is None:
            reason = "the face is too small, too close or without colour" if ranked else "no face was found"
        results.append(Liveness(str(source.path), is_live(score), score and round(score, 3), reason))
    return results + [Liveness(str(failure.path), None, None, failure.reason) for failure in failures]


def challenge(
    clip: str | PathLike[str] | None = None,
    *,
    camera: str = "0",
    actions: Sequence[str] = (),
    say: Callable[[str], None] = print,
    detector: str | None = None,
    recogniser: str | None = None,
    device: str = DEFAULT_DEVICE,
) -> Challenge:
    """Put a liveness challenge to whoever is at the camera, or to a `clip`. Without `actions` they are random."""
    if unknown := set(actions) - PROMPTS.keys():
        raise TallycamError(f"There is no action called {min(unknown)!r}. Choose from: {', '.join(PROMPTS)}.")
    attempt = (
        Challenge([name for action in actions for name in PROMPTS if name == action]) if actions else Challenge.random()
    )
    runner = ChallengeRunner(
        attempt, FACE_DETECTORS.make(detector, device), FaceMesh(device), RECOGNISERS.make(recogniser, device)
    )
    runner.run(read_camera_frames(camera) if clip is None else open_media(Path(clip)).frames(), say)
    return attempt
