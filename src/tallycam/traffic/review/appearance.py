"""Features of a road user's thumbnail, from the backbone of a detector that every install has."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from tallycam.boxes import Floats
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.runtime import CompiledNet, Graph, ops, read_graph

MODEL = "yolox-nano"
# The widths of its maps at the strides 4, 16 and 32: colour and texture, then parts, then the whole shape.
LEVEL_WIDTHS = (32, 128, 256)
_SIDE_PX = 128  # A larger picture ranked no better in `benchmarks/proposals.py`.
_SPREAD = 0.22  # of the weights around the thumbnail's middle, in its widths. The road at its edges counts little.


def _build_backbone(path: Path) -> Graph:
    graph = read_graph(path)
    graph.reshape([1, 3, _SIDE_PX, _SIDE_PX])
    convolutions = [node for node in graph.get_ordered_ops() if "Convolution" in node.get_type_name()]
    before_halving = [node.input_value(0) for node in convolutions if node.get_strides()[0] == 2]
    deepest = [node.input_value(0) for node in convolutions if node.input_value(0).shape[1] == LEVEL_WIDTHS[-1]]
    pooled = []
    for feature_map in (before_halving[1], before_halving[3], deepest[2]):
        side = feature_map.shape[2]
        bell = np.exp(-(((np.arange(side) + 0.5) / side - 0.5) ** 2) / (2 * _SPREAD**2))
        weights = (np.outer(bell, bell) / bell.sum() ** 2).astype(np.float32)
        pooled.append(ops.reduce_sum(ops.multiply(feature_map, weights), np.array([2, 3])))
    return layers.add_preprocessing(layers.make_graph([ops.concat(pooled, 1)], graph.get_parameters()[0]), "bgr")


class AppearanceNet:
    def __init__(self, device: str) -> None:
        self._net = CompiledNet(_build_backbone, fetch_model_files(MODEL)[0], device=device, throughput=True)

    def embed(self, jpegs: Sequence[bytes]) -> Floats:
        pictures = (cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in jpegs)
        return self._net.infer_many([cv2.resize(np.asarray(pixels), (_SIDE_PX, _SIDE_PX)) for pixels in pictures])
