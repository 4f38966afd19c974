"""Deciding each road user's class once, from its best crops and from how it compares with the cars around it.

`benchmarks/roads.py --tuning` sets the constants.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from tallycam.boxes import Floats, areas
from tallycam.tracking.perspective import PerspectiveModel, TrackSamples, TrafficComparison
from tallycam.tracking.track import HEAVY_CLASSES, VRU_CLASSES, Track

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# The sides at which crops are classified. The larger is more exact, and has four times the pixels.
_SMALL_CROP_PX, _LARGE_CROP_PX = 128, 256
_DETAILED_PX = 48  # In a box this large, the classifier can be expected to see a vehicle or its wheels.
# A track is clearly a vehicle if its detector's score reaches the first value and the classifier's the second, or if
# the detector's alone reaches the third. Lower values give more vehicles to compare with, and more false ones.
_CONFIRMED_SCORE, _MIN_CLASSIFIER_SCORE, _UNCONFIRMED_SCORE = 0.4, 0.1, 0.6
_MIN_SAMPLE = 3  # Fewer tracks than this say nothing about a road.
# In car widths. Higher finds more motorcycles that were detected as cars, but relabels small cars.
_MAX_VRU_WIDTH = 0.55

# For a car, a van and a heavy vehicle: how common it is, its log size in cars and the spread of that, and the log odds
# of "truck or bus" that the classifier typically gives it. A van is about 2.1 m high, and a lorry or a bus 3 m or more.
_PRIORS = np.array([0.8, 0.12, 0.08])
_LOG_SIZES, _SIZE_SPREADS = np.log([1, 1.25, 1.85]), np.array([0.09, 0.09, 0.2])
_HEAVY_ODDS, _HEAVY_ODDS_SPREAD = np.array([-1.2, -0.1, 0.8]), 0.9
_ONE_CAR_SPREAD = 0.15  # The deviation of a log size that is measured against a single car.
_CLOSE_UP_CONTEXT = 1.35  # A close-up crop's side, in lengths of the box.
_BUS_MARGIN = 0.03  # How far "bus" must lead "truck". Higher calls fewer lorries buses, and more buses trucks.

_WALKING_SPEED, _RUNNING_SPEED = 0.8, 3.0  # In box sizes a second, which for a person are about metres.
# Of the speed of the traffic in the same lane. Lower finds more riders, but takes walkers beside a queue for them.
_MIN_SPEED_RATIO = 0.6
_TWO_WHEELER_SCORES = (0.04, 0.1)  # The classifier's scores that count as one sign of a two-wheeler, and as two.
_TWO_WHEELER_VOTE_SHARES = (0.15, 0.4)  # The same for the share of the detector's votes.


@dataclass
class _ClassEvidence:
    """A track, and the classifier's mean scores over the crops that it has been shown so far."""

    track: Track
    _score_sums: Counter[str]
    _crop_count: int = 0

    def score_crops(self, side_px: int, crops: slice) -> None:
        for crop in self.track.crops[crops]:
            self._score_sums.update(crop.classify(side_px, mirrored=self._crop_count % 2 == 1))
            self._crop_count += 1

    def score_first_crops(self) -> None:
        self.score_crops(_SMALL_CROP_PX, np.s_[: 2 if self.is_vru else 1])

    def score(self, *class_names: str) -> float:
        return sum(self._score_sums[class_name] for class_name in class_names) / max(self._crop_count, 1)

    @cached_property
    def samples(self) -> TrackSamples:
        return TrackSamples.from_track(self.track)

    @property
    def is_vru(self) -> bool:
        return self.track.class_name in VRU_CLASSES

    @property
    def vehicle_score(self) -> float:
        return self.score("car", "truck", "bus", "vehicle")

    @property
    def heavy_odds(self) -> float:
        return math.log((self.score("truck", "bus") + 0.05) / (self.score("car") + 0.05))

    @property
    def is_clear_vehicle(self) -> bool:
        min_score = _CONFIRMED_SCORE if self.vehicle_score >= _MIN_CLASSIFIER_SCORE else _UNCONFIRMED_SCORE
        return not self.is_vru and self.track.best_score >= min_score

    @property
    def is_clear_motorcycle(self) -> bool:
        return self.is_vru and self.score("motorcycle") >= 0.15 + 2 * self.score("bicycle")

    @property
    def is_detailed(self) -> bool:
        return bool(areas(self.samples.xyxy).max() >= _DETAILED_PX**2)


def classify_tracks(tracks: Sequence[Track]) -> list[Track]:
    """Return the tracks with their final classes. Only uncertain ones cost large crops."""
    users = [_ClassEvidence(track, Counter()) for track in tracks]
    _map_in_parallel(_ClassEvidence.score_first_crops, users)
    vehicles = [user for user in users if user.is_clear_vehicle]
    motorcycles = [user.samples for user in users if user.is_clear_motorcycle]
    car_probabilities = _estimate_car_probabilities(vehicles)
    perspective = PerspectiveModel([user.samples for user in vehicles], car_probabilities, motorcycles)
    comparisons = [(user, perspective.compare(user.samples)) for user in users]
    false_ids = {id(user) for user, comparison in comparisons if _is_false_positive(user, comparison)}
    # So many rejections mean that the classifier is failing, as it may in glare.
    if len(false_ids) > max(_MIN_SAMPLE, len(vehicles)):
        false_ids.clear()
    true_users = [(user, comparison) for user, comparison in comparisons if id(user) not in false_ids]
    class_names = _map_in_parallel(lambda pair: _choose_class(*pair, len(motorcycles)), true_users)
    return [
        replace(user.track, class_name=class_name, certainty=_rate_certainty(user, comparison, class_name))
        for (user, comparison), class_name in zip(true_users, class_names, strict=True)
    ]


def _rate_certainty(user: _ClassEvidence, comparison: TrafficComparison, class_name: str) -> float:
    """Return a score from 0 to 1 that puts the doubtful classes first for review. It is not a probability."""
    if class_name in VRU_CLASSES:
        rivals = ("bicycle", "motorcycle", "car")  # A rider is also a person, so that score speaks against no class.
        agreement = (user.score(class_name) + 0.05) / (user.score(*{class_name, *rivals}) + 0.1)
    elif class_name in HEAVY_CLASSES:
        agreement = _estimate_size_classes(user, comparison)[2] * (user.score(class_name) + 0.05)
        agreement /= user.score(*HEAVY_CLASSES) + 0.1
    else:
        agreement = _estimate_size_classes(user, comparison).max()
    return float(agreement * min(1, user.track.best_score / _UNCONFIRMED_SCORE))


def _map_in_parallel(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Use two threads: decoding has stopped by now, and one small crop cannot keep two cores busy."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, items))


def _estimate_car_probabilities(vehicles: Sequence[_ClassEvidence]) -> list[float]:
    """Where most vehicles look heavy, as at a port, the uncertain ones get 0, so they do not set a car's size."""
    odds = np.array([user.heavy_odds for user in vehicles])
    probabilities = 1 / (1 + np.exp(odds))
    if (odds > _HEAVY_ODDS[2]).sum() > len(odds) / 2:
        probabilities[odds > _HEAVY_ODDS[:2].mean()] = 0
    return list(probabilities)


def _is_false_positive(user: _ClassEvidence, comparison: TrafficComparison) -> bool:
    """Whether it is a large, low-scoring box away from the traffic, in which the classifier sees no road user."""
    is_checkable = not user.is_vru and user.track.crops and user.is_detailed
    if not is_checkable or user.is_clear_vehicle or comparison.on_road_share >= 0.5:
        return False
    user.score_crops(_LARGE_CROP_PX, np.s_[:2])
    return user.vehicle_score + user.score("motorcycle") < _MIN_CLASSIFIER_SCORE


def _choose_class(user: _ClassEvidence, comparison: TrafficComparison, motorcycles: int) -> str:
    track = user.track
    is_narrow = (
        comparison.support > 1
        and comparison.width < min(_MAX_VRU_WIDTH, comparison.height / 1.5)
        and track.clipped.mean() < 0.5
    )
    if user.is_vru or (is_narrow and user.score("car") < 0.3):
        return _choose_vru_class(user, comparison, motorcycles)
    if _estimate_size_classes(user, comparison)[2] > 0.1:
        user.score_crops(_LARGE_CROP_PX, np.s_[:])
    elif _estimate_size_classes(user, comparison)[1] > 0.2:
        user.score_crops(_SMALL_CROP_PX, np.s_[1:])
    return ("car", "van", None)[_estimate_size_classes(user, comparison).argmax()] or _choose_heavy_class(track)


def _choose_heavy_class(track: Track) -> str:
    """Classify close-ups, since in wider crops the classifier takes box lorries for buses."""
    scores = (crop.classify(_LARGE_CROP_PX, mirrored=False, context=_CLOSE_UP_CONTEXT) for crop in track.crops)
    return "bus" if sum(score["bus"] - score["truck"] - _BUS_MARGIN for score in scores) > 0 else "truck"


def _estimate_size_classes(user: _ClassEvidence, comparison: TrafficComparison) -> Floats:
    """Return the probabilities of a car, a van and a heavy vehicle."""
    log_size = math.log(comparison.height * comparison.width) / 2
    size_error = (log_size - _LOG_SIZES).clip((0, -np.inf, -np.inf), (np.inf, np.inf, 0))
    variance = _SIZE_SPREADS**2 + _ONE_CAR_SPREAD**2 / (comparison.support + 1e-3)
    # Student's distribution, since a box is now and then far too large or small.
    likelihood = _PRIORS * (1 + size_error**2 / variance / 6) ** -3.5 / np.sqrt(variance)
    clarity = min(1, user.vehicle_score / 0.4)
    likelihood *= np.exp(-0.5 * clarity * ((user.heavy_odds - _HEAVY_ODDS) / _HEAVY_ODDS_SPREAD) ** 2)
    return np.asarray(likelihood / likelihood.sum())


def _choose_vru_class(user: _ClassEvidence, comparison: TrafficComparison, motorcycles: int) -> str:
    """Choose between a person, a bicycle and a motorcycle.

    Detectors often see only the rider. A person is riding if they move as fast as the traffic, or show two other signs.
    """
    speed, votes = float(np.quantile(user.samples.speed, 0.7)), Counter(user.track.votes)
    moves_with_traffic = (
        comparison.on_road_share >= 0.5 and comparison.speed_ratio >= _MIN_SPEED_RATIO and speed >= _WALKING_SPEED
    )
    cycle_votes = votes["bicycle"] + votes["motorcycle"]
    vote_share = cycle_votes / (cycle_votes + votes["person"]) if user.is_vru else _TWO_WHEELER_VOTE_SHARES[1]
    may_ride = (
        moves_with_traffic
        or vote_share >= _TWO_WHEELER_VOTE_SHARES[0]
        or user.score("motorcycle", "bicycle") >= _TWO_WHEELER_SCORES[0] / 2
    )
    is_settled = user.score("motorcycle") >= 0.3 and user.score("bicycle") < 0.1
    if may_ride and not is_settled and user.samples.height_px >= _DETAILED_PX / 2:
        user.score_crops(_LARGE_CROP_PX, np.s_[:2])
    two_wheeler_score = user.score("motorcycle", "bicycle")
    signs = (
        (speed >= _RUNNING_SPEED)
        + sum(vote_share >= min_share for min_share in _TWO_WHEELER_VOTE_SHARES)
        + sum(two_wheeler_score >= min_score for min_score in _TWO_WHEELER_SCORES)
    )
    signs -= user.is_detailed and two_wheeler_score < _TWO_WHEELER_SCORES[0]
    if not moves_with_traffic and signs < 2:
        return "person"
    # The classifier confuses bicycles and motorcycles, above all small ones. The road's usual traffic breaks the tie.
    if moves_with_traffic and motorcycles >= _MIN_SAMPLE:
        bicycle_factor = 2.0
    else:
        bicycle_factor = 0.5 if user.samples.height_px >= 2 * _DETAILED_PX else 1.0
    if user.score("bicycle") > max(0.2, bicycle_factor * user.score("motorcycle")):
        return "bicycle"
    # The detector's "bike" is seldom a pedal cycle. Beside the carriageway, most two-wheelers are.
    min_vote_share, min_motorcycle_score = (
        (0.7, 0.15) if comparison.is_off_road else (_TWO_WHEELER_VOTE_SHARES[1], _TWO_WHEELER_SCORES[0])
    )
    looks_motorised = vote_share >= min_vote_share or user.score("motorcycle") >= min_motorcycle_score
    return "motorcycle" if moves_with_traffic or looks_motorised else "bicycle"
