"""The tracker, which turns detections into tracks and measures time in seconds.

`benchmarks/tracking.py` and `benchmarks/traffic.py` set the constants.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import (
    Detections,
    EmbeddedDetections,
    Floats,
    Ints,
    Mask,
    Region,
    any_per_row,
    containment,
    iou,
    normalise,
    sizes,
)
from tallycam.errors import TallycamError
from tallycam.tracking.approach import LONG_STEP_S, TIMED_BOX_DTYPE, predict_approaching
from tallycam.tracking.association import ASSOCIATIONS, box_similarity, estimate_common_shift
from tallycam.tracking.kalman import KalmanFilter
from tallycam.tracking.track import VRU_CLASSES, Track, TrackBuilder, find_clipped_sides, touches_edge

_MAX_GAP_S = 1.5  # How long a hidden object's track is kept. Stitching bridges longer gaps, with fewer id switches.
_NEW_GAP_S = 0.5  # The same for an object that has been detected only once.
_WEAK_GAP_S = 0.3  # After this, only a strong box can continue a track that optical flow has lost too.
# For boxes above and below the start score. Lower values break fewer tracks, but switch more ids.
_MIN_STRONG_SIMILARITY, _MIN_WEAK_SIMILARITY = 0.2, 0.45
_MISS_PENALTY = 0.075  # The share of similarity that a track loses for each of its last two misses.
# The weight of a change in score. A half-hidden object keeps scoring low, unlike the one in front of it.
_SCORE_WEIGHT = 0.5
_APPEARANCE_WEIGHT = 0.5  # Higher separates neighbours better, but breaks tracks whose appearance changes.
_YOUNG_HITS = 5  # Until a track has this many detections, its speed may be far off.
# Of the smaller box. Higher lets the secondary detector add more half-hidden objects, and more duplicates.
_MAX_UNTRACKED_OVERLAP = 0.3
_CAMERA_MOTION_IOU = 0.7  # When tracks fit their boxes worse than this, the camera may have turned.

_STATUS_DTYPE = np.dtype(
    [
        ("unseen_s", float),  # since the last detection
        ("missed", int),  # detector runs since then
        ("hits", int),
        ("vru_hits", int),
        ("score", float),  # of the last detection
        ("latest", TIMED_BOX_DTYPE, 2),  # its last two, unless the picture's edge cut them
        ("has_flow", bool),  # optical flow moved it into the present frame
        ("clipped", bool, 4),  # the sides of the last detection that lay on the picture's edge
    ]
)


@dataclass(frozen=True)
class AssociationOptions:
    """How detections are assigned to tracks. None leaves the choice to the detector."""

    association: str | None = None
    appearance: bool | None = None  # Compare appearance embeddings too, where the detector gives them.

    def __post_init__(self) -> None:
        if self.association is not None and self.association not in ASSOCIATIONS:
            names = ", ".join(ASSOCIATIONS)
            raise TallycamError(f"There is no association called {self.association!r}. Choose from: {names}.")


class Tracker:
    """For each frame call `predict`, then `update` or `record`, then `retire`. After the last, call `finish`."""

    def __init__(
        self,
        start_score: float,
        pairing: AssociationOptions | None = None,
        region: Region | None = None,
        max_misses: int = 1,
    ) -> None:
        """A track survives `max_misses` runs of the detector that miss it, however long they take."""
        self.kalman, self._max_misses = KalmanFilter(), max_misses
        self.status = np.zeros(0, _STATUS_DTYPE)
        self._start_score, self._pairing, self._region = start_score, pairing or AssociationOptions(), region
        self._ids = itertools.count(1)
        self._builders: list[TrackBuilder] = []
        self._time_s = 0.0

    def predict(self, time_s: float, flow_boxes: Floats | None = None) -> None:
        """Move every track to `time_s`, by optical flow where that is given."""
        before = self.kalman.xyxy
        self.kalman.predict(time_s - self._time_s, flow_boxes)
        self.status["has_flow"] = flow_boxes is not None and ~np.isnan(flow_boxes[:, 0])
        if time_s - self._time_s > LONG_STEP_S:
            self.kalman.set_boxes(*predict_approaching(self.status["latest"], ~self.status["has_flow"], time_s))
        # The box of an entering vehicle grows from the edge. If the whole box moved, it would cover only the front.
        if (pinned_sides := self.status["clipped"] & (self.status["missed"] < 2)[:, None]).any():
            rows, after = any_per_row(pinned_sides), self.kalman.xyxy
            inwards = (after - before) * (1, 1, -1, -1) > 0
            self.kalman.set_boxes(rows, np.where(pinned_sides & inwards, before, after)[rows])
        self.status["unseen_s"] += time_s - self._time_s
        self._time_s = time_s

    def skip_to(self, time_s: float) -> None:
        """Advance the time without moving any track. Call it in place of `predict` when the picture has not changed."""
        self._time_s = time_s

    def update(self, detections: Detections, may_start: Mask | bool = True) -> Ints:
        """Apply this frame's detections, and return each one's track id, or 0 for a box that joined no track."""
        is_vru, is_strong = np.isin(detections.class_name, VRU_CLASSES), detections.score >= self._start_score
        rows, columns = self._associate(detections, is_vru, is_strong)
        if self._compensate_camera_motion(detections.xyxy[is_strong], rows, detections.xyxy[columns]):
            rows, columns = self._associate(detections, is_vru, is_strong)
        young = (self.status["has_flow"] & (self.status["hits"] < _YOUNG_HITS))[rows]
        young_rows, young_xyxy = rows[young], detections.xyxy[columns[young]]
        self.kalman.distrust_stuck_flow(young_rows, young_xyxy, self.status["unseen_s"][young_rows])
        self.kalman.correct(rows, detections.xyxy[columns], detections.score[columns], self.status["has_flow"][rows])

        is_strong[columns] = False
        new_columns = _drop_duplicate_boxes(detections.xyxy, is_vru, np.flatnonzero(is_strong & may_start), columns)
        rows = np.append(rows, len(self._builders) + np.arange(len(new_columns)))
        columns = np.append(columns, new_columns)
        self._start_tracks(detections.xyxy[new_columns])

        status = self.status
        status["missed"] += 1
        status["missed"][rows], status["unseen_s"][rows], status["score"][rows] = 0, 0, detections.score[columns]
        status["clipped"][rows] = find_clipped_sides(detections.xyxy[columns], self._region)
        status["hits"][rows] += 1
        latest = status["latest"]
        latest[rows, 0], latest["time_s"][rows, 1] = latest[rows, 1], self._time_s
        latest["xyxy"][rows, 1] = detections.xyxy[columns] * ~any_per_row(status["clipped"][rows])[:, None]
        status["vru_hits"][rows] += is_vru[columns]
        self.kalman.hold_size(status["missed"] > 0)
        ids = np.zeros(len(detections), int)
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            builder = self._builders[row]
            builder.vote(str(detections.class_name[column]), float(detections.score[column]))
            if isinstance(detections, EmbeddedDetections):
                builder.embedding = normalise(4 * builder.embedding + detections.embedding[column])
            ids[column] = builder.id
        self.record(np.where(status["missed"], 0, status["score"]))
        return ids

    def is_untracked(self, detections: Detections) -> Mask:
        """Return which boxes overlap no track of their own group, which is either vehicles or VRUs."""
        tracked, is_vru = self.kalman.xyxy, self.status["vru_hits"] > self.status["hits"] / 2
        shared = np.maximum(containment(detections.xyxy, tracked), containment(tracked, detections.xyxy).T)
        same_group = np.isin(detections.class_name, VRU_CLASSES)[:, None] == is_vru
        return ~any_per_row((shared > _MAX_UNTRACKED_OVERLAP) & same_group)

    def record(self, scores: Floats | None = None) -> None:
        """Add each track's present box to its history."""
        row_scores = [0.0] * len(self._builders) if scores is None else scores.tolist()
        for builder, box, score in zip(self._builders, self.kalman.xyxy.tolist(), row_scores, strict=True):
            builder.add(self._time_s, box, score)

    @property
    def is_overdue(self) -> Mask:
        return self.status["unseen_s"] > np.where(self.status["hits"] > 1, _MAX_GAP_S, _NEW_GAP_S)

    @property
    def speeds(self) -> Floats:
        """In each track's own lengths a second."""
        speeds: Floats = np.abs(self.kalman.velocity).max(axis=1) / sizes(self.kalman.xyxy).max(axis=1)
        return speeds

    def speeds_px(self, ids: Ints) -> Floats:
        """Of the tracks with these ids, in pixels a second."""
        speeds = dict(zip((builder.id for builder in self._builders), np.hypot(*self.kalman.velocity.T), strict=True))
        return np.array([speeds.get(track_id, 0.0) for track_id in ids.tolist()])

    @property
    def at_edge(self) -> Mask:
        return touches_edge(self.kalman.xyxy, self._region)

    def retire(self, gone: Mask | bool = False) -> list[Track]:
        """End the tracks that have left the region or been missed for too long, and those marked as `gone`."""
        if self._region:
            gone = gone | (containment(self.kalman.xyxy, np.array([self._region], float))[:, 0] < 0.2)
        return self._end_tracks(gone | ((self.status["missed"] > self._max_misses) & self.is_overdue))

    def finish(self) -> list[Track]:
        return self._end_tracks(np.ones(len(self._builders), bool))

    def _associate(self, detections: Detections, is_vru: Mask, is_strong: Mask) -> tuple[Ints, Ints]:
        """Assign the strong boxes first. Weak ones can only continue the tracks that are left over."""
        status, associate = self.status, ASSOCIATIONS[self._pairing.association or "optimal"]
        similarity = box_similarity(self.kalman.xyxy, self.kalman.uncertainty, detections.xyxy)
        similarity *= 1 - 0.5 * np.abs((status["vru_hits"] / status["hits"])[:, None] - is_vru)
        similarity *= 1 - _MISS_PENALTY * np.minimum(status["missed"], 2)[:, None]
        similarity *= 1 - _SCORE_WEIGHT * np.abs(status["score"][:, None] - detections.score)
        if self._pairing.appearance and isinstance(detections, EmbeddedDetections) and self._builders:
            # Not every box has an embedding.
            embedded_rows = [row for row, builder in enumerate(self._builders) if builder.embedding.any()]
            shape = len(embedded_rows), detections.embedding.shape[1]
            embeddings = np.reshape([self._builders[row].embedding for row in embedded_rows], shape)
            similarity[embedded_rows] *= 1 + _APPEARANCE_WEIGHT * (embeddings @ detections.embedding.T - 0.8)
        rows, columns = associate(similarity * is_strong, _MIN_STRONG_SIMILARITY)
        similarity[rows] = 0
        similarity[(status["unseen_s"] > _WEAK_GAP_S) & (status["missed"] > 0) & ~status["has_flow"]] = 0
        weak_rows, weak_columns = associate(similarity * ~is_strong, _MIN_WEAK_SIMILARITY)
        return np.append(rows, weak_rows), np.append(columns, weak_columns)

    def _compensate_camera_motion(self, boxes: Floats, rows: Ints, paired: Floats) -> bool:
        """Shift all tracks if all boxes miss them in the same way, which without optical flow shows a camera turn."""
        steady = (self.status["missed"] == 0) & (self.status["hits"] > 1)
        if self.status["has_flow"].any() or steady.sum() < 3:
            return False
        predicted, fit = self.kalman.xyxy, np.zeros(len(steady))
        fit[rows] = iou(predicted[rows], paired).diagonal()
        fits_poorly = fit[steady].mean() < _CAMERA_MOTION_IOU
        shift = estimate_common_shift(predicted[steady], boxes) if fits_poorly else np.zeros(2)
        self.kalman.shift(shift)
        return bool(shift.any())

    def _start_tracks(self, xyxy: Floats) -> None:
        if len(xyxy):
            self.kalman.add(xyxy)
            self._builders += [TrackBuilder(next(self._ids)) for _ in xyxy]
            self.status = np.append(self.status, np.zeros(len(xyxy), _STATUS_DTYPE))

    def _end_tracks(self, ended: Mask) -> list[Track]:
        if not ended.any():
            return []
        missed = self.status["missed"] > 0
        tracks = [self._builders[row].build(self._region, lost=missed[row]) for row in np.flatnonzero(ended)]
        self._builders, self.status = list(itertools.compress(self._builders, ~ended)), self.status[~ended]
        self.kalman.keep(~ended)
        return tracks


def _drop_duplicate_boxes(xyxy: Floats, is_vru: Mask, candidates: Ints, matched: Ints) -> Ints:
    """Leave out second boxes on an object that is already tracked."""
    if not len(candidates):
        return candidates
    new, tracked = xyxy[candidates], xyxy[matched]
    overlap = iou(new, tracked)
    nested = (np.maximum(containment(new, tracked), containment(tracked, new).T) > 0.8) & (overlap > 0.25)
    return candidates[~any_per_row(((overlap > 0.45) | nested) & (is_vru[candidates, None] == is_vru[matched]))]
