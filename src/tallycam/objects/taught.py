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
# Lower drops more false boxes in dense traffic, and more half-hidden vehicles. `benchmarks/teaching.py` checks it.
_SOFT_NMS_SIGMA = 0.12


@dataclass(frozen=True)
class TaughtMetadata:
    """What the file holds beside the network."""

    kinds: list[str]
    picture_px: float
    outlines: list[Pixels]  # Signatures of the camera's view. The fields' names are keys in the file.

    def as_metadata(self) -> dict[str, str]:
        outlines = [base64.b64encode(outline.tobytes()).decode() for outline in self.outlines]
        return {"tallycam": json.dumps({"format": _FORMAT, **vars(self), "outlines": outlines})}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            metadata = json.loads(read_graph(path).get_rt_info(["framework", "tallycam"]).astype(str))
            if metadata["format"] != _FORMAT:
                raise FileError(path, "was taught by a newer Tallycam; upgrade to use it")
            pixels = (np.frombuffer(base64.b64decode(outline), np.uint8) for outline in metadata["outlines"])
            outlines = [values.reshape(view_matching.SIGNATURE_SIZE_PX[::-1]) for values in pixels]
            return cls(metadata["kinds"], metadata["picture_px"], outlines)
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
        # It was trained on little but this road, so it scores higher than a stock detector. Squaring corrects that.
        score = table[:, 4] ** 2
        detections = select_road_users(xyxy, score[:, None] * table[:, 5:], self._metadata.kinds)
        detections = _soft_nms(apply_box_voting(detections, xyxy, score))
        if not embeddings:
            return detections
        positions = centres(detections.xyxy).clip(0, np.subtract(size[::-1], 1))
        cell_columns, cell_rows = (positions // STRIDES[0]).astype(int).T
        embedding = normalise(embeddings[0][0][:, cell_rows, cell_columns].T)
        return EmbeddedDetections(detections.xyxy, detections.score, detections.class_name, embedding)


def _soft_nms(detections: Detections) -> Detections:
    """Lower a box's score as better boxes overlap it, as they do a box that spans two vehicles."""
    overlap = np.where(detections.score > detections.score[:, None], iou(detections.xyxy, detections.xyxy), 0)
    score = detections.score * np.exp(-np.square(overlap).sum(axis=1) / _SOFT_NMS_SIGMA)
    return replace(detections, score=score)[score > MIN_SCORE / 2]


def check_taught_view(detector: Detector, greys: Mapping[str, Iterable[Pixels]]) -> list[str]:
    """Return a warning if the detector was taught on a view that some video's or camera's pictures do not show."""
    if not (detector.models and is_taught(detector.models[0].path)):
        return []
    signatures = TaughtMetadata.read(detector.models[0].path).outlines
    unfamiliar = [
        name
        for name, pictures in greys.items()
        if not any(view_matching.matches_view(grey, signatures) for grey in pictures)
    ]
    more = f" and {len(unfamiliar) - 1} more" if unfamiliar[1:] else ""
    return [
        f"Warning: {detector.name} was taught on another camera's view, or in very different light, and may miss much "
        f"of the traffic in {name}{more}. Teach a model on this footage, or use a stock detector."
        for name in unfamiliar[:1]
    ]
