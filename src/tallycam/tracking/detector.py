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
    """How a detector is best used."""

    start_score: float  # A box this good may start a track; weaker ones only keep tracks alive.
    interval_s: float  # The longest wait between runs while anything moves; 0 for a detector that needs every frame.
    static_start_score: float = 0.0  # Where the picture has not changed, it takes a box this good to start one.
    object_px: float | None = None  # It sees best at this size of object; None when it picks its own scale.
    min_pixels: int = 30_000  # However large the objects, it is shown a picture of no fewer.
    min_object_px: float | None = None  # In a video, the picture is shrunk until its small objects are this size.
    training_side_px: float | None = None  # It was taught on whole pictures whose mean side was this long.
    max_lengths_per_run: float = 0.6  # How far the faster objects may move between runs, in their own lengths.
    hard_interval_factor: float = 1.0  # The share of `interval_s` to wait while it is unsure of what it sees.
    easy_interval_factor: float = 1.0  # How many times as long it may wait while it sees the road plainly.
    threads: int = 0  # How many frames it can work on in the background, on as many threads.
    association: str | None = None  # The tracker's `Pairing` that suits it, unless the user chooses.
    appearance: bool | None = None
    secondary: "Detector | None" = None  # Takes every third look in its place, since they miss different things.
    brighten: bool = False  # Dark pictures are brightened for it.
    classifier: CropClassifier | None = None  # Is shown the best crops of each track, whose class it helps to decide.


class Detector(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def models(self) -> Sequence[ModelFile]: ...

    @property
    def config(self) -> DetectorConfig: ...

    def detect(self, frame: Frame) -> Detections: ...
