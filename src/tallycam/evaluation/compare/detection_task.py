"""The tasks of detecting faces and road users: splitting the photos, and training the R-CNNs."""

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
    ROAD_DETECTION: [name for name in DETECTORS.factories if name != "motion"],  # `motion` needs a video.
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


def group_photos_by_task(context: CompareContext, label_files: list[Path]) -> dict[str, list[LabelledPhoto]]:
    """A file's photos go to each task for which it has labels, with only that task's boxes."""
    photos_by_task: dict[str, list[LabelledPhoto]] = {FACE_DETECTION: [], ROAD_DETECTION: []}
    for path in label_files:
        photos = []
        with context.skip_bad_files():
            photos = read_labelled_photos(path)
        if missing := [photo.path for photo in photos if not photo.path.is_file()]:
            context.notices.append(f"{path} names {len(missing)} photos that are not there, such as {missing[0]}.")
        names = sorted({class_name for photo in photos for class_name in photo.class_name.tolist()})
        class_maps = {
            FACE_DETECTION: {name: name for name in names if name == rcnn.FACE},
            ROAD_DETECTION: {names[row]: class_name for row, class_name in map_model_classes(names, 0).items()},
        }
        for task, class_map in class_maps.items():
            photos_by_task[task] += [
                _keep_classes(photo, class_map) for photo in photos if class_map and photo.path.is_file()
            ]
    return photos_by_task


def _keep_classes(photo: LabelledPhoto, class_map: dict[str, str]) -> LabelledPhoto:
    rows = np.isin(photo.class_name, list(class_map))
    class_names = np.array([class_map[class_name] for class_name in photo.class_name[rows]], str)
    return LabelledPhoto(photo.path, photo.xyxy[rows], class_names, photo.ignored[rows])


def compare_detectors(context: CompareContext, task: str, photos: list[LabelledPhoto]) -> dict[str, TrainedDetector]:
    """Test every detector on one half of the photos. Returns the detectors that were trained on the other half."""
    sizes, trained_detectors = context.sizes, dict[str, TrainedDetector]()
    # Photos with something to find come first, so that a small sample has some.
    photos = sorted(sample_items(photos, 8 * sizes.test_photos), key=lambda photo: bool(photo.ignored.all()))
    unique_paths = set(drop_duplicates([photo.path for photo in photos]))
    photos = [photo for photo in photos if photo.path in unique_paths]
    test_photos, training_photos = photos[::2][: sizes.test_photos], photos[1::2][: sizes.training_photos]

    def measure(method: str) -> list[Measurement]:
        if method not in rcnn.METHODS:
            return measure_in_subprocess(
                measure_detector, task, method, method, test_photos, sizes.photos_in_conditions, context.device
            )
        if not training_photos:
            raise TallycamError("It needs a second labelled photo, to be trained on.")
        start_s, path = time.perf_counter(), context.temp_dir / f"{task}-{method}.npz"
        model = train(training_photos, method, context.device)
        model.write(path)
        trained_on = f"{model.photos} other photos with {model.boxes} boxes"
        trained_detectors[method] = TrainedDetector(path, trained_on, time.perf_counter() - start_s)
        return trained_detectors[method].add_training_details(
            measure_in_subprocess(
                measure_detector, task, method, str(path), test_photos, sizes.photos_in_conditions, context.device
            )
        )

    context.measure_methods([task], METHODS[task], measure)
    return trained_detectors
