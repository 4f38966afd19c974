"""What can be put right in tracks only once they have ended."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tallycam.boxes import centres, sizes
from tallycam.tracking.classes import classified
from tallycam.tracking.duplicates import without_duplicates
from tallycam.tracking.parts import without_parts
from tallycam.tracking.stitch import stitch
from tallycam.tracking.track import SLIM, Track

_LEAD_IN_S = 0.6  # Detectors find a vehicle a little after it has come into view. Longer invents crossings.
_TREND_S = 0.5
_NARROW = 0.58


def mended(tracks: Iterable[Track], start_s: float, end_s: float) -> list[Track]:
    """The tracks of one stretch of video, with doubles dropped, breaks joined and late starts made up for."""
    # One detection is mostly noise, but at the stretch's edges it may be the end of a longer track.
    likely = [one for one in tracks if one.times_detected > 1 or min(one.start_s - start_s, end_s - one.end_s) < 0.2]
    whole = stitch(without_duplicates(likely))
    named = _by_crops(whole) if any(track.crops for track in whole) else _with_motorcycles(whole)
    return [_led_in(track, start_s) for track in named]


def _by_crops(tracks: list[Track]) -> list[Track]:
    """The classes show further doubles: the parts of a lorry, and a rider who was also followed as a car."""
    tracks = without_parts(classified(tracks))
    slim = without_duplicates([track for track in tracks if track.kind in SLIM])
    return [track for track in tracks if track.kind not in SLIM] + slim


def _with_motorcycles(tracks: list[Track]) -> list[Track]:
    """From afar a motorcycle is often called a car, but it is far narrower for its height than the cars around it."""
    cars = {track.id: track[~track.clipped] for track in tracks if track.kind == "car" and not track.clipped.all()}
    shapes = {number: float(np.divide(*np.median(sizes(car.xyxy), axis=0))) for number, car in cars.items()}
    limit = _NARROW * min(1, float(np.median(list(shapes.values())))) if len(shapes) >= 5 else 0
    return [replace(track, kind="motorcycle") if shapes.get(track.id, 1) < limit else track for track in tracks]


def _led_in(track: Track, start_s: float) -> Track:
    known_s = track.end_s - track.start_s
    lead_s, trend_s = min(_LEAD_IN_S, track.start_s - start_s, known_s), min(_TREND_S, known_s)
    if lead_s <= 0 or known_s < 0.3:
        return track
    velocity = centres(track.at(track.start_s + trend_s) - track.xyxy[0]) / trend_s
    return Track(
        track.id,
        track.kind,
        np.append(track.start_s - lead_s, track.time_s),
        np.vstack([track.xyxy[0] - lead_s * np.tile(velocity, 2), track.xyxy]),
        np.append(0.0, track.score),
        np.append(True, track.clipped),
    )
