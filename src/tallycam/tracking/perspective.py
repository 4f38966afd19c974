"""How large ordinary cars look, and how they move, at each place in the picture, learned from the tracks.

`benchmarks/roads.py --tuning` sets the constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Floats, areas, bottom_centres, sizes
from tallycam.tracking.track import Track

_SAMPLES_PER_TRACK = 10  # With `_MAX_TRACKS`, this bounds the work of a comparison. More samples cover the road better.
_MAX_TRACKS = 120
_VELOCITY_WINDOW_S = 0.4  # A sample's velocity is measured over this long before and after it.
_SIZE_SPREAD = 0.15  # Of cars' log sizes about the fitted size. Higher lets vans and lorries pull the fit up.
# In car sizes. Higher values compare with more vehicles, but from less similar places.
_NEAR_DISTANCE, _SAME_LANE_DISTANCE = 1.5, 0.8
_FORESHORTENING = 0.5  # Of the ground, as a camera on a usual pole sees it.
_LANE_SHARE = 0.1  # A place is on the road if this share of the moving vehicles pass it. Lower takes in footways too.
_MIN_MOVING_VEHICLES = 8  # With fewer, no track is judged to be off the road.
_STATIONARY_SPEED = 0.1  # In box sizes a second. A slower box has no heading.


@dataclass(frozen=True)
class TrackSamples:
    """Some boxes of a track, evenly spread along its path."""

    xyxy: Floats
    velocity: Floats  # Of the bottom centres, as complex numbers, in pixels a second.

    @classmethod
    def from_track(cls, track: Track) -> "TrackSamples":
        unclipped = (track.score > 0) & ~track.clipped
        rows = np.flatnonzero(unclipped if unclipped.any() else track.score > 0)
        xyxy = track.xyxy[rows]
        steps = np.hypot(*np.diff(bottom_centres(xyxy), axis=0).T) / np.sqrt(areas(xyxy[1:])).clip(1)
        distances = np.append(0, steps.cumsum())
        evenly_spaced = distances.searchsorted(np.linspace(0, distances[-1], _SAMPLES_PER_TRACK))
        rows = rows[np.unique(evenly_spaced.clip(max=len(distances) - 1))]
        times_s = (track.time_s[rows] + [[-_VELOCITY_WINDOW_S], [_VELOCITY_WINDOW_S]]).clip(track.start_s, track.end_s)
        before, after = bottom_centres(track.box_at(times_s.ravel())).reshape(2, -1, 2) @ (1, 1j)
        return cls(track.xyxy[rows], (after - before) / (times_s[1] - times_s[0]).clip(1e-3))

    @property
    def height_px(self) -> float:
        """The greatest height."""
        return float(sizes(self.xyxy)[:, 1].max())

    @property
    def speed(self) -> Floats:
        """In box sizes a second."""
        speed: Floats = np.abs(self.velocity) / np.sqrt(areas(self.xyxy)).clip(1)
        return speed

    @property
    def heading(self) -> Floats:
        """Of length 1, or 0 where the object is stationary."""
        return np.where(self.speed > _STATIONARY_SPEED, self.velocity / np.abs(self.velocity).clip(1e-6), 0)


@dataclass(frozen=True)
class TrafficComparison:
    """A track compared with the other vehicles that passed the same places."""

    width: float = 1.0  # In car widths.
    height: float = 1.0
    support: float = 0.0  # About how many cars the width and the height were measured against.
    speed_ratio: float = 0.0  # Its speed over that of the vehicles that went the same way there.
    on_road_share: float = 0.0  # The share of its path on which there were such vehicles.
    is_off_road: bool = False  # There is enough traffic to judge by, and it goes elsewhere.


class PerspectiveModel:
    """On a flat road a car's size grows evenly down the picture. The cars that passed nearest correct that."""

    def __init__(
        self, vehicles: Sequence[TrackSamples], car_shares: Sequence[float], motorcycles: Sequence[TrackSamples]
    ) -> None:
        """Each of `car_shares` is the probability that a vehicle is a car. Motorcycles only show where traffic goes."""
        first_motorcycle = len(vehicles)
        vehicles, car_shares = [*vehicles, *motorcycles], [*car_shares, *[0.0] * len(motorcycles)]
        rows = range(0, len(vehicles), len(vehicles) // _MAX_TRACKS + 1)
        self._vehicles = [vehicles[row] for row in rows]
        if not self._vehicles:
            return
        lengths = [len(samples.xyxy) for samples in self._vehicles]
        self._owner = np.repeat([id(samples) for samples in self._vehicles], lengths)
        self._first_rows = np.cumsum([0, *lengths[:-1]])
        self._moving_count = sum(bool(samples.heading.any()) for samples in self._vehicles)
        self._is_motorcycle = np.array(rows) >= first_motorcycle
        xyxy = np.vstack([samples.xyxy for samples in self._vehicles])
        self._velocity = np.concatenate([samples.velocity for samples in self._vehicles])
        self._heading = np.concatenate([samples.heading for samples in self._vehicles])
        self._ground_points, size = bottom_centres(xyxy) @ (1, 1j), np.sqrt(areas(xyxy)).clip(1)
        prior_weight = weight = np.repeat([car_shares[row] ** 2 for row in rows], lengths) + 1e-6
        self._min_size_px = 0.7 * size.min()
        for _ in range(6):
            self._fit(xyxy[:, 3], size, weight / size)
            excess = np.log(size / self._size_px(xyxy))
            weight = prior_weight / (1 + (excess / _SIZE_SPREAD) ** 2)
        self._shapes = np.log(sizes(xyxy).clip(1) / self._size_px(xyxy)[:, None])
        # In a lane that only lorries use, they must not set the size of a car.
        self._weight = prior_weight / (1 + (excess.clip(0) / (2 * _SIZE_SPREAD)) ** 4)

    def _fit(self, y: Floats, size: Floats, weight: Floats) -> None:
        mean_y, mean_size = np.average(y, weights=weight), np.average(size, weights=weight)
        covariance, variance = np.average([(y - mean_y) * size, (y - mean_y) ** 2], axis=1, weights=weight)
        slope = max(covariance / (variance + (0.2 * mean_size) ** 2), 0)
        self._line = slope, mean_size - slope * mean_y

    def _size_px(self, xyxy: Floats) -> Floats:
        size: Floats = (self._line[0] * xyxy[:, 3] + self._line[1]).clip(self._min_size_px)
        return size

    def compare(self, samples: TrackSamples) -> TrafficComparison:
        if not self._vehicles or (self._owner == id(samples)).all():
            return TrafficComparison()
        size_px, heading = self._size_px(samples.xyxy), samples.heading[:, None]
        offset = ((bottom_centres(samples.xyxy) @ (1, 1j))[:, None] - self._ground_points) / size_px[:, None]
        distance, lateral = np.abs(offset), _lateral_distance(offset, heading)
        near = (self._owner != id(samples)) / (1 + (distance / _NEAR_DISTANCE) ** 2) ** 2
        turn = heading * self._heading.conj()
        # A box has the same shape both ways along a road, and is measured better where it is larger.
        weight = near * self._weight * np.exp(1.5 * ((turn**2).real - 1)) * (size_px / size_px.sum())[:, None]
        shapes = np.log(sizes(samples.xyxy).clip(1) / size_px[:, None])
        width, height = (
            np.exp(_weighted_median(shapes[:, None, axis] - self._shapes[:, axis], weight)) for axis in (0, 1)
        )
        alongside = near * (turn.real > 0.85) * (distance < _NEAR_DISTANCE) * (lateral < _SAME_LANE_DISTANCE)
        speed_ratio = _weighted_median(np.abs(samples.velocity)[:, None] / np.abs(self._velocity).clip(1e-6), alongside)
        # A place that hardly any traffic passed is off the carriageway, unless motorcycles use it.
        passes = np.logical_or.reduceat(alongside > 0, self._first_rows, axis=1)
        on_road = (passes.sum(axis=1) > _LANE_SHARE * self._moving_count) | passes[:, self._is_motorcycle].any(axis=1)
        clarity = size_px**2 * (samples.heading != 0)  # Far away, all lanes lie close together.
        on_road_share = float(clarity @ on_road / max(clarity.sum(), 1))
        is_off_road = self._moving_count >= _MIN_MOVING_VEHICLES and on_road_share < 0.5
        return TrafficComparison(width, height, float(weight.sum()), speed_ratio, on_road_share, is_off_road)


def _lateral_distance(offset: Floats, heading: Floats) -> Floats:
    """Return each offset's distance across the heading, on the ground."""
    offset, heading = (z.real + 1j * z.imag / _FORESHORTENING for z in (offset, heading))
    return np.asarray(np.abs((offset * heading.conj()).imag) / np.abs(heading).clip(1e-6))


def _weighted_median(values: Floats, weights: Floats) -> float:
    order = values.argsort(axis=None)
    cumulative = weights.ravel()[order].cumsum()
    return float(values.ravel()[order[cumulative.searchsorted(cumulative[-1] / 2)]])
