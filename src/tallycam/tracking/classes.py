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
from tallycam.tracking.perspective import Comparison, Perspective, Places
from tallycam.tracking.track import SLIM, Track

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_QUICK_PX, _CAREFUL_PX = 128, 256  # the sides at which crops are classified
_DETAILED_PX = 48  # In a box this large the classifier would see a vehicle, or wheels.
# A track is plainly a vehicle if the detector is sure of it and the classifier sees one too, or else if it is clear.
_SURE_SCORE, _SEEN, _CLEAR_SCORE = 0.4, 0.1, 0.6
_FEW = 3
_NARROW = 0.55  # in cars' widths

# For a car, a van and a heavy vehicle: how common it is, its log size in cars and the spread of that, and the log odds
# of "truck or bus" that the classifier typically gives it. A van is about 2.1 m high, and a lorry or a bus 3 m or more.
_PRIORS = np.array([0.8, 0.12, 0.08])
_SIZES, _SIZE_SPREADS = np.log([1, 1.25, 1.85]), np.array([0.09, 0.09, 0.2])
_ODDS, _ODDS_SPREAD = np.array([-1.2, -0.1, 0.8]), 0.9
_ONE_CAR_DOUBT = 0.15  # of a log size that is measured against one car
_CLOSE_UP = 1.35  # a crop's side, in lengths of the box
_BUS_LEAD = 0.03

_STROLLING, _RUNNING = 0.8, 3.0  # in box sizes a second, which for a person are about metres
_KEEPING_PACE = 0.6  # in the speed of the vehicles on the same way
_WHEELS = (0.04, 0.1)  # the classifier's scores that are one sign of a two-wheeler, and two
_VOTED = (0.15, 0.4)  # the same for the detector's share of votes


@dataclass
class _RoadUser:
    """A track, and the classifier's mean scores over the crops that it has been shown so far."""

    track: Track
    _total: Counter[str]
    _crops: int = 0

    def look(self, side_px: int, crops: slice) -> None:
        for crop in self.track.crops[crops]:
            self._total.update(crop.scores(side_px, mirrored=self._crops % 2 == 1))
            self._crops += 1

    def score(self, *kinds: str) -> float:
        return sum(self._total[kind] for kind in kinds) / max(self._crops, 1)

    @cached_property
    def places(self) -> Places:
        return Places.of(self.track)

    @property
    def vehicle_score(self) -> float:
        return self.score("car", "truck", "bus", "vehicle")

    @property
    def heavy_odds(self) -> float:
        return math.log((self.score("truck", "bus") + 0.05) / (self.score("car") + 0.05))

    @property
    def is_plain_vehicle(self) -> bool:
        least = _SURE_SCORE if self.vehicle_score >= _SEEN else _CLEAR_SCORE
        return self.track.kind not in SLIM and self.track.best_score >= least

    @property
    def is_plain_motorcycle(self) -> bool:
        return self.track.kind in SLIM and self.score("motorcycle") >= 0.15 + 2 * self.score("bicycle")

    @property
    def is_detailed(self) -> bool:
        return bool(areas(self.places.xyxy).max() >= _DETAILED_PX**2)


def classified(tracks: Sequence[Track]) -> list[Track]:
    """The tracks with their final classes and without their crops. Only a doubtful one costs a careful look."""
    users = [_RoadUser(track, Counter()) for track in tracks]
    _in_parallel(lambda user: user.look(_QUICK_PX, np.s_[: 2 if user.track.kind in SLIM else 1]), users)
    vehicles = [user for user in users if user.is_plain_vehicle]
    motorcycles = [user.places for user in users if user.is_plain_motorcycle]
    perspective = Perspective([user.places for user in vehicles], _car_shares(vehicles), motorcycles)
    compared = [(user, perspective.compare(user.places)) for user in users]
    false = {id(user) for user, beside in compared if _seems_false(user, beside)}
    if len(false) > max(_FEW, len(vehicles)):  # It is the classifier that fails, as it may in glare.
        false.clear()
    real = [(user, beside) for user, beside in compared if id(user) not in false]
    kinds = _in_parallel(lambda pair: _kind(*pair, len(motorcycles)), real)
    return [replace(user.track, kind=kind, crops=()) for (user, _), kind in zip(real, kinds, strict=True)]


def _in_parallel(job: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Decoding has stopped by now, and one small crop cannot keep two cores busy."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(job, items))


def _car_shares(vehicles: Sequence[_RoadUser]) -> list[float]:
    """How likely each is a car. Where most look heavy, as at a port, the doubtful ones are no measure of size."""
    odds = np.array([user.heavy_odds for user in vehicles])
    shares = 1 / (1 + np.exp(odds))
    if (odds > _ODDS[2]).sum() > len(odds) / 2:
        shares[odds > _ODDS[:2].mean()] = 0
    return list(shares)


def _seems_false(user: _RoadUser, beside: Comparison) -> bool:
    """A large, faint box away from the traffic, in which the classifier sees no road user."""
    track = user.track
    if track.kind in SLIM or not track.crops or not user.is_detailed or user.is_plain_vehicle or beside.company >= 0.5:
        return False
    user.look(_CAREFUL_PX, np.s_[:2])
    return user.vehicle_score + user.score("motorcycle") < _SEEN


def _kind(user: _RoadUser, beside: Comparison, motorcycles: int) -> str:
    track = user.track
    is_narrow = beside.support > 1 and beside.width < min(_NARROW, beside.height / 1.5) and track.clipped.mean() < 0.5
    if track.kind in SLIM or (is_narrow and user.score("car") < 0.3):
        return _slim_kind(user, beside, motorcycles)
    if _bodies(user, beside)[2] > 0.1:
        user.look(_CAREFUL_PX, np.s_[:])
    elif _bodies(user, beside)[1] > 0.2:
        user.look(_QUICK_PX, np.s_[1:])
    return ("car", "van", None)[_bodies(user, beside).argmax()] or _heavy_kind(track)


def _heavy_kind(track: Track) -> str:
    """Only close up does the classifier stop taking box lorries for buses."""
    scores = (crop.scores(_CAREFUL_PX, mirrored=False, context=_CLOSE_UP) for crop in track.crops)
    return "bus" if sum(score["bus"] - score["truck"] - _BUS_LEAD for score in scores) > 0 else "truck"


def _bodies(user: _RoadUser, beside: Comparison) -> Floats:
    """The probabilities of a car, a van and a heavy vehicle."""
    off = (math.log(beside.height * beside.width) / 2 - _SIZES).clip((0, -np.inf, -np.inf), (np.inf, np.inf, 0))
    variance = _SIZE_SPREADS**2 + _ONE_CAR_DOUBT**2 / (beside.support + 1e-3)
    # Student's distribution, since a box is now and then far too large or small.
    likelihood = _PRIORS * (1 + off**2 / variance / 6) ** -3.5 / np.sqrt(variance)
    clarity = min(1, user.vehicle_score / 0.4)
    likelihood *= np.exp(-0.5 * clarity * ((user.heavy_odds - _ODDS) / _ODDS_SPREAD) ** 2)
    return np.asarray(likelihood / likelihood.sum())


def _slim_kind(user: _RoadUser, beside: Comparison, motorcycles: int) -> str:
    """Detectors often see only the rider. It rides if it keeps pace with the traffic, or shows two other signs."""
    speed, votes = float(np.quantile(user.places.speed, 0.7)), Counter(user.track.votes)
    keeps_pace = beside.company >= 0.5 and beside.pace >= _KEEPING_PACE and speed >= _STROLLING
    cycle_votes = votes["bicycle"] + votes["motorcycle"]
    voted = cycle_votes / (cycle_votes + votes["person"]) if user.track.kind in SLIM else _VOTED[1]
    may_ride = keeps_pace or voted >= _VOTED[0] or user.score("motorcycle", "bicycle") >= _WHEELS[0] / 2
    is_settled = user.score("motorcycle") >= 0.3 and user.score("bicycle") < 0.1
    if may_ride and not is_settled and user.places.height_px >= _DETAILED_PX / 2:
        user.look(_CAREFUL_PX, np.s_[:2])
    wheels = user.score("motorcycle", "bicycle")
    signs = (speed >= _RUNNING) + sum(voted >= least for least in _VOTED) + sum(wheels >= least for least in _WHEELS)
    signs -= user.is_detailed and wheels < _WHEELS[0]
    if not keeps_pace and signs < 2:
        return "person"
    # The classifier mixes the two up, and more so when they are small. What is common on this road breaks the tie.
    lead = 2 if keeps_pace and motorcycles >= _FEW else 0.5 if user.places.height_px >= 2 * _DETAILED_PX else 1
    if user.score("bicycle") > max(0.2, lead * user.score("motorcycle")):
        return "bicycle"
    # The detector's "bike" is seldom a pedal cycle. Beside the carriageway, most two-wheelers are.
    least_vote, least_score = (0.7, 0.15) if beside.is_off_road else (_VOTED[1], _WHEELS[0])
    return "motorcycle" if keeps_pace or voted >= least_vote or user.score("motorcycle") >= least_score else "bicycle"
