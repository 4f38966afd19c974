"""What can be put right in tracks only once they have ended."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tallycam.boxes import centres, sizes
from tallycam.tracking.classify import classify_tracks
from tallycam.tracking.duplicates import remove_duplicates
from tallycam.tracking.stitch import stitch_tracks
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.tracking.vehicle_parts import remove_vehicle_parts

_BACKWARD_EXTENSION_S = 0.6  # Detectors find a vehicle a little after it has come into view. Longer invents crossings.
_VELOCITY_WINDOW_S = 0.5
_MOTORCYCLE_ASPECT = 0.58


def postprocess_tracks(tracks: Iterable[Track], start_s: float, end_s: float) -> list[Track]:
    """The tracks of one stretch of video, with doubles dropped, breaks joined and late starts made up for."""
    # One detection is mostly noise, but at the stretch's edges it may be the end of a longer track.
    likely = [
        track
        for track in tracks
        if track.detection_count > 1 or min(track.start_s - start_s, end_s - track.end_s) < 0.2
    ]
    whole = stitch_tracks(remove_duplicates(likely))
    named = _classify_by_crops(whole) if any(track.crops for track in whole) else _relabel_motorcycles(whole)
    return [_extend_backwards(track, start_s) for track in named]


def _classify_by_crops(tracks: list[Track]) -> list[Track]:
    """The classes show further doubles: the parts of a lorry, and a rider who was also followed as a car."""
    tracks = remove_vehicle_parts(classify_tracks(tracks))
    slim = remove_duplicates([track for track in tracks if track.class_name in VRU_CLASSES])
    return [track for track in tracks if track.class_name not in VRU_CLASSES] + slim


def _relabel_motorcycles(tracks: list[Track]) -> list[Track]:
    """From afar a motorcycle is often called a car, but it is far narrower for its height than the cars around it."""
    cars = {
        track.id: track[~track.clipped] for track in tracks if track.class_name == "car" and not track.clipped.all()
    }
    shapes = {number: float(np.divide(*np.median(sizes(car.xyxy), axis=0))) for number, car in cars.items()}
    limit = _MOTORCYCLE_ASPECT * min(1, float(np.median(list(shapes.values())))) if len(shapes) >= 5 else 0
    return [replace(track, class_name="motorcycle") if shapes.get(track.id, 1) < limit else track for track in tracks]


def _extend_backwards(track: Track, start_s: float) -> Track:
    known_s = track.end_s - track.start_s
    lead_s, trend_s = min(_BACKWARD_EXTENSION_S, track.start_s - start_s, known_s), min(_VELOCITY_WINDOW_S, known_s)
    if lead_s <= 0 or known_s < 0.3:
        return track
    velocity = centres(track.box_at(track.start_s + trend_s) - track.xyxy[0]) / trend_s
    return Track(
        track.id,
        track.class_name,
        np.append(track.start_s - lead_s, track.time_s),
        np.vstack([track.xyxy[0] - lead_s * np.tile(velocity, 2), track.xyxy]),
        np.append(0.0, track.score),
        np.append(True, track.clipped),
    )
