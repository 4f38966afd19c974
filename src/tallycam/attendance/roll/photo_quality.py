"""Measuring whether a photo or a video is good enough to show that someone is not in it.

`benchmarks/absence.py` sets the limits here, and says what they cost.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from tallycam.attendance.marks.absence import AbsenceDoubt, PhotoEvidence, PhotoQuality, PhotoSide, combine_photos
from tallycam.boxes import Floats, sizes
from tallycam.faces.face_clusters import FaceCluster
from tallycam.faces.tracks import KeyFrame
from tallycam.faces.view import estimate_yaw

_MIN_HEIGHT_PX = 22
_MIN_SHARPNESS = 0.15  # sharpness
_MIN_DETECTOR_SCORE = 0.75  # the detector's score
_MAX_YAW = 0.45
_MAX_COLOUR_CHANGE = 0.4  # how far the colour of the lower face is from that of the upper
# Light is judged by the whole picture's highlights, so that dark skin does not count as a dark room.
_MIN_BRIGHTNESS = 90
_GLARE, _GLARE_SHARE, _SILHOUETTE = 240, 0.2, 110
_EDGE_MARGIN = 0.15  # of a face's width
_FACES_AT_EDGE = (1, 2, 1, 2)  # left, top, right, bottom. One tall person does not mean that a row is cut off.
# Where so many of the faces have a defect, others have it so badly that they were not found at all.
_MAX_DEFECT_SHARE = {AbsenceDoubt.SMALL: 0.15, AbsenceDoubt.BLURRED: 0.2, AbsenceDoubt.COVERED: 0.1}
_UNCLEAR_PER_RECOGNISED = 0.075  # Each unclear face that is let pass may cost one false absence.
_NARROW_MARGIN, _MIN_MATCHES = 1.5, 5  # Where most matches barely pass, other people have barely failed.
_FACE_CENTRE, _THUMBNAIL_PX = np.s_[48:120, 44:116], 24  # of an aligned crop: from the brows to the lips


@dataclass(frozen=True)
class Framing:
    """Measures of the whole picture, taken early because its pixels are not kept."""

    brightness: int
    has_glare: bool
    crowded_sides: tuple[PhotoSide, ...]

    @classmethod
    def measure(cls, key_frame: KeyFrame, *, is_photo: bool) -> Self:
        """A video may pan, so faces at its edges are ignored."""
        if not key_frame.boxes:
            return cls(0, False, ())
        step = max(1, max(key_frame.pixels.shape) // 160)
        light = key_frame.pixels[::step, ::step].max(axis=2)
        boxes = np.array(list(key_frame.boxes.values()))
        margins = np.hstack([boxes[:, :2], np.array(key_frame.pixels.shape[1::-1]) - boxes[:, 2:]])
        at_edge = ((margins < _EDGE_MARGIN * sizes(boxes)[:, :1]).sum(axis=0) >= _FACES_AT_EDGE) & is_photo
        sides = (PhotoSide.LEFT, PhotoSide.TOP, PhotoSide.RIGHT, PhotoSide.BOTTOM)
        return cls(
            int(np.percentile(light, 98)),
            bool((light >= _GLARE).mean() > _GLARE_SHARE),
            tuple(side for side, crowded in zip(sides, at_edge, strict=True) if crowded),
        )


def assess_photos(
    faces: Sequence[FaceCluster], framings: Sequence[Framing], confident: Mapping[int, tuple[int, float]]
) -> PhotoEvidence:
    """Assess all media of a roll call. `confident` gives each matched face's person and margin over the threshold."""
    measures, photos = _FaceMeasures(faces), []
    for source, framing in enumerate(framings):
        if rows := [row for row, face in enumerate(faces) if face.spans.get(source)]:
            unclear = [faces[row].spans[source] for row in rows if row not in confident and measures.is_unclear[row]]
            margins = [confident[row][1] for row in rows if row in confident]
            quality = _summarise_quality(measures, rows, framing, _count_simultaneous(unclear), margins)
            photos.append(PhotoEvidence(quality, {confident[row][0] for row in rows if row in confident}))
    return combine_photos(photos)


class _FaceMeasures:
    """Size, sharpness and defects, measured on each face's best view."""

    def __init__(self, faces: Sequence[FaceCluster]) -> None:
        views = [face.views[0] for face in faces]
        side = (_THUMBNAIL_PX, _THUMBNAIL_PX)
        thumbnails = np.array(
            [cv2.resize(view.crop[_FACE_CENTRE], side, interpolation=cv2.INTER_AREA) for view in views], float
        )
        self.height_px = np.array([view.height_px for view in views])
        self.top_px = np.array([view.xyxy[1] for view in views])
        self.sharpness = _sharpness(thumbnails.mean(axis=3))
        self.highlights = np.percentile(thumbnails.max(axis=3), 99, axis=(1, 2))
        is_small = self.height_px < _MIN_HEIGHT_PX
        self.defects = {
            AbsenceDoubt.SMALL: is_small,
            AbsenceDoubt.BLURRED: ~is_small & (self.sharpness < _MIN_SHARPNESS),
            AbsenceDoubt.COVERED: _colour_change(thumbnails) > _MAX_COLOUR_CHANGE,
        }
        is_turned = estimate_yaw(np.array([view.points for view in views])) > _MAX_YAW
        is_hidden = np.array([view.score for view in views]) < _MIN_DETECTOR_SCORE
        self.is_unclear = np.any([*self.defects.values(), is_turned, is_hidden], axis=0)


def _sharpness(grey: Floats) -> Floats:
    """Fine detail against contrast, in the direction that has least, since a shaken camera smears only one way."""
    twice = 2 * grey[:, 1:-1, 1:-1]
    second_differences = (
        grey[:, 1:-1, 2:] + grey[:, 1:-1, :-2] - twice,
        grey[:, 2:, 1:-1] + grey[:, :-2, 1:-1] - twice,
        (grey[:, 2:, 2:] + grey[:, :-2, :-2] - twice) / 1.6,
        (grey[:, 2:, :-2] + grey[:, :-2, 2:] - twice) / 1.6,
    )
    contrast = np.abs(grey - grey.mean(axis=(1, 2), keepdims=True)).mean(axis=(1, 2))
    sharpness: Floats = np.abs(second_differences).mean(axis=(2, 3)).min(axis=0) / np.maximum(contrast, 1)
    return sharpness


def _colour_change(thumbnails: Floats) -> Floats:
    """How much redder the brow is than the cheeks and the mouth. A face is compared only with itself."""
    redness = np.log((thumbnails[..., 2] + 20) / (thumbnails[..., 0] + 20))
    change: Floats = np.median(redness[:, :8, 6:-6], axis=(1, 2)) - np.median(redness[:, 15:, 2:-2], axis=(1, 2))
    return change


def _count_simultaneous(spans: Sequence[Sequence[tuple[float, float]]]) -> int:
    """In a video, one person who looks away ten times may be taken for ten faces."""
    steps = sorted(step for face_spans in spans for start, end in face_spans for step in ((start, -1), (end, 1)))
    return int(-np.cumsum([change for _, change in steps]).min(initial=0))


def _summarise_quality(
    measures: _FaceMeasures, rows: list[int], framing: Framing, unclear: int, margins: list[float]
) -> PhotoQuality:
    fault = _light_fault(measures, rows, framing) or _face_fault(measures, rows, unclear, margins)
    return PhotoQuality(
        faces=len(rows),
        unclear_faces=unclear,
        face_px=round(np.median(measures.height_px[rows])),
        sharpness=round(float(np.median(measures.sharpness[rows])), 2),
        brightness=framing.brightness,
        faults=(fault,) if fault else (),
        crowded_sides=framing.crowded_sides,
    )


def _light_fault(measures: _FaceMeasures, rows: list[int], framing: Framing) -> AbsenceDoubt | None:
    if framing.brightness < _MIN_BRIGHTNESS:
        return AbsenceDoubt.DIM
    return AbsenceDoubt.BACKLIT if framing.has_glare and np.median(measures.highlights[rows]) < _SILHOUETTE else None


def _face_fault(measures: _FaceMeasures, rows: list[int], unclear: int, margins: list[float]) -> AbsenceDoubt | None:
    counts = Counter({defect: int(is_affected[rows].sum()) for defect, is_affected in measures.defects.items()})
    is_widespread = any(count > max(_MAX_DEFECT_SHARE[defect] * len(rows), 1) for defect, count in counts.items())
    allowed = _UNCLEAR_PER_RECOGNISED * len(margins)
    if not is_widespread and unclear <= allowed:
        is_narrow = len(margins) >= _MIN_MATCHES and np.median(margins) < _NARROW_MARGIN
        return AbsenceDoubt.UNCLEAR if is_narrow and len(rows) - len(margins) > allowed else None
    counts[AbsenceDoubt.COVERED] += int(measures.is_unclear[rows].sum()) - counts.total()  # the turned and the hidden
    fault = counts.most_common(1)[0][0]
    at_front = measures.top_px[rows] > np.median(measures.top_px[rows])
    if (
        fault is AbsenceDoubt.BLURRED
        and at_front.any()
        and measures.defects[fault][rows][at_front].mean() < _MAX_DEFECT_SHARE[fault]
    ):
        return AbsenceDoubt.BLURRED_AT_BACK
    return fault
