"""The two MiniFASNets, which look for the texture and borders of prints and screens."""

from pathlib import Path

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, centres, sizes
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.checkpoint import read_checkpoint
from tallycam.nets.layers import Weights
from tallycam.nets.runtime import CompiledNet, Graph, Node, ops

_SIDE_PX = 80
_CONTEXT_SCALES = (2.7, 4.0)  # The side of each network's crop, in sizes of the face's box.


def _unit(x: Node, weights: Weights, stride: int = 1, pad: int | None = None) -> Node:
    x = weights.conv_norm(x, "conv", "bn", stride, pad)
    return ops.prelu(x, layers.constant(weights["prelu.weight"])) if weights.has("prelu.weight") else x


def _bottleneck(x: Node, weights: Weights, stride: int) -> Node:
    return _unit(_unit(_unit(x, weights / "conv"), weights / "conv_dw", stride), weights / "project")


def _squeeze_excite(x: Node, weights: Weights) -> Node:
    """Squeeze and excite, in the blocks that have it."""
    if not weights.has("fc1.weight"):
        return x
    squeezed = ops.relu(weights.conv_norm(ops.reduce_mean(x, [2, 3], True), "fc1", "bn1"))
    return ops.multiply(x, ops.sigmoid(weights.conv_norm(squeezed, "fc2", "bn2")))


def _minifasnet(path: Path) -> Graph:
    tensors = read_checkpoint(path)
    weights = Weights(
        {name: tensor[..., None, None] if tensor.ndim == 2 else tensor for name, tensor in tensors.items()}
    )
    source = layers.image_input(1, _SIDE_PX, _SIDE_PX)
    x = _unit(_unit(source, weights / "conv1", stride=2), weights / "conv2_dw")
    for stage, blocks in ((3, 4), (4, 6), (5, 2)):
        x = _bottleneck(x, weights / f"conv_{stage - 1}{stage}", stride=2)
        for index in range(blocks):
            block = weights / f"conv_{stage}.model.{index}"
            x = ops.add(x, _squeeze_excite(_bottleneck(x, block, stride=1), block / "se_module"))
    x = weights.conv_norm(_unit(_unit(x, weights / "conv_6_sep"), weights / "conv_6_dw", pad=0), "linear", "bn")
    logits = ops.reshape(layers.convolve(x, weights["prob.weight"]), [1, 3], False)
    return layers.add_preprocessing(layers.make_graph([ops.softmax(logits, 1)], source), "bgr")


def _crop_context(pixels: Pixels, xyxy: Floats, scale: float) -> Pixels:
    """The enlarged box, shifted and if need be shrunk to stay within the picture."""
    picture, size = np.array(pixels.shape[1::-1]), sizes(xyxy).clip(1)
    size = size * min(scale, *(picture / size))
    left, top = (centres(xyxy) - size / 2).clip(0, picture - size).astype(int)
    width, height = size.astype(int).clip(1)
    # The networks were trained on plain, aliasing resizes, which keep the fine texture that they look for.
    return cv2.resize(pixels[top : top + height, left : left + width], (_SIDE_PX, _SIDE_PX))


class MiniFasNets:
    def __init__(self, device: str) -> None:
        self.models = fetch_model_files("minifasnet")
        self._nets = [CompiledNet(_minifasnet, model, device=device, throughput=True) for model in self.models]

    def live_probabilities(self, pixels: Pixels, xyxy: Floats) -> Floats:
        """(faces, 2): each network's probability that each face is real."""
        pairs = zip(self._nets, _CONTEXT_SCALES, strict=True)
        return np.column_stack(
            [net.infer_many([_crop_context(pixels, box, scale) for box in xyxy])[:, 1] for net, scale in pairs]
        )
