"""One object's path through a video."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tallycam.boxes import Floats, Mask, Region, any_per_row, sizes
from tallycam.tracking.crops import Crop, select_best_crops

VRU_CLASSES = ("person", "bicycle", "motorcycle")  # Vulnerable road users, whose boxes are narrow and often confused.
HEAVY_CLASSES = ("truck", "bus")
TRACK_COLUMNS = ("time_s", "xyxy", "score", "clipped")

# How long a track continues on optical flow after its last detection. Longer finds late crossings, and invents some.
_MAX_FLOW_ONLY_S = 1.0
# A person with this share of two-wheeler votes is a rider. It is low, since the two-wheeler under a rider is often
# missed, while a walker seldom gains one.
_RIDER_SHARE = 0.25
_EDGE_MARGIN = 0.06  # In box sizes. A side this near the region's edge counts as clipped.
_STATIONARY_TOLERANCE = 0.08  # In box sizes. Less movement than this is the detector's jitter.
_THIN_AFTER_ROWS = 100  # After this many rows, a stationary object adds one only every `_STATIONARY_STEP_S`.
_STATIONARY_STEP_S = 5.0


class ThumbnailRef(NamedTuple):
    """Where the picture of a stored track is."""

    path: Path  # of its segment
    row: int


@dataclass(frozen=True)
class Track:
    """Timed boxes and one class. Index it with a mask or a slice for some of its rows."""

    id: int
    class_name: str
    time_s: Floats  # (n,), rising
    xyxy: Floats  # (n, 4)
    score: Floats  # (n,): the detector's score, or 0 where the box was predicted between detections
    clipped: Mask  # (n,): the box touches the edge of what was searched, so the object may reach beyond it
    # What its class is decided from. Neither is stored.
    votes: Mapping[str, float] = field(default_factory=dict)  # the detector's scores for each class, summed
    crops: tuple[Crop, ...] = ()
    certainty: float = 1.0  # that it is a road user of this class, from 0 to 1
    thumbnail: ThumbnailRef | None = None  # once it is stored

    def __getitem__(self, rows: Mask | slice) -> Self:
        return replace(self, **{column: getattr(self, column)[rows] for column in TRACK_COLUMNS})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One track from pieces in order of time. Where two overlap, the later one counts."""
        if len(parts) == 1:
            return parts[0]
        pieces = [part[part.time_s < after.start_s] for part, after in itertools.pairwise(parts)] + [parts[-1]]
        columns: dict[str, Any] = {
            column: np.concatenate([getattr(part, column) for part in pieces]) for column in TRACK_COLUMNS
        }
        # The nearer a piece is to the camera, the more its class counts.
        class_name = vote_class((part.class_name, float(part.score @ sizes(part.xyxy)[:, 1])) for part in parts)
        votes = sum((Counter(part.votes) for part in parts), Counter[str]())
        crops = select_best_crops(crop for part in parts for crop in part.crops)
        best = max(parts, key=lambda part: (part.class_name == class_name, bool(part.thumbnail), part.certainty))
        return replace(best, id=parts[0].id, class_name=class_name, **columns, votes=votes, crops=crops)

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
    """The rows and class votes of a track that has not ended yet."""

    id: int
    embedding: Floats = field(default_factory=lambda: np.zeros(1))
    _rows: list[tuple[float, ...]] = field(default_factory=list)  # time, box, score
    _votes: Counter[str] = field(default_factory=Counter)

    def vote(self, class_name: str, score: float) -> None:
        self._votes[class_name] += score  # type: ignore[assignment]

    def add(self, time_s: float, box: list[float], score: float) -> None:
        rows = self._rows
        if len(rows) > _THIN_AFTER_ROWS and time_s - rows[-2][0] < _STATIONARY_STEP_S:
            # A parked car must not fill the memory, so only the ends of a run of equal boxes are kept.
            tolerance = _STATIONARY_TOLERANCE * (box[3] - box[1])
            if all(abs(edge - earlier_edge) < tolerance for edge, earlier_edge in zip(box, rows[-2][1:5], strict=True)):
                score = max(score, rows.pop()[5])
        rows.append((time_s, *box, score))

    def build(self, region: Region | None, lost: bool) -> Track:
        table = np.array(self._rows)
        if lost:
            table = table[table[:, 0] <= table[table[:, 5] > 0, 0][-1] + _MAX_FLOW_ONLY_S]
        xyxy, class_name = table[:, 1:5], vote_class(self._votes.items())
        return Track(self.id, class_name, table[:, 0], xyxy, table[:, 5], touches_edge(xyxy, region), self._votes)


def touches_edge(xyxy: Floats, region: Region | None) -> Mask:
    """Which boxes reach the edge of the region."""
    return any_per_row(find_clipped_sides(xyxy, region))


def find_clipped_sides(xyxy: Floats, region: Region | None) -> Mask:
    """Which of each box's four sides lie on the edge of the region."""
    if region is None:
        return np.zeros(xyxy.shape, bool)
    return np.asarray((xyxy - region) * (1, 1, -1, -1) < 1 + _EDGE_MARGIN * np.tile(sizes(xyxy), 2))


def vote_class(weighted_classes: Iterable[tuple[str, float]]) -> str:
    """Choose one class for a whole track. Any other class beats `vehicle`, which says that the detector knew none."""
    votes: Counter[str] = Counter()
    for class_name, weight in weighted_classes:
        votes[class_name] += weight  # type: ignore[assignment]
    class_name = max(votes, key=lambda name: (name != "vehicle" and votes[name] > 0.1 * votes.total(), votes[name]))
    if class_name == "person" and votes["bicycle"] + votes["motorcycle"] >= _RIDER_SHARE * votes.total():
        return max(VRU_CLASSES[1:], key=votes.__getitem__)
    return class_name
