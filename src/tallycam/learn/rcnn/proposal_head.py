"""Faster R-CNN's region-proposal head: one hidden layer that scores and corrects some anchors at every cell."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tallycam.boxes import Floats, Ints, iou, sizes, to_xyxy
from tallycam.learn.adam import Adam
from tallycam.learn.bp_network import sigmoid
from tallycam.learn.rcnn.deltas import apply_deltas, encode_deltas

STRIDE = 8
_ANCHORS = 6
_HIDDEN = 64
_NEIGHBOURS = np.array([(0, 0), (-2, 0), (2, 0), (0, -2), (0, 2)])  # the offsets of the cells that the head sees
_OBJECT_IOU, _BACKGROUND_IOU = 0.5, 0.3
_CELLS_PER_PHOTO = (48, 160)  # with an object, and of any kind
_MAX_CELLS = 40_000
_STEPS, _BATCH, _LEARNING_RATE = 400, 128, 1e-3


def _anchor_boxes(shape: tuple[int, ...], anchors: Floats) -> Floats:
    """(cells, anchors, 4)."""
    cell_centres = (np.indices(shape[:2]).reshape(2, -1).T[:, ::-1] + 0.5) * STRIDE
    return to_xyxy(cell_centres[:, None], anchors)


def _gather_neighbours(features: Floats, cells: Ints) -> Floats:
    places = np.column_stack(np.divmod(cells, features.shape[1]))[:, None] + _NEIGHBOURS
    rows, columns = places.clip(0, np.array(features.shape[:2]) - 1).transpose(2, 0, 1)
    inputs: Floats = features[rows, columns].reshape(len(cells), -1)
    return inputs


def _sample_cells(
    features: Floats, true: Floats, anchors: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Sampled cells' inputs, and each anchor's target: 1 for an object, 0 for background or NaN, then the deltas."""
    boxes = _anchor_boxes(features.shape, anchors).reshape(-1, 4)
    targets: Floats = np.zeros((len(boxes), 5), np.float32)
    if len(true):
        overlap = iou(boxes.astype(np.float32), true.astype(np.float32))
        targets[overlap.max(axis=1) > _BACKGROUND_IOU, 0] = np.nan
        objects = np.union1d(np.flatnonzero(overlap.max(axis=1) > _OBJECT_IOU), overlap.argmax(axis=0))
        targets[objects, 0] = 1
        targets[objects, 1:] = encode_deltas(boxes[objects], true[overlap[objects].argmax(axis=1)]).clip(-1.5, 1.5)
    targets = targets.reshape(-1, len(anchors), 5)
    groups = np.flatnonzero((targets[..., 0] == 1).any(axis=1)), np.arange(len(targets))
    cells = np.concatenate(
        [random.permutation(group)[:limit] for group, limit in zip(groups, _CELLS_PER_PHOTO, strict=True)]
    )
    return _gather_neighbours(features, cells).astype(np.float16), targets[cells]


@dataclass(frozen=True)
class ProposalHead:
    anchors: Floats  # (_ANCHORS, 2): widths and heights
    hidden_weights: Floats
    hidden_biases: Floats
    output_weights: Floats
    output_biases: Floats

    def proposals(self, features: Floats, count: int) -> tuple[Floats, Floats]:
        """The likeliest boxes on a feature map, and their scores."""
        outputs = self._forward(_gather_neighbours(features, np.arange(features[..., 0].size)))[1].reshape(-1, 5)
        best = np.argsort(-outputs[:, 0])[:count]
        boxes = _anchor_boxes(features.shape, self.anchors).reshape(-1, 4)[best]
        return apply_deltas(boxes, outputs[best, 1:]), sigmoid(outputs[best, 0].astype(float)) + 1e-9

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        hidden = (inputs @ self.hidden_weights + self.hidden_biases).clip(0)
        return hidden, (hidden @ self.output_weights + self.output_biases).reshape(len(inputs), -1, 5)

    def _gradient(self, inputs: Floats, targets: Floats) -> list[Floats]:
        """Of the cross-entropy of the scores, and a smooth L1 loss on the corrections of the anchors on objects."""
        hidden, outputs = self._forward(inputs)
        objects = targets[..., :1] == 1
        scores = np.nan_to_num(sigmoid(outputs[..., :1]) - targets[..., :1]) * (1 + 2 * objects)
        error = np.concatenate([scores, (6 * (outputs - targets)[..., 1:]).clip(-2, 2) * objects], axis=-1)
        error = error.reshape(len(inputs), -1).astype(np.float32) / len(inputs)
        hidden_error = error @ self.output_weights.T * (hidden > 0)
        return [
            inputs.T @ hidden_error + 0.02 * self.hidden_weights,
            hidden_error.sum(axis=0),
            hidden.T @ error,
            error.sum(axis=0),
        ]

    @classmethod
    def train(cls, examples: Iterable[tuple[Floats, Floats]], boxes: Floats) -> Self:
        """On feature maps with their true boxes. All the `boxes` together decide the anchors' shapes."""
        from sklearn.cluster import KMeans

        shapes, random = np.unique(np.log(sizes(boxes)).round(2), axis=0), np.random.default_rng(0)
        anchors = np.exp(KMeans(min(_ANCHORS, len(shapes)), random_state=0).fit(shapes).cluster_centers_)
        samples = [_sample_cells(*example, anchors, random) for example in examples]
        inputs, targets = (np.concatenate(column) for column in zip(*samples, strict=True))
        mean, outputs = inputs.mean(axis=0, dtype=np.float32), 5 * len(anchors)
        first = random.standard_normal((len(mean), _HIDDEN), np.float32) / len(mean) ** 0.5
        second = random.standard_normal((_HIDDEN, outputs), np.float32) / 100
        parts = [first, np.zeros(_HIDDEN, np.float32), second, np.tile(np.array([-2, 0, 0, 0, 0], "f4"), len(anchors))]
        head, optimisers = cls(anchors, *parts), [Adam() for _ in parts]
        steps = _STEPS + min(len(inputs), _MAX_CELLS) // 20
        for step in range(steps):
            rows = random.integers(len(inputs), size=_BATCH)
            gradients = head._gradient(inputs[rows] - mean, targets[rows])
            for part, optimiser, gradient in zip(parts, optimisers, gradients, strict=True):
                part -= 2 * _LEARNING_RATE * (1 - step / steps) * optimiser.direction(gradient)
        parts[1] -= mean @ first
        return head
