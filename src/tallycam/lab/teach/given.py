"""Reading the labels and corrections that the user gives."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import FileError, TallycamError
from tallycam.lab.labelled_boxes import read_labelled
from tallycam.lab.teach.labels import Labelled
from tallycam.lab.teach.overrides import NEAR_S, Marked, given_track, with_correction, with_marks
from tallycam.lab.teach.passages import Passage, Span
from tallycam.learn.labelled import LabelledPhoto
from tallycam.media.frame import Frame, resized
from tallycam.media.photo import read_photo
from tallycam.media.video import Video
from tallycam.objects.road_users import kind_named
from tallycam.tracking import mot
from tallycam.tracking.track import Track
from tallycam.traffic.corrections import Correction, standing
from tallycam.traffic.scene import MAX_KIND_LENGTH
from tallycam.traffic.study import Study

MAX_PHOTOS = 2000
_SAME_MOMENT = 0.01  # A photo is a frame of the footage if no more of its pixels than this differ,
_DIFFERENT = 24  # by this many grey levels.


@dataclass
class Given:
    marks: list[Marked] = field(default_factory=list)
    photos: list[LabelledPhoto] = field(default_factory=list)
    corrections: list[tuple[int, Correction]] = field(default_factory=list)  # each with its video's number

    @property
    def spans(self) -> list[Span]:
        moments = [Span(video, one.video_s, one.video_s) for video, one in self.corrections]
        return moments + [span for marked in self.marks for span in marked.spans]

    def applied(self, passages: Sequence[Labelled], held: Sequence[Span]) -> tuple[list[Labelled], list[LabelledPhoto]]:
        """The passages as the user would have them, and the photos that are not of `held` moments."""
        found = _moments(self.photos, [one.passage for one in passages])
        result = []
        for one in passages:
            for marked in (*self.marks, *filter(None, found)):
                one = with_marks(one, marked)
            for video, correction in self.corrections:
                one = with_correction(one, video, correction)
            result.append(one)
        shown = (marked and any(span.touches(marked.spans[0]) for span in held) for marked in found)
        return result, [photo for photo, is_held in zip(self.photos, shown, strict=True) if not is_held]


def read_given(videos: Sequence[Video], labels: Sequence[Path], classes: Sequence[str], study: Path | None) -> Given:
    given = Given()
    tracks = [path for path in labels if path.suffix.lower() != ".json"]
    if tracks and len(tracks) != len(videos):
        raise TallycamError(f"MOT labels name no video, so give a file for each of the {len(videos)}, in order.")
    names = [_kind(name) for name in classes]
    given.marks = [_from_mot(path, number, videos[number], names) for number, path in enumerate(tracks)]
    photos = [photo for path in labels if path not in tracks for photo in read_labelled(path)]
    if len(photos) > MAX_PHOTOS:
        raise TallycamError(f"The labels have {len(photos)} photos; teaching takes {MAX_PHOTOS}.")
    given.photos = [replace(one, kind=np.array([_kind(name) for name in one.kind], str)) for one in photos]
    if study:
        given.corrections = _from_study(Study(study), [video.path.name for video in videos])
    return given


def _kind(name: str) -> str:
    if not 0 < len(kind := kind_named(name)) <= MAX_KIND_LENGTH:
        raise TallycamError(f"A class needs a name of 1 to {MAX_KIND_LENGTH} characters, not {name[:60]!r}.")
    return kind


def _from_mot(path: Path, number: int, video: Video, names: Sequence[str]) -> Marked:
    table = mot.read_rows(path, 6, (1, -1))
    table = table[(table[:, 4:6] > 0).all(axis=1)]
    if not len(table) or table[:, 1].min() < 0:
        raise FileError(path, "needs boxes with a track id in the second column")
    frames, classes = (table[:, 0] - min(table[0, 0], 1)).astype(int), table[:, 7].astype(int)
    if names and not (classes.min() >= 1 and classes.max() <= len(names)):
        raise FileError(path, f"has classes from {classes.min()} to {classes.max()}; --classes names 1 to {len(names)}")
    if not names and np.ptp(classes):
        raise FileError(path, "numbers its classes; name them in order, such as --classes car,van,bus")
    # Frames need not be evenly spaced, so only the video can say when each was.
    time_s = np.array([frame.time_s for frame in itertools.islice(video.frames(), frames[-1] + 1)])
    if len(time_s) <= frames[-1]:
        raise FileError(path, f"labels frame {frames[-1] + 1}, but {video.path.name} has only {len(time_s)}")
    xyxy, time_s = mot.boxes_of(table), time_s[frames]
    if (xyxy[:, :2] > video.bounds[2:]).any(axis=1).mean() > 0.02:
        raise FileError(path, f"has boxes outside {video.path.name}; was it labelled at another size?")
    order, ignored = np.lexsort((time_s, table[:, 1])), table[:, 6] == 0
    breaks = (np.diff(table[order, 1]) != 0) | np.diff(ignored[order]) | (np.diff(time_s[order]) > 2 * NEAR_S)
    true, unsure = list[Track](), list[Track]()
    for rows in np.split(order, np.flatnonzero(breaks) + 1):
        kind = names[classes[rows[0]] - 1] if names else "vehicle"
        (unsure if ignored[rows[0]] else true).append(given_track(kind, time_s[rows], xyxy[rows]))
    return Marked(number, np.unique(time_s), true, unsure)


def _from_study(study: Study, names: Sequence[str]) -> list[tuple[int, Correction]]:
    _ = study.request  # It must be a study.
    log = standing(study.corrections)
    added = {one.number: one for one in log if one.action == "add"}
    placed = [replace(added[one.of], action=one.action, kind=one.kind) if one.of in added else one for one in log]
    found = [(names.index(one.video), one) for one in placed if one.video in names]
    if log and not found:
        raise FileError(study.folder, f"has corrections to {log[0].video}, and none to the videos that are taught")
    return found


def _moments(photos: Sequence[LabelledPhoto], passages: Sequence[Passage]) -> list[Marked | None]:
    """For each photo that is a frame of the passages, its boxes there."""
    if not photos:
        return []
    places = [(passage, row) for passage in passages for row in range(len(passage.time_s))]
    known, found = np.array([_glance(passage.frame(row)) for passage, row in places]), list[Marked | None]()
    for photo in photos:
        frame = read_photo(photo.path).frame
        difference = np.abs(known - _glance(frame))
        nearest = int(difference.sum(axis=1).argmin())
        (passage, row), is_frame = places[nearest], (difference[nearest] > _DIFFERENT).mean() <= _SAME_MOMENT
        time_s, xyxy = passage.time_s[row : row + 1], photo.xyxy * passage.width_px / frame.bounds.width
        tracks = [given_track(kind, time_s, box[None]) for kind, box in zip(photo.kind.tolist(), xyxy, strict=True)]
        true, unsure = (list(itertools.compress(tracks, rows)) for rows in (~photo.ignored, photo.ignored))
        found.append(Marked(passage.video, time_s, true, unsure) if is_frame else None)
    return found


def _glance(frame: Frame) -> Floats:
    return resized(frame.grey, 40, 30).ravel().astype(np.int16)
