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

from tallycam.boxes import Detections, EmbeddedDetections, Pixels, centres, iou, normalise, to_xyxy
from tallycam.errors import FileError
from tallycam.learn.jde.examples import ANCHORS_PER_LEVEL, STRIDES
from tallycam.media.frame import Frame, pad_to_multiple
from tallycam.nets import layers
from tallycam.nets.assets import ModelFile
from tallycam.nets.runtime import CompiledNet, Graph, inference_cores, read_graph
from tallycam.objects.road_users import MIN_SCORE, apply_box_voting, select_road_users
from tallycam.objects.yolo import grid_cells
from tallycam.tracking import view_matching
from tallycam.tracking.detector import Detector, DetectorConfig

PRODUCER = "tallycam teach"
_FORMAT = 1
_SOFT_NMS_SIGMA = 0.12  # Less drops more false boxes in dense traffic, and more half-hidden vehicles.


@dataclass(frozen=True)
class TaughtMetadata:
    """What the file holds beside the network."""

    kinds: list[str]
    picture_px: float
    outlines: list[Pixels]  # of the camera's view

    def as_metadata(self) -> dict[str, str]:
        outlines = [base64.b64encode(outline.tobytes()).decode() for outline in self.outlines]
        return {"tallycam": json.dumps({"format": _FORMAT, **vars(self), "outlines": outlines})}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            facts = json.loads(read_graph(path).get_rt_info(["framework", "tallycam"]).astype(str))
            if facts["format"] != _FORMAT:
                raise FileError(path, "was taught by a newer Tallycam; upgrade to use it")
            pixels = (np.frombuffer(base64.b64decode(one), np.uint8) for one in facts["outlines"])
            return cls(
                facts["kinds"],
                facts["picture_px"],
                [pixel.reshape(view_matching.SIGNATURE_SIZE_PX[::-1]) for pixel in pixels],
            )
        except (RuntimeError, ValueError, KeyError, TypeError) as error:
            raise FileError(path, "is damaged; teach it again") from error


def is_taught(path: Path) -> bool:
    """An ONNX file begins by naming its producer."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return PRODUCER.encode() in file.read(32)
    return False


def _build_taught(path: Path, height: int, width: int) -> Graph:
    graph = read_graph(path)
    graph.reshape([1, 3, height, width])
    return layers.add_preprocessing(graph, "bgr")


class TaughtDetector:
    def __init__(self, model: ModelFile, device: str) -> None:
        self.name = model.name
        self.models = [model]
        self._device = device
        self._nets: dict[tuple[int, ...], CompiledNet] = {}  # A fixed size runs faster, and a count uses only one.
        self._compile_lock = Lock()

    @cached_property
    def _metadata(self) -> TaughtMetadata:
        return TaughtMetadata.read(self.models[0].path)

    @cached_property
    def config(self) -> DetectorConfig:
        return DetectorConfig(
            start_score=0.23,
            interval_s=0.32,
            training_side_px=self._metadata.picture_px,
            hard_interval_factor=0.5,
            threads=min(inference_cores(), 4),
            association="fuzzy",
            appearance=True,
        )

    def detect(self, frame: Frame) -> Detections:
        pixels = pad_to_multiple(frame.pixels, STRIDES[-1], 114)
        size = pixels.shape[:2]
        with self._compile_lock:
            if size not in self._nets:
                self._nets[size] = CompiledNet(
                    _build_taught, self.models[0], *size, device=self._device, throughput=True
                )
        (table,), *embeddings = self._nets[size](pixels)
        rows = np.flatnonzero(table[:, 4] > MIN_SCORE**0.5)
        # Cells are added here, not in the network: bfloat16 would round a whole position by pixels.
        table, cell = table[rows], grid_cells(*size)[rows // ANCHORS_PER_LEVEL]
        xyxy = to_xyxy(table[:, :2] + (cell[:, :2] + 0.5) * cell[:, 2:], table[:, 2:4])
        # Having seen little but this road, it doubts less than a stock detector. Squaring evens that out.
        score = table[:, 4] ** 2
        found = _soft_nms(
            apply_box_voting(select_road_users(xyxy, score[:, None] * table[:, 5:], self._metadata.kinds), xyxy, score)
        )
        if not embeddings:
            return found
        columns, lines = (centres(found.xyxy).clip(0, np.subtract(size[::-1], 1)) // STRIDES[0]).astype(int).T
        return EmbeddedDetections(
            found.xyxy, found.score, found.class_name, normalise(embeddings[0][0][:, lines, columns].T)
        )


def _soft_nms(found: Detections) -> Detections:
    """Soft suppression: a box loses score as better ones overlap it, as they do one that spans two vehicles."""
    overlap = np.where(found.score > found.score[:, None], iou(found.xyxy, found.xyxy), 0)
    score = found.score * np.exp(-np.square(overlap).sum(axis=1) / _SOFT_NMS_SIGMA)
    return replace(found, score=score)[score > MIN_SCORE / 2]


def check_taught_view(detector: Detector, greys: Mapping[str, Iterable[Pixels]]) -> list[str]:
    """A warning if the detector was taught, and on another view than the pictures of some video or camera show."""
    if not (detector.models and is_taught(detector.models[0].path)):
        return []
    known = TaughtMetadata.read(detector.models[0].path).outlines
    strange = [
        name for name, some in greys.items() if not any(view_matching.matches_view(grey, known) for grey in some)
    ]
    more = f" and {len(strange) - 1} more" if strange[1:] else ""
    return [
        f"Warning: {detector.name} was taught on another camera's view, or in very different light, and may miss much "
        f"of the traffic in {name}{more}. Teach a model on this footage, or use a stock detector."
        for name in strange[:1]
    ]
