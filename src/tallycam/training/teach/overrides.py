"""The user's word, which goes before the teachers': MOT and COCO labels, and a study's corrections."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tallycam.boxes import Floats, areas, bottom_centres, iou, sizes, to_xyxy
from tallycam.tracking.track import Track, vote_class
from tallycam.traffic.scene.scene import UNMOTORISED
from tallycam.traffic.study.correction_log import Correction
from tallycam.training.teach.clips import VideoSpan
from tallycam.training.teach.pseudo_labels import LabelledClip, boxes_at

MAX_LABEL_DISTANCE_S = 0.5  # Frames between two labelled ones count as labelled if those are this near.
_SAME_IOU = 0.35
_MAX_CORRECTION_DISTANCE = 0.6  # in box sizes
_CONFIDENT_SCORE = 0.6


@dataclass(frozen=True)
class LabelledFrames:
    """Moments at which the user has labelled the whole picture."""

    video: int
    time_s: Floats
    tracks: list[Track]
    ignored: list[Track] = field(default_factory=list)

    def covers(self, time_s: Floats) -> Floats:
        after = self.time_s.searchsorted(time_s - 1e-6).clip(max=len(self.time_s) - 1)
        gap_s = self.time_s[after] - self.time_s[(after - 1).clip(0)]
        between = (self.time_s[0] < time_s) & (time_s < self.time_s[-1]) & (gap_s <= 2 * MAX_LABEL_DISTANCE_S)
        covered: Floats = between | (np.abs(self.time_s[after] - time_s) < 1e-3)
        return covered

    @property
    def spans(self) -> list[VideoSpan]:
        runs = np.split(self.time_s, np.flatnonzero(np.diff(self.time_s) > 2 * MAX_LABEL_DISTANCE_S) + 1)
        return [VideoSpan(self.video, run[0], run[-1]) for run in runs]


def apply_labels(labelled: LabelledClip, marked: LabelledFrames) -> LabelledClip:
    """Where the user has labelled, their boxes stand. Before and after, a track that they boxed keeps their class."""
    passage = labelled.clip
    times_s = passage.time_s[np.flatnonzero(marked.covers(passage.time_s))]
    if marked.video != passage.video or not len(times_s):
        return labelled
    own, own_unsure = (_sample_tracks(some, times_s) for some in (marked.tracks, marked.ignored))
    # Labellers often leave out walkers and distant vehicles. That does not make them background.
    walkers_too = any(track.class_name in UNMOTORISED for track in marked.tracks)
    sizes_px = np.sqrt(np.concatenate([areas(track.xyxy) for track in marked.tracks] or [np.zeros(1)]))
    least_px = min(1.2 * sizes_px.min(), 0.7 * np.median(sizes_px))
    true, unsure = list[Track](), own_unsure
    for track, is_true in (
        *zip(labelled.tracks, itertools.repeat(True)),
        *zip(labelled.ignored, itertools.repeat(False)),
    ):
        shared_s = times_s[(track.start_s <= times_s) & (times_s <= track.end_s)]
        overlaps = [_mean_iou(track, one, shared_s) for one in own]
        if max(overlaps, default=0) > _SAME_IOU:
            row = int(np.argmax(overlaps))
            kind = vote_class(
                [(own[row].class_name, 2), (track.class_name, 1)]
            )  # Labels without classes keep the teachers'.
            own[row] = replace(own[row], class_name=kind)
            true += _unlabelled_parts(replace(track, class_name=kind), marked)
        elif not len(shared_s) or (track.class_name in UNMOTORISED and not walkers_too):
            (true if is_true else unsure).append(track)
        elif np.median(np.sqrt(areas(track.box_at(shared_s)))) < least_px:
            unsure.append(track)
        else:
            unsure += _unlabelled_parts(track, marked)
    return LabelledClip(passage, own + true, unsure)


def _sample_tracks(tracks: Sequence[Track], times_s: Floats) -> list[Track]:
    """The tracks at those of the times that they reach."""
    reached = ((track, times_s[(track.start_s - 1e-3 < times_s) & (times_s < track.end_s + 1e-3)]) for track in tracks)
    return [
        make_label_track(track.class_name, time_s, track.box_at(time_s)) for track, time_s in reached if len(time_s)
    ]


def make_label_track(kind: str, time_s: Floats, xyxy: Floats) -> Track:
    return Track(0, kind, time_s, xyxy, np.ones(len(time_s)), np.zeros(len(time_s), bool))


def _mean_iou(track: Track, other: Track, times_s: Floats) -> float:
    both_s = times_s[(other.start_s <= times_s) & (times_s <= other.end_s)]
    return float(iou(track.box_at(both_s), other.box_at(both_s)).trace()) / len(times_s) if len(both_s) else 0.0


def _unlabelled_parts(track: Track, marked: LabelledFrames) -> list[Track]:
    edges = np.flatnonzero(np.diff(marked.covers(track.time_s), prepend=True, append=True))
    return [track[start:stop] for start, stop in edges.reshape(-1, 2).tolist()]


def apply_correction(labelled: LabelledClip, video: int, correction: Correction) -> LabelledClip:
    """A correction gives a place and a moment, and no box. It is about the track whose feet were there then."""
    span, time_s, place = labelled.clip.span, correction.video_s, np.array([correction.x, correction.y])
    if span.video != video or not span.start_s <= time_s <= span.end_s:
        return labelled
    present = list(itertools.chain(*labelled.at(time_s)))
    boxes = boxes_at(present, time_s)
    distance = np.hypot(*((bottom_centres(boxes) - place) / sizes(boxes).clip(1)).T)
    track = present[distance.argmin()] if distance.min(initial=np.inf) < _MAX_CORRECTION_DISTANCE else None
    true, unsure = ([one for one in some if one is not track] for some in (labelled.tracks, labelled.ignored))
    if track and correction.action == "remove":
        # What the teachers see plainly was more likely counted twice than not there.
        unsure += [track] * (track.best_score > _CONFIDENT_SCORE)
    elif track:
        true.append(replace(track, class_name=correction.kind or track.class_name))
    elif correction.action == "add" and labelled.tracks:
        # Nobody saw it, so there is no box to learn, but it must not be learned as road.
        known = np.vstack([track.xyxy for track in labelled.tracks])
        size = sizes(known[np.hypot(*(bottom_centres(known) - place).T).argmin()])
        box = to_xyxy(place - (0, size[1] / 2), size)
        unsure.append(
            make_label_track(
                "vehicle", time_s + np.array([-MAX_LABEL_DISTANCE_S, MAX_LABEL_DISTANCE_S]), np.array([box, box])
            )
        )
    return LabelledClip(labelled.clip, true, unsure)
