"""Photos and replays that are held up to a liveness challenge."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from tallycam.faces.liveness.challenge import Challenge, ChallengeRunner
from tallycam.faces.liveness.mesh import FaceMesh
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.media.frame import Frame, rescale
from tallycam.media.photo import read_photo
from tallycam.media.video import Video

RATE = 12


def held_up(photo: Path, wave: float) -> Iterator[Frame]:
    """A flat photo in front of the camera. With `wave` 1 it swings 40 degrees about both axes and moves about."""
    pixels = read_photo(photo).frame.pixels
    size = np.array(pixels.shape[1::-1], np.float32)
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32) * size
    for time_s in (step / RATE for step in itertools.count()):
        swing = wave * np.sin(time_s * np.array([2.3, 4.1, 1.0])) * (0.7, 0.7, 0.2)
        points = np.pad(corners - size / 2, ((0, 0), (0, 1))) @ cv2.Rodrigues(swing)[0].T
        seen = points[:, :2] / (1 + points[:, 2:] / (2 * size.max())) + size * (0.5 + 0.08 * swing[:2])
        matrix = cv2.getPerspectiveTransform(corners, seen.astype(np.float32))
        yield Frame(cv2.warpPerspective(pixels, matrix, pixels.shape[1::-1], borderValue=(90, 90, 90)), time_s)


def looped(clip: Path) -> Iterator[Frame]:
    video = Video(clip)
    pictures = [rescale(frame.pixels, min(1, 640 / frame.bounds.width)) for frame in video.frames()]
    for step in itertools.count():
        yield Frame(pictures[int(step * video.rate / RATE) % len(pictures)], step / RATE)


class Attempts:
    def __init__(self) -> None:
        self._methods = FACE_DETECTORS.make(None, "CPU"), FaceMesh("CPU"), RECOGNISERS.make(None, "CPU")

    def __call__(self, challenge: Challenge, frames: Iterable[Frame]) -> Challenge:
        ChallengeRunner(challenge, *self._methods).run(frames, on_prompt=lambda prompt: None)
        return challenge
