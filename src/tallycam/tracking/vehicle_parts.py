"""Dropping the tracks that are parts of a heavy vehicle: its cab, its trailer, or the cars that it carries.

`benchmarks/roads.py --tuning` sets the constants. Each trades lorries counted twice against cars that are dropped
because they drive beside one.
"""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import areas, centres, sizes
from tallycam.tracking.track import HEAVY_CLASSES, Track

_TOUCHING_SHARE, _WITHIN_SHARE = 0.3, 0.6  # The shares of a part's box that lie on the heavy vehicle's.
_DISTINCT_SCORE = 0.55  # A track with this mean score must lie within the heavy vehicle, and not only touch it.
_MIN_PATH_SHARE = 0.7  # A part lies on the heavy vehicle for at least this share of its path.
_MAX_DRIFT = 0.2  # How far a part may move within the heavy vehicle's box, for each length that the vehicle travels.


def remove_vehicle_parts(tracks: Sequence[Track]) -> list[Track]:
    heavy_tracks, part_ids = list[Track](), set[int]()
    for track in sorted(tracks, key=lambda track: -float(areas(track.xyxy)[track.score > 0].sum())):
        concurrent = (heavy for heavy in heavy_tracks if heavy.start_s < track.end_s and track.start_s < heavy.end_s)
        if any(_is_part(track, heavy) for heavy in concurrent):
            part_ids.add(id(track))
        if track.class_name in HEAVY_CLASSES and track.best_score:
            heavy_tracks.append(track)
    return [track for track in tracks if id(track) not in part_ids]


def _is_part(track: Track, heavy: Track) -> bool:
    detected = track[track.score > 0]
    part_xyxy, heavy_xyxy = detected.xyxy, heavy.box_at(detected.time_s)
    overlap = np.minimum(part_xyxy[:, 2:], heavy_xyxy[:, 2:]) - np.maximum(part_xyxy[:, :2], heavy_xyxy[:, :2])
    shared = overlap.clip(0).prod(axis=1)
    is_distinct = track.class_name in HEAVY_CLASSES or detected.score.mean() >= _DISTINCT_SCORE
    is_on = shared > (_WITHIN_SHARE if is_distinct else _TOUCHING_SHARE) * areas(part_xyxy)
    is_on &= areas(part_xyxy) < areas(heavy_xyxy) * 1.2
    is_on &= (heavy.start_s - 0.5 <= detected.time_s) & (detected.time_s <= heavy.end_s + 0.5)
    # A box that ends lower in the picture is in front of the heavy vehicle.
    is_on &= part_xyxy[:, 3] < heavy_xyxy[:, 3] + 0.05 * sizes(heavy_xyxy)[:, 1]
    if is_on.sum() < 2 or np.average(is_on, weights=sizes(part_xyxy)[:, 1]) < _MIN_PATH_SHARE:
        return False
    first, last = np.flatnonzero(is_on)[[0, -1]]
    offset = (centres(part_xyxy) - centres(heavy_xyxy)) / sizes(heavy_xyxy).clip(1)
    displacement = centres(heavy_xyxy[last]) - centres(heavy_xyxy[first])
    travel = np.linalg.norm(displacement / sizes(heavy_xyxy[is_on]).mean(axis=0))
    return bool(travel > 0.3 and np.linalg.norm(offset[last] - offset[first]) < 0.25 + _MAX_DRIFT * travel)
