"""Deciding each road user's class once, from its best crops and from how it compares with the cars around it."""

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
from tallycam.tracking.track import VRU_CLASSES, Track

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_SMALL_CROP_PX, _LARGE_CROP_PX = 128, 256  # the sides at which crops are classified
_DETAILED_PX = 48  # In a box this large the classifier would see a vehicle, or wheels.
# A track is plainly a vehicle if the detector is sure of it and the classifier sees one too, or else if it is clear.
_CONFIRMED_SCORE, _MIN_CLASSIFIER_SCORE, _UNCONFIRMED_SCORE = 0.4, 0.1, 0.6
_MIN_SAMPLE = 3
_MAX_VRU_WIDTH = 0.55  # in cars' widths

# For a car, a van and a heavy vehicle: how common it is, its log size in cars and the spread of that, and the log odds
# of "truck or bus" that the classifier typically gives it. A van is about 2.1 m high, and a lorry or a bus 3 m or more.
_PRIORS = np.array([0.8, 0.12, 0.08])
_LOG_SIZES, _SIZE_SPREADS = np.log([1, 1.25, 1.85]), np.array([0.09, 0.09, 0.2])
_HEAVY_ODDS, _HEAVY_ODDS_SPREAD = np.array([-1.2, -0.1, 0.8]), 0.9
_ONE_CAR_SPREAD = 0.15  # of a log size that is measured against one car
_CLOSE_UP_CONTEXT = 1.35  # a crop's side, in lengths of the box
_BUS_MARGIN = 0.03

_WALKING_SPEED, _RUNNING_SPEED = 0.8, 3.0  # in box sizes a second, which for a person are about metres
_MIN_SPEED_RATIO = 0.6  # in the speed of the vehicles on the same way
_TWO_WHEELER_SCORES = (0.04, 0.1)  # the classifier's scores that are one sign of a two-wheeler, and two
_TWO_WHEELER_VOTE_SHARES = (0.15, 0.4)  # the same for the detector's share of votes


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

    def score(self, *kinds: str) -> float:
        return sum(self._score_sums[kind] for kind in kinds) / max(self._crop_count, 1)

    @cached_property
    def samples(self) -> TrackSamples:
        return TrackSamples.from_track(self.track)

    @property
    def vehicle_score(self) -> float:
        return self.score("car", "truck", "bus", "vehicle")

    @property
    def heavy_odds(self) -> float:
        return math.log((self.score("truck", "bus") + 0.05) / (self.score("car") + 0.05))

    @property
    def is_clear_vehicle(self) -> bool:
        least = _CONFIRMED_SCORE if self.vehicle_score >= _MIN_CLASSIFIER_SCORE else _UNCONFIRMED_SCORE
        return self.track.class_name not in VRU_CLASSES and self.track.best_score >= least

    @property
    def is_clear_motorcycle(self) -> bool:
        return self.track.class_name in VRU_CLASSES and self.score("motorcycle") >= 0.15 + 2 * self.score("bicycle")

    @property
    def is_detailed(self) -> bool:
        return bool(areas(self.samples.xyxy).max() >= _DETAILED_PX**2)


def classify_tracks(tracks: Sequence[Track]) -> list[Track]:
    """The tracks with their final classes and without their crops. Only a doubtful one costs a careful look."""
    users = [_ClassEvidence(track, Counter()) for track in tracks]
    _map_in_parallel(
        lambda user: user.score_crops(_SMALL_CROP_PX, np.s_[: 2 if user.track.class_name in VRU_CLASSES else 1]), users
    )
    vehicles = [user for user in users if user.is_clear_vehicle]
    motorcycles = [user.samples for user in users if user.is_clear_motorcycle]
    perspective = PerspectiveModel(
        [user.samples for user in vehicles], _estimate_car_probabilities(vehicles), motorcycles
    )
    compared = [(user, perspective.compare(user.samples)) for user in users]
    false = {id(user) for user, beside in compared if _is_false_positive(user, beside)}
    if len(false) > max(_MIN_SAMPLE, len(vehicles)):  # It is the classifier that fails, as it may in glare.
        false.clear()
    real = [(user, beside) for user, beside in compared if id(user) not in false]
    kinds = _map_in_parallel(lambda pair: _choose_class(*pair, len(motorcycles)), real)
    return [replace(user.track, class_name=kind, crops=()) for (user, _), kind in zip(real, kinds, strict=True)]


def _map_in_parallel(job: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Decoding has stopped by now, and one small crop cannot keep two cores busy."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(job, items))


def _estimate_car_probabilities(vehicles: Sequence[_ClassEvidence]) -> list[float]:
    """How likely each is a car. Where most look heavy, as at a port, the doubtful ones are no measure of size."""
    odds = np.array([user.heavy_odds for user in vehicles])
    shares = 1 / (1 + np.exp(odds))
    if (odds > _HEAVY_ODDS[2]).sum() > len(odds) / 2:
        shares[odds > _HEAVY_ODDS[:2].mean()] = 0
    return list(shares)


def _is_false_positive(user: _ClassEvidence, beside: TrafficComparison) -> bool:
    """A large, faint box away from the traffic, in which the classifier sees no road user."""
    track = user.track
    if (
        track.class_name in VRU_CLASSES
        or not track.crops
        or not user.is_detailed
        or user.is_clear_vehicle
        or beside.on_road_share >= 0.5
    ):
        return False
    user.score_crops(_LARGE_CROP_PX, np.s_[:2])
    return user.vehicle_score + user.score("motorcycle") < _MIN_CLASSIFIER_SCORE


def _choose_class(user: _ClassEvidence, beside: TrafficComparison, motorcycles: int) -> str:
    track = user.track
    is_narrow = (
        beside.support > 1 and beside.width < min(_MAX_VRU_WIDTH, beside.height / 1.5) and track.clipped.mean() < 0.5
    )
    if track.class_name in VRU_CLASSES or (is_narrow and user.score("car") < 0.3):
        return _choose_vru_class(user, beside, motorcycles)
    if _estimate_size_classes(user, beside)[2] > 0.1:
        user.score_crops(_LARGE_CROP_PX, np.s_[:])
    elif _estimate_size_classes(user, beside)[1] > 0.2:
        user.score_crops(_SMALL_CROP_PX, np.s_[1:])
    return ("car", "van", None)[_estimate_size_classes(user, beside).argmax()] or _choose_heavy_class(track)


def _choose_heavy_class(track: Track) -> str:
    """Only close up does the classifier stop taking box lorries for buses."""
    scores = (crop.classify(_LARGE_CROP_PX, mirrored=False, context=_CLOSE_UP_CONTEXT) for crop in track.crops)
    return "bus" if sum(score["bus"] - score["truck"] - _BUS_MARGIN for score in scores) > 0 else "truck"


def _estimate_size_classes(user: _ClassEvidence, beside: TrafficComparison) -> Floats:
    """The probabilities of a car, a van and a heavy vehicle."""
    off = (math.log(beside.height * beside.width) / 2 - _LOG_SIZES).clip((0, -np.inf, -np.inf), (np.inf, np.inf, 0))
    variance = _SIZE_SPREADS**2 + _ONE_CAR_SPREAD**2 / (beside.support + 1e-3)
    # Student's distribution, since a box is now and then far too large or small.
    likelihood = _PRIORS * (1 + off**2 / variance / 6) ** -3.5 / np.sqrt(variance)
    clarity = min(1, user.vehicle_score / 0.4)
    likelihood *= np.exp(-0.5 * clarity * ((user.heavy_odds - _HEAVY_ODDS) / _HEAVY_ODDS_SPREAD) ** 2)
    return np.asarray(likelihood / likelihood.sum())


def _choose_vru_class(user: _ClassEvidence, beside: TrafficComparison, motorcycles: int) -> str:
    """Detectors often see only the rider. It rides if it keeps pace with the traffic, or shows two other signs."""
    speed, votes = float(np.quantile(user.samples.speed, 0.7)), Counter(user.track.votes)
    keeps_pace = beside.on_road_share >= 0.5 and beside.speed_ratio >= _MIN_SPEED_RATIO and speed >= _WALKING_SPEED
    cycle_votes = votes["bicycle"] + votes["motorcycle"]
    voted = (
        cycle_votes / (cycle_votes + votes["person"])
        if user.track.class_name in VRU_CLASSES
        else _TWO_WHEELER_VOTE_SHARES[1]
    )
    may_ride = (
        keeps_pace
        or voted >= _TWO_WHEELER_VOTE_SHARES[0]
        or user.score("motorcycle", "bicycle") >= _TWO_WHEELER_SCORES[0] / 2
    )
    is_settled = user.score("motorcycle") >= 0.3 and user.score("bicycle") < 0.1
    if may_ride and not is_settled and user.samples.height_px >= _DETAILED_PX / 2:
        user.score_crops(_LARGE_CROP_PX, np.s_[:2])
    wheels = user.score("motorcycle", "bicycle")
    signs = (
        (speed >= _RUNNING_SPEED)
        + sum(voted >= least for least in _TWO_WHEELER_VOTE_SHARES)
        + sum(wheels >= least for least in _TWO_WHEELER_SCORES)
    )
    signs -= user.is_detailed and wheels < _TWO_WHEELER_SCORES[0]
    if not keeps_pace and signs < 2:
        return "person"
    # The classifier mixes the two up, and more so when they are small. What is common on this road breaks the tie.
    lead = 2 if keeps_pace and motorcycles >= _MIN_SAMPLE else 0.5 if user.samples.height_px >= 2 * _DETAILED_PX else 1
    if user.score("bicycle") > max(0.2, lead * user.score("motorcycle")):
        return "bicycle"
    # The detector's "bike" is seldom a pedal cycle. Beside the carriageway, most two-wheelers are.
    least_vote, least_score = (
        (0.7, 0.15) if beside.is_off_road else (_TWO_WHEELER_VOTE_SHARES[1], _TWO_WHEELER_SCORES[0])
    )
    return "motorcycle" if keeps_pace or voted >= least_vote or user.score("motorcycle") >= least_score else "bicycle"
