"""Association: deciding which detection belongs to which track."""

from collections.abc import Callable

import lap
import numpy as np

from tallycam.boxes import Floats, Ints, centres, iou, sizes

Association = Callable[[Floats, float], tuple[Ints, Ints]]
"""Takes a (tracks, boxes) table of similarities and a threshold, and returns the rows and columns of the pairs."""

# `benchmarks/tracking.py` sets these.
# The overlap that nearness alone counts as. Higher keeps fast objects at low frame rates, but swaps more neighbours.
_PROXIMITY_WEIGHT = 0.7
_FUZZINESS = 1.5  # The exponent of fuzzy c-means. Higher spreads a box's membership over more tracks.
_CLEAR_MEMBERSHIP = 0.6  # A track with this much of a box's membership suppresses the others.
_SUPPRESSION = 0.3  # The share of their memberships that the suppressed tracks keep.
_SHIFT_TOLERANCE = 0.25  # In box sizes. Higher notices more camera turns, but takes more traffic for one.
_MAX_SHIFT_PAIRS = 300  # This bounds the work, which grows with the square of the number of pairs.


def box_similarity(predicted: Floats, uncertainty: Floats, detected: Floats) -> Floats:
    """Return the (tracks, boxes) overlap that would remain if each prediction were off by its `uncertainty`.

    A track whose position is certain is scored by plain IoU. A new track, or one that has been missed for long, can
    match a box of its own size that it does not touch, which fast traffic and low frame rates need. Heights must agree
    too, since they separate near objects from far ones.
    """
    (width, height), (other_width, other_height) = sizes(predicted).T[..., None], sizes(detected).T
    dx, dy = centres(predicted).T[..., None] - centres(detected).T[:, None]
    squared_distance = dx**2 / np.maximum(width * other_width, 1) + dy**2 / np.maximum(height * other_height, 1)
    same_height = np.minimum(height, other_height) / np.maximum(np.maximum(height, other_height), 1e-9)
    same_width = np.minimum(width, other_width) / np.maximum(np.maximum(width, other_width), 1e-9)
    spread = uncertainty[:, None]
    near = np.exp(-0.5 * squared_distance / (spread + 0.05) ** 2) * (same_width * same_height) ** 2 / (1 + spread)
    best: Floats = np.maximum(iou(predicted, detected), _PROXIMITY_WEIGHT * near) * same_height
    return best


def assign(similarity: Floats, min_similarity: float) -> tuple[Ints, Ints]:
    """Optimal assignment: the one-to-one pairing with the greatest total similarity."""
    if not similarity.size:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    columns = lap.lapjv(1 - similarity, extend_cost=True, cost_limit=1 - min_similarity)[1]
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]


def assign_fuzzy(similarity: Floats, min_similarity: float) -> tuple[Ints, Ints]:
    """Semi-suppressed fuzzy clustering, with the tracks as centres. Pairs are taken in order of membership."""
    closeness = np.where(similarity >= min_similarity, (1.001 - similarity) ** (-2 / (_FUZZINESS - 1)), 0)
    membership = closeness / np.maximum(closeness.sum(axis=0), 1e-9)
    # A box's other memberships are suppressed only where one track clearly leads.
    top = membership.max(axis=0, initial=0)
    suppressed = np.where(membership == top, 1 - _SUPPRESSION * (1 - membership), _SUPPRESSION * membership)
    strength = np.where(top >= _CLEAR_MEMBERSHIP, suppressed, membership) * similarity
    rows, columns = np.nonzero(closeness)
    pairs: dict[int, int] = {}
    order, used_columns = np.argsort(-strength[rows, columns], kind="stable"), set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in used_columns:
            pairs[row] = column
            used_columns.add(column)
    return np.array(list(pairs), np.intp), np.array(list(pairs.values()), np.intp)


ASSOCIATIONS: dict[str, Association] = {"optimal": assign, "fuzzy": assign_fuzzy}


def estimate_common_shift(predicted: Floats, detected: Floats) -> Floats:
    """Return how far all boxes moved together, as when the camera turns, or zero unless they clearly agree."""
    predicted_sizes, detected_sizes = sizes(predicted)[:, None], sizes(detected)
    shifts = centres(detected) - centres(predicted)[:, None]
    size_ratios = np.minimum(predicted_sizes, detected_sizes) / np.maximum(predicted_sizes, detected_sizes).clip(1e-9)
    weight = size_ratios.prod(axis=-1)
    weight *= np.abs(shifts).max(axis=-1) < 3 * predicted_sizes.max(axis=-1)
    pairs = np.argsort(-weight, axis=None)[: min(_MAX_SHIFT_PAIRS, np.count_nonzero(weight > 0.6))]
    rows, columns = np.unravel_index(np.sort(pairs), weight.shape)
    if len(rows) < 3:
        return np.zeros(2)
    candidates = np.vstack([(0, 0), shifts[rows, columns]])
    tolerances = _SHIFT_TOLERANCE * predicted_sizes[rows, 0].min(axis=1, keepdims=True)
    residuals = (candidates[:, None] - candidates[1:]) / tolerances
    support = weight[rows, columns] * np.exp(-0.5 * (residuals**2).sum(axis=-1))
    votes = np.maximum.reduceat(support, np.unique(rows, return_index=True)[1], axis=1).sum(axis=1)
    best = votes.argmax()
    shift: Floats = support[best] @ candidates[1:] / support[best].sum()
    return shift if votes[best] > max(1.3 * votes[0] + 0.5, 2.2) else np.zeros(2)
