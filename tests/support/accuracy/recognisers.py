"""The classic recognisers, and accuracy on LFW's pairs."""

from pathlib import Path

import numpy as np

from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.faces.portrait import rank_by_prominence
from tallycam.faces.tracks import FaceTracker
from tallycam.media.photo import read_photo
from tests.support.datasets import data_folder

CLASSICS = ("lbph", "eigenfaces", "fisherfaces", "sift")
PAIRS_A_FOLD = 600


def lfw_pairs() -> list[tuple[Path, Path]]:
    def photo(name: str, number: str) -> Path:
        return data_folder() / "lfw" / "images" / name / f"{name}_{int(number):04}.jpg"

    rows = [line.split() for line in (data_folder() / "lfw" / "pairs.txt").read_text().splitlines()[1:]]
    return [(photo(*row[:2]), photo(row[0] if len(row) == 3 else row[2], row[-1])) for row in rows]


def lfw_crops() -> dict[Path, np.ndarray]:
    finder, paths = FACE_DETECTORS.make(None, "CPU"), sorted({path for pair in lfw_pairs() for path in pair})
    return {path: rank_by_prominence(FaceTracker(read_photo(path), finder))[0][1].views[0].crop for path in paths}


def lfw_accuracy(name: str, crops: dict[Path, np.ndarray]) -> float:
    """Each fold is judged with the threshold that is best on the others."""
    recogniser, pairs = RECOGNISERS.make(name, "CPU"), lfw_pairs()
    templates = dict(zip(crops, recogniser.portrait_templates(np.array(list(crops.values())))[:, None], strict=True))
    scores = np.array([recogniser.fit([templates[a]]).scores([templates[b]]).item() for a, b in pairs])
    right = (scores >= np.arange(0, 6, 0.05)[:, None]) == [a.parent == b.parent for a, b in pairs]
    by_fold = right.reshape(len(right), -1, PAIRS_A_FOLD).mean(axis=2)
    return np.mean([fold[(by_fold.sum(axis=1) - fold).argmax()] for fold in by_fold.T])
