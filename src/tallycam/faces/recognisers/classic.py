"""What the recognisers without a network share: grey faces, training on the site's people, and a calibrated scale."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.faces.calibration import read_calibration, sample_indices
from tallycam.faces.recogniser import Matcher
from tallycam.nets.assets import ModelFile

TrainedArrays = dict[str, Floats]
"""The arrays that a method learns. It is empty before training."""
SimilarityFunction = Callable[[Sequence[Floats]], Floats]
"""Takes faces, and returns their (faces, people) similarities in the method's own units."""

MIN_PEOPLE = 4  # With fewer, nobody can be held out as a stranger.
SITE_SIZES = (4, 6, 10)  # The numbers of people at which strangers' scores were compared with a normal distribution.
_FOLDS = 4
_USUAL_WEIGHT = 10  # A few people say little about strangers, so the stored figures count as this many more people.
_MAX_PHOTOS = 8
_FACE = np.s_[36:132, 32:128]  # of an aligned crop: from the forehead to the chin, with little background
_GREY = 127.5


def preprocess(crop: Pixels, side_px: int) -> Pixels:
    """Grey scale, denoising, size normalisation and histogram equalisation."""
    grey = cv2.GaussianBlur(cv2.cvtColor(np.ascontiguousarray(crop[_FACE]), cv2.COLOR_BGR2GRAY), (3, 3), 0)
    return cv2.equalizeHist(cv2.resize(grey, (side_px, side_px), interpolation=cv2.INTER_AREA))


@dataclass(frozen=True)
class _ScaledMatcher:
    similarity: SimilarityFunction
    offset: float
    spread: float

    def scores(self, faces: Sequence[Floats]) -> Floats:
        return (self.similarity(faces) - self.offset) / self.spread


class ClassicRecogniser(ABC):
    """A template is the preprocessed picture itself. These methods run on the processor whatever the device.

    Faces from one camera in one light score as far more similar than faces from the web, so no one threshold fits all
    sites. Training therefore also measures how the site's own people score against each other as strangers.
    """

    name: str
    side_px = 64
    max_people = 160  # It trains on no more, which bounds the time that each enrolment takes.
    models: tuple[ModelFile, ...] = ()

    def __init__(self, device: str = "") -> None:
        self.calibration = read_calibration(self.name)
        self._trained: TrainedArrays = {}
        self._scale: Sequence[float] = self.calibration["untrained"]

    @abstractmethod
    def train(self, people: Sequence[Floats]) -> TrainedArrays: ...

    @abstractmethod
    def fit_similarity(self, people: Sequence[Floats], trained: TrainedArrays) -> SimilarityFunction: ...

    def templates(self, crops: Pixels) -> Floats:
        rows = np.array([preprocess(crop, self.side_px) for crop in crops], np.float32)
        return rows.reshape(-1, self.side_px**2) - _GREY

    def portrait_templates(self, crops: Pixels) -> Floats:
        return self.templates(crops)

    def pictures(self, templates: Floats) -> Pixels:
        return (templates + _GREY).round().astype(np.uint8).reshape(-1, self.side_px, self.side_px)

    def fit(self, people: Sequence[Floats]) -> Matcher:
        return _ScaledMatcher(self.fit_similarity(people, self._trained), *map(float, self._scale))

    def learn(self, people: Sequence[Floats], newest: int) -> bytes:
        self._trained, self._scale = {}, self.calibration["untrained"]
        if len(people) >= MIN_PEOPLE:
            sample = (people[row] for row in sample_indices(len(people), self.max_people))
            people = [templates[sample_indices(len(templates), _MAX_PHOTOS)] for templates in sample]
            self._trained, self._scale = self.train(people), self._site_scale(people)
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, scale=self._scale, **self._trained)
        return file.getvalue()

    def load_state(self, learned: bytes) -> None:
        self._trained = dict(np.load(io.BytesIO(learned)))
        self._scale = self._trained.pop("scale").tolist()

    def _site_scale(self, people: Sequence[Floats]) -> tuple[float, float]:
        """The offset and the spread that make strangers score like a standard normal variable."""
        strangers, (usual_mean, usual_deviation) = self.held_out_strangers(people), self.calibration["usual"]
        weights = len(people), _USUAL_WEIGHT
        widening = np.interp(len(people), SITE_SIZES, self.calibration["widening"])
        deviation = np.sqrt(np.average([strangers.var(), usual_deviation**2], weights=weights))
        return np.average([strangers.mean(), usual_mean], weights=weights), widening * deviation

    def held_out_strangers(self, people: Sequence[Floats]) -> Floats:
        """Return each person's similarity to the others, from a model that was trained without that person."""
        similarities = []
        for fold in range(_FOLDS):
            training_people = [templates for row, templates in enumerate(people) if row % _FOLDS != fold]
            faces = [
                templates[row, None] for templates in people[fold::_FOLDS] for row in sample_indices(len(templates), 3)
            ]
            similarities.append(self.fit_similarity(training_people, self.train(training_people))(faces).ravel())
        return np.concatenate(similarities)
