"""Removing tracks that duplicate another: a cab within its truck, or one box around two cars.

`benchmarks/traffic.py` sets the constants. Each trades vehicles counted twice against vehicles that are dropped because
they drive close to another.
"""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, Ints, Mask, areas, intersection_areas
from tallycam.tracking.track import VRU_CLASSES, Track

_STEP_S = 0.2  # Tracks are compared at this interval.
_SAME_IOU = 0.4  # Boxes that overlap this much, and move together, show one object.
_NESTED_SHARE = 0.65  # A box with this share inside another is nested in it.
# As a share of the stronger track's speed plus its size a second. Boxes that differ by more are two objects.
_MAX_VELOCITY_DIFFERENCE = 0.3
_DISTINCT_SCORE = 0.7  # A nested box with this score is a separate vehicle in front of the other.
_MIN_UNIQUE_SHARE = 0.3  # This share of a track's evidence must lie on no stronger track.


def remove_duplicates(tracks: Sequence[Track]) -> list[Track]:
    """Drop each track that mostly lies on a stronger one, and trim those that only begin or end on one."""
    tracks = sorted(tracks, key=lambda track: -_sum_evidence(track.score))
    sample_times_s = [
        np.arange(np.ceil(track.start_s / _STEP_S), np.floor(track.end_s / _STEP_S) + 1) * _STEP_S for track in tracks
    ]
    if not sum(map(len, sample_times_s)):
        return tracks
    owner = np.repeat(np.arange(len(tracks)), list(map(len, sample_times_s)))
    samples = np.vstack([_sample_track(track, time_s) for track, time_s in zip(tracks, sample_times_s, strict=True)])
    weaker, stronger = _find_coinciding(samples, np.concatenate(sample_times_s))
    starts = owner.searchsorted(np.arange(len(tracks) + 1))
    pair_starts = weaker.searchsorted(starts)
    is_kept, unique_tracks = np.zeros(len(samples), bool), []
    for index, (track, time_s) in enumerate(zip(tracks, sample_times_s, strict=True)):
        is_unique, pairs = np.ones(len(time_s), bool), slice(*pair_starts[index : index + 2])
        is_unique[weaker[pairs][is_kept[stronger[pairs]]] - starts[index]] = False
        if is_unique.all():
            is_kept[starts[index] : starts[index + 1]] = True
            unique_tracks.append(track)
            continue
        unique_scores = track.score[np.interp(track.time_s, time_s, is_unique) > 0.5]
        if _sum_evidence(unique_scores) >= _MIN_UNIQUE_SHARE * _sum_evidence(track.score):
            first, last = np.flatnonzero(is_unique)[[0, -1]]
            is_kept[starts[index] + first : starts[index] + last + 1] = True
            trimmed = track[(track.time_s > time_s[first] - _STEP_S) & (track.time_s < time_s[last] + _STEP_S)]
            unique_tracks += [trimmed] * bool(trimmed.detection_count)
    return unique_tracks


def _sum_evidence(scores: Floats) -> float:
    return float(scores @ scores)


def _sample_track(track: Track, time_s: Floats) -> Floats:
    """Return a row for each time: the box, its velocity, the detector's score and whether the class is a VRU."""
    detected = track.score > 0
    boxes = track.box_at(np.concatenate([time_s, time_s + 0.3, time_s - 0.3])).reshape(3, -1, 4)
    span_s = np.minimum(time_s + 0.3, track.end_s) - np.maximum(time_s - 0.3, track.start_s)
    velocity = (boxes[1] - boxes[2]).reshape(-1, 2, 2).mean(axis=1) / span_s.clip(1e-3)[:, None]
    score = np.full(len(time_s), track.score[detected].mean())
    return np.column_stack([boxes[0], velocity, score, np.full(len(time_s), track.class_name in VRU_CLASSES)])


def _find_coinciding(samples: Floats, time_s: Floats) -> tuple[Ints, Ints]:
    """Return the pairs of samples that show one object at one time, as (weaker, stronger), ordered by the weaker."""
    order = time_s.argsort(kind="stable")
    pairs = []
    for rows in np.split(order, np.flatnonzero(np.diff(time_s[order]) > _STEP_S / 2) + 1):
        shared = np.tril(intersection_areas(samples[rows, :4], samples[rows, :4]), -1)
        weaker, stronger = np.nonzero(shared)
        pairs.append(np.column_stack([rows[weaker], rows[stronger], shared[weaker, stronger]]))
    table = np.vstack(pairs)
    table = table[table[:, 0].argsort(kind="stable")]
    weaker_rows, stronger_rows = table[:, :2].astype(int).T
    same = _is_same_object(samples[weaker_rows], samples[stronger_rows], table[:, 2])
    return weaker_rows[same], stronger_rows[same]


def _is_same_object(weaker: Floats, stronger: Floats, shared: Floats) -> Mask:
    weaker_area, stronger_area = areas(weaker[:, :4]), areas(stronger[:, :4])
    nested = (shared > _NESTED_SHARE * weaker_area) & (weaker_area > 0.1 * stronger_area)
    nested |= (shared > _NESTED_SHARE * stronger_area) & (stronger_area > 0.3 * weaker_area)
    speed = np.hypot(*stronger[:, 4:6].T)
    velocity_difference = np.hypot(*(weaker[:, 4:6] - stronger[:, 4:6]).T)
    same_velocity = velocity_difference < _MAX_VELOCITY_DIFFERENCE * (speed + np.sqrt(stronger_area))
    overlapping = shared > _SAME_IOU * (weaker_area + stronger_area - shared)
    is_part = nested & (weaker[:, 6] < _DISTINCT_SCORE) & (weaker[:, 7] == stronger[:, 7])
    same: Mask = (overlapping | is_part) & same_velocity
    return same
