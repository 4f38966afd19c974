"""Building blocks for the networks that are defined in our source as short functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tallycam.boxes import Floats
from tallycam.nets.runtime import Graph, Node, ops, ov

DYNAMIC = -1
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
_AVX512_VNNI = 23  # OpenCV's number for it


def constant(values: ArrayLike) -> Node:
    return ops.constant(np.ascontiguousarray(values, np.float32))


def image_input(batch: int, height: int, width: int) -> Node:
    return ops.parameter([batch, 3, height, width], np.float32)


def make_graph(outputs: Sequence[Node], source: Node) -> Graph:
    return ov.Model([ops.result(output) for output in outputs], [source])


def add_preprocessing(
    graph: Graph, order: Literal["bgr", "rgb"], mean: ArrayLike = 0.0, deviation: ArrayLike = 1.0, layout: str = "NCHW"
) -> Graph:
    """Move the conversion from 8-bit BGR into the graph, where it fuses with the first layer."""
    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout(layout))
    prepare = steps.input().preprocess()
    if order == "rgb":
        prepare.reverse_channels()
    prepare.convert_element_type(ov.Type.f32)
    if np.any(mean):
        prepare.mean(np.broadcast_to(mean, 3).tolist())
    if np.any(np.not_equal(deviation, 1)):
        prepare.scale(np.broadcast_to(deviation, 3).tolist())
    for index in range(len(graph.outputs)):
        steps.output(index).tensor().set_element_type(ov.Type.f32)
    return steps.build()


def quantise(x: Node) -> Node:
    """Values between -1 and 1, in 8 bits."""
    return ops.fake_quantize(x, *map(constant, (-128 / 127, 1) * 2), 256)


def quantise_weights(values: Floats) -> Node:
    """In 8 bits, with a scale for each output."""
    # Without VNNI, a processor adds pairs of products in 16 bits, which only weights of 7 bits cannot overflow.
    largest = 127 if values.shape[1] == 1 or cv2.checkHardwareSupport(_AVX512_VNNI) else 63
    step = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True).clip(1e-12) / largest
    integers = np.ascontiguousarray(np.round(values / step), np.int8)
    return ops.multiply(ops.convert(ops.constant(integers), "f32"), constant(step))


def convolve(
    x: Node, kernel: Floats, bias: Floats | None = None, stride: int = 1, pad: int = 0, *, integers: bool = False
) -> Node:
    """`kernel` is (out, in / groups, height, width); the groups follow from the channels of `x`."""
    geometry = ([stride] * 2, [pad] * 2, [pad] * 2, [1, 1])
    groups = x.get_output_partial_shape(0)[1].get_length() // kernel.shape[1]
    x, weights = (quantise(x), quantise_weights(kernel)) if integers else (x, constant(kernel))
    if groups == 1:
        x = ops.convolution(x, weights, *geometry)
    else:
        grouped = [groups, len(kernel) // groups, *kernel.shape[1:]]
        x = ops.group_convolution(x, ops.reshape(weights, grouped, False), *geometry)
    return x if bias is None else ops.add(x, constant(bias.reshape(1, -1, 1, 1)))


def dense(x: Node, matrix: Floats, bias: Floats) -> Node:
    """`matrix` is (out, in)."""
    return ops.add(ops.matmul(x, constant(matrix), False, True), constant(bias))


def max_pool(x: Node, size: int, stride: int, pad: int = 0, rounding: Literal["floor", "ceil"] = "floor") -> Node:
    return ov.opset1.max_pool(x, [stride] * 2, [pad] * 2, [pad] * 2, [size] * 2, rounding)


@dataclass(frozen=True)
class Weights:
    """A PyTorch state dictionary, as layers addressed by name."""

    tensors: Mapping[str, Floats]
    prefix: str = ""

    def __truediv__(self, name: object) -> "Weights":
        return Weights(self.tensors, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Floats:
        return self.tensors[self.prefix + name]

    def has(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def dense(self, x: Node, name: object) -> Node:
        return dense(x, self[f"{name}.weight"], self[f"{name}.bias"])

    def conv_norm(self, x: Node, conv: object, norm: object, stride: int = 1, pad: int | None = None) -> Node:
        """A convolution with the batch normalisation after it folded in. It keeps the size unless `pad` is given."""
        kernel = self[f"{conv}.weight"]
        gain = self[f"{norm}.weight"] / np.sqrt(self[f"{norm}.running_var"] + 1e-5)
        offset = self.tensors.get(f"{self.prefix}{conv}.bias", 0) - self[f"{norm}.running_mean"]
        pad = kernel.shape[2] // 2 if pad is None else pad
        return convolve(x, kernel * gain[:, None, None, None], self[f"{norm}.bias"] + offset * gain, stride, pad)
