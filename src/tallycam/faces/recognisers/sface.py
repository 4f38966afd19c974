"""SFace, the first choice of embedding network: a chain of 27 convolutions and one dense layer."""

from pathlib import Path

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.faces.align import FACE_PX, without_margin
from tallycam.faces.recognisers.embedding import Embedder
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.runtime import CompiledNet, Graph, Node, ops, read_graph

_DEVIATIONS = 7.5  # A channel's range in standard deviations. More makes the 8-bit steps coarser, and fewer clips.
_AVX2 = 11  # OpenCV's number for it
_BATCH = 4  # The dense layer's weights outgrow the cache, so they are read once for several faces.


def _sface(path: Path) -> Graph:
    return layers.add_preprocessing(read_graph(path), "rgb")


def _values(node: Node) -> list[Floats]:
    inputs = (value.get_node() for value in node.input_values())
    return [constant.data.copy() for constant in inputs if constant.get_type_name() == "Constant"]


def _normalisation(node: Node) -> tuple[Floats, Floats, Floats]:
    """Return a batch normalisation's gain and offset, and each channel's range after it."""
    deviation, mean, mean_before, variance_before = _values(node)
    gain = deviation / np.sqrt(variance_before + node.get_attributes()["epsilon"])
    return gain, mean - mean_before * gain, mean + np.outer((-_DEVIATIONS, _DEVIATIONS), np.abs(deviation))


def _sface_in_integers(path: Path) -> Graph:
    """The same network in 8 bits. Its own normalisation layers tell each channel's range, so no data is needed."""
    original = read_graph(path)

    def nodes(*types: str) -> list[Node]:
        return [node for node in original.get_ordered_ops() if node.get_type_name() in types]

    *norms, before_dense, after_dense = map(_normalisation, nodes("BatchNormInference"))
    x = source = layers.image_input(layers.DYNAMIC, FACE_PX, FACE_PX)
    scale = np.ones(3)  # What each channel of `x` has been divided by, to lie between -1 and 1.
    for conv, (gain, offset, value_range), prelu in zip(
        nodes("Convolution", "GroupConvolution"), norms, nodes("PRelu"), strict=True
    ):
        (kernel,), slope = _values(conv), _values(prelu)[0].ravel()
        kernel = kernel[:, 0] * scale[:, None, None, None] if kernel.ndim == 5 else kernel * scale[:, None, None]
        scale = np.abs(np.where(value_range > 0, value_range, value_range * slope)).max(axis=0).clip(1e-3)
        kernel = kernel * (gain / scale)[:, None, None, None]
        x = layers.convolve(x, kernel, offset / scale, conv.get_strides()[0], kernel.shape[2] // 2, integers=True)
        x = ops.prelu(x, layers.constant(slope))
    matrix = _values(nodes("MatMul")[0])[0].reshape(128, len(scale), -1)
    bias = matrix.sum(axis=2) @ before_dense[1] + _values(nodes("Add")[-1])[0].ravel()
    bias = bias * after_dense[0] + after_dense[1]
    matrix = (matrix * np.outer(after_dense[0], before_dense[0] * scale)[..., None]).transpose(0, 2, 1)
    x = ops.reshape(ops.transpose(layers.quantise(x), [0, 2, 3, 1]), [0, -1], True)
    x = ops.add(ops.matmul(x, layers.quantise_weights(matrix.reshape(128, -1)), False, True), layers.constant(bias))
    return layers.add_preprocessing(layers.make_graph([x], source), "rgb", 127.5, 128)


class SFace(Embedder):
    name = "sface"

    def __init__(self, device: str) -> None:
        self.models = fetch_model_files(self.name)
        # With these instructions, integers are at least twice as fast.
        integers = device.upper() == "CPU" and cv2.checkHardwareSupport(_AVX2)
        self._net = CompiledNet(
            _sface_in_integers if integers else _sface, self.models[0], device=device, throughput=True
        )
        self._batch = _BATCH if integers else 1

    def templates(self, crops: Pixels) -> Floats:
        return self._net.infer_many(without_margin(crops), self._batch if len(crops) > _BATCH else 1)
