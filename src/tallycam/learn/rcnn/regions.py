"""The two first stages: where to look, and the features of each such region."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from tallycam.boxes import Detections, Floats, Pixels, around, centres, sizes
from tallycam.learn.rcnn.proposal_head import STRIDE, ProposalHead
from tallycam.media.frame import padded_to_multiple, resized, scaled
from tallycam.nets import layers
from tallycam.nets.assets import ModelFile
from tallycam.nets.resnet import read_weights, resnet_stages
from tallycam.nets.runtime import Graph, Net, ops, ov

Arrays = dict[str, Floats]
Describe = Callable[[Floats], Floats]
"""From boxes in one picture to a row of features each."""

_CONTEXT = 1.3  # A region is seen with some of its surroundings, which show where the object ends.
_CROP_PX = 64
_SEARCH_PX = 360  # Selective search slows steeply with the picture's size.
_BINS = 3


class Regions(Protocol):
    def learn(self, examples: Iterable[tuple[Pixels, Floats]], boxes: Floats) -> Arrays:
        """What it needs to propose such `boxes`, which are those of all the `examples`."""

    def propose(self, pixels: Pixels, learned: Arrays) -> tuple[Floats, Describe]: ...


def _taking_pixels(output: object, source: object) -> Graph:
    return layers.taking_pixels(
        layers.graph_of([output], source), "rgb", layers.IMAGENET_MEAN, layers.IMAGENET_DEVIATION
    )


def _crop_features(path: Path) -> Graph:
    source = layers.picture(layers.ANY, _CROP_PX, _CROP_PX)
    pooled = ov.opset1.avg_pool(resnet_stages(source, read_weights(path))[2], [1, 1], [0, 0], [0, 0], [2, 2], True)
    return _taking_pixels(ops.reshape(ops.sqrt(pooled), [0, -1], True), source)


def _feature_map(path: Path) -> Graph:
    """(rows, columns, channels) at stride 8: the second stage for small things, and the third, enlarged."""
    source = layers.picture(1, layers.ANY, layers.ANY)
    _, fine, coarse, _ = resnet_stages(source, read_weights(path))
    coarse = ops.interpolate(coarse, layers.constant([2, 2]), "linear_onnx", "scales", axes=np.array([2, 3]))
    return _taking_pixels(ops.transpose(ops.sqrt(ops.concat([fine, coarse], 1)), [0, 2, 3, 1]), source)


def _best(xyxy: Floats, scores: Floats, count: int) -> Floats:
    return Detections(xyxy, scores, np.full(len(xyxy), "")).distinct(0.7).xyxy[:count]


def _shapes(xyxy: Floats) -> Floats:
    """The logarithms of size and of aspect."""
    return np.asarray(np.log(sizes(xyxy).clip(1)) @ np.array([[0.5, 1], [0.5, -1]]))


class SearchedRegions:
    """R-CNN: selective search proposes, and the network runs once for each region."""

    PROPOSALS = 224

    def __init__(self, model: ModelFile, device: str) -> None:
        self._net = Net(_crop_features, model, device=device, crops=True)

    def learn(self, examples: Iterable[tuple[Pixels, Floats]], boxes: Floats) -> Arrays:
        return {"shape": _shapes(boxes).mean(axis=0), "shape_spread": _shapes(boxes).std(axis=0) + np.array((0.4, 0.1))}

    def propose(self, pixels: Pixels, learned: Arrays) -> tuple[Floats, Describe]:
        small = scaled(pixels, _SEARCH_PX / max(pixels.shape))
        search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        search.setBaseImage(small)
        search.switchToSingleStrategy(50, 0.8)
        # OpenCV ranks regions at random. Here, those shaped like the labelled boxes come first.
        xywh = np.unique(np.reshape(search.process(), (-1, 4)), axis=0) * max(pixels.shape) / _SEARCH_PX
        xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
        oddness = (((_shapes(xyxy) - learned["shape"]) / learned["shape_spread"]) ** 2).sum(axis=1)

        def describe(boxes: Floats) -> Floats:
            windows = zip(centres(boxes).tolist(), np.ceil(_CONTEXT * sizes(boxes)).astype(int).tolist(), strict=True)
            crops = [resized(cv2.getRectSubPix(pixels, size, at), _CROP_PX, _CROP_PX) for at, size in windows]
            return self._net.each(crops, batch=8)

        return _best(xyxy, 1 / (1 + oddness), self.PROPOSALS), describe


class SharedRegions:
    """Faster R-CNN: the network runs once, and both the proposals and their features come from its map."""

    PROPOSALS = 96

    def __init__(self, model: ModelFile, device: str) -> None:
        self._net = Net(_feature_map, model, device=device)

    def learn(self, examples: Iterable[tuple[Pixels, Floats]], boxes: Floats) -> Arrays:
        return vars(ProposalHead.trained(((self._map(pixels), true) for pixels, true in examples), boxes))

    def propose(self, pixels: Pixels, learned: Arrays) -> tuple[Floats, Describe]:
        features = self._map(pixels)
        xyxy, scores = ProposalHead(**learned).proposals(features, 10 * self.PROPOSALS)
        xyxy = xyxy.clip(0, pixels.shape[1::-1] * 2)
        whole = sizes(xyxy).min(axis=1) >= 2
        proposals = _best(xyxy[whole], scores[whole], self.PROPOSALS)
        return proposals, lambda boxes: roi_pooled(features, around(centres(boxes), _CONTEXT * sizes(boxes)) / STRIDE)

    def _map(self, pixels: Pixels) -> Floats:
        features: Floats = self._net(padded_to_multiple(pixels, 2 * STRIDE, 114))[0][0]
        return features


def roi_pooled(features: Floats, xyxy: Floats) -> Floats:
    """For each box, in cells: the map's exact mean over each of 3 x 3 bins. Beyond the map, all is zero."""
    rows, columns, channels = features.shape
    sums = cv2.integral(features, sdepth=cv2.CV_32F).reshape(rows + 1, columns + 1, channels)
    edges = xyxy[:, :2, None] + sizes(xyxy)[..., None] * np.linspace(0, 1, _BINS + 1)
    x, y = edges[:, 0, None, :].clip(0, columns - 1e-3), edges[:, 1, :, None].clip(0, rows - 1e-3)
    left, top = x.astype(int), y.astype(int)
    across, down = ((part % 1).astype(np.float32)[..., None] for part in (x, y))
    upper, lower = (sums[row, left] * (1 - across) + sums[row, left + 1] * across for row in (top, top + 1))
    bins = np.diff(np.diff(upper * (1 - down) + lower * down, axis=1), axis=2).reshape(-1, _BINS**2 * channels)
    means: Floats = bins / (sizes(xyxy).prod(axis=1, keepdims=True) / _BINS**2).astype(np.float32)
    return means
