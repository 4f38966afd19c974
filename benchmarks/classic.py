"""The classic recognisers at their own thresholds, on small sites drawn from ORL, Yale and LFW.

python -m benchmarks.classic
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from benchmarks.timing import print_rows
from tallycam.attendance.roll.matching import present_threshold
from tallycam.evaluation.compare.datasets import find_datasets
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.faces.photo_faces import crop_main_face
from tallycam.faces.recogniser import score_threshold
from tallycam.faces.recognisers.classic import SITE_SIZES
from tallycam.settings import STRANGER_RATE
from tallycam.tools.sample_class import list_orl_people
from tests.support.accuracy.recognisers import CLASSICS
from tests.support.datasets import classes, data_folder

TAIL_RATES = np.geomspace(5e-3, 3e-4, 6)
DRAWS = 6


@cache
def people_sets() -> dict[str, list[np.ndarray]]:
    """Each person's crops. Two sets are from one camera in one room, and the third is off the web."""
    detector, benchmarked_names, lfw = (
        FACE_DETECTORS.make(None, "CPU"),
        set().union(*(room.lfw_names for room in classes())),
        defaultdict(list),
    )
    for path in sorted(data_folder().glob("lfw/images/*/*.jpg")):
        if path.parent.name not in benchmarked_names:
            lfw[path.parent.name].append(path)
    photos = {
        "ORL": list_orl_people().values(),
        "Yale": find_datasets(data_folder() / "yale").people.values(),
        "LFW": [paths for paths in lfw.values() if len(paths) > 1][:60],
    }
    return {
        name: [np.array([crop_main_face(path, detector) for path in paths]) for paths in people]
        for name, people in photos.items()
    }


def score_random_sites(method, people: list[np.ndarray], seed: int, size: int) -> Iterator[tuple[np.ndarray, ...]]:
    """For random sites: the scores of the enrolled people's other photos, and strangers' scores."""
    random, templates = np.random.default_rng(seed), [method.templates(crops) for crops in people]
    for draw in range(DRAWS):
        order = [random.permutation(templates[row]) for row in random.permutation(len(people))]
        portraits = [min((1, 5)[draw % 2], len(rows) // 2) for rows in order[:size]]
        gallery = [rows[:count] for rows, count in zip(order, portraits, strict=False)]
        method.learn(gallery, size)
        matcher = method.fit(gallery)
        probes = [rows[-1:] for rows in order[:size]]
        strangers = [row[None] for rows in order[size : size + 20] for row in rows[:3]]
        yield matcher.scores(probes), matcher.scores(strangers)


def classic_calibration(name: str, sets: dict[str, list[np.ndarray]]) -> dict[str, object]:
    method = RECOGNISERS.make(name, "CPU")
    held_out = [
        method.held_out_strangers([method.templates(rows[:2]) for rows in people[:12]]) for people in sets.values()
    ]
    usual = np.mean([(scores.mean(), scores.std()) for scores in held_out], axis=0)
    method.calibration = {"untrained": (0, 1), "usual": usual, "widening": np.ones(len(SITE_SIZES))}

    def strangers(people: list[np.ndarray], size: int) -> np.ndarray:
        return np.concatenate([scores.ravel() for _, scores in score_random_sites(method, people, 0, size)])

    # An untrained method knows nothing of its camera, so it gets the scale of the set where strangers come nearest.
    nearest = max((strangers(people, 3) for people in sets.values()), key=np.mean)
    normal, widening = np.array([score_threshold(rate) for rate in TAIL_RATES]), []
    for size in SITE_SIZES:
        tail = np.quantile(np.concatenate([strangers(people, size) for people in sets.values()]), 1 - TAIL_RATES)
        widening.append(max(1, tail @ normal / (normal @ normal)))
    return {"untrained": (nearest.mean(), nearest.std()), "usual": usual, "widening": widening}


def main() -> None:
    """On other draws than the calibration's, but of the same people."""
    rows = []
    for name, size in itertools.product(CLASSICS, (3, 10)):
        rows.append([name, size])
        for people in people_sets().values():
            is_found, is_named = [], []
            for member_scores, strangers in score_random_sites(RECOGNISERS.make(name, "CPU"), people, 1, size):
                threshold = present_threshold(STRANGER_RATE, len(member_scores))
                is_found += list(
                    (member_scores.diagonal() >= threshold)
                    & (member_scores.argmax(axis=1) == np.arange(len(member_scores)))
                )
                is_named += list(strangers.max(axis=1) >= threshold)
            rows[-1].append(
                f"{sum(is_found)} of {len(is_found)} found, {sum(is_named)} of {len(is_named)} strangers named"
            )
    print_rows(["Recogniser", "People", *people_sets()], *rows)


if __name__ == "__main__":
    main()
