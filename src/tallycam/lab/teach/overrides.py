"""The user's word, which goes before the teachers': MOT and COCO labels, and a study's corrections."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tallycam.boxes import Floats, areas, around, feet, iou, sizes
from tallycam.lab.teach.labels import Labelled, boxes_at
from tallycam.lab.teach.passages import Span
from tallycam.tracking.track import Track, elected
from tallycam.traffic.corrections import Correction
from tallycam.traffic.scene import UNMOTORISED

NEAR_S = 0.5  # Frames between two labelled ones count as labelled if those are this near.
_SAME_IOU = 0.35
_SAME_PLACE = 0.6  # in box sizes
_PLAIN_SCORE = 0.6


@dataclass(frozen=True)
class Marked:
    """Moments at which the user has labelled the whole picture."""

    video: int
    time_s: Floats
    true: list[Track]
    unsure: list[Track] = field(default_factory=list)

    def covers(self, time_s: Floats) -> Floats:
        after = self.time_s.searchsorted(time_s - 1e-6).clip(max=len(self.time_s) - 1)
        gap_s = self.time_s[after] - self.time_s[(after - 1).clip(0)]
        between = (self.time_s[0] < time_s) & (time_s < self.time_s[-1]) & (gap_s <= 2 * NEAR_S)
        covered: Floats = between | (np.abs(self.time_s[after] - time_s) < 1e-3)
        return covered

    @property
    def spans(self) -> list[Span]:
        runs = np.split(self.time_s, np.flatnonzero(np.diff(self.time_s) > 2 * NEAR_S) + 1)
        return [Span(self.video, run[0], run[-1]) for run in runs]


def with_marks(labelled: Labelled, marked: Marked) -> Labelled:
    """Where the user has labelled, their boxes stand. Before and after, a track that they boxed keeps their class."""
    passage = labelled.passage
    times_s = passage.time_s[np.flatnonzero(marked.covers(passage.time_s))]
    if marked.video != passage.video or not len(times_s):
        return labelled
    own, own_unsure = (_at(some, times_s) for some in (marked.true, marked.unsure))
    # Labellers often leave out walkers and distant vehicles. That does not make them background.
    walkers_too = any(one.kind in UNMOTORISED for one in marked.true)
    sizes_px = np.sqrt(np.concatenate([areas(one.xyxy) for one in marked.true] or [np.zeros(1)]))
    least_px = min(1.2 * sizes_px.min(), 0.7 * np.median(sizes_px))
    true, unsure = list[Track](), own_unsure
    for track, is_true in (*zip(labelled.true, itertools.repeat(True)), *zip(labelled.unsure, itertools.repeat(False))):
        shared_s = times_s[(track.start_s <= times_s) & (times_s <= track.end_s)]
        overlaps = [_overlap(track, one, shared_s) for one in own]
        if max(overlaps, default=0) > _SAME_IOU:
            row = int(np.argmax(overlaps))
            kind = elected([(own[row].kind, 2), (track.kind, 1)])  # Labels without classes keep the teachers'.
            own[row] = replace(own[row], kind=kind)
            true += _outside(replace(track, kind=kind), marked)
        elif not len(shared_s) or (track.kind in UNMOTORISED and not walkers_too):
            (true if is_true else unsure).append(track)
        elif np.median(np.sqrt(areas(track.at(shared_s)))) < least_px:
            unsure.append(track)
        else:
            unsure += _outside(track, marked)
    return Labelled(passage, own + true, unsure)


def _at(tracks: Sequence[Track], times_s: Floats) -> list[Track]:
    """The tracks at those of the times that they reach."""
    reached = ((one, times_s[(one.start_s - 1e-3 < times_s) & (times_s < one.end_s + 1e-3)]) for one in tracks)
    return [given_track(one.kind, time_s, one.at(time_s)) for one, time_s in reached if len(time_s)]


def given_track(kind: str, time_s: Floats, xyxy: Floats) -> Track:
    return Track(0, kind, time_s, xyxy, np.ones(len(time_s)), np.zeros(len(time_s), bool))


def _overlap(track: Track, other: Track, times_s: Floats) -> float:
    both_s = times_s[(other.start_s <= times_s) & (times_s <= other.end_s)]
    return float(iou(track.at(both_s), other.at(both_s)).trace()) / len(times_s) if len(both_s) else 0.0


def _outside(track: Track, marked: Marked) -> list[Track]:
    edges = np.flatnonzero(np.diff(marked.covers(track.time_s), prepend=True, append=True))
    return [track[start:stop] for start, stop in edges.reshape(-1, 2).tolist()]


def with_correction(labelled: Labelled, video: int, correction: Correction) -> Labelled:
    """A correction gives a place and a moment, and no box. It is about the track whose feet were there then."""
    span, time_s, place = labelled.passage.span, correction.video_s, np.array([correction.x, correction.y])
    if span.video != video or not span.start_s <= time_s <= span.end_s:
        return labelled
    present = list(itertools.chain(*labelled.at(time_s)))
    boxes = boxes_at(present, time_s)
    distance = np.hypot(*((feet(boxes) - place) / sizes(boxes).clip(1)).T)
    track = present[distance.argmin()] if distance.min(initial=np.inf) < _SAME_PLACE else None
    true, unsure = ([one for one in some if one is not track] for some in (labelled.true, labelled.unsure))
    if track and correction.action == "remove":
        # What the teachers see plainly was more likely counted twice than not there.
        unsure += [track] * (track.best_score > _PLAIN_SCORE)
    elif track:
        true.append(replace(track, kind=correction.kind or track.kind))
    elif correction.action == "add" and labelled.true:
        # Nobody saw it, so there is no box to learn, but it must not be learned as road.
        known = np.vstack([one.xyxy for one in labelled.true])
        size = sizes(known[np.hypot(*(feet(known) - place).T).argmin()])
        box = around(place - (0, size[1] / 2), size)
        unsure.append(given_track("vehicle", time_s + np.array([-NEAR_S, NEAR_S]), np.array([box, box])))
    return Labelled(labelled.passage, true, unsure)
