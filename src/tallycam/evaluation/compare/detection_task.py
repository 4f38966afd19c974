"""The tasks of finding faces and road users: splitting the photos, and training the R-CNNs on their part."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tallycam.errors import TallycamError
from tallycam.evaluation.compare.context import CompareContext, sample_items
from tallycam.evaluation.compare.datasets import drop_duplicates
from tallycam.evaluation.compare.isolated_process import measure_in_subprocess
from tallycam.evaluation.compare.measure_detector import measure_detector
from tallycam.evaluation.compare.results import FACE_DETECTION, ROAD_DETECTION, Measurement
from tallycam.evaluation.labels.boxes import read_labelled_photos
from tallycam.faces.detectors.skin import SkinPrefilter
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.learn.labelled_photo import LabelledPhoto
from tallycam.learn.rcnn import model as rcnn
from tallycam.learn.rcnn.training import train
from tallycam.objects.methods import DETECTORS
from tallycam.objects.road_users import map_model_classes

METHODS = {
    FACE_DETECTION: [*FACE_DETECTORS.factories, SkinPrefilter.PREFIX + "yunet", SkinPrefilter.PREFIX + "haar"],
    ROAD_DETECTION: [name for name in DETECTORS.factories if name != "motion"],  # which needs a video
}


@dataclass(frozen=True)
class TrainedDetector:
    path: Path
    trained_on: str
    training_s: float

    def add_training_details(self, measurements: list[Measurement]) -> list[Measurement]:
        return [
            replace(measurement, trained_on=self.trained_on, training_s=self.training_s) for measurement in measurements
        ]


def group_photos_by_task(bench: CompareContext, label_files: list[Path]) -> dict[str, list[LabelledPhoto]]:
    """A file's photos serve each task of which it labels anything, with only that task's boxes."""
    found: dict[str, list[LabelledPhoto]] = {FACE_DETECTION: [], ROAD_DETECTION: []}
    for path in label_files:
        photos = []
        with bench.skip_bad_files():
            photos = read_labelled_photos(path)
        if lost := [photo.path for photo in photos if not photo.path.is_file()]:
            bench.notices.append(f"{path} names {len(lost)} photos that are not there, such as {lost[0]}.")
        names = sorted({kind for photo in photos for kind in photo.class_name.tolist()})
        ours = {
            FACE_DETECTION: {name: name for name in names if name == rcnn.FACE},
            ROAD_DETECTION: {names[row]: kind for row, kind in map_model_classes(names, 0).items()},
        }
        for task, kinds in ours.items():
            found[task] += [_keep_classes(photo, kinds) for photo in photos if kinds and photo.path.is_file()]
    return found


def _keep_classes(photo: LabelledPhoto, kinds: dict[str, str]) -> LabelledPhoto:
    rows = np.isin(photo.class_name, list(kinds))
    renamed = np.array([kinds[kind] for kind in photo.class_name[rows]], str)
    return LabelledPhoto(photo.path, photo.xyxy[rows], renamed, photo.ignored[rows])


def compare_detectors(bench: CompareContext, task: str, photos: list[LabelledPhoto]) -> dict[str, TrainedDetector]:
    """Every detector is tested on one half of the photos. Returns those that were trained on the other."""
    sizes, trained = bench.sizes, dict[str, TrainedDetector]()
    # Photos with something to find come first, so that a small sample has some.
    photos = sorted(sample_items(photos, 8 * sizes.test_photos), key=lambda photo: bool(photo.ignored.all()))
    firsts = set(drop_duplicates([photo.path for photo in photos]))
    photos = [photo for photo in photos if photo.path in firsts]
    tests, lessons = photos[::2][: sizes.test_photos], photos[1::2][: sizes.training_photos]

    def measure(method: str) -> list[Measurement]:
        if method not in rcnn.METHODS:
            return measure_in_subprocess(
                measure_detector, task, method, method, tests, sizes.photos_in_conditions, bench.device
            )
        if not lessons:
            raise TallycamError("It needs a second labelled photo, to be trained on.")
        started, path = time.perf_counter(), bench.temp_dir / f"{task}-{method}.npz"
        model = train(lessons, method, bench.device)
        model.write(path)
        about = f"{model.photos} other photos with {model.boxes} boxes"
        trained[method] = TrainedDetector(path, about, time.perf_counter() - started)
        return trained[method].add_training_details(
            measure_in_subprocess(
                measure_detector, task, method, str(path), tests, sizes.photos_in_conditions, bench.device
            )
        )

    bench.measure_methods([task], METHODS[task], measure)
    return trained
