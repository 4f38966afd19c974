"""What the tasks of a comparison share: sample sizes, the chosen methods, face crops, results and notices."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from tallycam.boxes import Pixels
from tallycam.errors import FileError, MissingAssetError, TallycamError
from tallycam.evaluation.compare.results import Measurement
from tallycam.faces.detector import FaceDetector
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.faces.photo_faces import crop_main_face
from tallycam.messages import Hint, Message
from tallycam.nets import assets, catalogue
from tallycam.progress import Progress

Item = TypeVar("Item")

# --quick leaves these out of the roll call and of counting, and gives the recognisers among them fewer faces.
SLOW_METHODS = ("dlib-resnet", "siamese-triplet", "siamese-arcface", "detr", "rcnn", "faster-rcnn")
SKIPPED_REASON = "A quick comparison leaves it out of this task, unless it is named."
_MODELS = {"siamese": "sface", "rcnn": "resnet18", "faster": "resnet18"}


@dataclass(frozen=True)
class SampleSizes:
    """The largest samples that are taken from each data set."""

    training_photos: int
    test_photos: int
    photos_in_conditions: int
    training_people: int
    pairs: int
    people: int
    probes: int  # of each person
    faces_in_conditions: int
    classes: int
    gender_training: int  # of each label
    gender_tests: int
    video_s: float


QUICK = SampleSizes(
    training_photos=10, test_photos=8, photos_in_conditions=2, training_people=24, pairs=100, people=24, probes=3,
    faces_in_conditions=12, classes=2, gender_training=200, gender_tests=50, video_s=20,
)  # fmt: skip
FULL = SampleSizes(
    training_photos=200, test_photos=200, photos_in_conditions=40, training_people=160, pairs=3000, people=150,
    probes=6, faces_in_conditions=300, classes=12, gender_training=1000, gender_tests=500, video_s=1800,
)  # fmt: skip


def sample_items(items: Sequence[Item], limit: int | None = None) -> list[Item]:
    """Up to `limit` items, in a random order that is the same on every run."""
    return [items[row] for row in np.random.default_rng(0).permutation(len(items))[:limit]]


@dataclass
class CompareContext:
    quick: bool
    chosen_methods: Collection[str]  # the methods that were asked for by name, if any were
    device: str
    temp_dir: Path
    progress: Progress
    notices: list[str] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    _crops: dict[Path, Pixels | None] = field(default_factory=dict)
    _fetch_errors: dict[str, str] = field(default_factory=dict)

    @property
    def sizes(self) -> SampleSizes:
        return QUICK if self.quick else FULL

    def select_methods(self, methods: Iterable[str]) -> list[str]:
        return [method for method in methods if not self.chosen_methods or method in self.chosen_methods]

    def is_skipped(self, method: str) -> bool:
        return self.quick and method in SLOW_METHODS and not self.chosen_methods

    @contextmanager
    def skip_bad_files(self) -> Iterator[None]:
        """A file that cannot be used ends the block with a notice, and the comparison continues."""
        try:
            yield
        except FileError as error:
            self.notices.append(Message("Skipped ", error.message))

    def measure_methods(
        self, tasks: Sequence[str], methods: Iterable[str], measure: Callable[[str], list[Measurement]]
    ) -> None:
        """A method that cannot run is listed with the reason, and the others continue."""
        for index, method in enumerate(methods := self.select_methods(methods)):
            self.progress(f"Measuring {tasks[0]}", index, len(methods))
            try:
                self._fetch_model(method)
                self.measurements += measure(method)
            except TallycamError as error:
                self.measurements += [Measurement(task, method, reason=error.message) for task in tasks]
        self.progress(f"Measuring {tasks[0]}", len(methods), len(methods))

    def _fetch_model(self, method: str) -> None:
        """Download a method's model before any timing. Each model is tried only once."""
        base_method = method.rpartition("+")[2]
        name = _MODELS.get(base_method.partition("-")[0], base_method)
        for asset in catalogue.MODELS:
            if asset.name == name and name not in self._fetch_errors and not assets.locate(asset):
                try:
                    if "GPL" in asset.licence and asset.sha256 and name not in self.chosen_methods:
                        raise MissingAssetError(
                            Message(
                                f"Its licence is {asset.licence}, so it is fetched only if it is named.",
                                Hint(cli=f"Add --method {name}.", python=f"Add {name} to `methods`."),
                            )
                        )
                    assets.fetch(asset)
                except MissingAssetError as error:
                    self._fetch_errors[name] = error.message
        if name in self._fetch_errors:
            raise MissingAssetError(self._fetch_errors[name])

    @cached_property
    def face_detector(self) -> FaceDetector:
        """The one detector that crops faces for all recognisers and classifiers."""
        with suppress(MissingAssetError):
            return FACE_DETECTORS.make(None, self.device)
        self.notices.append(
            f"{FACE_DETECTORS.default} is not available, so faces were cropped by {FACE_DETECTORS.preference[1]}."
        )
        return FACE_DETECTORS.make(FACE_DETECTORS.preference[1], self.device)

    def crop(self, path: Path) -> Pixels | None:
        """The main face, if the photo can be read and has one."""
        if path not in self._crops:
            self.progress("Finding faces", len(self._crops), None)
            try:
                self._crops[path] = crop_main_face(path, self.face_detector)
            except FileError:
                self._crops[path] = None
        return self._crops[path]

    def crops(self, paths: Iterable[Path]) -> Pixels:
        return np.array([crop for crop in map(self.crop, paths) if crop is not None])

    @property
    def photos_without_face(self) -> list[Path]:
        return [path for path, crop in self._crops.items() if crop is None]
