"""What is measured of one method on one task."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tallycam.boxes import Floats
from tallycam.evaluation.compare.confidence import Estimate
from tallycam.nets.assets import ModelFile

FACE_DETECTION, VERIFICATION, IDENTIFICATION, ROLL_CALL = (
    "face-detection",
    "verification",
    "identification",
    "roll-call",
)
GENDER, ROAD_DETECTION, COUNTING = "gender", "road-user-detection", "counting"
TASKS = (FACE_DETECTION, VERIFICATION, IDENTIFICATION, ROLL_CALL, GENDER, ROAD_DETECTION, COUNTING)


@dataclass
class Timing:
    """The time spent on some frames or faces."""

    items: float = 0
    items_per_s: float = 1.0  # for each second of video, in normal use
    wall_s: float = 0.0
    cpu_s: float = 0.0  # over all cores

    @contextmanager
    def measure(self, items: int) -> Iterator[None]:
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        yield
        self.wall_s += time.perf_counter() - wall_s
        self.cpu_s += time.process_time() - cpu_s
        self.items += items

    @property
    def ms(self) -> float:
        return 1000 * self.wall_s / self.items

    @property
    def machine_hours(self) -> float:
        """The hours that 1,000 hours of video take. `cpu_hours` is for the same amount."""
        return self.ms * self.items_per_s

    @property
    def cpu_hours(self) -> float:
        return 1000 * self.cpu_s / self.items * self.items_per_s


@dataclass
class Measurement:
    task: str
    method: str
    accuracy: Estimate | None = None  # the task's main score; None if the method could not run
    reason: str = ""  # why it could not run
    sample: str = ""
    scores: dict[str, Estimate] = field(default_factory=dict)  # all the task's scores, by name
    conditions: dict[str, Estimate] = field(default_factory=dict)  # the main score, on a part of the sample
    condition_scores: dict[str, dict[str, Estimate]] = field(default_factory=dict)  # the other scores
    timing: Timing = field(default_factory=Timing)
    trained_on: str = ""
    training_s: float | None = None
    peak_mb: float | None = None
    model_mb: float = 0.0
    precisions: Floats | None = None  # at each of `RECALLS`


def model_size_mb(models: Iterable[ModelFile]) -> float:
    return sum(model.path.stat().st_size for model in models) / 1e6
