"""DETR: a ResNet-50 and a transformer, built straight from the makers' weights."""

from pathlib import Path

import numpy as np

from tallycam.boxes import Detections, to_xyxy
from tallycam.media.frame import Frame, resize
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.layers import Weights
from tallycam.nets.resnet import read_weights, resnet_stages
from tallycam.nets.runtime import CompiledNet, Graph, Node, ops
from tallycam.objects.road_users import select_road_users
from tallycam.tracking.detector import DetectorConfig
from tallycam.tracking.scaling import round_to_grid

_CLASS_NAMES = {1: "person", 2: "bicycle", 3: "car", 4: "motorcycle", 6: "bus", 8: "truck"}
_WORKING_PIXELS = 300_000  # About 700 px wide: at half that it misses vehicles on CCTV.
_WIDTH, _HEADS, _LAYERS = 256, 8, 6


def _encode_positions(features: Node) -> Node:
    """Sines and cosines of each cell's row and then its column."""
    channels = np.arange(_WIDTH // 2)
    rates, phases = 2 * np.pi / 10_000 ** (2 * (channels // 2) / len(channels)), channels % 2 * np.pi / 2
    ones = ops.broadcast(layers.constant(1), ops.gather(ops.shape_of(features), np.array([2, 3]), np.array(0)))
    waves = []
    for axis in (0, 1):
        turns = ops.divide(ops.cumsum(ones, np.array(axis)), ops.reduce_sum(ones, np.array([axis]), True))
        angles = ops.multiply(ops.reshape(turns, [1, -1, 1], False), layers.constant(rates))
        waves.append(ops.sin(ops.add(angles, layers.constant(phases))))
    return ops.concat(waves, 2)


def _layer_norm(x: Node, weights: Weights) -> Node:
    x = ops.mvn(x, np.array([-1]), True, 1e-5, "inside_sqrt")
    return ops.add(ops.multiply(x, layers.constant(weights["weight"])), layers.constant(weights["bias"]))


def _attend(x: Node, x_positions: Node, memory: Node, memory_positions: Node, layer: Weights, name: str) -> Node:
    def heads(source: Node, projection: str) -> Node:
        split = ops.reshape(layer.dense(source, f"{name}.{projection}"), [1, -1, _HEADS, _WIDTH // _HEADS], False)
        return ops.transpose(split, [0, 2, 1, 3])

    query, key = heads(ops.add(x, x_positions), "q_proj"), heads(ops.add(memory, memory_positions), "k_proj")
    mixed = ops.scaled_dot_product_attention(query, key, heads(memory, "v_proj"))
    joined = ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [1, -1, _WIDTH], False)
    return _layer_norm(ops.add(x, layer.dense(joined, f"{name}.out_proj")), layer / f"{name}_layer_norm")


def _feed_forward(x: Node, layer: Weights) -> Node:
    return _layer_norm(ops.add(x, layer.dense(ops.relu(layer.dense(x, "fc1")), "fc2")), layer / "final_layer_norm")


def _build_detr(path: Path) -> Graph:
    weights = read_weights(path)
    model, source = weights / "model", layers.image_input(1, layers.DYNAMIC, layers.DYNAMIC)
    features = resnet_stages(source, model / "backbone.conv_encoder.model")[-1]
    features = layers.convolve(features, model["input_projection.weight"], model["input_projection.bias"])
    memory = ops.transpose(ops.reshape(features, [1, _WIDTH, -1], False), [0, 2, 1])
    cells = _encode_positions(features)
    for index in range(_LAYERS):
        layer = model / f"encoder.layers.{index}"
        memory = _feed_forward(_attend(memory, cells, memory, cells, layer, "self_attn"), layer)
    embeddings = model["query_position_embeddings.weight"][None]
    x, queries = layers.constant(0 * embeddings), layers.constant(embeddings)
    for index in range(_LAYERS):
        layer = model / f"decoder.layers.{index}"
        x = _attend(x, queries, x, queries, layer, "self_attn")
        x = _feed_forward(_attend(x, queries, memory, cells, layer, "encoder_attn"), layer)
    x, head = _layer_norm(x, model / "decoder.layernorm"), weights / "bbox_predictor.layers"
    boxes = ops.sigmoid(head.dense(ops.relu(head.dense(ops.relu(head.dense(x, 0)), 1)), 2))
    graph = layers.make_graph([boxes, ops.softmax(weights.dense(x, "class_labels_classifier"), -1)], source)
    return layers.add_preprocessing(graph, "rgb", layers.IMAGENET_MEAN, layers.IMAGENET_DEVIATION)


class Detr:
    name = "detr"
    config = DetectorConfig(start_score=0.8, interval_s=0.32)

    def __init__(self, device: str) -> None:
        self.models = fetch_model_files(self.name)
        self._net = CompiledNet(_build_detr, self.models[0], device=device)

    def detect(self, frame: Frame) -> Detections:
        width, height = frame.bounds.width, frame.bounds.height
        scale = (_WORKING_PIXELS / (width * height)) ** 0.5
        # The picture is stretched and not padded, since DETR's boxes are shares of the picture without any plain
        # border.
        (boxes,), (scores,) = self._net(resize(frame.pixels, *round_to_grid(width * scale, height * scale)))
        xyxy = to_xyxy(boxes[:, :2], boxes[:, 2:]) * ((width, height) * 2)
        detections = select_road_users(xyxy, scores[:, list(_CLASS_NAMES)], list(_CLASS_NAMES.values()))
        return detections[detections.score > 0.4]
