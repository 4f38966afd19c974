"""Corrections that can be made only once tracks have ended. `benchmarks/traffic.py` sets the constants."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tallycam.boxes import centres, sizes
from tallycam.tracking.classify import classify_tracks
from tallycam.tracking.duplicates import remove_duplicates
from tallycam.tracking.stitch import stitch_tracks
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.tracking.vehicle_parts import remove_vehicle_parts

# Detectors find a vehicle a little after it has come into view. Shorter misses crossings, and longer invents them.
_BACKWARD_EXTENSION_S = 0.6
_VELOCITY_WINDOW_S = 0.5  # The extension uses the velocity over this long. Longer is steadier, but lags on a bend.
# Of the usual car's width over height. Higher finds more motorcycles, but relabels narrow cars.
_MOTORCYCLE_ASPECT = 0.58


def postprocess_tracks(tracks: Iterable[Track], start_s: float, end_s: float) -> list[Track]:
    """Remove duplicates from one segment's tracks, join broken tracks, classify them and extend them backwards."""
    # A single detection is usually noise, but at the segment's edges it may be the end of a longer track.
    plausible = [
        track
        for track in tracks
        if track.detection_count > 1 or min(track.start_s - start_s, end_s - track.end_s) < 0.2
    ]
    stitched = stitch_tracks(remove_duplicates(plausible))
    has_classifier = any(crop.classifier for track in stitched for crop in track.crops)
    classified = _classify_by_crops(stitched) if has_classifier else _relabel_motorcycles(_rate_by_votes(stitched))
    return [_extend_backwards(track, start_s) for track in classified]


def _classify_by_crops(tracks: list[Track]) -> list[Track]:
    """The final classes reveal more duplicates: the parts of a lorry, and a rider who was also tracked as a car."""
    tracks = remove_vehicle_parts(classify_tracks(tracks))
    vru_tracks = remove_duplicates([track for track in tracks if track.class_name in VRU_CLASSES])
    return [track for track in tracks if track.class_name not in VRU_CLASSES] + vru_tracks


def _rate_by_votes(tracks: list[Track]) -> list[Track]:
    """Without a classifier, a class is as certain as the detector was confident and consistent."""
    shares = (track.votes.get(track.class_name, 0) / (sum(track.votes.values()) or 1) for track in tracks)
    return [replace(track, certainty=share * track.best_score) for track, share in zip(tracks, shares, strict=True)]


def _relabel_motorcycles(tracks: list[Track]) -> list[Track]:
    """From afar a motorcycle is often called a car, but it is far narrower for its height than the cars around it."""
    cars = {
        track.id: track[~track.clipped] for track in tracks if track.class_name == "car" and not track.clipped.all()
    }
    aspects = {track_id: float(np.divide(*np.median(sizes(car.xyxy), axis=0))) for track_id, car in cars.items()}
    limit = _MOTORCYCLE_ASPECT * min(1, float(np.median(list(aspects.values())))) if len(aspects) >= 5 else 0
    return [replace(track, class_name="motorcycle") if aspects.get(track.id, 1) < limit else track for track in tracks]


def _extend_backwards(track: Track, start_s: float) -> Track:
    duration_s = track.end_s - track.start_s
    extension_s = min(_BACKWARD_EXTENSION_S, track.start_s - start_s, duration_s)
    window_s = min(_VELOCITY_WINDOW_S, duration_s)
    if extension_s <= 0 or duration_s < 0.3:
        return track
    velocity = centres(track.box_at(track.start_s + window_s) - track.xyxy[0]) / window_s
    return replace(
        track,
        time_s=np.append(track.start_s - extension_s, track.time_s),
        xyxy=np.vstack([track.xyxy[0] - extension_s * np.tile(velocity, 2), track.xyxy]),
        score=np.append(0.0, track.score),
        clipped=np.append(True, track.clipped),
    )
