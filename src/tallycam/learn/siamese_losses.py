"""Losses for the Siamese head.

Each takes the cosines between two batches of faces, in which equal row numbers are one person. It returns the loss and
its gradient with respect to the cosines.
"""

from collections.abc import Callable

import numpy as np

from tallycam.boxes import Floats

SiameseLoss = Callable[[Floats], tuple[float, Floats]]

RADIUS = 0.45  # Outputs lie on a sphere this size, on which strangers are about 0.64 apart.
_MARGINS = (0.3, 0.62)  # The contrastive loss pulls one person's pairs within the first, and others beyond the second.
_TRIPLET_MARGIN = 0.25  # in squared distance
_ARC_MARGIN, _ARC_SCALE = 0.5, 16  # radians; and ArcFace's scale, less than its 64 since a batch has few people


def distances(cosines: Floats) -> Floats:
    return np.asarray(RADIUS * np.sqrt((2 - 2 * cosines).clip(0)))


def contrastive(cosines: Floats) -> tuple[float, Floats]:
    distance, same = distances(cosines), np.eye(len(cosines), dtype=bool)
    excess = np.where(same, (distance - _MARGINS[0]).clip(min=0), (distance - _MARGINS[1]).clip(max=0))
    # Pairs of strangers weigh more in total, because naming a stranger is the worse error.
    weight = np.where(same, 1, 8 / max(len(cosines) - 1, 1)) / len(cosines)
    return float((weight * excess**2).sum()), -2 * RADIUS**2 * weight * excess / distance.clip(1e-6)


def triplet(cosines: Floats) -> tuple[float, Floats]:
    """FaceNet's, over all triplets: each anchor must be nearer its own person than any other, by a margin."""
    count = len(cosines)
    excess = _TRIPLET_MARGIN + 2 * RADIUS**2 * (cosines - cosines.diagonal()[:, None])
    active = ((excess > 0) & ~np.eye(count, dtype=bool)) / max(count * (count - 1), 1)
    return float((active * excess).sum()), 2 * RADIUS**2 * (active - np.diag(active.sum(axis=1)))


def arcface(cosines: Floats) -> tuple[float, Floats]:
    """A softmax over the people, with a margin added to the angle to the right one. Portraits are the class centres."""
    count, angles = len(cosines), np.arccos(cosines.diagonal().clip(-0.9999, 0.9999))
    widened, logits = np.minimum(angles + _ARC_MARGIN, np.pi), _ARC_SCALE * cosines
    np.fill_diagonal(logits, _ARC_SCALE * np.cos(widened))
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=0)
    gradient = _ARC_SCALE * (probabilities - np.eye(count)) / count
    gradient[np.diag_indices(count)] *= np.sin(widened) / np.sin(angles)
    return float(-np.log(probabilities.diagonal()).mean()), gradient
