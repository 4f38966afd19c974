"""Following faces through a photo or video, and keeping the best few views of each."""

import statistics
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from tallycam.boxes import Detections, Faces, Floats, Ints, Pixels, unit
from tallycam.faces.align import square_crops, squares
from tallycam.faces.finder import FaceFinder
from tallycam.faces.view import View, quality_of, views_of
from tallycam.media.frame import Frame, Source
from tallycam.media.photo import Photo
from tallycam.tracking.follow import follow

MAX_VIEWS = 3
_BETTER = 1.08  # A view replaces a kept one only if it is this much better, which spares most of the work.
_THUMBNAIL_PX = 12
# A thumbnail's change, 1 less its correlation with the last, shows a cut or someone else stepping into the track.
# Two people in the same light may differ by only 0.1, so a steady face is allowed less change than a restless one.
_CUT_CHANGE = (0.1, 0.5)
_TIMES_USUAL_CHANGE = 6


@dataclass(eq=False)
class Sighting:
    """One face for as long as it could be followed."""

    spans: list[tuple[float, float]]  # in which every run of the detector found it
    thumbnail: Floats
    usual_change: float = 0.0
    views: list[View] = field(default_factory=list)  # best first
    face_index: int | None = None  # in the crowd, once it has joined one
    liveness_scores: deque[float] = field(default_factory=lambda: deque(maxlen=100))

    @property
    def realness(self) -> float | None:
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

    def continues_as(self, thumbnail: Floats) -> bool:
        """Take in the track's next thumbnail, unless it looks like someone else."""
        change = 1 - float(self.thumbnail @ thumbnail)
        usual = self.usual_change
        if change > min(max(_TIMES_USUAL_CHANGE * usual, _CUT_CHANGE[0]), _CUT_CHANGE[1]):
            return False
        self.thumbnail, self.usual_change = thumbnail, 0.7 * usual + 0.3 * change
        return True

    def wants(self, quality: float) -> bool:
        return len(self.views) < MAX_VIEWS or quality > _BETTER * self.views[-1].quality

    def keep(self, view: View) -> None:
        self.views = sorted([*self.views, view], key=lambda kept: -kept.quality)[:MAX_VIEWS]


@dataclass(frozen=True)
class Still:
    """The frame that shows the most faces, with a box for each of its sightings."""

    pixels: Pixels
    boxes: dict[Sighting, Floats]


class FaceWatch:
    """Iterate over it for one source's sightings, each as it ends; `still` is then set."""

    def __init__(
        self, source: Source, finder: FaceFinder, liveness: Callable[[Pixels, Floats], Floats] | None = None
    ) -> None:
        self.source, self._finder, self._liveness = source, finder, liveness
        self.still = Still(np.zeros((0, 0, 3), np.uint8), {})
        self._open: dict[int, Sighting] = {}
        self._cut_off: list[Sighting] = []
        self._looked_s = 0.0

    def __iter__(self) -> Iterator[Sighting]:
        if isinstance(self.source, Photo):
            return iter(self._in_photo(self.source))
        return self._sightings(self.source)

    def _sightings(self, source: Source) -> Iterator[Sighting]:
        self.still = replace(self.still, boxes={})
        for track in follow(source.frames, self._finder, observer=self._look):
            ended, self._cut_off = [*self._cut_off, self._open.pop(track.id)], []
            yield from (sighting for sighting in ended if sighting.views)

    def _in_photo(self, photo: Photo) -> list[Sighting]:
        """A photo with no clear face may lie on its side with no tag to say so: try it turned."""
        best, best_still = list(self._sightings(photo)), self.still
        if _scores(best).max(initial=0) < self._finder.clear_score:
            for turn in (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180):
                found = list(self._sightings(replace(photo, frame=Frame(cv2.rotate(photo.frame.pixels, turn)))))
                if self._evidence(found) > 1.15 * self._evidence(best):
                    best, best_still = found, self.still
        self.still = best_still
        return best

    def _evidence(self, sightings: list[Sighting]) -> float:
        sure = self._finder.habits.sure_score
        return float((((_scores(sightings) - sure) / (1 - sure)).clip(0) ** 4).sum())

    def _look(self, frame: Frame, found: Detections, ids: Ints) -> None:
        assert isinstance(found, Faces)
        faces = found[ids > 0]
        thumbnails = _thumbnails(frame, faces)
        sightings = [self._continued(*pair, frame.time_s) for pair in zip(ids[ids > 0], thumbnails, strict=True)]
        self._looked_s = frame.time_s
        if self._liveness:
            for sighting, score in zip(sightings, self._liveness(frame.pixels, faces.xyxy).tolist(), strict=True):
                sighting.liveness_scores.extend([] if np.isnan(score) else [score])
        quality = quality_of(faces, frame.pixels)
        rows = np.flatnonzero([sighting.wants(one) for sighting, one in zip(sightings, quality, strict=True)])
        for row, view in zip(rows, views_of(frame, faces[rows], quality[rows], self._finder), strict=True):
            if view.score:
                sightings[row].keep(view)
        boxes = {sighting: box for sighting, box in zip(sightings, faces.xyxy, strict=True) if sighting.views}
        if len(boxes) > len(self.still.boxes):
            self.still = Still(frame.pixels, boxes)

    def _continued(self, track_id: int, thumbnail: Floats, time_s: float) -> Sighting:
        sighting = self._open.get(track_id)
        if sighting is None or not sighting.continues_as(thumbnail):
            if sighting is not None:
                self._cut_off.append(sighting)
            # A restless face is allowed a little more each time, or it would be cut at every look.
            usual = sighting.usual_change + _CUT_CHANGE[0] / _TIMES_USUAL_CHANGE if sighting else 0.0
            sighting = self._open[track_id] = Sighting([(time_s, time_s)], thumbnail, usual)
        else:
            since_s = sighting.spans.pop()[0] if sighting.end_s == self._looked_s else time_s
            sighting.spans.append((since_s, time_s))
        return sighting


def _scores(sightings: list[Sighting]) -> Floats:
    return np.array([sighting.views[0].score for sighting in sightings])


def _thumbnails(frame: Frame, faces: Faces) -> Floats:
    small = square_crops(frame.pixels, squares(faces.xyxy), _THUMBNAIL_PX).reshape(-1, _THUMBNAIL_PX**2, 3)
    return unit((small - small.mean(axis=1, keepdims=True)).reshape(-1, 3 * _THUMBNAIL_PX**2))
