"""How well a few examples of a class find the rest of it, on real clips whose thumbnails are model-labelled.

For every choice of examples, the clip's other road users are ranked. A class is hidden from the ranking if the
detector knows it, so that only the pictures count. Only the motorway clip was used to choose features and constants.
"""

import csv
import itertools
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import tallycam
from benchmarks.timing import print_rows
from tallycam.evaluation.count_scores import read_counts
from tallycam.settings import DEFAULT_DEVICE
from tallycam.traffic.review.proposals import read_features, score_similarity
from tests.support.accuracy import held_out_roads

_LABELS = Path(held_out_roads.__file__).with_name("model_labelled_classes.csv")
_TUNED_ON = "uk-motorway-lorries.mp4"
_DETECTED = ("lorry", "bus", "motorcycle", "two-wheeler")


def _measure_clip(clip, line, labels, site):
    events = [event for event in tallycam.count(clip, [line], site=site).events if event.thumbnail]
    names = np.full(len(events), "", object)
    for label in labels:
        time_s, x = float(label["time_s"]), float(label["x"])
        distances = [abs(event.time_s - time_s) / 0.3 + abs(event.bottom_centre[0] - x) / 30 for event in events]
        if min(distances) < 1:
            names[np.argmin(distances)] = label["class"]
    events, names = list(itertools.compress(events, names != "unclear")), names[names != "unclear"]
    features = read_features([event.thumbnail for event in events], DEFAULT_DEVICE)
    for name in sorted(set(names) - {""}):
        is_class, rows = names == name, np.flatnonzero(names == name)
        detected = ["" if name in _DETECTED else event.class_name for event in events]
        example_count, found, proposed = min(3, len(rows) - 1), [], []
        for examples in itertools.combinations(rows, example_count):
            is_example = np.isin(np.arange(len(events)), examples)
            scores = score_similarity(features, detected, is_example, is_example)[~is_example]
            ranked = is_class[~is_example][np.argsort(-scores)]
            found.append(ranked[: len(rows) - example_count].sum() / (len(rows) - example_count))
            proposed.append(ranked[:10].sum() / (len(rows) - example_count))
        left, others = len(rows) - example_count, len(events) - example_count
        shares = (np.mean(found), left / others, np.mean(proposed), min(1, 10 / others))
        title = clip.stem + " (tuned on)" * (clip.name == _TUNED_ON)
        yield [title, name, example_count, f"{left} in {others}", *(f"{share:.0%}" for share in shares)]


def main() -> None:
    labels, rows = defaultdict(list), []
    with _LABELS.open() as file:
        for label in csv.DictReader(file):
            labels[label["clip"]].append(label)
    with tempfile.TemporaryDirectory() as site:
        for clip, truths in read_counts(held_out_roads.roads_folder() / "counts.csv").items():
            if clip.name in labels:
                rows += _measure_clip(clip, truths[0].line, labels[clip.name], site)
    header = ["Clip", "Class", "Examples", "To find (N)", "In the first N", "By chance", "In the first 10", "By chance"]
    print_rows(header, *rows)


if __name__ == "__main__":
    main()
