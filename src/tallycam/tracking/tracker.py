"""The tracker: boxes in, tracks out, all in seconds. `benchmarks/tracking.py` and `traffic.py` set its constants."""

import itertools
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Described, Detections, Floats, Ints, Mask, Region, in_any, inside, iou, sizes, unit
from tallycam.errors import TallycamError
from tallycam.tracking.approach import DETECTION, LONG_STEP_S, approaching
from tallycam.tracking.association import ASSOCIATIONS, common_shift, likeness
from tallycam.tracking.motion import MotionModel
from tallycam.tracking.track import SLIM, Track, Trail, cut_sides, touching

_MAX_GAP_S = 1.5  # How long a hidden object is waited for. Stitching bridges longer gaps, with fewer mix-ups.
_NEW_GAP_S = 0.5  # The same for one that has been detected only once.
_WEAK_GAP_S = 0.3  # After this, only a sure box can bring back a track that optical flow has lost too.
_SURE_LIKENESS, _WEAK_LIKENESS = 0.2, 0.45
_STALE = 0.075  # The likeness that a track forfeits for each of its last two misses.
_SCORE_WEIGHT = 0.5  # A half-hidden object scores low run after run, which tells it from the one in front.
_LOOK_WEIGHT = 0.5
_YOUNG_HITS = 5  # Until then, its speed may be far off.
_FREE = 0.3  # of the smaller box
_JOLT_IOU = 0.7  # When tracks fit their boxes worse than this, the camera may have turned.

_STATUS = np.dtype(
    [
        ("unseen_s", float),  # since the last detection
        ("missed", int),  # detector runs since then
        ("hits", int),
        ("slim_hits", int),
        ("score", float),  # of the last detection
        ("latest", DETECTION, 2),  # its last two, unless the picture's edge cut them
        ("carried", bool),  # by optical flow, into the present frame
        ("cut", bool, 4),  # the sides of the last detection that lay on the picture's edge
    ]
)


@dataclass(frozen=True)
class Pairing:
    """How boxes are given to tracks. None leaves the choice to the detector."""

    association: str | None = None
    appearance: bool | None = None  # Compare looks too, where the detector describes them.

    def __post_init__(self) -> None:
        if self.association is not None and self.association not in ASSOCIATIONS:
            names = ", ".join(ASSOCIATIONS)
            raise TallycamError(f"There is no association called {self.association!r}. Choose from: {names}.")


class Tracker:
    """For each frame call `predict`, then `update` or `record`, then `retire`. After the last, call `finish`."""

    def __init__(
        self, sure_score: float, pairing: Pairing | None = None, region: Region | None = None, misses: int = 1
    ) -> None:
        """A track outlives so many `misses`, however long they take."""
        self.motion, self._misses = MotionModel(), misses
        self.status = np.zeros(0, _STATUS)
        self._sure_score, self._pairing, self._region = sure_score, pairing or Pairing(), region
        self._ids = itertools.count(1)
        self._trails: list[Trail] = []
        self._time_s = 0.0

    def predict(self, time_s: float, flowed: Floats | None = None) -> None:
        """Move every track to `time_s`, by optical flow where that is given."""
        before = self.motion.xyxy
        self.motion.predict(time_s - self._time_s, flowed)
        self.status["carried"] = flowed is not None and ~np.isnan(flowed[:, 0])
        if time_s - self._time_s > LONG_STEP_S:
            self.motion.place(*approaching(self.status["latest"], ~self.status["carried"], time_s))
        # While a vehicle comes into view its box grows from the edge. Moved whole, it would stay on the front alone.
        if (held := self.status["cut"] & (self.status["missed"] < 2)[:, None]).any():
            rows, after = in_any(held), self.motion.xyxy
            inwards = (after - before) * (1, 1, -1, -1) > 0
            self.motion.place(rows, np.where(held & inwards, before, after)[rows])
        self.status["unseen_s"] += time_s - self._time_s
        self._time_s = time_s

    def wait(self, time_s: float) -> None:
        """In place of `predict`, when the picture has not changed."""
        self._time_s = time_s

    def update(self, found: Detections, may_start: Mask | bool = True) -> Ints:
        """Take in this moment's detections. Returns the rows' track ids, with 0 for a box that joined none."""
        slim, sure = np.isin(found.kind, SLIM), found.score >= self._sure_score
        rows, columns = self._pair(found, slim, sure)
        if self._follow_camera(found.xyxy[sure], rows, found.xyxy[columns]):
            rows, columns = self._pair(found, slim, sure)
        young = (self.status["carried"] & (self.status["hits"] < _YOUNG_HITS))[rows]
        self.motion.doubt_flow(rows[young], found.xyxy[columns[young]], self.status["unseen_s"][rows[young]])
        self.motion.correct(rows, found.xyxy[columns], found.score[columns], self.status["carried"][rows])

        sure[columns] = False
        born = _unexplained(found.xyxy, slim, np.flatnonzero(sure & may_start), columns)
        rows, columns = np.append(rows, len(self._trails) + np.arange(len(born))), np.append(columns, born)
        self._start(found.xyxy[born])

        status = self.status
        status["missed"] += 1
        status["missed"][rows], status["unseen_s"][rows], status["score"][rows] = 0, 0, found.score[columns]
        status["cut"][rows] = cut_sides(found.xyxy[columns], self._region)
        status["hits"][rows] += 1
        latest = status["latest"]
        latest[rows, 0], latest["time_s"][rows, 1] = latest[rows, 1], self._time_s
        latest["xyxy"][rows, 1] = found.xyxy[columns] * ~in_any(status["cut"][rows])[:, None]
        status["slim_hits"][rows] += slim[columns]
        self.motion.hold_size(status["missed"] > 0)
        ids = np.zeros(len(found), int)
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            trail = self._trails[row]
            trail.vote(str(found.kind[column]), float(found.score[column]))
            if isinstance(found, Described):
                trail.look = unit(4 * trail.look + found.look[column])
            ids[column] = trail.id
        self.record(np.where(status["missed"], 0, status["score"]))
        return ids

    def is_free(self, found: Detections) -> Mask:
        """Which boxes lie clear of every track of their own build."""
        tracked, slim = self.motion.xyxy, self.status["slim_hits"] > self.status["hits"] / 2
        shared = np.maximum(inside(found.xyxy, tracked), inside(tracked, found.xyxy).T)
        return ~in_any((shared > _FREE) & (np.isin(found.kind, SLIM)[:, None] == slim))

    def record(self, scores: Floats | None = None) -> None:
        """Note where every track now is."""
        each = [0.0] * len(self._trails) if scores is None else scores.tolist()
        for trail, box, score in zip(self._trails, self.motion.xyxy.tolist(), each, strict=True):
            trail.add(self._time_s, box, score)

    @property
    def overdue(self) -> Mask:
        return self.status["unseen_s"] > np.where(self.status["hits"] > 1, _MAX_GAP_S, _NEW_GAP_S)

    @property
    def speeds(self) -> Floats:
        """In each track's own lengths a second."""
        speeds: Floats = np.abs(self.motion.velocity).max(axis=1) / sizes(self.motion.xyxy).max(axis=1)
        return speeds

    def speeds_px(self, ids: Ints) -> Floats:
        """Of the tracks with these ids, in pixels a second."""
        speeds = dict(zip((trail.id for trail in self._trails), np.hypot(*self.motion.velocity.T), strict=True))
        return np.array([speeds.get(number, 0.0) for number in ids.tolist()])

    @property
    def at_edge(self) -> Mask:
        return touching(self.motion.xyxy, self._region)

    def retire(self, gone: Mask | bool = False) -> list[Track]:
        """End the tracks that have left the region or been missed for too long, and those marked as `gone`."""
        if self._region:
            gone = gone | (inside(self.motion.xyxy, np.array([self._region], float))[:, 0] < 0.2)
        return self._end(gone | ((self.status["missed"] > self._misses) & self.overdue))

    def finish(self) -> list[Track]:
        return self._end(np.ones(len(self._trails), bool))

    def _pair(self, found: Detections, slim: Mask, sure: Mask) -> tuple[Ints, Ints]:
        """Sure boxes first. Weak ones only keep the tracks alive that are left over."""
        status, associate = self.status, ASSOCIATIONS[self._pairing.association or "optimal"]
        alike = likeness(self.motion.xyxy, self.motion.doubt, found.xyxy)
        alike *= 1 - 0.5 * np.abs((status["slim_hits"] / status["hits"])[:, None] - slim)
        alike *= 1 - _STALE * np.minimum(status["missed"], 2)[:, None]
        alike *= 1 - _SCORE_WEIGHT * np.abs(status["score"][:, None] - found.score)
        if self._pairing.appearance and isinstance(found, Described) and self._trails:
            known = [row for row, trail in enumerate(self._trails) if trail.look.any()]  # Not all boxes are described.
            looks = np.reshape([self._trails[row].look for row in known], (len(known), found.look.shape[1]))
            alike[known] *= 1 + _LOOK_WEIGHT * (looks @ found.look.T - 0.8)
        rows, columns = associate(alike * sure, _SURE_LIKENESS)
        alike[rows] = 0
        alike[(status["unseen_s"] > _WEAK_GAP_S) & (status["missed"] > 0) & ~status["carried"]] = 0
        weak_rows, weak_columns = associate(alike * ~sure, _WEAK_LIKENESS)
        return np.append(rows, weak_rows), np.append(columns, weak_columns)

    def _follow_camera(self, boxes: Floats, rows: Ints, paired: Floats) -> bool:
        """Without optical flow, a turn of the camera shows only in that all boxes miss their tracks alike."""
        steady = (self.status["missed"] == 0) & (self.status["hits"] > 1)
        if self.status["carried"].any() or steady.sum() < 3:
            return False
        predicted, fit = self.motion.xyxy, np.zeros(len(steady))
        fit[rows] = iou(predicted[rows], paired).diagonal()
        shift = common_shift(predicted[steady], boxes) if fit[steady].mean() < _JOLT_IOU else np.zeros(2)
        self.motion.shift(shift)
        return bool(shift.any())

    def _start(self, xyxy: Floats) -> None:
        if len(xyxy):
            self.motion.add(xyxy)
            self._trails += [Trail(next(self._ids)) for _ in xyxy]
            self.status = np.append(self.status, np.zeros(len(xyxy), _STATUS))

    def _end(self, ended: Mask) -> list[Track]:
        if not ended.any():
            return []
        missed = self.status["missed"] > 0
        tracks = [self._trails[row].track(self._region, lost=missed[row]) for row in np.flatnonzero(ended)]
        self._trails, self.status = list(itertools.compress(self._trails, ~ended)), self.status[~ended]
        self.motion.keep(~ended)
        return tracks


def _unexplained(xyxy: Floats, slim: Mask, candidates: Ints, matched: Ints) -> Ints:
    """Leave out second boxes on an object that is already tracked."""
    if not len(candidates):
        return candidates
    new, known = xyxy[candidates], xyxy[matched]
    overlap = iou(new, known)
    nested = (np.maximum(inside(new, known), inside(known, new).T) > 0.8) & (overlap > 0.25)
    return candidates[~in_any(((overlap > 0.45) | nested) & (slim[candidates, None] == slim[matched]))]
