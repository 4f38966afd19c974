"""Reading the labels and corrections that the user gives."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import FileError, TallycamError
from tallycam.evaluation.labels.boxes import read_labelled_photos
from tallycam.learn.labelled_photo import LabelledPhoto
from tallycam.media.frame import Frame, resize
from tallycam.media.photo import read_photo
from tallycam.media.video import Video
from tallycam.messages import Hint, Message
from tallycam.objects.road_users import canonical_class_name
from tallycam.tracking import mot
from tallycam.tracking.track import Track
from tallycam.traffic.scene.scene import MAX_CLASS_NAME_LENGTH
from tallycam.traffic.study.correction_log import Correction, active_corrections
from tallycam.traffic.study.folder import Study
from tallycam.training.teach.clips import TrainingClip, VideoSpan
from tallycam.training.teach.overrides import (
    MAX_LABEL_DISTANCE_S,
    LabelledFrames,
    apply_correction,
    apply_labels,
    make_label_track,
)
from tallycam.training.teach.pseudo_labels import LabelledClip

MAX_PHOTOS = 2000
# A photo is a frame of the footage if at most this share of its pixels differ by more than so many grey levels.
_MAX_CHANGED_SHARE, _CHANGED_GREY_LEVELS = 0.01, 24


@dataclass
class UserAnnotations:
    labelled_frames: list[LabelledFrames] = field(default_factory=list)
    photos: list[LabelledPhoto] = field(default_factory=list)
    corrections: list[tuple[int, Correction]] = field(default_factory=list)  # each with its video's number

    @property
    def spans(self) -> list[VideoSpan]:
        moments = [VideoSpan(video, correction.video_s, correction.video_s) for video, correction in self.corrections]
        return moments + [span for frame_labels in self.labelled_frames for span in frame_labels.spans]

    def apply(
        self, clips: Sequence[LabelledClip], validation_spans: Sequence[VideoSpan]
    ) -> tuple[list[LabelledClip], list[LabelledPhoto]]:
        """The clips with the user's labels and corrections, and the photos that show no validation frame."""
        photo_labels = _match_photos_to_frames(self.photos, [clip.clip for clip in clips])
        result = []
        for labelled_clip in clips:
            for frame_labels in (*self.labelled_frames, *filter(None, photo_labels)):
                labelled_clip = apply_labels(labelled_clip, frame_labels)
            for video, correction in self.corrections:
                labelled_clip = apply_correction(labelled_clip, video, correction)
            result.append(labelled_clip)
        in_validation = (
            frame_labels and any(span.overlaps(frame_labels.spans[0]) for span in validation_spans)
            for frame_labels in photo_labels
        )
        return result, [
            photo for photo, is_validation in zip(self.photos, in_validation, strict=True) if not is_validation
        ]


def read_annotations(
    videos: Sequence[Video], labels: Sequence[Path], classes: Sequence[str], study: Path | None
) -> UserAnnotations:
    annotations = UserAnnotations()
    mot_files = [path for path in labels if path.suffix.lower() != ".json"]
    if mot_files and len(mot_files) != len(videos):
        raise TallycamError(f"MOT labels name no video, so give a file for each of the {len(videos)}, in order.")
    names = [_check_class_name(name) for name in classes]
    annotations.labelled_frames = [
        _read_mot(path, number, videos[number], names) for number, path in enumerate(mot_files)
    ]
    photos = [photo for path in labels if path not in mot_files for photo in read_labelled_photos(path)]
    if len(photos) > MAX_PHOTOS:
        raise TallycamError(f"The labels have {len(photos)} photos; teaching takes {MAX_PHOTOS}.")
    annotations.photos = [
        replace(photo, class_name=np.array([_check_class_name(name) for name in photo.class_name], str))
        for photo in photos
    ]
    if study:
        annotations.corrections = _read_corrections(Study(study), [video.path.name for video in videos])
    return annotations


def _check_class_name(name: str) -> str:
    if not 0 < len(class_name := canonical_class_name(name)) <= MAX_CLASS_NAME_LENGTH:
        raise TallycamError(f"A class needs a name of 1 to {MAX_CLASS_NAME_LENGTH} characters, not {name[:60]!r}.")
    return class_name


def _read_mot(path: Path, number: int, video: Video, names: Sequence[str]) -> LabelledFrames:
    table = mot.read_rows(path, 6, (1, -1))
    table = table[(table[:, 4:6] > 0).all(axis=1)]
    if not len(table) or table[:, 1].min() < 0:
        raise FileError(path, "needs boxes with a track id in the second column")
    frames, classes = (table[:, 0] - min(table[0, 0], 1)).astype(int), table[:, 7].astype(int)
    if names and not (classes.min() >= 1 and classes.max() <= len(names)):
        raise FileError(
            path,
            (f"has classes from {classes.min()} to {classes.max()}, but the list of classes names 1 to {len(names)}"),
        )
    if not names and np.ptp(classes):
        raise FileError(
            path,
            Message(
                "numbers its classes",
                Hint(
                    cli="Name them in order, such as --classes car,van,bus",
                    python="Name them in order in `classes`, such as car, van and bus",
                ),
            ),
        )
    # Frames need not be evenly spaced, so only the video can say when each was.
    time_s = np.array([frame.time_s for frame in itertools.islice(video.frames(), frames[-1] + 1)])
    if len(time_s) <= frames[-1]:
        raise FileError(path, f"labels frame {frames[-1] + 1}, but {video.path.name} has only {len(time_s)}")
    xyxy, time_s = mot.rows_to_xyxy(table), time_s[frames]
    if (xyxy[:, :2] > video.bounds[2:]).any(axis=1).mean() > 0.02:
        raise FileError(path, f"has boxes outside {video.path.name}; was it labelled at another size?")
    order, ignored = np.lexsort((time_s, table[:, 1])), table[:, 6] == 0
    breaks = (
        (np.diff(table[order, 1]) != 0) | np.diff(ignored[order]) | (np.diff(time_s[order]) > 2 * MAX_LABEL_DISTANCE_S)
    )
    label_tracks, ignored_tracks = list[Track](), list[Track]()
    for rows in np.split(order, np.flatnonzero(breaks) + 1):
        class_name = names[classes[rows[0]] - 1] if names else "vehicle"
        (ignored_tracks if ignored[rows[0]] else label_tracks).append(
            make_label_track(class_name, time_s[rows], xyxy[rows])
        )
    return LabelledFrames(number, np.unique(time_s), label_tracks, ignored_tracks)


def _read_corrections(study: Study, names: Sequence[str]) -> list[tuple[int, Correction]]:
    _ = study.request  # This raises an error if the folder is not a study.
    log = active_corrections(study.corrections)
    added = {correction.number: correction for correction in log if correction.action == "add"}
    located = [
        replace(added[correction.of], action=correction.action, kind=correction.kind)
        if correction.of in added
        else correction
        for correction in log
    ]
    corrections = [(names.index(correction.video), correction) for correction in located if correction.video in names]
    if log and not corrections:
        raise FileError(study.folder, f"has corrections to {log[0].video}, and none to the videos that are taught")
    return corrections


def _match_photos_to_frames(
    photos: Sequence[LabelledPhoto], clips: Sequence[TrainingClip]
) -> list[LabelledFrames | None]:
    """For each photo, its boxes as labels of the frame that it shows, or None if it shows none."""
    if not photos:
        return []
    positions = [(clip, row) for clip in clips for row in range(len(clip.time_s))]
    thumbnails, matches = (
        np.array([_thumbnail(clip.frame(row)) for clip, row in positions]),
        list[LabelledFrames | None](),
    )
    for photo in photos:
        frame = read_photo(photo.path).frame
        difference = np.abs(thumbnails - _thumbnail(frame))
        nearest = int(difference.sum(axis=1).argmin())
        (clip, row), is_frame = (
            positions[nearest],
            (difference[nearest] > _CHANGED_GREY_LEVELS).mean() <= _MAX_CHANGED_SHARE,
        )
        time_s, xyxy = clip.time_s[row : row + 1], photo.xyxy * clip.width_px / frame.bounds.width
        tracks = [
            make_label_track(class_name, time_s, box[None])
            for class_name, box in zip(photo.class_name.tolist(), xyxy, strict=True)
        ]
        label_tracks, ignored_tracks = (
            list(itertools.compress(tracks, rows)) for rows in (~photo.ignored, photo.ignored)
        )
        matches.append(LabelledFrames(clip.video, time_s, label_tracks, ignored_tracks) if is_frame else None)
    return matches


def _thumbnail(frame: Frame) -> Floats:
    return resize(frame.grey, 40, 30).ravel().astype(np.int16)
