"""What a roll call needs from any way of recognising faces."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Protocol, runtime_checkable

from tallycam.boxes import Floats, Pixels
from tallycam.nets.assets import ModelFile


class Matcher(Protocol):
    def scores(self, faces: Sequence[Floats]) -> Floats:
        """Return (faces, people) similarity scores. Each face is one or more templates, whose evidence is pooled.

        Every method uses one scale, on which two different people score like a standard normal variable, so
        `score_threshold` serves them all.
        """


class Recogniser(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def models(self) -> Sequence[ModelFile]: ...

    def templates(self, crops: Pixels) -> Floats:
        """One row for each aligned crop: all that the method keeps of a face."""

    def portrait_templates(self, crops: Pixels) -> Floats:
        """The same for enrolment, where more time may be spent on each."""

    def fit(self, people: Sequence[Floats]) -> Matcher:
        """Learn people, each given as one or more templates."""


@runtime_checkable
class TrainableRecogniser(Protocol):
    """A recogniser that also learns from a whole site. What it learns is stored, encrypted, beside the templates."""

    def learn(self, people: Sequence[Floats], newest: int) -> bytes:
        """Adapt to everyone enrolled, of whom the last `newest` have just joined."""

    def load_state(self, learned: bytes) -> None: ...


def score_threshold(rate: float, people: int = 1) -> float:
    """The score that a stranger reaches against any of so many `people` with the probability `rate`."""
    return -NormalDist().inv_cdf(rate / people)


# For one face against one person. A single portrait shows little of its group, so this aims at a tenth of the
# one stranger in 10,000 that the manual states. `benchmarks/cohorts.py` measures it.
SAME_PERSON_SCORE = score_threshold(1e-5)
