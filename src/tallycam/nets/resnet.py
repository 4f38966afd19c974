"""ResNets of any depth, from weights in PyTorch's naming."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from tallycam.nets import layers
from tallycam.nets.layers import Weights
from tallycam.nets.runtime import Node, ops


def read_weights(path: Path) -> Weights:
    try:
        return Weights(load_file(path))
    except SafetensorError as error:
        raise ValueError(error) from error


def resnet_stages(x: Node, weights: Weights) -> list[Node]:
    """The four feature maps, at the strides 4, 8, 16 and 32."""
    x, maps = layers.max_pool(ops.relu(weights.conv_norm(x, "conv1", "bn1", stride=2)), 3, 2, pad=1), []
    for stage in range(1, 5):
        index = 0
        while (block := weights / f"layer{stage}.{index}").has("conv1.weight"):
            x = _residual_block(x, block, 2 if stage > 1 and index == 0 else 1)
            index += 1
        maps.append(x)
    return maps


def _residual_block(x: Node, block: Weights, stride: int) -> Node:
    if block.has("conv3.weight"):
        y = ops.relu(block.conv_norm(ops.relu(block.conv_norm(x, "conv1", "bn1")), "conv2", "bn2", stride))
        y = block.conv_norm(y, "conv3", "bn3")
    else:
        y = block.conv_norm(ops.relu(block.conv_norm(x, "conv1", "bn1", stride)), "conv2", "bn2")
    shortcut = block.conv_norm(x, "downsample.0", "downsample.1", stride) if block.has("downsample.0.weight") else x
    return ops.relu(ops.add(y, shortcut))
