"""The two first stages, which propose regions and compute their features."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from tallycam.boxes import Detections, Floats, Pixels, centres, sizes, to_xyxy
from tallycam.learn.rcnn.proposal_head import STRIDE, ProposalHead
from tallycam.media.frame import pad_to_multiple, rescale, resize
from tallycam.nets import layers
from tallycam.nets.assets import ModelFile
from tallycam.nets.resnet import read_weights, resnet_stages
from tallycam.nets.runtime import CompiledNet, Graph, ops, ov

Arrays = dict[str, Floats]
FeatureExtractor = Callable[[Floats], Floats]
"""From boxes in one picture to a row of features each."""

_CONTEXT = 1.3  # A region is seen with some of its surroundings, which show where the object ends.
_CROP_PX = 64
_SEARCH_PX = 360  # Selective search slows steeply with the picture's size.
_BINS = 3


class RegionProposer(Protocol):
    def learn(self, examples: Iterable[tuple[Pixels, Floats]], boxes: Floats) -> Arrays:
        """The arrays that `propose` needs. `boxes` are those of all the `examples` together."""

    def propose(self, pixels: Pixels, learned: Arrays) -> tuple[Floats, FeatureExtractor]: ...


def _with_pixel_input(output: object, source: object) -> Graph:
    return layers.add_preprocessing(
        layers.make_graph([output], source), "rgb", layers.IMAGENET_MEAN, layers.IMAGENET_DEVIATION
    )


def _crop_features(path: Path) -> Graph:
    source = layers.image_input(layers.DYNAMIC, _CROP_PX, _CROP_PX)
    pooled = ov.opset1.avg_pool(resnet_stages(source, read_weights(path))[2], [1, 1], [0, 0], [0, 0], [2, 2], True)
    return _with_pixel_input(ops.reshape(ops.sqrt(pooled), [0, -1], True), source)


def _feature_map(path: Path) -> Graph:
    """(rows, columns, channels) at stride 8: the second stage for small things, and the third, enlarged."""
    source = layers.image_input(1, layers.DYNAMIC, layers.DYNAMIC)
    _, fine, coarse, _ = resnet_stages(source, read_weights(path))
    coarse = ops.interpolate(coarse, layers.constant([2, 2]), "linear_onnx", "scales", axes=np.array([2, 3]))
    return _with_pixel_input(ops.transpose(ops.sqrt(ops.concat([fine, coarse], 1)), [0, 2, 3, 1]), source)


def _top_proposals(xyxy: Floats, scores: Floats, count: int) -> Floats:
    return Detections(xyxy, scores, np.full(len(xyxy), "")).nms(0.7).xyxy[:count]


def _shapes(xyxy: Floats) -> Floats:
    """The logarithms of size and of aspect."""
    return np.asarray(np.log(sizes(xyxy).clip(1)) @ np.array([[0.5, 1], [0.5, -1]]))


class SelectiveSearchProposer:
    """R-CNN: selective search proposes, and the network runs once for each region."""

    PROPOSALS = 224

    def __init__(self, model: ModelFile, device: str) -> None:
        self._net = CompiledNet(_crop_features, model, device=device, throughput=True)

    def learn(self, examples: Iterable[tuple[Pixels, Floats]], boxes: Floats) -> Arrays:
        return {"shape": _shapes(boxes).mean(axis=0), "shape_spread": _shapes(boxes).std(axis=0) + np.array((0.4, 0.1))}

    def propose(self, pixels: Pixels, learned: Arrays) -> tuple[Floats, FeatureExtractor]:
        small = rescale(pixels, _SEARCH_PX / max(pixels.shape))
        search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        search.setBaseImage(small)
        search.switchToSingleStrategy(50, 0.8)
        # OpenCV ranks regions at random. Here, those shaped like the labelled boxes come first.
        xywh = np.unique(np.reshape(search.process(), (-1, 4)), axis=0) * max(pixels.shape) / _SEARCH_PX
        xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
        shape_distance = (((_shapes(xyxy) - learned["shape"]) / learned["shape_spread"]) ** 2).sum(axis=1)

        def extract_features(boxes: Floats) -> Floats:
            windows = zip(centres(boxes).tolist(), np.ceil(_CONTEXT * sizes(boxes)).astype(int).tolist(), strict=True)
            crops = [resize(cv2.getRectSubPix(pixels, size, centre), _CROP_PX, _CROP_PX) for centre, size in windows]
            return self._net.infer_many(crops, batch=8)

        return _top_proposals(xyxy, 1 / (1 + shape_distance), self.PROPOSALS), extract_features


class NetworkProposer:
    """Faster R-CNN: the network runs once, and both the proposals and their features come from its map."""

    PROPOSALS = 96

    def __init__(self, model: ModelFile, device: str) -> None:
        self._net = CompiledNet(_feature_map, model, device=device)

    def learn(self, examples: Iterable[tuple[Pixels, Floats]], boxes: Floats) -> Arrays:
        return vars(ProposalHead.train(((self._compute_features(pixels), true) for pixels, true in examples), boxes))

    def propose(self, pixels: Pixels, learned: Arrays) -> tuple[Floats, FeatureExtractor]:
        features = self._compute_features(pixels)
        xyxy, scores = ProposalHead(**learned).proposals(features, 10 * self.PROPOSALS)
        xyxy = xyxy.clip(0, pixels.shape[1::-1] * 2)
        is_large_enough = sizes(xyxy).min(axis=1) >= 2
        proposals = _top_proposals(xyxy[is_large_enough], scores[is_large_enough], self.PROPOSALS)
        return proposals, lambda boxes: roi_pool(features, to_xyxy(centres(boxes), _CONTEXT * sizes(boxes)) / STRIDE)

    def _compute_features(self, pixels: Pixels) -> Floats:
        features: Floats = self._net(pad_to_multiple(pixels, 2 * STRIDE, 114))[0][0]
        return features


def roi_pool(features: Floats, xyxy: Floats) -> Floats:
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
