"""Deciding each road user's class once, from its best views and from how it compares with the cars around it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallycam.boxes import Floats, areas
from tallycam.tracking.perspective import Comparison, Perspective, Places
from tallycam.tracking.track import SLIM, Track

_QUICK_PX, _SLIM_PX, _CAREFUL_PX = 128, 160, 256  # the sides at which crops are classified
# A track is plainly a vehicle if the detector is sure of it and the classifier sees one too, or else if it is clear.
_SURE_SCORE, _SEEN, _CLEAR_SCORE = 0.4, 0.1, 0.6
_DETAILED_PX = 48  # In a box this large the classifier would see a vehicle, or wheels.
_NARROW = 0.55  # in cars' widths

# For a car, a van and a heavy vehicle: how common it is, its log size in cars and the spread of that, and the log odds
# of "truck or bus" that the classifier typically gives it. A van is about 2.1 m high, and a lorry or a bus 3 m or more.
_BODIES = ("car", "van", "heavy")
_PRIORS = np.array([0.8, 0.12, 0.08])
_SIZES, _SIZE_SPREADS = np.log([1, 1.25, 1.85]), np.array([0.09, 0.09, 0.2])
_ODDS, _ODDS_SPREAD = np.array([-1.2, -0.1, 0.8]), 0.9
_ONE_CAR_DOUBT = 0.15  # of a log size that is measured against one car
_BUS_LEAD = 1.5  # The classifier takes a box lorry for a bus far more often than the reverse.
_STROLLING, _RUNNING = 0.8, 3.0  # in box sizes a second, which for a person are about metres
_KEEPING_PACE = 0.6  # in the speed of the vehicles on the same way


def classified(tracks: Sequence[Track]) -> list[Track]:
    """The tracks with their final classes, and without their crops."""
    places = [Places.of(track) for track in tracks]
    seen = [Counter[str]() if track.kind in SLIM else _scores(track, _QUICK_PX, 2) for track in tracks]
    seen = [
        _scores(track, _SLIM_PX) if track.kind in SLIM else scores for track, scores in zip(tracks, seen, strict=True)
    ]
    vehicles = [row for row, track in enumerate(tracks) if track.kind not in SLIM and _is_plain(track, seen[row])]
    shares = [1 / (1 + math.exp(_heavy_odds(seen[row]))) for row in vehicles]
    perspective = Perspective([places[row] for row in vehicles], shares)
    kinds = (_kind(*facts, perspective.compare(facts[1])) for facts in zip(tracks, places, seen, strict=True))
    return [replace(track, kind=kind, crops=()) for track, kind in zip(tracks, kinds, strict=True) if kind]


def _is_plain(track: Track, seen: Counter[str]) -> bool:
    return track.best_score >= (_SURE_SCORE if _vehicle_score(seen) >= _SEEN else _CLEAR_SCORE)


def _vehicle_score(seen: Counter[str]) -> float:
    return seen["car"] + seen["truck"] + seen["bus"] + seen["vehicle"]


def _scores(track: Track, side_px: int, most: int | None = None) -> Counter[str]:
    """The mean over its best crops."""
    crops, mean = track.crops[:most], Counter[str]()
    for index, crop in enumerate(crops):
        mean.update({kind: score / len(crops) for kind, score in crop.scores(side_px, index % 2 == 1).items()})
    return mean


def _heavy_odds(seen: Counter[str]) -> float:
    return math.log((seen["truck"] + seen["bus"] + 0.05) / (seen["car"] + 0.05))


def _kind(track: Track, places: Places, seen: Counter[str], beside: Comparison) -> str | None:
    """None for a large, faint box in which the classifier sees nothing, away from the traffic."""
    is_narrow = beside.support > 1 and beside.width < min(_NARROW, beside.height / 1.5) and track.clipped.mean() < 0.5
    if track.kind in SLIM or (is_narrow and seen["car"] < 0.3):
        return _slim_kind(track, places, seen, beside)
    is_doubtful = track.crops and _is_detailed(places) and not _is_plain(track, seen) and beside.company < 0.5
    if is_doubtful and _vehicle_score(_scores(track, _CAREFUL_PX)) < _SEEN:
        return None
    if _body(seen, beside)[2] > 0.1:
        careful = _scores(track, _CAREFUL_PX)
        seen = Counter({kind: (seen[kind] + 2 * careful[kind]) / 3 for kind in careful})
    body = _BODIES[_body(seen, beside).argmax()]
    if body == "heavy":
        return "bus" if seen["bus"] > _BUS_LEAD * seen["truck"] else "truck"
    return body


def _is_detailed(places: Places) -> bool:
    return bool(areas(places.xyxy).max() >= _DETAILED_PX**2)


def _body(seen: Counter[str], beside: Comparison) -> Floats:
    """The probabilities of `_BODIES`."""
    size = math.log(beside.height * beside.width) / 2
    variance = _SIZE_SPREADS**2 + _ONE_CAR_DOUBT**2 / (beside.support + 1e-3)
    off = size - _SIZES
    off[0], off[2] = max(off[0], 0), min(off[2], 0)
    likelihood = _PRIORS * (1 + off**2 / variance / 6) ** -3.5 / np.sqrt(variance)
    clarity = min(1, _vehicle_score(seen) / 0.4)
    likelihood *= np.exp(-0.5 * clarity * ((_heavy_odds(seen) - _ODDS) / _ODDS_SPREAD) ** 2)
    return np.asarray(likelihood / likelihood.sum())


def _slim_kind(track: Track, places: Places, seen: Counter[str], beside: Comparison) -> str:
    """Detectors often see only the rider, so it takes two signs of a two-wheeler, and a clear sign counts double."""
    speed = float(np.quantile(places.speed, 0.7))
    keeps_pace = beside.company >= 0.5 and beside.pace >= _KEEPING_PACE and speed >= _STROLLING
    votes = Counter(track.votes)
    voted = 1 - votes["person"] / (votes["person"] + votes["bicycle"] + votes["motorcycle"] + 1e-6)
    if seen["motorcycle"] < 0.3 and (voted > 0.1 or keeps_pace or seen["motorcycle"] + seen["bicycle"] > 0.02):
        careful = _scores(track, _CAREFUL_PX)
        seen = Counter({kind: (seen[kind] + careful[kind]) / 2 for kind in careful})
    wheels = seen["motorcycle"] + seen["bicycle"]
    signs = 2 * keeps_pace + (speed >= _RUNNING) + (voted >= 0.15) + (voted >= 0.4) + (wheels >= 0.04) + (wheels >= 0.1)
    if signs - (_is_detailed(places) and wheels < 0.04) < 2 and not keeps_pace:
        return "person"
    if seen["bicycle"] > max(0.2, seen["motorcycle"]):
        return "bicycle"
    return "motorcycle" if keeps_pace or voted >= 0.5 or seen["motorcycle"] >= 0.04 else "bicycle"
