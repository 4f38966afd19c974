"""What the methods cost, and the best of them that a frame rate allows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from tallycam.errors import TallycamError
from tallycam.evaluation.compare import results
from tallycam.evaluation.compare.results import Measurement, Timing
from tallycam.faces.detectors.skin import SkinPrefilter
from tallycam.messages import Hint, Message


@dataclass(frozen=True)
class Prices:
    watts: float | None = None  # what the machine draws at work
    per_kwh: float | None = None
    per_hour: float | None = None  # of the machine itself

    def __post_init__(self) -> None:
        if any(not 0 <= value < math.inf for value in vars(self).values() if value is not None):
            raise TallycamError("Watts and prices must be numbers from 0 up.")
        if self.per_kwh is not None and self.watts is None:
            raise TallycamError(
                Message(
                    "A price for a kWh needs the machine's watts too.",
                    Hint(cli="Add --watts.", python="Give `Prices` the `watts`."),
                )
            )

    def kwh(self, timing: Timing) -> float | None:
        """For 1,000 hours of video, as is the cost."""
        return None if self.watts is None else timing.machine_hours * self.watts / 1000

    def cost(self, timing: Timing) -> float | None:
        if self.per_kwh is None and self.per_hour is None:
            return None
        return (self.kwh(timing) or 0) * (self.per_kwh or 0) + timing.machine_hours * (self.per_hour or 0)


@dataclass(frozen=True)
class Pipeline:
    job: str
    stages: tuple[Measurement, ...]
    fps: float
    meets_budget: bool  # the frame rate that was asked for

    @property
    def accuracy(self) -> float:
        """An estimate, which takes the stages' mistakes to be independent."""
        return math.prod(stage.accuracy.value for stage in self.stages if stage.accuracy)

    def __str__(self) -> str:
        name = " with ".join(stage.method for stage in self.stages)
        figures = f"{self.fps:.1f} frames a second, accuracy {self.accuracy:.0%}"
        if self.meets_budget:
            return f"For {self.job}: {name} ({figures})."
        return f"For {self.job}: nothing holds that rate. The fastest is {name} ({figures})."


def _without_prefilter(pipeline: Pipeline) -> tuple[str, ...] | None:
    first, *others = (stage.method for stage in pipeline.stages)
    return (first.removeprefix(SkinPrefilter.PREFIX), *others) if first.startswith(SkinPrefilter.PREFIX) else None


def choose_pipelines(measurements: Sequence[Measurement], min_fps: float, faces: int) -> list[Pipeline]:
    """For each job, the most accurate pipeline that holds the `rate`, or else the fastest.

    For faces, every frame is searched and so many `faces` are recognised in it.
    """

    def first_of(*tasks: str) -> list[Measurement]:
        found = (
            [measurement for measurement in measurements if measurement.task == task and measurement.accuracy]
            for task in tasks
        )
        return next(filter(None, found), [])

    finders = first_of(results.FACE_DETECTION)
    recognisers = first_of(results.ROLL_CALL, results.IDENTIFICATION, results.VERIFICATION)
    job = "faces" if finders and recognisers else "finding faces" if finders else "recognising faces already found"
    chosen = []
    for name, stages in {
        job: [finders, recognisers],
        "traffic": [first_of(results.COUNTING, results.ROAD_DETECTION)],
    }.items():
        options = []
        for combination in filter(None, itertools.product(*filter(None, stages))):
            ms = sum(
                measurement.timing.ms * (faces if any(measurement is it for it in recognisers) else 1)
                for measurement in combination
            )
            options.append(Pipeline(name, combination, 1000 / ms, 1000 / ms >= min_fps))
        # The skin prefilter can only hide faces, so a better score with it is chance. It is for when time is short.
        holding = {tuple(stage.method for stage in option.stages) for option in options if option.meets_budget}
        options = [option for option in options if _without_prefilter(option) not in holding]
        if options:
            chosen.append(
                max(
                    options,
                    key=lambda pipeline: (
                        pipeline.meets_budget,
                        pipeline.meets_budget * pipeline.accuracy,
                        pipeline.fps,
                    ),
                )
            )
    return chosen
