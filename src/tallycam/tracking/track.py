"""One object's way through a video."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from tallycam.boxes import Floats, Mask, Region, any_per_row, sizes
from tallycam.tracking.crops import Crop, select_best_crops

VRU_CLASSES = ("person", "bicycle", "motorcycle")
HEAVY_CLASSES = ("truck", "bus")
TRACK_COLUMNS = ("time_s", "xyxy", "score", "clipped")

_MAX_FLOW_ONLY_S = 1.0  # How long a box that the detector has lost is trusted to optical flow.
_RIDER_SHARE = 0.25  # The two-wheeler under a rider is often missed, while a walker seldom gains one.
_EDGE_MARGIN = 0.06  # in box sizes
_STATIONARY_TOLERANCE = 0.08  # in box sizes: less than this is a detector's wobble
_THIN_AFTER_ROWS = 100
_STATIONARY_STEP_S = 5.0


@dataclass(frozen=True)
class Track:
    """Timed boxes and one class. Index it with a mask or a slice for some of its rows."""

    id: int
    class_name: str
    time_s: Floats  # (n,), rising
    xyxy: Floats  # (n, 4)
    score: Floats  # (n,): the detector's score, or 0 where the box was carried between detections
    clipped: Mask  # (n,): the box touches the edge of what was searched, so the object may reach beyond it
    # What its class is decided from. Neither is stored.
    votes: Mapping[str, float] = field(default_factory=dict)  # the detector's scores for each class, summed
    crops: tuple[Crop, ...] = ()

    def __getitem__(self, rows: Mask | slice) -> Self:
        return replace(self, **{column: getattr(self, column)[rows] for column in TRACK_COLUMNS})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One track from pieces in order of time. Where two overlap, the later one counts."""
        if len(parts) == 1:
            return parts[0]
        kept = [part[part.time_s < after.start_s] for part, after in itertools.pairwise(parts)] + [parts[-1]]
        columns = {column: np.concatenate([getattr(part, column) for part in kept]) for column in TRACK_COLUMNS}
        # The nearer a piece is, the surer its class.
        kind = vote_class((part.class_name, float(part.score @ sizes(part.xyxy)[:, 1])) for part in parts)
        votes = sum((Counter(part.votes) for part in parts), Counter[str]())
        crops = select_best_crops(crop for part in parts for crop in part.crops)
        return cls(parts[0].id, kind, **columns, votes=votes, crops=crops)

    @property
    def start_s(self) -> float:
        return float(self.time_s[0])

    @property
    def end_s(self) -> float:
        return float(self.time_s[-1])

    @property
    def detection_count(self) -> int:
        return int(np.count_nonzero(self.score))

    @cached_property
    def best_score(self) -> float:
        """The mean of its three best detections, or 0 if it has fewer."""
        best = np.sort(self.score)[-3:].tolist()
        return float(sum(best)) / 3 if len(best) == 3 and best[0] > 0 else 0.0

    def box_at(self, time_s: Floats | float) -> Floats:
        """The box at any time, or the (n, 4) boxes at n times."""
        return np.array([np.interp(time_s, self.time_s, edge) for edge in self.xyxy.T]).T


@dataclass
class TrackBuilder:
    """A track while it grows."""

    id: int
    embedding: Floats = field(default_factory=lambda: np.zeros(1))
    _rows: list[tuple[float, ...]] = field(default_factory=list)  # time, box, score
    _votes: Counter[str] = field(default_factory=Counter)

    def vote(self, class_name: str, score: float) -> None:
        self._votes[class_name] += score  # type: ignore[assignment]

    def add(self, time_s: float, box: list[float], score: float) -> None:
        rows = self._rows
        if len(rows) > _THIN_AFTER_ROWS and time_s - rows[-2][0] < _STATIONARY_STEP_S:
            # A parked car must not fill the memory: of a run of equal boxes, the ends are enough.
            slack = _STATIONARY_TOLERANCE * (box[3] - box[1])
            if all(abs(now - then) < slack for now, then in zip(box, rows[-2][1:5], strict=True)):
                score = max(score, rows.pop()[5])
        rows.append((time_s, *box, score))

    def build(self, region: Region | None, lost: bool) -> Track:
        table = np.array(self._rows)
        if lost:
            table = table[table[:, 0] <= table[table[:, 5] > 0, 0][-1] + _MAX_FLOW_ONLY_S]
        xyxy, kind = table[:, 1:5], vote_class(self._votes.items())
        return Track(self.id, kind, table[:, 0], xyxy, table[:, 5], touches_edge(xyxy, region), self._votes)


def touches_edge(xyxy: Floats, region: Region | None) -> Mask:
    """Which boxes reach the edge of the region."""
    return any_per_row(find_clipped_sides(xyxy, region))


def find_clipped_sides(xyxy: Floats, region: Region | None) -> Mask:
    """Which of each box's four sides lie on the edge of the region."""
    if region is None:
        return np.zeros(xyxy.shape, bool)
    return np.asarray((xyxy - region) * (1, 1, -1, -1) < 1 + _EDGE_MARGIN * np.tile(sizes(xyxy), 2))


def vote_class(weighted_classes: Iterable[tuple[str, float]]) -> str:
    """One class for a whole track. Any real class beats `vehicle`, which only says that the detector knew none."""
    votes: Counter[str] = Counter()
    for kind, weight in weighted_classes:
        votes[kind] += weight  # type: ignore[assignment]
    kind = max(votes, key=lambda name: (name != "vehicle" and votes[name] > 0.1 * votes.total(), votes[name]))
    if kind == "person" and votes["bicycle"] + votes["motorcycle"] >= _RIDER_SHARE * votes.total():
        return max(VRU_CLASSES[1:], key=votes.__getitem__)
    return kind
