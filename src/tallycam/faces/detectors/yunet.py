"""YuNet finds the faces; MTCNN's O-Net places their five points."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from tallycam.boxes import Faces, Pixels, centres, sizes, to_xyxy
from tallycam.faces.detectors.mtcnn import ONet
from tallycam.media.frame import Frame, pad_to_multiple, rescale
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.runtime import CompiledNet, Graph, ops, read_graph
from tallycam.tracking.detector import DetectorConfig

_STRIDES = (8, 16, 32)
_MIN_SCORE = 0.5
_FULL_SCALE_PIXELS = 2_200_000  # Larger pictures are searched at down to half size: a 20 px face is still found.
_SMALL_FACE_PX = 18  # A box this small is too rough to align by, so the search is repeated at full size.
_MAX_FACE_PX = 240  # Each scale finds faces up to this size. The next, at a quarter of the size, finds larger ones.
_TILE_PX = 2048  # Bounds the memory that a large photo takes.


def _yunet(path: Path) -> Graph:
    """For each stride, the squared scores and then the boxes and points, one row a grid cell."""
    graph = read_graph(path)
    graph.reshape([1, 3, layers.DYNAMIC, layers.DYNAMIC])
    head = {output.any_name: output.node.input_value(0) for output in graph.outputs}
    outputs = []
    for stride in _STRIDES:
        outputs += [
            ops.multiply(head[f"cls_{stride}"], head[f"obj_{stride}"]),
            head[f"bbox_{stride}"],
            head[f"kps_{stride}"],
        ]
    return layers.add_preprocessing(layers.make_graph(outputs, graph.get_parameters()[0]), "bgr")


def _tiles(length: int) -> list[tuple[int, int, float, float]]:
    """Return overlapping tiles of equal length, each with the range of face centres that it reports."""
    count = max(1, math.ceil((length - _MAX_FACE_PX) / (_TILE_PX - _MAX_FACE_PX)))
    step = math.ceil((length - _MAX_FACE_PX) / count)
    borders = [-math.inf, *(index * step + _MAX_FACE_PX / 2 for index in range(1, count)), math.inf]
    slack = _MAX_FACE_PX / 16  # Two tiles may disagree about where a centre is.
    return [(i * step, (i + 1) * step + _MAX_FACE_PX, borders[i] - slack, borders[i + 1] + slack) for i in range(count)]


class YuNet:
    name = "yunet"
    config = DetectorConfig(
        start_score=0.6, interval_s=0.8, min_object_px=22, max_lengths_per_run=4, hard_interval_factor=0.5
    )
    clear_score = 0.91

    def __init__(self, device: str) -> None:
        (model,) = fetch_model_files(self.name)
        self._net = CompiledNet(_yunet, model, device=device)
        self._onet = ONet(device)
        self.models = [model, self._onet.model]

    def detect(self, frame: Frame) -> Faces:
        scale = min(1.0, max(0.5, math.sqrt(_FULL_SCALE_PIXELS / (frame.bounds.width * frame.bounds.height))))
        faces = self._scan_pyramid(frame.pixels, scale)
        clear = faces[faces.score > 0.8]
        if scale < 0.8 and (sizes(clear.xyxy)[:, 1] * scale < _SMALL_FACE_PX).any():
            return self._scan_pyramid(frame.pixels, 1.0)
        return faces

    def _scan_pyramid(self, pixels: Pixels, scale: float) -> Faces:
        level, parts = rescale(pixels, scale), []
        while True:
            faces, is_last = self._scan_in_tiles(level), min(level.shape[:2]) <= 1.25 * _MAX_FACE_PX
            faces = faces[is_last | (sizes(faces.xyxy)[:, 1] < 1.25 * _MAX_FACE_PX)]
            parts.append(faces.to_source(level.shape[1] / pixels.shape[1]))
            if is_last:
                return Faces.concatenate(parts).nms(0.3).drop_nested()
            level = rescale(level, 0.25)

    def refine(self, pixels: Pixels, faces: Faces) -> Faces:
        refined = self._onet.refine(pixels, faces.xyxy)
        agrees = refined.score > 0.5
        landmarks = np.where(agrees[:, None, None], refined.landmarks, faces.landmarks)
        return replace(faces, landmarks=landmarks, score=np.where(agrees | (faces.score > 0.8), faces.score, 0))

    def _scan_in_tiles(self, pixels: Pixels) -> Faces:
        parts = []
        for (top, bottom, *rows), (left, right, *columns) in itertools.product(*map(_tiles, pixels.shape[:2])):
            faces = self.scan(pixels[top:bottom, left:right]).to_source(1, left, top)
            x, y = centres(faces.xyxy).T
            parts.append(faces[(columns[0] <= x) & (x < columns[1]) & (rows[0] <= y) & (y < rows[1])])
        return Faces.concatenate(parts)

    def scan(self, pixels: Pixels) -> Faces:
        """One pass at the picture's own scale, with YuNet's own points."""
        pixels = pad_to_multiple(pixels, _STRIDES[-1])
        outputs = iter(self._net(pixels))
        parts = []
        for stride in _STRIDES:
            squared_scores, boxes, points = next(outputs).ravel(), next(outputs)[0], next(outputs)[0]
            cells = np.flatnonzero(squared_scores > _MIN_SCORE**2)
            grid = np.column_stack(np.divmod(cells, pixels.shape[1] // stride)[::-1])
            xyxy = to_xyxy(grid + boxes[cells, :2], np.exp(boxes[cells, 2:])) * stride
            landmarks = (grid[:, None] + points[cells].reshape(-1, 5, 2)) * stride
            parts.append(Faces.create(xyxy, np.sqrt(squared_scores[cells]), landmarks))
        return Faces.concatenate(parts).nms(0.3)
