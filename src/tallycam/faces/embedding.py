"""Recognition by the angle between embeddings."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from typing import Any, Self

import numpy as np

from tallycam.boxes import Floats, Pixels, unit
from tallycam.faces.recogniser import Matcher
from tallycam.nets.assets import ModelFile


def calibration_facts(name: str) -> Any:
    return json.loads(resources.files(__package__).joinpath("calibration.json").read_text())[name]


@dataclass(frozen=True)
class Calibration:
    """What strangers look like to one network. `benchmarks/calibrate.py` fits it."""

    mean: Floats  # The average face. Taken away, it leaves what sets a person apart.
    # A short embedding marks a poor view, whose true matches score low while its false ones score no higher.
    # Favouring such views, and asking more of the good ones, misses fewer people at the same stranger rate.
    lengths: tuple[float, float]  # of a poor view and of a good one
    handicap: float  # the cosine that a good view gives up to a poor one
    offset: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, name: str) -> Self:
        facts = calibration_facts(name)
        return cls(**facts | {"mean": np.array(facts["mean"], np.float32)})

    def centred(self, templates: Floats) -> Floats:
        return unit(unit(templates) - self.mean)

    def pooled(self, faces: Sequence[Floats]) -> tuple[Floats, Floats]:
        """For each face, one direction and one handicap from all its templates."""
        counts = np.array([len(face) for face in faces])
        templates, starts = np.concatenate(faces, dtype=np.float32), counts.cumsum() - counts
        length = np.linalg.norm(templates, axis=1)
        directions = unit(np.add.reduceat(self.centred(templates) * length[:, None], starts))
        goodness = np.interp(np.maximum.reduceat(length, starts), self.lengths, (0, 1))
        return directions, (self.handicap * goodness).astype(np.float32)


class CosineMatcher:
    def __init__(self, calibration: Calibration, people: Sequence[Floats]) -> None:
        self._calibration = calibration
        self._directions, handicaps = calibration.pooled(people)
        self._offsets = calibration.offset + handicaps / 2  # A portrait's quality varies less, and tells less.

    def scores(self, faces: Sequence[Floats]) -> Floats:
        directions, handicaps = self._calibration.pooled(faces)
        scores = directions @ self._directions.T
        scores -= handicaps[:, None]
        scores -= self._offsets
        scores /= self._calibration.spread
        return scores


class Embedder(ABC):
    """The part that all embedding networks share."""

    name: str
    models: list[ModelFile]

    @abstractmethod
    def templates(self, crops: Pixels) -> Floats: ...

    def portrait_templates(self, crops: Pixels) -> Floats:
        """The mean of each crop's embedding and its mirror image's."""
        return (self.templates(crops) + self.templates(crops[:, :, ::-1])) / 2

    def fit(self, people: Sequence[Floats]) -> Matcher:
        return CosineMatcher(self.calibration, people)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.of(self.name)
