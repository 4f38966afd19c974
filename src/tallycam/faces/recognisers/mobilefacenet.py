"""MobileFaceNet: a million parameters, the light choice for small boards."""

from pathlib import Path

from tallycam.boxes import Floats, Pixels
from tallycam.faces.align import FACE_PX, without_margin
from tallycam.faces.recognisers.embedding import Embedder
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.checkpoint import read_checkpoint
from tallycam.nets.layers import Weights
from tallycam.nets.runtime import CompiledNet, Graph, Node, ops

_BOTTLENECKS = 15
_HALVING = (0, 5, 12)


def _relu6(x: Node) -> Node:
    return ops.clamp(x, 0, 6)


def _mobilefacenet(path: Path) -> Graph:
    weights, source = Weights(read_checkpoint(path)), layers.image_input(1, FACE_PX, FACE_PX)
    x = _relu6(weights.conv_norm(source, "conv1.0", "conv1.1", stride=2))
    x = ops.relu(weights.conv_norm(x, "dw_conv.depthwise", "dw_conv.bn1"))
    x = ops.relu(weights.conv_norm(x, "dw_conv.pointwise", "dw_conv.bn2"))
    for index in range(_BOTTLENECKS):
        block, stride = weights / f"features.{index}.conv", 2 if index in _HALVING else 1
        wide = _relu6(block.conv_norm(_relu6(block.conv_norm(x, "0.0", "0.1")), "1.0", "1.1", stride))
        narrow = block.conv_norm(wide, "2", "3")
        x = narrow if index in _HALVING else ops.add(x, narrow)
    x = _relu6(weights.conv_norm(x, "conv2.0", "conv2.1"))
    x = weights.conv_norm(weights.conv_norm(x, "gdconv.depthwise", "gdconv.bn", pad=0), "conv3", "bn")
    graph = layers.make_graph([ops.reshape(x, [0, -1], True)], source)
    return layers.add_preprocessing(graph, "rgb", layers.IMAGENET_MEAN, layers.IMAGENET_DEVIATION)


class MobileFaceNet(Embedder):
    name = "mobilefacenet"

    def __init__(self, device: str) -> None:
        self.models = fetch_model_files(self.name)
        self._net = CompiledNet(_mobilefacenet, self.models[0], device=device, throughput=True)

    def templates(self, crops: Pixels) -> Floats:
        return self._net.infer_many(without_margin(crops))
