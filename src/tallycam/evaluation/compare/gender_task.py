"""The classifiers' task: predicting gender for people who are not in the training set."""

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
    labels_per_name = Counter(name for name, _ in {(names[path], label) for path, label in labels.items()})
    return {
        path: str(path) if labels_per_name[name] > 1 or name.lower() == labels[path] else name
        for path, name in names.items()
    }


def split_by_person(labels: dict[Path, str], limits: tuple[int, int]) -> tuple[list[tuple[Path, str, str]], ...]:
    """The training and the test rows of photo, label and person. The two labels alternate in each."""
    people = _infer_people(labels)
    rows = [(path, labels[path], people[path]) for path in sample_items(drop_duplicates(list(labels)))]
    label_by_person = {person: label for _, label, person in rows}
    test_people = set(sorted(sample_items(sorted(label_by_person)), key=label_by_person.__getitem__)[::3])
    parts = []
    for is_test, limit in zip((False, True), limits, strict=True):
        part_rows = [row for row in rows if (row[2] in test_people) == is_test]
        rows_by_label = [
            [row for row in part_rows if row[1] == label][:limit] for label in sorted(set(labels.values()))
        ]
        parts.append([row for _, row in sorted(pair for label_rows in rows_by_label for pair in enumerate(label_rows))])
    return tuple(parts)


def compare_classifiers(context: CompareContext, table: Path) -> None:
    if not context.select_methods(RECIPES):
        return
    parts = split_by_person(read_gender_labels(table), (context.sizes.gender_training, context.sizes.gender_tests))
    training_rows, test_rows = ([row for row in part if context.crop(row[0]) is not None] for part in parts)
    if any(len({label for _, label, _ in part}) < 2 for part in (training_rows, test_rows)):
        raise FileError(table, "has too few people of one label, with a face in their photos, to train and to test")
    features, feature_cache = FEATURES.default, dict[str, tuple[Floats, float]]()
    try:
        FEATURES.make(features, context.device)
    except MissingAssetError:
        features = FEATURES.preference[1]
        context.notices.append(
            f"{FEATURES.default} is not available, so the classifiers were given {features} features."
        )

    def measure(method: str) -> list[Measurement]:
        feature_name, training_subset = (
            ("pixels", training_rows[: 2 * _CLASSIC_PHOTOS]) if method == _CLASSIC else (features, training_rows)
        )
        if feature_name not in feature_cache:
            extract_features, start_s = FEATURES.make(feature_name, context.device), time.perf_counter()
            rows = extract_training_features(extract_features, context.crops(path for path, _, _ in training_subset))
            feature_cache[feature_name] = rows, time.perf_counter() - start_s
        (rows, extraction_s), start_s, path = (
            feature_cache[feature_name],
            time.perf_counter(),
            context.temp_dir / f"{method}.npz",
        )
        GenderModel.train(feature_name, rows, [label for _, label, _ in training_subset], RECIPES[method]).write(path)
        training_s = extraction_s + time.perf_counter() - start_s
        paths, labels, people = zip(*test_rows, strict=True)
        arguments = context.crops(paths), np.array(labels), np.array(people), context.sizes.faces_in_conditions
        (result,) = measure_in_subprocess(measure_classifier, method, path, *arguments, context.device)
        result.training_s, result.trained_on = training_s, f"{len(training_subset)} photos of other people"
        return [result]

    context.measure_methods([GENDER], RECIPES, measure)


def measure_classifier(
    method: str, path: Path, crops: Pixels, labels: Pixels, people: Pixels, condition_sample_size: int, device: str
) -> list[Measurement]:
    model = GenderModel.read(path)
    extract_features, result = FEATURES.make(model.features, device), Measurement(GENDER, method)

    def balanced_accuracy(predictions: list[str]) -> Estimate:
        correct, true_labels = np.array(predictions) == labels[: len(predictions)], labels[: len(predictions)]
        return mean_of_two(
            *(
                estimate_proportion(correct[true_labels == label], people[: len(true_labels)][true_labels == label])
                for label in model.labels
            )
        )

    extract_features(crops[:1])  # The first run also compiles the network.
    with result.timing.measure(len(crops)):
        predictions = model.predict(extract_features(crops))
    condition_crops = crops[: max(condition_sample_size, int((labels != labels[0]).argmax()) + 1)]
    result.accuracy = result.scores["balanced accuracy"] = balanced_accuracy(predictions)
    result.conditions = {NORMAL: balanced_accuracy(predictions[: len(condition_crops)])}
    result.conditions |= {
        condition: balanced_accuracy(model.predict(extract_features(simulate_condition(condition_crops, condition))))
        for condition in CONDITIONS
    }
    result.sample = f"{len(crops)} photos of {len(set(people))} people; {len(condition_crops)} in each condition"
    result.model_mb = path.stat().st_size / 1e6 + model_size_mb(
        fetch_model_files("sface") if model.features == "sface" else ()
    )
    return [result]
