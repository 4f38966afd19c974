"""Weeding out tracks that ride on another: a cab within its truck, or one box around two cars."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, Ints, Mask, areas, intersection_areas
from tallycam.tracking.track import VRU_CLASSES, Track

_STEP_S = 0.2
_SAME_IOU = 0.4
_NESTED_SHARE = 0.65  # of the smaller box
_MAX_VELOCITY_DIFFERENCE = (
    0.3  # Velocities that differ by more, in the surer track's speed plus its size a second, are two objects.
)
_DISTINCT_SCORE = 0.7  # A box this good within another is a vehicle in front of it.
_MIN_UNIQUE_SHARE = 0.3  # of a track's evidence must lie on no surer track


def remove_duplicates(tracks: Sequence[Track]) -> list[Track]:
    """Drop each track that mostly lies on a surer one, and trim those that only begin or end so."""
    tracks = sorted(tracks, key=lambda track: -_sum_evidence(track.score))
    ticks = [
        np.arange(np.ceil(track.start_s / _STEP_S), np.floor(track.end_s / _STEP_S) + 1) * _STEP_S for track in tracks
    ]
    if not sum(map(len, ticks)):
        return tracks
    owner = np.repeat(np.arange(len(tracks)), list(map(len, ticks)))
    samples = np.vstack([_sample_track(track, time_s) for track, time_s in zip(tracks, ticks, strict=True)])
    rider, carrier = _find_coinciding(samples, np.concatenate(ticks))
    starts = owner.searchsorted(np.arange(len(tracks) + 1))
    links = rider.searchsorted(starts)
    standing, kept = np.zeros(len(samples), bool), []
    for index, (track, time_s) in enumerate(zip(tracks, ticks, strict=True)):
        own, pairs = np.ones(len(time_s), bool), slice(*links[index : index + 2])
        own[rider[pairs][standing[carrier[pairs]]] - starts[index]] = False
        if own.all():
            standing[starts[index] : starts[index + 1]] = True
            kept.append(track)
        elif _sum_evidence(
            track.score[np.interp(track.time_s, time_s, own) > 0.5]
        ) >= _MIN_UNIQUE_SHARE * _sum_evidence(track.score):
            first, last = np.flatnonzero(own)[[0, -1]]
            standing[starts[index] + first : starts[index] + last + 1] = True
            rest = track[(track.time_s > time_s[first] - _STEP_S) & (track.time_s < time_s[last] + _STEP_S)]
            kept += [rest] * bool(rest.detection_count)
    return kept


def _sum_evidence(scores: Floats) -> float:
    return float(scores @ scores)


def _sample_track(track: Track, time_s: Floats) -> Floats:
    """Rows of box, velocity, the detector's score and whether the object is slim."""
    detected = track.score > 0
    around = track.box_at(np.concatenate([time_s, time_s + 0.3, time_s - 0.3])).reshape(3, -1, 4)
    span_s = np.minimum(time_s + 0.3, track.end_s) - np.maximum(time_s - 0.3, track.start_s)
    velocity = (around[1] - around[2]).reshape(-1, 2, 2).mean(axis=1) / span_s.clip(1e-3)[:, None]
    score = np.full(len(time_s), track.score[detected].mean())
    return np.column_stack([around[0], velocity, score, np.full(len(time_s), track.class_name in VRU_CLASSES)])


def _find_coinciding(samples: Floats, time_s: Floats) -> tuple[Ints, Ints]:
    """Pairs of samples, in order of the first, that show one object at one time. The second is the surer."""
    order = time_s.argsort(kind="stable")
    pairs = []
    for rows in np.split(order, np.flatnonzero(np.diff(time_s[order]) > _STEP_S / 2) + 1):
        shared = np.tril(intersection_areas(samples[rows, :4], samples[rows, :4]), -1)
        weaker, surer = np.nonzero(shared)
        pairs.append(np.column_stack([rows[weaker], rows[surer], shared[weaker, surer]]))
    table = np.vstack(pairs)
    table = table[table[:, 0].argsort(kind="stable")]
    rider, carrier = table[:, :2].astype(int).T
    same = _is_same_object(samples[rider], samples[carrier], table[:, 2])
    return rider[same], carrier[same]


def _is_same_object(weaker: Floats, surer: Floats, shared: Floats) -> Mask:
    own, other = areas(weaker[:, :4]), areas(surer[:, :4])
    nested = (shared > _NESTED_SHARE * own) & (own > 0.1 * other) | (shared > _NESTED_SHARE * other) & (
        other > 0.3 * own
    )
    speed = np.hypot(*surer[:, 4:6].T)
    together = np.hypot(*(weaker[:, 4:6] - surer[:, 4:6]).T) < _MAX_VELOCITY_DIFFERENCE * (speed + np.sqrt(other))
    alike = shared > _SAME_IOU * (own + other - shared)
    same: Mask = (alike | nested & (weaker[:, 6] < _DISTINCT_SCORE) & (weaker[:, 7] == surer[:, 7])) & together
    return same
