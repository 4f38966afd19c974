"""Which tracks are confident enough to be taken for road users."""

from tallycam.tracking.track import Track

_MIN_SCORE = 0.23  # A lower limit counts more noise, and a higher one misses distant vehicles.


def is_road_user(track: Track) -> bool:
    return track.best_score >= _MIN_SCORE
