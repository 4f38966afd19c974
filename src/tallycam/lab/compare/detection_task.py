"""The tasks of finding faces and road users: splitting the photos, and training the R-CNNs on their part."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tallycam.errors import TallycamError
from tallycam.faces.methods import FINDERS
from tallycam.faces.skin import SkinFirst
from tallycam.lab.compare.apart import measured_apart
from tallycam.lab.compare.bench import Bench, drawn
from tallycam.lab.compare.detection import measure_detector
from tallycam.lab.compare.layouts import without_copies
from tallycam.lab.compare.results import FACE_DETECTION, ROAD_DETECTION, Measurement
from tallycam.lab.labelled_boxes import read_labelled
from tallycam.learn.labelled import LabelledPhoto
from tallycam.learn.rcnn import model as rcnn
from tallycam.learn.rcnn.training import train
from tallycam.objects.methods import DETECTORS
from tallycam.objects.road_users import kinds_of

METHODS = {
    FACE_DETECTION: [*FINDERS.makers, SkinFirst.PREFIX + "yunet", SkinFirst.PREFIX + "haar"],
    ROAD_DETECTION: [name for name in DETECTORS.makers if name != "motion"],  # which needs a video
}


@dataclass(frozen=True)
class TrainedDetector:
    path: Path
    about: str
    seconds: float

    def credit(self, measurements: list[Measurement]) -> list[Measurement]:
        return [replace(one, trained_on=self.about, training_s=self.seconds) for one in measurements]


def photos_by_task(bench: Bench, label_files: list[Path]) -> dict[str, list[LabelledPhoto]]:
    """A file's photos serve each task of which it labels anything, with only that task's boxes."""
    found: dict[str, list[LabelledPhoto]] = {FACE_DETECTION: [], ROAD_DETECTION: []}
    for path in label_files:
        photos = []
        with bench.carrying_on():
            photos = read_labelled(path)
        if lost := [photo.path for photo in photos if not photo.path.is_file()]:
            bench.notices.append(f"{path} names {len(lost)} photos that are not there, such as {lost[0]}.")
        names = sorted({kind for photo in photos for kind in photo.kind.tolist()})
        ours = {
            FACE_DETECTION: {name: name for name in names if name == rcnn.FACE},
            ROAD_DETECTION: {names[row]: kind for row, kind in kinds_of(names, 0).items()},
        }
        for task, kinds in ours.items():
            found[task] += [_only(photo, kinds) for photo in photos if kinds and photo.path.is_file()]
    return found


def _only(photo: LabelledPhoto, kinds: dict[str, str]) -> LabelledPhoto:
    rows = np.isin(photo.kind, list(kinds))
    renamed = np.array([kinds[kind] for kind in photo.kind[rows]], str)
    return LabelledPhoto(photo.path, photo.xyxy[rows], renamed, photo.ignored[rows])


def compare_detectors(bench: Bench, task: str, photos: list[LabelledPhoto]) -> dict[str, TrainedDetector]:
    """Every detector is tested on one half of the photos. Returns those that were trained on the other."""
    sizes, trained = bench.sizes, dict[str, TrainedDetector]()
    # Photos with something to find come first, so that a small sample has some.
    photos = sorted(drawn(photos, 8 * sizes.test_photos), key=lambda photo: bool(photo.ignored.all()))
    firsts = set(without_copies([photo.path for photo in photos]))
    photos = [photo for photo in photos if photo.path in firsts]
    tests, lessons = photos[::2][: sizes.test_photos], photos[1::2][: sizes.training_photos]

    def measure(method: str) -> list[Measurement]:
        if method not in rcnn.METHODS:
            return measured_apart(
                measure_detector, task, method, method, tests, sizes.photos_in_conditions, bench.device
            )
        if not lessons:
            raise TallycamError("It needs a second labelled photo, to be trained on.")
        started, path = time.perf_counter(), bench.scratch / f"{task}-{method}.npz"
        model = train(lessons, method, bench.device)
        model.write(path)
        about = f"{model.photos} other photos with {model.boxes} boxes"
        trained[method] = TrainedDetector(path, about, time.perf_counter() - started)
        return trained[method].credit(
            measured_apart(measure_detector, task, method, str(path), tests, sizes.photos_in_conditions, bench.device)
        )

    bench.each([task], METHODS[task], measure)
    return trained
