"""What the frame loop needs from a detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from tallycam.boxes import Detections
from tallycam.media.frame import Frame
from tallycam.nets.assets import ModelFile
from tallycam.tracking.crops import CropClassifier


@dataclass(frozen=True)
class DetectorConfig:
    """How the frame loop runs a detector and treats its boxes."""

    start_score: float  # A box with this score may start a track. Weaker ones only extend tracks.
    interval_s: float  # The longest time between runs while anything moves, or 0 to run on every frame.
    static_start_score: float = 0.0  # The score needed to start a track where the picture has not changed.
    object_px: float | None = None  # The object size that it detects best, or None if it picks its own scale.
    min_pixels: int = 30_000  # The smallest input, however large the objects are.
    min_object_px: float | None = None  # In a video, the picture is shrunk until its small objects are this size.
    training_side_px: float | None = None  # The mean side of the whole pictures that it was trained on.
    max_lengths_per_run: float = 0.6  # How far the faster objects may move between runs, in their own lengths.
    hard_interval_factor: float = 1.0  # The factor on `interval_s` while the traffic is hard to detect.
    easy_interval_factor: float = 1.0  # The factor on the interval while the traffic is easy to detect.
    threads: int = 0  # How many frames it can work on at once in the background.
    association: str | None = None  # The association method that suits it, unless the user chooses one.
    appearance: bool | None = None  # Whether to compare appearance embeddings, unless the user chooses.
    secondary: "Detector | None" = None  # It takes every third run, since the two miss different objects.
    brighten: bool = False  # Whether dark pictures are brightened for it.
    # It scores the best crops of each track, to help decide the track's class.
    classifier: CropClassifier | None = None


class Detector(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def models(self) -> Sequence[ModelFile]: ...

    @property
    def config(self) -> DetectorConfig: ...

    def detect(self, frame: Frame) -> Detections: ...
