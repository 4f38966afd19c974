"""The tracker: boxes in, tracks out, all in seconds."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tallycam.boxes import Detections, Floats, Ints, Mask, in_any, inside, iou
from tallycam.tracking.association import assign, likeness
from tallycam.tracking.motion import MotionModel
from tallycam.tracking.track import Track

MAX_GAP_S = 2.5  # How long a hidden object is waited for. Longer bridges more, and confuses more.
NEW_GAP_S = 0.5  # The same for one that has been detected only once.
SURE_LIKENESS = 0.2
WEAK_LIKENESS = 0.4
BIRTH_IOU = 0.45
BIRTH_INSIDE = 0.8
STALE = 0.15
_STILL_PX = 0.5
_SLIM = ("person", "bicycle", "motorcycle")
_RIDER_SHARE = 0.25  # The two-wheeler under a rider is often missed, while a walker seldom gains one.


@dataclass
class _Trail:
    id: int
    rows: list[tuple[float, ...]] = field(default_factory=list)  # time, box, score
    votes: Counter[str] = field(default_factory=Counter)
    detected_rows: int = 0  # rows up to the last detection

    def add(self, time_s: float, box: list[float], score: float) -> None:
        # A parked car must not fill the memory: of a run of equal boxes, the ends are enough.
        if len(self.rows) > 50 and _same_place(self.rows[-2][1:5], box) and (score or not self.rows[-1][5]):
            self.rows.pop()
        self.rows.append((time_s, *box, score))
        if score:
            self.detected_rows = len(self.rows)

    def track(self, whole: bool) -> Track:
        table = np.array(self.rows if whole else self.rows[: self.detected_rows])
        return Track(self.id, self._kind(), table[:, 0], table[:, 1:5], table[:, 5])

    def _kind(self) -> str:
        kind = self.votes.most_common(1)[0][0]
        cycles = Counter({name: self.votes[name] for name in _SLIM[1:]})
        if kind == "person" and cycles.total() >= _RIDER_SHARE * self.votes.total():
            return cycles.most_common(1)[0][0]
        return kind


def _same_place(first: tuple[float, ...], second: list[float]) -> bool:
    return all(abs(a - b) < _STILL_PX for a, b in zip(first, second, strict=True))


class Tracker:
    """Call `step` for each frame, with or without detections, and `finish` after the last."""

    def __init__(self, sure_score: float) -> None:
        self.motion = MotionModel()
        self._sure_score = sure_score
        self._ids = itertools.count(1)
        self._trails: list[_Trail] = []
        self._time_s = 0.0
        self.unseen_s = np.empty(0)  # since each track's last detection
        self.missed = np.empty(0, int)  # detector runs since then
        self.hits = np.empty(0, int)
        self._slimness = np.empty(0)

    def predict(self, time_s: float, flowed: Floats | None = None) -> None:
        """Move every track to `time_s`, by optical flow where that is given."""
        self.motion.predict(time_s - self._time_s, flowed)
        self.unseen_s += time_s - self._time_s
        self._time_s = time_s

    def update(self, found: Detections) -> Ints:
        """Take in this moment's detections. Returns the rows' track ids, with 0 for a box that joined none."""
        slim = np.isin(found.kind, _SLIM)
        alike = likeness(self.motion.xyxy, self.motion.doubt, found.xyxy)
        alike *= 1 - 0.5 * np.abs(self._slimness[:, None] / np.maximum(self.hits, 1)[:, None] - slim)
        alike *= (1 - STALE * np.minimum(self.missed, 2) / 2)[:, None]
        sure = found.score >= self._sure_score
        rows, columns = assign(alike * sure, SURE_LIKENESS)
        alike[rows] = 0
        weak_rows, weak_columns = assign(alike * ~sure, WEAK_LIKENESS)
        rows, columns = np.concatenate([rows, weak_rows]), np.concatenate([columns, weak_columns])
        self.motion.correct(rows, found.xyxy[columns], found.score[columns])

        sure[columns] = False
        born = self._unexplained(found, np.flatnonzero(sure), columns)
        rows = np.concatenate([rows, len(self._trails) + np.arange(len(born))])
        columns = np.concatenate([columns, born])
        self._start(found.xyxy[born])

        self.missed += 1
        self.missed[rows], self.unseen_s[rows] = 0, 0
        self.hits[rows] += 1
        self._slimness[rows] += slim[columns]
        self.motion.hold_size(self.missed > 0)
        scores, ids = np.zeros(len(self._trails)), np.zeros(len(found), int)
        scores[rows] = found.score[columns]
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            self._trails[row].votes[str(found.kind[column])] += scores[row]
            ids[column] = self._trails[row].id
        self.record(scores)
        return ids

    def record(self, scores: Floats | None = None) -> None:
        """Note where every track now is."""
        scores = np.zeros(len(self._trails)) if scores is None else scores
        for trail, box, score in zip(self._trails, self.motion.xyxy.tolist(), scores.tolist(), strict=True):
            trail.add(self._time_s, box, score)

    @property
    def overdue(self) -> Mask:
        return self.unseen_s > np.where(self.hits > 1, MAX_GAP_S, NEW_GAP_S)

    def retire(self, gone: Mask | bool = False) -> list[Track]:
        """End the tracks that have been missed for too long, and those marked as `gone`."""
        return self._end(gone | ((self.missed > 1) & self.overdue))

    def finish(self) -> list[Track]:
        return self._end(np.ones(len(self._trails), bool))

    def _unexplained(self, found: Detections, candidates: Ints, matched: Ints) -> Ints:
        """Leave out second boxes on an object that is already tracked."""
        new, known = found.xyxy[candidates], found.xyxy[matched]
        same_sort = np.isin(found.kind[candidates], _SLIM)[:, None] == np.isin(found.kind[matched], _SLIM)
        overlap = iou(new, known)
        nested = (np.maximum(inside(new, known), inside(known, new).T) > BIRTH_INSIDE) & (overlap > 0.25)
        return candidates[~in_any(((overlap > BIRTH_IOU) | nested) & same_sort)]

    def _start(self, xyxy: Floats) -> None:
        if len(xyxy):
            self.motion.add(xyxy)
            self._trails += [_Trail(next(self._ids)) for _ in xyxy]
            columns = (self.unseen_s, self.missed, self.hits, self._slimness)
            self.unseen_s, self.missed, self.hits, self._slimness = (np.pad(one, (0, len(xyxy))) for one in columns)

    def _end(self, ended: Mask) -> list[Track]:
        if not ended.any():
            return []
        # What was carried after the last detection counts only if the detector has not contradicted it.
        tracks = [self._trails[row].track(whole=self.missed[row] == 0) for row in np.flatnonzero(ended)]
        self._trails = list(itertools.compress(self._trails, ~ended))
        self.motion.keep(~ended)
        columns = (self.unseen_s, self.missed, self.hits, self._slimness)
        self.unseen_s, self.missed, self.hits, self._slimness = (one[~ended] for one in columns)
        return tracks
