"""Replacing the automatic labels with the user's: MOT and COCO labels, and a study's corrections."""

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
    """Frames in which the user has labelled the whole picture."""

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


def apply_labels(labelled: LabelledClip, user_labels: LabelledFrames) -> LabelledClip:
    """In the frames that the user labelled, their boxes are used.

    In other frames, a matching track takes their class.
    """
    clip = labelled.clip
    times_s = clip.time_s[np.flatnonzero(user_labels.covers(clip.time_s))]
    if user_labels.video != clip.video or not len(times_s):
        return labelled
    user_tracks, user_ignored = (_sample_tracks(group, times_s) for group in (user_labels.tracks, user_labels.ignored))
    # Labellers often leave out pedestrians and distant vehicles, which must not become background.
    has_unmotorised = any(track.class_name in UNMOTORISED for track in user_labels.tracks)
    sizes_px = np.sqrt(np.concatenate([areas(track.xyxy) for track in user_labels.tracks] or [np.zeros(1)]))
    min_size_px = min(1.2 * sizes_px.min(), 0.7 * np.median(sizes_px))
    tracks, ignored = list[Track](), user_ignored
    for track, is_label in (
        *zip(labelled.tracks, itertools.repeat(True)),
        *zip(labelled.ignored, itertools.repeat(False)),
    ):
        shared_s = times_s[(track.start_s <= times_s) & (times_s <= track.end_s)]
        overlaps = [_mean_iou(track, other, shared_s) for other in user_tracks]
        if max(overlaps, default=0) > _SAME_IOU:
            row = int(np.argmax(overlaps))
            # A label without a class keeps the teachers' class.
            class_name = vote_class([(user_tracks[row].class_name, 2), (track.class_name, 1)])
            user_tracks[row] = replace(user_tracks[row], class_name=class_name)
            tracks += _unlabelled_parts(replace(track, class_name=class_name), user_labels)
        elif not len(shared_s) or (track.class_name in UNMOTORISED and not has_unmotorised):
            (tracks if is_label else ignored).append(track)
        elif np.median(np.sqrt(areas(track.box_at(shared_s)))) < min_size_px:
            ignored.append(track)
        else:
            ignored += _unlabelled_parts(track, user_labels)
    return LabelledClip(clip, user_tracks + tracks, ignored)


def _sample_tracks(tracks: Sequence[Track], times_s: Floats) -> list[Track]:
    """Each track at those of the times that it covers."""
    sampled = ((track, times_s[(track.start_s - 1e-3 < times_s) & (times_s < track.end_s + 1e-3)]) for track in tracks)
    return [
        make_label_track(track.class_name, time_s, track.box_at(time_s)) for track, time_s in sampled if len(time_s)
    ]


def make_label_track(class_name: str, time_s: Floats, xyxy: Floats) -> Track:
    return Track(0, class_name, time_s, xyxy, np.ones(len(time_s)), np.zeros(len(time_s), bool))


def _mean_iou(track: Track, other: Track, times_s: Floats) -> float:
    both_s = times_s[(other.start_s <= times_s) & (times_s <= other.end_s)]
    return float(iou(track.box_at(both_s), other.box_at(both_s)).trace()) / len(times_s) if len(both_s) else 0.0


def _unlabelled_parts(track: Track, user_labels: LabelledFrames) -> list[Track]:
    edges = np.flatnonzero(np.diff(user_labels.covers(track.time_s), prepend=True, append=True))
    return [track[start:stop] for start, stop in edges.reshape(-1, 2).tolist()]


def apply_correction(labelled: LabelledClip, video: int, correction: Correction) -> LabelledClip:
    """A correction has a position and a time, but no box. It applies to the track whose bottom centre is nearest."""
    span, time_s, position = labelled.clip.span, correction.video_s, np.array([correction.x, correction.y])
    if span.video != video or not span.start_s <= time_s <= span.end_s:
        return labelled
    visible = list(itertools.chain(*labelled.at(time_s)))
    boxes = boxes_at(visible, time_s)
    distance = np.hypot(*((bottom_centres(boxes) - position) / sizes(boxes).clip(1)).T)
    track = visible[distance.argmin()] if distance.min(initial=np.inf) < _MAX_CORRECTION_DISTANCE else None
    tracks, ignored = (
        [other for other in group if other is not track] for group in (labelled.tracks, labelled.ignored)
    )
    if track and correction.action == "remove":
        # A confident track was more likely counted twice than falsely detected.
        ignored += [track] * (track.best_score > _CONFIDENT_SCORE)
    elif track:
        tracks.append(replace(track, class_name=correction.kind or track.class_name))
    elif correction.action == "add" and labelled.tracks:
        # No teacher detected it, so there is no box to learn. The area must not be learned as background.
        label_boxes = np.vstack([track.xyxy for track in labelled.tracks])
        size = sizes(label_boxes[np.hypot(*(bottom_centres(label_boxes) - position).T).argmin()])
        box = to_xyxy(position - (0, size[1] / 2), size)
        ignored.append(
            make_label_track(
                "vehicle", time_s + np.array([-MAX_LABEL_DISTANCE_S, MAX_LABEL_DISTANCE_S]), np.array([box, box])
            )
        )
    return LabelledClip(labelled.clip, tracks, ignored)
