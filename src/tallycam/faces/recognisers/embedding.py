"""Recognition by the angle between embeddings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from tallycam.boxes import Floats, Pixels
from tallycam.faces.calibration import Calibration, CosineMatcher
from tallycam.faces.recogniser import Matcher
from tallycam.nets.assets import ModelFile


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
        return Calibration.load(self.name)
