"""The network's training examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Floats, Ints, Pixels, sizes

IGNORED = -1  # As a class id, this means that neither a detection nor a miss there is an error.
NO_IDENTITY = -1
STRIDES = (8, 16, 32)
ANCHORS_PER_LEVEL = 3


@dataclass(frozen=True)
class TrainingExample:
    """A picture, and for each of its boxes the numbers of a class and of an identity."""

    pixels: Pixels
    xyxy: Floats
    class_id: Ints
    identity: Ints


def fit_anchors(examples: Sequence[TrainingExample]) -> Floats:
    """(levels, anchors, 2) widths and heights, small to large: k-means on the logarithms of the boxes' sizes."""
    count = len(STRIDES) * ANCHORS_PER_LEVEL
    logs = np.log(np.vstack([sizes(example.xyxy[example.class_id != IGNORED]) for example in examples]).clip(2))
    # Starting evenly over the range, and not where boxes are dense, leaves anchors for the few near vehicles.
    ends = np.quantile(logs, (0.02, 0.995), axis=0)
    means = np.linspace(ends[0], ends[1], count)
    for _ in range(8):
        nearest = np.square(logs[:, None] - means).sum(axis=2).argmin(axis=1)
        means = np.array([logs[nearest == row].mean(axis=0) if row in nearest else means[row] for row in range(count)])
    anchors: Floats = np.exp(means[means.sum(axis=1).argsort()]).reshape(len(STRIDES), ANCHORS_PER_LEVEL, 2)
    return anchors
