"""Tracking faces through a photo or video, and keeping the best few views of each."""

import statistics
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from tallycam.boxes import Detections, Faces, Floats, Ints, Pixels, normalise
from tallycam.faces.align import square_boxes, square_crops
from tallycam.faces.detector import FaceDetector
from tallycam.faces.view import FaceSample, extract_views, score_quality
from tallycam.media.frame import Frame, MediaSource
from tallycam.media.photo import Photo
from tallycam.tracking.follow import follow

MAX_VIEWS = 3
_MIN_QUALITY_GAIN = 1.08  # A view replaces a kept one only if it is this much better, which spares most of the work.
_THUMBNAIL_PX = 12
# A thumbnail's change is 1 minus its correlation with the last. A large one shows a cut, or someone else entering the
# track. Two people in the same light may differ by only 0.1, so a still face is allowed less change than a moving one.
_CUT_CHANGE = (0.1, 0.5)
_TIMES_USUAL_CHANGE = 6


@dataclass(eq=False)
class FaceTrack:
    """One face for as long as it could be tracked."""

    spans: list[tuple[float, float]]  # The times during which every run of the detector found it.
    thumbnail: Floats
    usual_change: float = 0.0
    views: list[FaceSample] = field(default_factory=list)  # best first
    face_index: int | None = None  # Its cluster in `FaceClusters`, once it has been added.
    liveness_scores: deque[float] = field(default_factory=lambda: deque(maxlen=100))

    @property
    def liveness_score(self) -> float | None:
        return statistics.median(self.liveness_scores) if self.liveness_scores else None

    @property
    def start_s(self) -> float:
        return self.spans[0][0]

    @property
    def end_s(self) -> float:
        return self.spans[-1][1]

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    def accept_thumbnail(self, thumbnail: Floats) -> bool:
        """Take in the track's next thumbnail, unless it looks like someone else."""
        change = 1 - float(self.thumbnail @ thumbnail)
        usual = self.usual_change
        if change > min(max(_TIMES_USUAL_CHANGE * usual, _CUT_CHANGE[0]), _CUT_CHANGE[1]):
            return False
        self.thumbnail, self.usual_change = thumbnail, 0.7 * usual + 0.3 * change
        return True

    def needs_view(self, quality: float) -> bool:
        return len(self.views) < MAX_VIEWS or quality > _MIN_QUALITY_GAIN * self.views[-1].quality

    def add_view(self, view: FaceSample) -> None:
        self.views = sorted([*self.views, view], key=lambda candidate: -candidate.quality)[:MAX_VIEWS]


@dataclass(frozen=True)
class KeyFrame:
    """The frame that shows the most faces, with a box for each of its tracks."""

    pixels: Pixels
    boxes: dict[FaceTrack, Floats]


class FaceTracker:
    """Iterate over it for one source's face tracks, each as it ends. `key_frame` is set afterwards."""

    def __init__(
        self, source: MediaSource, detector: FaceDetector, liveness: Callable[[Pixels, Floats], Floats] | None = None
    ) -> None:
        self.source, self._detector, self._liveness = source, detector, liveness
        self.key_frame = KeyFrame(np.zeros((0, 0, 3), np.uint8), {})
        self._open: dict[int, FaceTrack] = {}
        self._cut_off: list[FaceTrack] = []
        self._last_detection_s = 0.0

    def __iter__(self) -> Iterator[FaceTrack]:
        if isinstance(self.source, Photo):
            return iter(self._track_photo(self.source))
        return self._track_faces(self.source)

    def _track_faces(self, source: MediaSource) -> Iterator[FaceTrack]:
        self.key_frame = replace(self.key_frame, boxes={})
        for track in follow(source.frames, self._detector, observer=self._observe):
            ended, self._cut_off = [*self._cut_off, self._open.pop(track.id)], []
            yield from (face_track for face_track in ended if face_track.views)

    def _track_photo(self, photo: Photo) -> list[FaceTrack]:
        """A photo with no clear face may be sideways without an orientation tag, so try it rotated too."""
        best, best_key_frame = list(self._track_faces(photo)), self.key_frame
        if _scores(best).max(initial=0) < self._detector.clear_score:
            for rotation in (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180):
                rotated_photo = replace(photo, frame=Frame(cv2.rotate(photo.frame.pixels, rotation)))
                rotated_tracks = list(self._track_faces(rotated_photo))
                if self._upright_score(rotated_tracks) > 1.15 * self._upright_score(best):
                    best, best_key_frame = rotated_tracks, self.key_frame
        self.key_frame = best_key_frame
        return best

    def _upright_score(self, face_tracks: list[FaceTrack]) -> float:
        start_score = self._detector.config.start_score
        return float((((_scores(face_tracks) - start_score) / (1 - start_score)).clip(0) ** 4).sum())

    def _observe(self, frame: Frame, detections: Detections, ids: Ints) -> None:
        assert isinstance(detections, Faces)
        faces = detections[ids > 0]
        thumbnails = _thumbnails(frame, faces)
        face_tracks = [self._extend_track(*pair, frame.time_s) for pair in zip(ids[ids > 0], thumbnails, strict=True)]
        self._last_detection_s = frame.time_s
        if self._liveness:
            for face_track, score in zip(face_tracks, self._liveness(frame.pixels, faces.xyxy).tolist(), strict=True):
                face_track.liveness_scores.extend([] if np.isnan(score) else [score])
        quality = score_quality(faces, frame.pixels)
        rows = np.flatnonzero(
            [face_track.needs_view(face_quality) for face_track, face_quality in zip(face_tracks, quality, strict=True)]
        )
        for row, view in zip(rows, extract_views(frame, faces[rows], quality[rows], self._detector), strict=True):
            if view.score:
                face_tracks[row].add_view(view)
        boxes = {face_track: box for face_track, box in zip(face_tracks, faces.xyxy, strict=True) if face_track.views}
        if len(boxes) > len(self.key_frame.boxes):
            self.key_frame = KeyFrame(frame.pixels, boxes)

    def _extend_track(self, track_id: int, thumbnail: Floats, time_s: float) -> FaceTrack:
        face_track = self._open.get(track_id)
        if face_track is None or not face_track.accept_thumbnail(thumbnail):
            if face_track is not None:
                self._cut_off.append(face_track)
            # The allowed change grows after each split, or a moving face would be split at every detection.
            usual = face_track.usual_change + _CUT_CHANGE[0] / _TIMES_USUAL_CHANGE if face_track else 0.0
            face_track = self._open[track_id] = FaceTrack([(time_s, time_s)], thumbnail, usual)
        else:
            since_s = face_track.spans.pop()[0] if face_track.end_s == self._last_detection_s else time_s
            face_track.spans.append((since_s, time_s))
        return face_track


def _scores(face_tracks: list[FaceTrack]) -> Floats:
    return np.array([face_track.views[0].score for face_track in face_tracks])


def _thumbnails(frame: Frame, faces: Faces) -> Floats:
    small = square_crops(frame.pixels, square_boxes(faces.xyxy), _THUMBNAIL_PX).reshape(-1, _THUMBNAIL_PX**2, 3)
    return normalise((small - small.mean(axis=1, keepdims=True)).reshape(-1, 3 * _THUMBNAIL_PX**2))
