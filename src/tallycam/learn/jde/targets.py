"""Assigning true boxes to rows of the network's output."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Floats, Ints, centres, sizes
from tallycam.learn.jde.examples import ANCHORS_PER_LEVEL, IGNORED, NO_IDENTITY, STRIDES, TrainingExample

_MAX_RATIO = 2.5  # An anchor is assigned boxes within this factor of its width and height.


class AnchorTargets(NamedTuple):
    rows: Ints  # counted through the whole batch
    boxes: Floats  # as the table has them
    class_id: Ints
    ignored: Ints  # the rows of ignored boxes
    cells: Ints  # in the maps of embeddings, counted likewise
    identity: Ints


def assign_targets(batch: Sequence[TrainingExample], anchors: Floats) -> AnchorTargets:
    """As in YOLOv5: each anchor of a fitting shape, in the box's own cell and the two nearest."""
    picture = np.repeat(np.arange(len(batch)), [len(example.xyxy) for example in batch])
    xyxy, class_id, identity = (
        np.concatenate([getattr(example, name) for example in batch]) for name in ("xyxy", "class_id", "identity")
    )
    centre, size, bounds = centres(xyxy), sizes(xyxy), np.array(batch[0].pixels.shape[1::-1])
    ratio = np.exp(np.abs(np.log(size[:, None, None] / anchors)).max(axis=3))
    fitting = ratio <= np.maximum(ratio.min(axis=(1, 2), keepdims=True), _MAX_RATIO)
    starts = ANCHORS_PER_LEVEL * np.cumsum([0, *((bounds // stride).prod() for stride in STRIDES)])
    parts = []
    for level, stride in enumerate(STRIDES):
        box, anchor = np.nonzero(fitting[:, level])
        home_cell, within = np.divmod(centre[box] / stride, 1)
        for step in ((0, 0), (1, 0), (0, 1)):
            cell = (home_cell + np.where(within < 0.5, -1, 1) * step).astype(int)
            valid = ((cell >= 0) & (cell < bounds // stride)).all(axis=1)
            row = starts[level] + ANCHORS_PER_LEVEL * (cell[:, 1] * (bounds[0] // stride) + cell[:, 0]) + anchor
            offset = centre[box] - (cell + 0.5) * stride
            parts.append((box[valid], (picture[box] * starts[-1] + row)[valid], offset[valid]))
    box, rows, offset = map(np.concatenate, zip(*parts, strict=True))
    is_ignored = class_id[box] == IGNORED
    # A row that fits two boxes is assigned the one with the nearer centre, or it would learn their mean.
    order = np.flatnonzero(~is_ignored)[np.hypot(*(offset / size[box])[~is_ignored].T).argsort()]
    assigned = order[np.unique(rows[order], return_index=True)[1]]
    has_identity = (identity != NO_IDENTITY) & (class_id != IGNORED)
    column, line = (centre[has_identity] // STRIDES[0]).astype(int).T
    cells = np.ravel_multi_index((picture[has_identity], line, column), (len(batch), *bounds[::-1] // STRIDES[0]))
    boxes = np.hstack([offset, size[box]])[assigned].astype(np.float32)
    return AnchorTargets(
        rows[assigned], boxes, class_id[box[assigned]], rows[is_ignored], cells, identity[has_identity]
    )
