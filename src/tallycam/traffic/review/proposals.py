"""Proposing a class for the road users that look like those to which a person gave it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from tallycam.boxes import Floats, Mask, normalise
from tallycam.errors import FileError, TallycamError
from tallycam.files import atomic_write
from tallycam.progress import Progress, ignore_progress
from tallycam.tracking.track import ThumbnailRef
from tallycam.traffic.results.volumes import Volumes
from tallycam.traffic.review.appearance import LEVEL_WIDTHS, AppearanceNet
from tallycam.traffic.review.gallery import RoadUser, group_road_users
from tallycam.traffic.tracks.segment import read_pictures

# These were set on one clip of `benchmarks/proposals.py`, which reports the others apart.
_SHRINKAGE = 10.0  # More trusts the study's covariance less.
_CLASS_WEIGHT = 0.3  # of the detector's own class, against the whole picture
_RIDGE = 0.5  # More lets one odd example count less.
_MAX_SAMPLES = 5000


def propose_road_users(
    count: Volumes, class_name: str, device: str, progress: Progress = ignore_progress
) -> list[RoadUser]:
    """Rank the road users of other classes that nobody has reviewed, with the most like the class's examples first.

    The examples are those that a person gave this class. Those given or confirmed as another count against it.
    """
    road_users = [user for user in group_road_users(count.counted_events) if user.thumbnail]
    is_reviewed = np.array([user.is_reviewed for user in road_users], bool)
    has_class = np.array([user.class_name.lower() == class_name for user in road_users], bool)
    if not (is_reviewed & has_class).any():
        raise TallycamError(f"Give the class {class_name} to a few road users first, as examples.")
    detected = {event.id: event.class_name for event in count.raw.events}
    features = read_features([user.thumbnail for user in road_users if user.thumbnail], device, progress)
    scores = score_similarity(features, [detected[user.events[0].id] for user in road_users], is_reviewed, has_class)
    rows = np.flatnonzero(~is_reviewed & ~has_class)
    return [road_users[row] for row in rows[np.argsort(-scores[rows], kind="stable")]]


def score_similarity(features: Floats, detected: Sequence[str], is_reviewed: Mask, has_class: Mask) -> Floats:
    """Fit a ridge regression to the reviewed rows. The study's average road user scores 0, and an example nearly 1.

    The features are whitened first, so that what varies among all vehicles, such as colour, counts less.
    """
    sample = slice(None, None, -(-len(features) // _MAX_SAMPLES))
    deviations = features[sample].std(axis=0)
    edges = np.cumsum(LEVEL_WIDTHS)[:-1]
    levels = [
        normalise(level / (deviation + 0.2 * deviation.mean() + 1e-3)) / np.float32(len(LEVEL_WIDTHS) ** 0.5)
        for level, deviation in zip(
            np.split(features - features.mean(axis=0), edges, axis=1), np.split(deviations, edges), strict=True
        )
    ]
    _, classes = np.unique(detected, return_inverse=True)
    rows = np.hstack([*levels, _CLASS_WEIGHT * np.eye(classes.max() + 1, dtype=np.float32)[classes]])
    rows -= rows.mean(axis=0)
    identity = np.eye(rows.shape[1])
    covariance = rows[sample].T @ rows[sample] / len(rows[sample]) + _SHRINKAGE * identity / len(identity)
    labelled = rows[is_reviewed]
    usual_norm = np.mean(np.sum(labelled * np.linalg.solve(covariance, labelled.T).T, axis=1)) + 1e-9
    weights = np.linalg.solve(
        labelled.T @ labelled + _RIDGE * usual_norm * covariance, labelled.T @ has_class[is_reviewed]
    )
    scores: Floats = rows @ weights.astype(np.float32)
    return scores


def read_features(thumbnails: Sequence[ThumbnailRef], device: str, progress: Progress = ignore_progress) -> Floats:
    """Each segment's features are worked out once, and kept beside its tracks."""
    features, load_net = (
        np.empty((len(thumbnails), sum(LEVEL_WIDTHS)), np.float32),
        cache(lambda: AppearanceNet(device)),
    )
    done = 0
    rows_by_segment: dict[Path, list[int]] = defaultdict(list)
    for row, thumbnail in enumerate(thumbnails):
        rows_by_segment[thumbnail.path].append(row)
    for path, rows in rows_by_segment.items():
        features[rows] = _read_segment_features(path, [thumbnails[row].row for row in rows], load_net)
        progress("Comparing thumbnails", done := done + len(rows), len(thumbnails))
    return features


def _read_segment_features(segment: Path, rows: list[int], load_net: Callable[[], AppearanceNet]) -> Floats:
    """Rows that nobody has asked for yet hold NaN, since most tracks cross no line."""
    path, stored = segment.with_suffix(".features.npy"), np.empty((0, sum(LEVEL_WIDTHS)), np.float16)
    with suppress(OSError, ValueError, EOFError):
        stored = np.load(path)
    if max(rows) >= len(stored):
        stored = np.pad(stored, ((0, max(rows) + 1 - len(stored)), (0, 0)), constant_values=np.nan)
    if missing := np.array(rows)[np.isnan(stored[rows, 0])].tolist():
        jpegs = read_pictures(segment).thumbnails
        stored[missing] = load_net().embed([jpegs[row] for row in missing])
        with suppress(FileError), atomic_write(path) as draft:
            np.save(draft, stored)
    return stored[rows].astype(np.float32)
