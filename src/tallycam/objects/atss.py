"""Intel's person-vehicle-bike-detection-2004: an ATSS detector that was trained on surveillance cameras' views."""

import platform
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from tallycam.boxes import Detections, Floats, to_xyxy
from tallycam.media.frame import Frame, pad_to_multiple
from tallycam.nets import layers
from tallycam.nets.assets import ModelFile
from tallycam.nets.runtime import CompiledNet, Graph, Node, fold_constants, inference_cores, ops, read_graph
from tallycam.objects.road_users import apply_box_voting, select_road_users
from tallycam.objects.yolo import Yolo
from tallycam.tracking.detector import DetectorConfig

_STRIDES = (8, 16, 32, 64, 128)
_ANCHORS = 8 * np.sqrt([(2, 0.5), (1, 1), (0.5, 2)])  # width and height, in strides
_DEVIATIONS = (0.1, 0.2)  # The scales of the centre offsets and of the log sizes in its output.
_CLASS_NAMES = ("car", "person", "motorcycle")  # The likeliest meanings of its own "vehicle", "person" and "bike".
_MIN_SCORE = 0.12  # Lower continues more tracks of faint vehicles, but gives more false boxes.


@cache
def _make_anchors(height: int, width: int) -> Floats:
    """Centre and size, in the order of the output's rows."""
    levels = []
    for stride in _STRIDES:
        rows, columns, shapes = np.indices((-(-height // stride), -(-width // stride), len(_ANCHORS))).reshape(3, -1)
        levels.append(stride * np.column_stack([columns, rows, _ANCHORS[shapes]]))
    return np.vstack(levels)


def _find_heads(graph: Graph, values: int) -> list[Node]:
    """For each level, finest first, the layer that gives so many values for each anchor, as (1, anchors, values)."""
    convolutions = (node.output(0) for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution")
    heads = sorted((x for x in convolutions if x.shape[1] == values * len(_ANCHORS)), key=lambda x: -x.shape[2])
    biased = (next(iter(head.get_target_inputs())).get_node() for head in heads)
    return [ops.reshape(ops.transpose(x, np.array([0, 2, 3, 1])), [1, -1, values], False) for x in biased]


def _build_atss(path: Path, weights: ModelFile, integers: bool) -> Graph:
    """Cut the graph off before its own decoding, which would fix the size of its input."""
    graph = read_graph(path, weights.path, fold=False)
    for node in graph.get_ordered_ops():
        if not integers and node.get_type_name() == "FakeQuantize":
            node.output(0).replace(node.input_value(0))
    classes, centredness, boxes = (ops.concat(_find_heads(graph, values), 1) for values in (len(_CLASS_NAMES), 1, 4))
    graph = layers.make_graph([classes, centredness, boxes], graph.get_parameters()[0])
    graph.reshape([1, 3, layers.DYNAMIC, layers.DYNAMIC])
    return layers.add_preprocessing(graph if integers else fold_constants(graph), "bgr")


def _sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits)))


class Atss:
    """It knows no finer classes, so a YOLO classifies each track's crops. The YOLO is also its secondary detector."""

    name = "intel-2004"

    def __init__(self, files: Sequence[ModelFile], yolo: Yolo, device: str) -> None:
        self.models = [*files, *yolo.models]
        self._device = device
        # `benchmarks/roads.py --tuning` and `benchmarks/traffic.py` set these, for count error against time.
        self.config = DetectorConfig(
            start_score=0.22,
            static_start_score=0.42,
            interval_s=0.4,
            object_px=30,
            min_pixels=100_000,
            hard_interval_factor=0.4,
            easy_interval_factor=1.3,
            threads=min(inference_cores(), 4),
            brighten=True,
            classifier=yolo,
            secondary=yolo,
        )

    @cached_property
    def _net(self) -> CompiledNet:
        # Only x86 processors run its 8-bit layers. Others would emulate them, more slowly than in floats.
        integers = self._device.upper() == "CPU" and platform.machine().lower() in ("x86_64", "amd64")
        return CompiledNet(
            _build_atss, *self.models[:2], integers, device=self._device, throughput=True, float32=integers
        )

    def detect(self, frame: Frame) -> Detections:
        pixels = pad_to_multiple(frame.pixels, 32)
        (classes,), (centredness,), (boxes,) = self._net(pixels)
        rows = np.unique(np.flatnonzero(classes > np.log(_MIN_SCORE)) // len(_CLASS_NAMES))
        scores, anchor = _sigmoid(classes[rows]) * _sigmoid(centredness[rows]), _make_anchors(*pixels.shape[:2])[rows]
        centre = anchor[:, :2] + _DEVIATIONS[0] * boxes[rows, :2] * anchor[:, 2:]
        xyxy = to_xyxy(centre, anchor[:, 2:] * np.exp(_DEVIATIONS[1] * boxes[rows, 2:]))
        # The scores of a walker and a rider are added, since either means that someone is there.
        scores[np.arange(len(rows)), 1 + scores[:, 1:].argmax(axis=1)] = scores[:, 1:].sum(axis=1).clip(max=1)
        is_likely = scores.max(axis=1) > _MIN_SCORE
        xyxy, scores = xyxy[is_likely], scores[is_likely]
        return apply_box_voting(select_road_users(xyxy, scores, _CLASS_NAMES), xyxy, scores.max(axis=1) ** 2)
