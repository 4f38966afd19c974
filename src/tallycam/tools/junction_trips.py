"""The paths of vehicles through an imaginary crossroads. A point on the ground is east + i north, in metres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Floats

GroundPoints = NDArray[Any]

LEGS = {"N": 1j, "E": 1, "S": -1j, "W": -1}
_LANE_M, _BEND_M, _REACH_M = 3.0, 9.0, 46.0  # from the middle to a lane, to where turns begin, and to a road's end


@dataclass(frozen=True)
class Trip:
    start: str
    end: str
    enters_s: float
    speed_kmh: float
    paint: tuple[int, int, int]

    def path(self) -> tuple[GroundPoints, Floats]:
        """Return points along the way, keeping right, and when each is reached."""
        inward, onward, t = LEGS[self.start], LEGS[self.end], np.linspace(0, 1, 40)
        entry, leaving = inward * (_BEND_M + 1j * _LANE_M), onward * (_BEND_M - 1j * _LANE_M)
        pulls = entry - 6 * inward, leaving - 6 * onward
        bend = entry * (1 - t) ** 3 + 3 * t * (1 - t) * (pulls[0] * (1 - t) + pulls[1] * t) + leaving * t**3
        points = np.hstack([entry + (_REACH_M - _BEND_M) * inward, bend, leaving + (_REACH_M - _BEND_M) * onward])
        return points, self.enters_s + np.append(0, np.abs(np.diff(points)).cumsum()) / (self.speed_kmh / 3.6)

    def at(self, time_s: Floats) -> GroundPoints:
        """Return NaN for the times before and after the trip."""
        points, times_s = self.path()
        return np.asarray(np.interp(time_s, times_s, points, np.nan, np.nan))

    def delay_until_clear(self, earlier: Sequence["Trip"], gap_m: float) -> "Trip":
        """Return this trip, started so much later that it comes near none of the others."""
        trip, times_s = self, np.arange(0, 200, 0.1)
        while any((np.abs(trip.at(times_s) - other.at(times_s)) < gap_m).any() for other in earlier):
            trip = replace(trip, enters_s=trip.enters_s + 0.3)
        return trip


def oblong(back: float, front: float, side: float) -> GroundPoints:
    """Return the corners of a rectangle that points east."""
    return np.array([back - 1j * side, front - 1j * side, front + 1j * side, back + 1j * side])
