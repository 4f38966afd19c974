"""Attack and false-rejection rates, for the passive verdict and for the challenge.

python -m benchmarks.liveness
"""

import itertools
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

import tallycam
from benchmarks.timing import print_rows
from tallycam.faces.liveness.challenge import Challenge, ChallengeRunner
from tallycam.faces.liveness.mesh import FaceMesh
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.media.frame import Frame, rescale
from tallycam.media.photo import read_photo
from tallycam.media.video import Video
from tests.support.datasets import data_folder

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


def main() -> None:
    spoof, clips = data_folder() / "spoof", sorted((data_folder() / "face-clips").iterdir())
    kinds = {
        "Real faces (NUAA)": [spoof / "real"],
        "Prints (NUAA)": [spoof / "print"],
        "Minivision's real sample": sorted(spoof.glob("minivision/T*")),
        "Minivision's print and screen": sorted(spoof.glob("minivision/F*")),
        "Live clips": clips,
        "Press photos (LFW)": sorted(data_folder().glob("lfw/images/*/*"))[::10],
    }
    tallies = {kind: Counter(liveness.live for liveness in tallycam.liveness(paths)) for kind, paths in kinds.items()}
    rows = ([kind, *(tally[verdict] for verdict in (True, None, False))] for kind, tally in tallies.items())
    print_rows(["Passive", "Live", "Cannot tell", "Not live"], *rows)

    attempt, chance, photos = Attempts(), random.Random(0), sorted(spoof.glob("real/*"))[::5]
    attacks = {
        "Still photo": [attempt(Challenge.random(chance), held_up(photo, 0)) for photo in photos],
        "Waved photo": [attempt(Challenge.random(chance), held_up(photo, 1)) for photo in photos],
        "Looped recording": [attempt(Challenge.random(chance), looped(clip)) for clip in clips * 4],
    }
    rows = (
        [kind, len(tries), sum(challenge.done > 0 for challenge in tries), sum(challenge.passed for challenge in tries)]
        for kind, tries in attacks.items()
    )
    print_rows(["Challenge", "Attempts", "Got past the first action", "Passed"], *rows)


if __name__ == "__main__":
    main()
