"""The evidence at one line or gate: tracks that crossed it, tracks lost on their way to it, and blobs near it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Floats, Mask, Region, areas, bottom_centres, centres, sizes
from tallycam.tracking.track import Track, touches_edge
from tallycam.traffic.events.crossings import find_all_crossings
from tallycam.traffic.scene.homography import Homography
from tallycam.traffic.scene.scene import Line
from tallycam.traffic.tracks.blobs import Blobs
from tallycam.traffic.tracks.confidence import is_road_user
from tallycam.traffic.tracks.stabilise import CameraPath

Rows = NDArray[Any]
_COMMON_FIELDS = [("time_s", float), ("position", np.float32), ("size_px", np.float32), ("at_edge", bool)]
_MEASURES = ("overlap", "step_s", "glare")
CROSSING_ROW = np.dtype(
    [
        *_COMMON_FIELDS,
        ("forward", bool),
        ("lost", bool),  # Its time, place and size are then estimates.
        ("slack_s", np.float32),  # how far off that time may be
        ("width", np.float32),  # as a share of the line
    ]
)
BLOB_ROW = np.dtype(
    [*_COMMON_FIELDS, ("on_line", bool), ("tracked", bool), *((name, np.float16) for name in _MEASURES)]
)

_SIZES_PER_CAR = 6
_TREND_S, _SLACK_S = 1.0, 0.7
# Distances are in box sizes.
_MIN_TRAVEL, _MIN_SPEED = 0.7, 0.3  # over a whole track, and in a second at its end
_MAX_SHORTFALL = 6.0  # A track that ends further from a line was not on its way there.
_BESIDE = 2.0  # in lengths of a line
_MAX_PAST = 0.5
_ON_LINE, _NEAR_LINE = 0.6, 1.5
_MIN_DETECTIONS = 3


@dataclass(frozen=True)
class TrackEnds:
    """Where the detector first and last saw each moving vehicle. Velocities lead away from the track."""

    owner: NDArray[np.intp]
    time_s: Floats
    xyxy: Floats
    velocity: Floats  # in pixels a second
    size_px: Floats
    growth: Floats  # of its size, likewise
    is_start: Mask

    def __getitem__(self, rows: Mask) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def from_tracks(cls, tracks: Sequence[Track]) -> Self:
        """`tracks` must not be empty, and each must have a detection."""
        owner = np.repeat(np.arange(len(tracks)), [len(track.time_s) for track in tracks])
        is_detected = np.concatenate([track.score for track in tracks]) > 0
        time_s = np.concatenate([track.time_s for track in tracks])[is_detected]
        owner, xyxy = owner[is_detected], np.concatenate([track.xyxy for track in tracks])[is_detected].astype(float)
        first = np.flatnonzero(np.diff(owner, prepend=-1))
        last = np.append(first[1:], len(owner)) - 1
        size_px = np.sqrt(np.add.reduceat(areas(xyxy), first) / (last + 1 - first))
        travel_px = np.hypot(*(centres(xyxy[last]) - centres(xyxy[first])).T)
        moving = (travel_px >= _MIN_TRAVEL * size_px) & (last + 1 - first >= _MIN_DETECTIONS)
        first, last = first[moving], last[moving]
        order = time_s + owner * (np.ptp(time_s) + 2 * _TREND_S)
        after = order.searchsorted(order[first] + _TREND_S).clip(first + 1, last)
        before = (order.searchsorted(order[last] - _TREND_S) - 1).clip(first, last - 1)
        end, inner = np.append(first, last), np.append(after, before)
        span_s = np.abs(time_s[end] - time_s[inner]).clip(1e-3)
        velocity = (centres(xyxy[end]) - centres(xyxy[inner])) / span_s[:, None]
        # Distance shrinks both sides of a box. Slipping behind something shrinks only one, which is ignored.
        inner_px = np.sqrt(areas(xyxy[inner]))
        size_ratio = (sizes(xyxy[end]) / sizes(xyxy[inner]).clip(1)).max(axis=1).clip(max=1)
        end_px = np.maximum(size_ratio * inner_px, np.sqrt(areas(xyxy[end])))
        return cls(
            owner[end],
            time_s[end],
            xyxy[end],
            velocity,
            end_px,
            (end_px - inner_px) / span_s,
            np.arange(len(end)) < len(first),
        )


def select_vehicles(tracks: Sequence[Track]) -> list[Track]:
    return [track for track in tracks if track.class_name != "person" and is_road_user(track)]


def find_counted_crossings(vehicles: Sequence[Track], line: Line) -> tuple[Rows, Mask]:
    """Return a row for each crossing, and a mask of the vehicles that crossed."""
    track_crossings = find_all_crossings(vehicles, line)
    pairs = [
        (track, crossing) for track, crossings in zip(vehicles, track_crossings, strict=True) for crossing in crossings
    ]
    rows = np.zeros(len(pairs), CROSSING_ROW)
    rows["time_s"] = [crossing.time_s for _, crossing in pairs]
    rows["position"] = [crossing.position for _, crossing in pairs]
    rows["forward"] = [crossing.direction == "forward" for _, crossing in pairs]
    nearest = [(track, track.time_s[:-1].searchsorted(crossing.time_s)) for track, crossing in pairs]
    xyxy = np.reshape([track.xyxy[row] for track, row in nearest], (-1, 4))
    rows["size_px"], rows["width"] = np.sqrt(areas(xyxy)), np.sqrt(areas(xyxy)) / line.length_px
    return rows, np.array(list(map(bool, track_crossings)))


def find_lost_crossings(ends: TrackEnds, line: Line, bounds: Region) -> Rows:
    """Return a row for each track that ends or starts as if its vehicle had crossed the line."""
    points, size_px = bottom_centres(ends.xyxy), ends.size_px.clip(1)
    speed, closing = np.hypot(*ends.velocity.T), (ends.velocity * line.forward_at(points)).sum(axis=1)
    ahead_s = -line.signed_distance(points) / np.where(np.abs(closing) > 1e-6, closing, 1e-6)
    rows = np.zeros(len(points), CROSSING_ROW)
    rows["time_s"], rows["slack_s"] = (
        ends.time_s + np.where(ends.is_start, -ahead_s, ahead_s),
        _SLACK_S + ahead_s.clip(0),
    )
    rows["size_px"] = (size_px + ends.growth * ahead_s).clip(1, 2 * size_px)
    rows["position"] = line.project(points + ahead_s[:, None] * ends.velocity)
    rows["width"], rows["at_edge"] = size_px / line.length_px, touches_edge(ends.xyxy, bounds)
    rows["forward"], rows["lost"] = (closing > 0) != ends.is_start, True
    shortfall = ahead_s * speed / size_px
    was_approaching = (speed >= _MIN_SPEED * size_px) & (shortfall > -_MAX_PAST) & (shortfall < _MAX_SHORTFALL)
    return np.compress(was_approaching & (rows["position"] >= 0) & (rows["position"] <= 1), rows)


def find_nearby_blobs(blobs: Blobs, line: Line, bounds: Region) -> Rows:
    """Find the blobs whose lower part is near the line. A tall vehicle in front of it reaches it only with its top."""
    xyxy = blobs["xyxy"]
    size = sizes(xyxy)
    lower = bottom_centres(xyxy) - size * (0, 0.25)
    distance, position = np.abs(line.signed_distance(lower)) / line.measure_boxes(size, lower)[0], line.project(lower)
    near = (distance <= _NEAR_LINE) & (position >= 0) & (position <= 1)
    rows = np.zeros(np.count_nonzero(near), BLOB_ROW)
    for name in ("time_s", "tracked", *_MEASURES):
        rows[name] = blobs[name][near]
    rows["size_px"], rows["at_edge"] = np.sqrt(areas(xyxy[near])), touches_edge(xyxy[near], bounds)
    rows["position"], rows["on_line"] = position[near], distance[near] <= _ON_LINE
    return rows


def measure_cars_m(vehicles: Sequence[Track], ends: TrackEnds, homography: Homography) -> Floats:
    """Measure moving cars in metres, at a few places on each car's way past the ground points."""
    cars = (vehicles[row] for row in ends.owner[ends.is_start] if vehicles[row].class_name == "car")
    near_cars = [car[(car.score > 0) & ~car.clipped & homography.is_near(bottom_centres(car.xyxy))] for car in cars]
    near_cars = [car for car in near_cars if len(car.time_s) >= _SIZES_PER_CAR]
    xyxy = np.reshape(
        [car.xyxy[np.linspace(0, len(car.xyxy) - 1, _SIZES_PER_CAR + 2)[1:-1].astype(int)] for car in near_cars],
        (-1, 4),
    )
    sizes_m: Floats = np.nan_to_num(np.sqrt(areas(xyxy)) * homography.metres_per_pixel(bottom_centres(xyxy)), nan=1e6)
    return sizes_m


def find_displaced_crossings(vehicles: Sequence[Track], line: Line, drift: CameraPath) -> Rows:
    """Return a row for each crossing on or beside a fixed line. It is `lost` if the drift changed whether it counts."""
    longer = Line(*line.point_at(-_BESIDE), *line.point_at(1 + _BESIDE), bends=line.bends)
    rows = find_counted_crossings(vehicles, longer)[0]
    points = np.reshape([longer.point_at(position) for position in rows["position"].tolist()], (-1, 2))
    on_the_road = bottom_centres(drift.transform_boxes(np.tile(points, 2), rows["time_s"]))
    is_counted, should_be = (np.abs(line.project(places) - 0.5) <= 0.5 for places in (points, on_the_road))
    rows["lost"] = is_counted != should_be
    return np.compress(is_counted | should_be, rows)
