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
_MAX_CHANGED_SHARE = 0.01  # A photo is a frame of the footage if no more of its pixels than this differ,
_CHANGED_GREY_LEVELS = 24  # by this many grey levels.


@dataclass
class UserAnnotations:
    labelled_frames: list[LabelledFrames] = field(default_factory=list)
    photos: list[LabelledPhoto] = field(default_factory=list)
    corrections: list[tuple[int, Correction]] = field(default_factory=list)  # each with its video's number

    @property
    def spans(self) -> list[VideoSpan]:
        moments = [VideoSpan(video, correction.video_s, correction.video_s) for video, correction in self.corrections]
        return moments + [span for marked in self.labelled_frames for span in marked.spans]

    def apply(
        self, passages: Sequence[LabelledClip], held: Sequence[VideoSpan]
    ) -> tuple[list[LabelledClip], list[LabelledPhoto]]:
        """The passages as the user would have them, and the photos that are not of `held` moments."""
        found = _match_photos_to_frames(self.photos, [passage.clip for passage in passages])
        result = []
        for clip in passages:
            for marked in (*self.labelled_frames, *filter(None, found)):
                clip = apply_labels(clip, marked)
            for video, correction in self.corrections:
                clip = apply_correction(clip, video, correction)
            result.append(clip)
        shown = (marked and any(span.overlaps(marked.spans[0]) for span in held) for marked in found)
        return result, [photo for photo, is_held in zip(self.photos, shown, strict=True) if not is_held]


def read_annotations(
    videos: Sequence[Video], labels: Sequence[Path], classes: Sequence[str], study: Path | None
) -> UserAnnotations:
    given = UserAnnotations()
    tracks = [path for path in labels if path.suffix.lower() != ".json"]
    if tracks and len(tracks) != len(videos):
        raise TallycamError(f"MOT labels name no video, so give a file for each of the {len(videos)}, in order.")
    names = [_check_class_name(name) for name in classes]
    given.labelled_frames = [_read_mot(path, number, videos[number], names) for number, path in enumerate(tracks)]
    photos = [photo for path in labels if path not in tracks for photo in read_labelled_photos(path)]
    if len(photos) > MAX_PHOTOS:
        raise TallycamError(f"The labels have {len(photos)} photos; teaching takes {MAX_PHOTOS}.")
    given.photos = [
        replace(photo, class_name=np.array([_check_class_name(name) for name in photo.class_name], str))
        for photo in photos
    ]
    if study:
        given.corrections = _read_corrections(Study(study), [video.path.name for video in videos])
    return given


def _check_class_name(name: str) -> str:
    if not 0 < len(kind := canonical_class_name(name)) <= MAX_CLASS_NAME_LENGTH:
        raise TallycamError(f"A class needs a name of 1 to {MAX_CLASS_NAME_LENGTH} characters, not {name[:60]!r}.")
    return kind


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
    true, unsure = list[Track](), list[Track]()
    for rows in np.split(order, np.flatnonzero(breaks) + 1):
        kind = names[classes[rows[0]] - 1] if names else "vehicle"
        (unsure if ignored[rows[0]] else true).append(make_label_track(kind, time_s[rows], xyxy[rows]))
    return LabelledFrames(number, np.unique(time_s), true, unsure)


def _read_corrections(study: Study, names: Sequence[str]) -> list[tuple[int, Correction]]:
    _ = study.request  # It must be a study.
    log = active_corrections(study.corrections)
    added = {correction.number: correction for correction in log if correction.action == "add"}
    placed = [
        replace(added[correction.of], action=correction.action, kind=correction.kind)
        if correction.of in added
        else correction
        for correction in log
    ]
    found = [(names.index(correction.video), correction) for correction in placed if correction.video in names]
    if log and not found:
        raise FileError(study.folder, f"has corrections to {log[0].video}, and none to the videos that are taught")
    return found


def _match_photos_to_frames(
    photos: Sequence[LabelledPhoto], passages: Sequence[TrainingClip]
) -> list[LabelledFrames | None]:
    """For each photo that is a frame of the passages, its boxes there."""
    if not photos:
        return []
    places = [(passage, row) for passage in passages for row in range(len(passage.time_s))]
    known, found = np.array([_thumbnail(passage.frame(row)) for passage, row in places]), list[LabelledFrames | None]()
    for photo in photos:
        frame = read_photo(photo.path).frame
        difference = np.abs(known - _thumbnail(frame))
        nearest = int(difference.sum(axis=1).argmin())
        (passage, row), is_frame = (
            places[nearest],
            (difference[nearest] > _CHANGED_GREY_LEVELS).mean() <= _MAX_CHANGED_SHARE,
        )
        time_s, xyxy = passage.time_s[row : row + 1], photo.xyxy * passage.width_px / frame.bounds.width
        tracks = [
            make_label_track(kind, time_s, box[None]) for kind, box in zip(photo.class_name.tolist(), xyxy, strict=True)
        ]
        true, unsure = (list(itertools.compress(tracks, rows)) for rows in (~photo.ignored, photo.ignored))
        found.append(LabelledFrames(passage.video, time_s, true, unsure) if is_frame else None)
    return found


def _thumbnail(frame: Frame) -> Floats:
    return resize(frame.grey, 40, 30).ravel().astype(np.int16)
