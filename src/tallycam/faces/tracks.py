"""Following faces through a photo or video, and keeping the best few views of each."""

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
# A thumbnail's change, 1 less its correlation with the last, shows a cut or someone else stepping into the track.
# Two people in the same light may differ by only 0.1, so a steady face is allowed less change than a restless one.
_CUT_CHANGE = (0.1, 0.5)
_TIMES_USUAL_CHANGE = 6


@dataclass(eq=False)
class FaceTrack:
    """One face for as long as it could be followed."""

    spans: list[tuple[float, float]]  # in which every run of the detector found it
    thumbnail: Floats
    usual_change: float = 0.0
    views: list[FaceSample] = field(default_factory=list)  # best first
    face_index: int | None = None  # in the crowd, once it has joined one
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
        self.views = sorted([*self.views, view], key=lambda kept: -kept.quality)[:MAX_VIEWS]


@dataclass(frozen=True)
class KeyFrame:
    """The frame that shows the most faces, with a box for each of its sightings."""

    pixels: Pixels
    boxes: dict[FaceTrack, Floats]


class FaceTracker:
    """Iterate over it for one source's sightings, each as it ends; `still` is then set."""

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
            yield from (sighting for sighting in ended if sighting.views)

    def _track_photo(self, photo: Photo) -> list[FaceTrack]:
        """A photo with no clear face may lie on its side with no tag to say so: try it turned."""
        best, best_still = list(self._track_faces(photo)), self.key_frame
        if _scores(best).max(initial=0) < self._detector.clear_score:
            for turn in (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180):
                found = list(self._track_faces(replace(photo, frame=Frame(cv2.rotate(photo.frame.pixels, turn)))))
                if self._upright_score(found) > 1.15 * self._upright_score(best):
                    best, best_still = found, self.key_frame
        self.key_frame = best_still
        return best

    def _upright_score(self, sightings: list[FaceTrack]) -> float:
        sure = self._detector.config.start_score
        return float((((_scores(sightings) - sure) / (1 - sure)).clip(0) ** 4).sum())

    def _observe(self, frame: Frame, found: Detections, ids: Ints) -> None:
        assert isinstance(found, Faces)
        faces = found[ids > 0]
        thumbnails = _thumbnails(frame, faces)
        sightings = [self._extend_track(*pair, frame.time_s) for pair in zip(ids[ids > 0], thumbnails, strict=True)]
        self._last_detection_s = frame.time_s
        if self._liveness:
            for sighting, score in zip(sightings, self._liveness(frame.pixels, faces.xyxy).tolist(), strict=True):
                sighting.liveness_scores.extend([] if np.isnan(score) else [score])
        quality = score_quality(faces, frame.pixels)
        rows = np.flatnonzero([sighting.needs_view(one) for sighting, one in zip(sightings, quality, strict=True)])
        for row, view in zip(rows, extract_views(frame, faces[rows], quality[rows], self._detector), strict=True):
            if view.score:
                sightings[row].add_view(view)
        boxes = {sighting: box for sighting, box in zip(sightings, faces.xyxy, strict=True) if sighting.views}
        if len(boxes) > len(self.key_frame.boxes):
            self.key_frame = KeyFrame(frame.pixels, boxes)

    def _extend_track(self, track_id: int, thumbnail: Floats, time_s: float) -> FaceTrack:
        sighting = self._open.get(track_id)
        if sighting is None or not sighting.accept_thumbnail(thumbnail):
            if sighting is not None:
                self._cut_off.append(sighting)
            # A restless face is allowed a little more each time, or it would be cut at every look.
            usual = sighting.usual_change + _CUT_CHANGE[0] / _TIMES_USUAL_CHANGE if sighting else 0.0
            sighting = self._open[track_id] = FaceTrack([(time_s, time_s)], thumbnail, usual)
        else:
            since_s = sighting.spans.pop()[0] if sighting.end_s == self._last_detection_s else time_s
            sighting.spans.append((since_s, time_s))
        return sighting


def _scores(sightings: list[FaceTrack]) -> Floats:
    return np.array([sighting.views[0].score for sighting in sightings])


def _thumbnails(frame: Frame, faces: Faces) -> Floats:
    small = square_crops(frame.pixels, square_boxes(faces.xyxy), _THUMBNAIL_PX).reshape(-1, _THUMBNAIL_PX**2, 3)
    return normalise((small - small.mean(axis=1, keepdims=True)).reshape(-1, 3 * _THUMBNAIL_PX**2))
