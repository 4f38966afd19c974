"""From the evidence at one line or gate to flags. `benchmarks.flags` measures what these thresholds hit and miss."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Floats, Mask
from tallycam.traffic.checks.evidence import Rows
from tallycam.traffic.flags import Flag, TimeSpan

CONTEXT_S = 600.0  # Each observation is judged together with those this near in time.
_NEIGHBOURS = 25  # No more than this many on either side are used.
BRIEF_S, LASTING_S = 3.0, 30.0  # how far a flag reaches around its evidence, by whether its cause comes and goes


class FaultThreshold(NamedTuple):
    """A fault must show in this share of the observations, and in at least this many."""

    min_share: float
    min_count: int


_JUMPING = FaultThreshold(0.6, 4)
# How much a vehicle must overlap itself in successive frames, by the time between them. With only two or three frames
# a second, even slow ones turn or pass behind others unseen.
_STEPS_S, _MIN_OVERLAPS = (0.22, 0.32, 0.48, 0.9), (0.4, 0.5, 0.75, 0.95)
_SKIPPING = FaultThreshold(0.35, 4)
_FAST_OVERLAP = 0.7  # A blob that overlaps itself less is across the line in a few frames.
_LARGE_SHARE = 0.045  # of the picture's mean side. The overlap of smaller blobs is mostly noise.
_POOR_OVERLAP = 0.6  # Less explains lost vehicles, though it would not be flagged alone.
_SMALL, _SMALL_PX = FaultThreshold(0.5, 3), 14  # the side of a square as large as the box
_SMALLISH_PX, _SMALLISH_SHARE = 20, 0.035  # Likewise; detectors see a shrunk picture, so its size matters too.
_LOST = FaultThreshold(0.3, 3)
_UNTRACKED = FaultThreshold(0.4, 6)
_GLARE, _MIN_GLARE = FaultThreshold(0.3, 5), 0.03
# Of the size of the counted vehicles: where they drive, and beside that. Smaller blobs are leaves, walkers and parts.
_MIN_BLOB = (0.5, 1.0)
_CAR_M = (1.0, 4.8)  # A car's box is 1.6 m square from behind, and up to 4.5 m from straight above.
_MAX_CAR_SPREAD, _MIN_CAR_SIZES = 2.8, 18


def apply_rules(crossings: Rows, blobs: Rows, side_px: float) -> Iterator[tuple[Flag, list[TimeSpan]]]:
    """The rows are in order of time, and `side_px` is the picture's mean side. A flag may come more than once."""
    crossings = crossings[~_is_counted_by_another_track(crossings)]
    counted = crossings[~crossings["lost"]]
    blobs = blobs[_may_be_vehicles(blobs, counted)]
    on_line = blobs[blobs["on_line"]]

    large = blobs[blobs["size_px"] >= _LARGE_SHARE * side_px]
    jumps = large["overlap"] < np.interp(large["step_s"], _STEPS_S, _MIN_OVERLAPS)
    jumping = _select_frequent(large, jumps, _JUMPING, large["size_px"] ** 2)
    yield Flag.LOW_FRAME_RATE, spans_around(jumping["time_s"], LASTING_S)
    large = large[large["on_line"]]
    skipping = _select_frequent(large, _is_skipped(large, counted), _SKIPPING, large["size_px"])
    yield Flag.LOW_FRAME_RATE, spans_around(skipping["time_s"], LASTING_S)
    yield (
        Flag.SMALL_VEHICLES,
        spans_around(_select_frequent(counted, counted["size_px"] < _SMALL_PX, _SMALL)["time_s"], LASTING_S),
    )
    glare_rows = _select_frequent(blobs, blobs["glare"] >= _MIN_GLARE, _GLARE, blobs["size_px"])
    yield Flag.GLARE, spans_around(glare_rows["time_s"], LASTING_S)

    lost = _select_frequent(crossings, crossings["lost"], _LOST)
    untracked = _select_frequent(on_line, ~on_line["tracked"], _UNTRACKED, on_line["size_px"])
    for missed, default_flag in ((lost, Flag.BROKEN_TRACKS), (untracked, Flag.UNCOUNTED_TRAFFIC)):
        for start_s, end_s in spans_around(missed["time_s"], BRIEF_S):
            missed_rows, nearby_blobs = (select_between(rows, start_s, end_s) for rows in (missed, blobs))
            yield _find_cause(missed_rows, nearby_blobs, side_px) or default_flag, [(start_s, end_s)]


def are_car_sizes_wrong(cars_m: Floats) -> bool:
    """Tell whether cars come out too large, too small or too unequal for the ground points to be right."""
    if len(cars_m) < _MIN_CAR_SIZES:
        return False
    small, median, large = np.quantile(cars_m, (0.1, 0.5, 0.9))
    return bool(not _CAR_M[0] < median < _CAR_M[1] or large > _MAX_CAR_SPREAD * small)


def _find_cause(missed: Rows, nearby_blobs: Rows, side_px: float) -> Flag | None:
    """Find why these vehicles were missed, if the blobs near the line at that time show it."""
    large = nearby_blobs[nearby_blobs["size_px"] >= _LARGE_SHARE * side_px]
    if len(large) and np.average(large["overlap"].astype(float), weights=large["size_px"]) < _POOR_OVERLAP:
        return Flag.LOW_FRAME_RATE
    if missed["at_edge"].mean() >= 0.5:
        return Flag.NEAR_EDGE
    if np.median(missed["size_px"]) < max(_SMALLISH_PX, _SMALLISH_SHARE * side_px):
        return Flag.SMALL_VEHICLES
    first, last = np.quantile(missed["position"], (0.1, 0.9))
    is_at_place = nearby_blobs["on_line"] & (nearby_blobs["position"] >= first) & (nearby_blobs["position"] <= last)
    return Flag.COVERED if np.count_nonzero(is_at_place) < len(missed) / 3 else None


def _may_be_vehicles(blobs: Rows, counted: Rows) -> Mask:
    if len(counted) < _LOST.min_count:
        return np.ones(len(blobs), bool)
    first, last = (counted["position"] - counted["width"]).min(), (counted["position"] + counted["width"]).max()
    on_road = (blobs["position"] >= first) & (blobs["position"] <= last)
    large: Mask = blobs["size_px"] >= np.where(on_road, *_MIN_BLOB) * np.median(counted["size_px"])
    return large


def _is_skipped(on_line: Rows, counted: Rows) -> Mask:
    """Mark the fast blobs beside which nothing was counted while they moved two of their own lengths."""
    skipped: Mask = on_line["overlap"] < _FAST_OVERLAP
    for row in np.flatnonzero(skipped):
        blob = on_line[row]
        slack_s = 2 * float(blob["step_s"]) / (1 - float(blob["overlap"]))
        near = select_between(counted, blob["time_s"] - slack_s, blob["time_s"] + slack_s)
        skipped[row] = not (np.abs(near["position"] - blob["position"]) < near["width"]).any()
    return skipped


def _is_counted_by_another_track(crossings: Rows) -> Mask:
    """Mark the lost vehicles for which another track crossed at about the expected time and place."""
    counted, is_counted = crossings[~crossings["lost"]], np.zeros(len(crossings), bool)
    for row in np.flatnonzero(crossings["lost"]):
        lost = crossings[row]
        near = select_between(counted, lost["time_s"] - lost["slack_s"], lost["time_s"] + lost["slack_s"])
        beside = np.abs(near["position"] - lost["position"]) < np.maximum(near["width"], lost["width"])
        is_counted[row] = (beside & (near["forward"] == lost["forward"])).any()
    return is_counted


def select_between(rows: Rows, start_s: float, end_s: float) -> Rows:
    time_s = rows["time_s"]
    return rows[bisect_left(time_s, start_s) : bisect_right(time_s, end_s)]


def _select_frequent(rows: Rows, faulty: Mask, threshold: FaultThreshold, weights: Floats | None = None) -> Rows:
    """Select the faulty rows among whose neighbours the fault is frequent."""
    return rows[is_frequent(rows["time_s"], faulty, threshold, weights)]


def is_frequent(time_s: Floats, faulty: Mask, threshold: FaultThreshold, weights: Floats | None = None) -> Mask:
    index = np.arange(len(time_s))
    first = np.maximum(
        time_s.searchsorted(time_s - CONTEXT_S), np.minimum(index, len(index) - _NEIGHBOURS) - _NEIGHBOURS
    )
    stop = np.minimum(time_s.searchsorted(time_s + CONTEXT_S), np.maximum(index, _NEIGHBOURS) + _NEIGHBOURS + 1)

    def window_sum(values: Floats | Mask) -> Floats:
        running = np.append(0, np.cumsum(values, dtype=float))
        return running[stop] - running[first]  # type: ignore[no-any-return]

    weights = np.ones(len(time_s)) if weights is None else weights
    return (
        faulty
        & (window_sum(faulty) >= threshold.min_count)
        & (window_sum(faulty * weights) >= threshold.min_share * window_sum(weights))
    )


def spans_around(time_s: Floats, margin_s: float) -> list[TimeSpan]:
    """Return spans around these times. Times that are less than a minute apart share a span."""
    runs = np.split(time_s, np.flatnonzero(np.diff(time_s) > 2 * LASTING_S + 1) + 1) if len(time_s) else []
    return [(float(run[0] - margin_s), float(run[-1] + margin_s)) for run in runs]
