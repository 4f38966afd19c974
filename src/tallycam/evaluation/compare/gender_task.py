"""The classifiers' task: gender, on people whom they were not trained on."""

import re
import time
from collections import Counter
from pathlib import Path

import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.errors import FileError, MissingAssetError
from tallycam.evaluation.compare.conditions import CONDITIONS, NORMAL, simulate_condition
from tallycam.evaluation.compare.confidence import Estimate, estimate_proportion, mean_of_two
from tallycam.evaluation.compare.context import CompareContext, sample_items
from tallycam.evaluation.compare.datasets import drop_duplicates
from tallycam.evaluation.compare.isolated_process import measure_in_subprocess
from tallycam.evaluation.compare.results import GENDER, Measurement, model_size_mb
from tallycam.evaluation.labels.gender import MIN_PHOTOS_PER_LABEL, read_gender_labels
from tallycam.faces.gender import FEATURES, GenderModel, extract_training_features
from tallycam.learn.classifiers import Recipe
from tallycam.nets.assets import fetch_model_files

RECIPES = {
    "bp": Recipe(),
    "perceptron": Recipe("perceptron"),
    "svm": Recipe("svm"),
    "svm-rbf": Recipe("svm", kernel="rbf"),
    "bp-pixels": Recipe(),
}
_FINAL_NUMBER = re.compile(r"(?<=[^\W\d])[_\- ]\d+$")
_CLASSIC, _CLASSIC_PHOTOS = "bp-pixels", 200  # of each label, at 10 x 10 grey pixels


def _infer_people(labels: dict[Path, str]) -> dict[Path, str]:
    """Who is in each photo: the subfolder's name, or else the file's without a number at its end."""
    in_subfolders = len({path.parent for path in labels}) > 2 * MIN_PHOTOS_PER_LABEL
    names = {path: str(path.parent) if in_subfolders else _FINAL_NUMBER.sub("", path.stem) for path in labels}
    # IMG_0001 and female_01 name nobody, so each such photo is taken to be of another person.
    uses = Counter(name for name, _ in {(names[path], label) for path, label in labels.items()})
    return {path: str(path) if uses[name] > 1 or name.lower() == labels[path] else name for path, name in names.items()}


def split_by_person(labels: dict[Path, str], limits: tuple[int, int]) -> tuple[list[tuple[Path, str, str]], ...]:
    """The photo, label and person of each training and each test photo, with the two labels in turn."""
    people = _infer_people(labels)
    rows = [(path, labels[path], people[path]) for path in sample_items(drop_duplicates(list(labels)))]
    owners = {person: label for _, label, person in rows}
    tested = set(sorted(sample_items(sorted(owners)), key=owners.__getitem__)[::3])
    parts = []
    for is_test, limit in zip((False, True), limits, strict=True):
        own = [row for row in rows if (row[2] in tested) == is_test]
        piles = [[row for row in own if row[1] == label][:limit] for label in sorted(set(labels.values()))]
        parts.append([row for _, row in sorted(pair for pile in piles for pair in enumerate(pile))])
    return tuple(parts)


def compare_classifiers(bench: CompareContext, table: Path) -> None:
    if not bench.select_methods(RECIPES):
        return
    parts = split_by_person(read_gender_labels(table), (bench.sizes.gender_training, bench.sizes.gender_tests))
    lessons, tests = ([row for row in part if bench.crop(row[0]) is not None] for part in parts)
    if any(len({label for _, label, _ in part}) < 2 for part in (lessons, tests)):
        raise FileError(table, "has too few people of one label, with a face in their photos, to train and to test")
    features, described = FEATURES.default, dict[str, tuple[Floats, float]]()
    try:
        FEATURES.make(features, bench.device)
    except MissingAssetError:
        features = FEATURES.preference[1]
        bench.notices.append(f"{FEATURES.default} is not at hand, so the classifiers were given {features} features.")

    def measure(method: str) -> list[Measurement]:
        kind, some = ("pixels", lessons[: 2 * _CLASSIC_PHOTOS]) if method == _CLASSIC else (features, lessons)
        if kind not in described:
            describe, started = FEATURES.make(kind, bench.device), time.perf_counter()
            rows = extract_training_features(describe, bench.crops(path for path, _, _ in some))
            described[kind] = rows, time.perf_counter() - started
        (rows, describing_s), started, path = described[kind], time.perf_counter(), bench.temp_dir / f"{method}.npz"
        GenderModel.train(kind, rows, [label for _, label, _ in some], RECIPES[method]).write(path)
        training_s = describing_s + time.perf_counter() - started
        paths, labels, people = zip(*tests, strict=True)
        arguments = bench.crops(paths), np.array(labels), np.array(people), bench.sizes.faces_in_conditions
        (result,) = measure_in_subprocess(measure_classifier, method, path, *arguments, bench.device)
        result.training_s, result.trained_on = training_s, f"{len(some)} photos of other people"
        return [result]

    bench.measure_methods([GENDER], RECIPES, measure)


def measure_classifier(
    method: str, path: Path, crops: Pixels, labels: Pixels, people: Pixels, condition_sample_size: int, device: str
) -> list[Measurement]:
    model = GenderModel.read(path)
    describe, result = FEATURES.make(model.features, device), Measurement(GENDER, method)

    def balanced(guesses: list[str]) -> Estimate:
        right, own = np.array(guesses) == labels[: len(guesses)], labels[: len(guesses)]
        return mean_of_two(
            *(estimate_proportion(right[own == label], people[: len(own)][own == label]) for label in model.labels)
        )

    describe(crops[:1])  # The first run also sets the network up.
    with result.timing.measure(len(crops)):
        guesses = model.predict(describe(crops))
    some = crops[: max(condition_sample_size, int((labels != labels[0]).argmax()) + 1)]
    result.accuracy = result.scores["balanced accuracy"] = balanced(guesses)
    result.conditions = {NORMAL: balanced(guesses[: len(some)])}
    result.conditions |= {
        condition: balanced(model.predict(describe(simulate_condition(some, condition)))) for condition in CONDITIONS
    }
    result.sample = f"{len(crops)} photos of {len(set(people))} people; {len(some)} in each condition"
    result.model_mb = path.stat().st_size / 1e6 + model_size_mb(
        fetch_model_files("sface") if model.features == "sface" else ()
    )
    return [result]
