"""A detector that `tallycam teach` made for one camera."""

import base64
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np

from tallycam.boxes import Described, Detections, Pixels, around, centres, iou, unit
from tallycam.errors import FileError
from tallycam.learn.jde.examples import ANCHORS_A_LEVEL, STRIDES
from tallycam.media.frame import Frame, padded_to_multiple
from tallycam.nets import layers
from tallycam.nets.assets import ModelFile
from tallycam.nets.runtime import Graph, Net, cores, read_graph
from tallycam.objects.road_users import MIN_SCORE, road_users, voted
from tallycam.objects.yolo import cells
from tallycam.tracking import views
from tallycam.tracking.detector import Detector, Habits

PRODUCER = "tallycam teach"
_FORMAT = 1
_SHADOW = 0.12  # Less drops more false boxes in dense traffic, and more half-hidden vehicles.


@dataclass(frozen=True)
class Facts:
    """What the file holds beside the network."""

    kinds: list[str]
    picture_px: float
    outlines: list[Pixels]  # of the camera's view

    def as_metadata(self) -> dict[str, str]:
        outlines = [base64.b64encode(one.tobytes()).decode() for one in self.outlines]
        return {"tallycam": json.dumps({"format": _FORMAT, **vars(self), "outlines": outlines})}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            facts = json.loads(read_graph(path).get_rt_info(["framework", "tallycam"]).astype(str))
            if facts["format"] != _FORMAT:
                raise FileError(path, "was taught by a newer Tallycam; upgrade to use it")
            pixels = (np.frombuffer(base64.b64decode(one), np.uint8) for one in facts["outlines"])
            return cls(facts["kinds"], facts["picture_px"], [one.reshape(views.SIZE_PX[::-1]) for one in pixels])
        except (RuntimeError, ValueError, KeyError, TypeError) as error:
            raise FileError(path, "is damaged; teach it again") from error


def is_taught(path: Path) -> bool:
    """An ONNX file begins by naming its producer."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return PRODUCER.encode() in file.read(32)
    return False


def _taught(path: Path, height: int, width: int) -> Graph:
    graph = read_graph(path)
    graph.reshape([1, 3, height, width])
    return layers.taking_pixels(graph, "bgr")


class Taught:
    def __init__(self, model: ModelFile, device: str) -> None:
        self.name = model.name
        self.models = [model]
        self._device = device
        self._nets: dict[tuple[int, ...], Net] = {}  # A fixed size runs faster, and a count uses only one.
        self._compiling = Lock()

    @cached_property
    def _facts(self) -> Facts:
        return Facts.read(self.models[0].path)

    @cached_property
    def habits(self) -> Habits:
        return Habits(
            sure_score=0.23,
            interval_s=0.32,
            picture_px=self._facts.picture_px,
            hurry=0.5,
            at_once=min(cores(), 4),
            association="fuzzy",
            appearance=True,
        )

    def detect(self, frame: Frame) -> Detections:
        pixels = padded_to_multiple(frame.pixels, STRIDES[-1], 114)
        size = pixels.shape[:2]
        with self._compiling:
            if size not in self._nets:
                self._nets[size] = Net(_taught, self.models[0], *size, device=self._device, crops=True)
        (table,), *embeddings = self._nets[size](pixels)
        rows = np.flatnonzero(table[:, 4] > MIN_SCORE**0.5)
        # Cells are added here, not in the network: bfloat16 would round a whole position by pixels.
        table, cell = table[rows], cells(*size)[rows // ANCHORS_A_LEVEL]
        xyxy = around(table[:, :2] + (cell[:, :2] + 0.5) * cell[:, 2:], table[:, 2:4])
        # Having seen little but this road, it doubts less than a stock detector. Squaring evens that out.
        score = table[:, 4] ** 2
        found = _unshadowed(voted(road_users(xyxy, score[:, None] * table[:, 5:], self._facts.kinds), xyxy, score))
        if not embeddings:
            return found
        columns, lines = (centres(found.xyxy).clip(0, np.subtract(size[::-1], 1)) // STRIDES[0]).astype(int).T
        return Described(found.xyxy, found.score, found.kind, unit(embeddings[0][0][:, lines, columns].T))


def _unshadowed(found: Detections) -> Detections:
    """Soft suppression: a box loses score as better ones overlap it, as they do one that spans two vehicles."""
    overlap = np.where(found.score > found.score[:, None], iou(found.xyxy, found.xyxy), 0)
    score = found.score * np.exp(-np.square(overlap).sum(axis=1) / _SHADOW)
    return replace(found, score=score)[score > MIN_SCORE / 2]


def view_notices(detector: Detector, greys: Mapping[str, Iterable[Pixels]]) -> list[str]:
    """A warning if the detector was taught, and on another view than the pictures of some video or camera show."""
    if not (detector.models and is_taught(detector.models[0].path)):
        return []
    known = Facts.read(detector.models[0].path).outlines
    strange = [name for name, some in greys.items() if not any(views.is_among(grey, known) for grey in some)]
    more = f" and {len(strange) - 1} more" if strange[1:] else ""
    return [
        f"Warning: {detector.name} was taught on another camera's view, or in very different light, and may miss much "
        f"of the traffic in {name}{more}. Teach a model on this footage, or use a stock detector."
        for name in strange[:1]
    ]
