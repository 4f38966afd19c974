"""Dropping the tracks that are parts of a heavy vehicle: its cab, its trailer, or the cars that it carries."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import areas, centres, sizes
from tallycam.tracking.track import HEAVY_CLASSES, Track

_TOUCHING_SHARE, _WITHIN_SHARE = 0.3, 0.6  # of the part's box
_DISTINCT_SCORE = 0.55  # A vehicle that is seen this well on the whole must lie within the other, not only touch it.
_MIN_PATH_SHARE = 0.7  # of the part's way
_MAX_DRIFT = 0.2  # How far it may move within the other's box, for each length that it travels.


def remove_vehicle_parts(tracks: Sequence[Track]) -> list[Track]:
    wholes, parts = list[Track](), set[int]()
    for track in sorted(tracks, key=lambda track: -float(areas(track.xyxy)[track.score > 0].sum())):
        during = (whole for whole in wholes if whole.start_s < track.end_s and track.start_s < whole.end_s)
        if any(_is_part(track, whole) for whole in during):
            parts.add(id(track))
        if track.class_name in HEAVY_CLASSES and track.best_score:
            wholes.append(track)
    return [track for track in tracks if id(track) not in parts]


def _is_part(track: Track, whole: Track) -> bool:
    seen = track[track.score > 0]
    own, other = seen.xyxy, whole.box_at(seen.time_s)
    shared = (np.minimum(own[:, 2:], other[:, 2:]) - np.maximum(own[:, :2], other[:, :2])).clip(0).prod(axis=1)
    is_distinct = track.class_name in HEAVY_CLASSES or seen.score.mean() >= _DISTINCT_SCORE
    on = (shared > (_WITHIN_SHARE if is_distinct else _TOUCHING_SHARE) * areas(own)) & (areas(own) < areas(other) * 1.2)
    on &= (whole.start_s - 0.5 <= seen.time_s) & (seen.time_s <= whole.end_s + 0.5)
    # What stands lower in the picture is in front of it.
    on &= own[:, 3] < other[:, 3] + 0.05 * sizes(other)[:, 1]
    if on.sum() < 2 or np.average(on, weights=sizes(own)[:, 1]) < _MIN_PATH_SHARE:
        return False
    first, last = np.flatnonzero(on)[[0, -1]]
    place = (centres(own) - centres(other)) / sizes(other).clip(1)
    travel = np.linalg.norm((centres(other[last]) - centres(other[first])) / sizes(other[on]).mean(axis=0))
    return bool(travel > 0.3 and np.linalg.norm(place[last] - place[first]) < 0.25 + _MAX_DRIFT * travel)
