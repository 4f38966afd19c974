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

_PER_FACE_TASKS = (results.ROLL_CALL, results.IDENTIFICATION, results.VERIFICATION)  # the most realistic first


@dataclass(frozen=True)
class Prices:
    watts: float | None = None  # the machine's power draw under load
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
        """The energy for 1,000 hours of video. `cost` is for the same amount."""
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
    meets_budget: bool  # It reaches the frame rate that was asked for.

    @property
    def accuracy(self) -> float:
        """An estimate that assumes that the stages' errors are independent."""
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
    """For each job, the most accurate pipeline that reaches `min_fps`, or else the fastest.

    A face pipeline runs the detector on every frame, and the recogniser on `faces` faces in it.
    """
    detectors = _select_first_task(measurements, results.FACE_DETECTION)
    recognisers = _select_first_task(measurements, *_PER_FACE_TASKS)
    counters = _select_first_task(measurements, results.COUNTING, results.ROAD_DETECTION)
    face_job = "recognising faces already found" if not detectors else "faces" if recognisers else "finding faces"
    best = []
    for job, stages in {face_job: [detectors, recognisers], "traffic": [counters]}.items():
        pipelines = []
        for combination in filter(None, itertools.product(*filter(None, stages))):
            frame_ms = sum(stage.timing.ms * (faces if stage.task in _PER_FACE_TASKS else 1) for stage in combination)
            pipelines.append(Pipeline(job, combination, 1000 / frame_ms, 1000 / frame_ms >= min_fps))
        # The skin prefilter can only hide faces, so a better score with it is chance. It is chosen only for speed.
        fast_enough = {tuple(stage.method for stage in other.stages) for other in pipelines if other.meets_budget}
        if pipelines := [pipeline for pipeline in pipelines if _without_prefilter(pipeline) not in fast_enough]:
            best.append(max(pipelines, key=_rank_pipeline))
    return best


def _select_first_task(measurements: Sequence[Measurement], *tasks: str) -> list[Measurement]:
    """The successful measurements of the first of the tasks that has any."""
    by_task = ([row for row in measurements if row.task == task and row.accuracy] for task in tasks)
    return next(filter(None, by_task), [])


def _rank_pipeline(pipeline: Pipeline) -> tuple[bool, float, float]:
    return pipeline.meets_budget, pipeline.accuracy if pipeline.meets_budget else 0, pipeline.fps
