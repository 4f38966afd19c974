"""MTCNN: a cascade of three small networks. The last, O-Net, also refines other detectors' landmarks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tallycam.boxes import Faces, Floats, Pixels, sizes
from tallycam.faces.align import square_boxes, square_crops
from tallycam.media.frame import Frame, rescale
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.runtime import CompiledNet, Graph, Node, ops
from tallycam.tracking.detector import DetectorConfig

_WINDOW_PX = 12
_MIN_FACE_PX = 20
_PYRAMID_STEP = 0.709
_MAX_SIDE_PX = 2560  # The pyramid's cost grows with the area; larger photos are searched at this size.
_MIN_SCORES = (0.6, 0.7, 0.8)


class _Stage:
    """Builds a network from its arrays, which are stored layer by layer in Keras's order."""

    def __init__(self, path: Path) -> None:
        import joblib

        self._arrays: Iterator[Floats] = iter(joblib.load(path))

    def linear(self, x: Node) -> Node:
        kernel, bias = next(self._arrays), next(self._arrays)
        if kernel.ndim == 2:
            return layers.dense(x, kernel.T, bias)
        return layers.convolve(x, kernel.transpose(3, 2, 0, 1), bias)

    def layer(self, x: Node) -> Node:
        return ops.prelu(self.linear(x), layers.constant(next(self._arrays).ravel()))

    def flat_layer(self, x: Node) -> Node:
        return self.layer(ops.reshape(ops.transpose(x, [0, 3, 2, 1]), [0, -1], True))

    def finish(self, x: Node, source: Node, regressions: int) -> Graph:
        """One output: the box's shifts, any points, then the scores for background and face."""
        heads = [self.linear(x) for _ in range(regressions)]
        output = ops.concat([*heads, ops.softmax(self.linear(x), 1)], 1)
        return layers.add_preprocessing(layers.make_graph([output], source), "rgb", 127.5, 128)


def _pool(x: Node, size: int) -> Node:
    return layers.max_pool(x, size, 2, rounding="ceil")


def _p_net(path: Path) -> Graph:
    stage, source = _Stage(path), layers.image_input(1, layers.DYNAMIC, layers.DYNAMIC)
    return stage.finish(stage.layer(stage.layer(_pool(stage.layer(source), 2))), source, 1)


def _r_net(path: Path) -> Graph:
    stage, source = _Stage(path), layers.image_input(layers.DYNAMIC, 24, 24)
    x = _pool(stage.layer(_pool(stage.layer(source), 3)), 3)
    return stage.finish(stage.flat_layer(stage.layer(x)), source, 1)


def _o_net(path: Path) -> Graph:
    stage, source = _Stage(path), layers.image_input(1, 48, 48)
    x = _pool(stage.layer(_pool(stage.layer(_pool(stage.layer(source), 3)), 3)), 2)
    return stage.finish(stage.flat_layer(stage.layer(x)), source, 2)


def _decode(windows: Floats, output: Floats) -> Faces:
    side = sizes(windows)[:, :1]
    landmarks = np.zeros((len(windows), 5, 2))
    if output.shape[1] > 6:
        landmarks = windows[:, None, :2] + output[:, 4:14].reshape(-1, 2, 5).transpose(0, 2, 1) * side[:, None]
    return Faces.create(windows + output[:, :4] * side, output[:, -1], landmarks)


class ONet:
    """Examines each box again, for a score, a tighter box and the five landmarks."""

    def __init__(self, device: str) -> None:
        self.model = fetch_model_files("mtcnn")[2]
        self._net = CompiledNet(_o_net, self.model, device=device, throughput=True)

    def refine(self, pixels: Pixels, xyxy: Floats) -> Faces:
        windows = square_boxes(xyxy)
        return _decode(windows, self._net.infer_many(square_crops(pixels, windows, 48)))


class Mtcnn:
    name = "mtcnn"
    config = DetectorConfig(start_score=0.9, interval_s=0.6)
    clear_score = 0.9985

    def __init__(self, device: str) -> None:
        self.models = fetch_model_files(self.name)
        self._proposal_net = CompiledNet(_p_net, self.models[0], device=device)
        self._refine_net = CompiledNet(_r_net, self.models[1], device=device, throughput=True)
        self._output = ONet(device)

    def detect(self, frame: Frame) -> Faces:
        pixels = frame.pixels
        windows = square_boxes(self._proposals(pixels).nms(0.7).xyxy)
        refined = _decode(windows, self._refine_net.infer_many(square_crops(pixels, windows, 24), batch=64))
        faces = self._output.refine(pixels, refined[refined.score > _MIN_SCORES[1]].nms(0.7).xyxy)
        return faces[faces.score > _MIN_SCORES[2]].nms(0.4).drop_nested()

    def refine(self, pixels: Pixels, faces: Faces) -> Faces:
        return faces

    def _proposals(self, pixels: Pixels) -> Faces:
        scale = _WINDOW_PX / _MIN_FACE_PX * min(1, _MAX_SIDE_PX / max(pixels.shape))
        proposals = [_decode(np.empty((0, 4)), np.empty((0, 6)))]
        level = rescale(pixels, scale)
        while min(level.shape[:2]) >= _WINDOW_PX:
            grid = self._proposal_net(level)[0][0]
            rows, columns = np.nonzero(grid[-1] > _MIN_SCORES[0])
            corners = 2.0 * np.column_stack([columns, rows])
            windows = _decode(np.hstack([corners, corners + _WINDOW_PX]), grid[:, rows, columns].T)
            proposals.append(windows.nms(0.5).to_source(level.shape[1] / pixels.shape[1]))
            level = rescale(level, _PYRAMID_STEP)
        return Faces.concatenate(proposals)
