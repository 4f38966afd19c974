"""One object's way through a video."""

from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Floats


@dataclass(frozen=True)
class Track:
    """Timed boxes and one class."""

    id: int
    kind: str
    time_s: Floats  # (n,), rising
    xyxy: Floats  # (n, 4)
    score: Floats  # (n,): the detector's score, or 0 where the box was carried between detections

    @property
    def start_s(self) -> float:
        return float(self.time_s[0])

    @property
    def end_s(self) -> float:
        return float(self.time_s[-1])

    @property
    def times_detected(self) -> int:
        return int(np.count_nonzero(self.score))

    def at(self, time_s: Floats | float) -> Floats:
        """The box at any time, or the (n, 4) boxes at n times."""
        return np.stack([np.interp(time_s, self.time_s, edge) for edge in self.xyxy.T], axis=-1)
