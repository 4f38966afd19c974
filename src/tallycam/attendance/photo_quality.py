"""Measuring whether a photo or a video is good enough to show that someone is not in it.

`benchmarks/absence.py` sets the limits here, and says what they cost.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from tallycam.attendance.absence import Doubt, PhotoQuality, Shot, Side, combined
from tallycam.boxes import Floats, sizes
from tallycam.faces.crowd import Face
from tallycam.faces.sightings import Still
from tallycam.faces.view import turn_of_head

_SMALL_PX = 22
_BLURRED = 0.15  # sharpness
_HIDDEN = 0.75  # the detector's score
_TURNED = 0.45
_MASKED = 0.4  # how far the colour of the lower face is from that of the upper
# Light is judged by the whole picture's highlights, so that dark skin does not count as a dark room.
_DIM = 90
_GLARE, _GLARE_SHARE, _SILHOUETTE = 240, 0.2, 110
_EDGE = 0.15  # of a face's width
_FACES_AT_EDGE = (1, 2, 1, 2)  # left, top, right, bottom. One tall person does not mean that a row is cut off.
# Where so many of the faces have a defect, others have it so badly that they were not found at all.
_WIDESPREAD = {Doubt.SMALL: 0.15, Doubt.BLURRED: 0.2, Doubt.COVERED: 0.1}
_UNCLEAR_PER_RECOGNISED = 0.075  # Each unclear face that is let pass may cost one false absence.
_NARROW_MARGIN, _FEWEST_MARGINS = 1.5, 5  # Where most matches barely pass, other people have barely failed.
_MIDDLE, _THUMBNAIL_PX = np.s_[48:120, 44:116], 24  # of an aligned crop: from the brows to the lips


@dataclass(frozen=True)
class Framing:
    """What is needed of the whole picture, which is not kept."""

    brightness: int
    has_glare: bool
    crowded_sides: tuple[Side, ...]

    @classmethod
    def of(cls, still: Still, *, is_photo: bool) -> Self:
        """A video may pan, so its edges say nothing."""
        if not still.boxes:
            return cls(0, False, ())
        step = max(1, max(still.pixels.shape) // 160)
        light = still.pixels[::step, ::step].max(axis=2)
        boxes = np.array(list(still.boxes.values()))
        margins = np.hstack([boxes[:, :2], np.array(still.pixels.shape[1::-1]) - boxes[:, 2:]])
        at_edge = ((margins < _EDGE * sizes(boxes)[:, :1]).sum(axis=0) >= _FACES_AT_EDGE) & is_photo
        sides = (Side.LEFT, Side.TOP, Side.RIGHT, Side.BOTTOM)
        return cls(
            int(np.percentile(light, 98)),
            bool((light >= _GLARE).mean() > _GLARE_SHARE),
            tuple(side for side, crowded in zip(sides, at_edge, strict=True) if crowded),
        )


def assess(faces: Sequence[Face], framings: Sequence[Framing], sure: Mapping[int, tuple[int, float]]) -> Shot:
    """All the media of a roll call. For each face that is `sure`: whose it is, and its score above the threshold."""
    measures, shots = _Measures(faces), []
    for source, framing in enumerate(framings):
        if rows := [row for row, face in enumerate(faces) if face.spans.get(source)]:
            unclear = [faces[row].spans[source] for row in rows if row not in sure and measures.is_unclear[row]]
            margins = [sure[row][1] for row in rows if row in sure]
            quality = _quality(measures, rows, framing, _most_at_once(unclear), margins)
            shots.append(Shot(quality, {sure[row][0] for row in rows if row in sure}))
    return combined(shots)


class _Measures:
    """Of each face's best view."""

    def __init__(self, faces: Sequence[Face]) -> None:
        views = [face.views[0] for face in faces]
        side = (_THUMBNAIL_PX, _THUMBNAIL_PX)
        small = np.array([cv2.resize(view.crop[_MIDDLE], side, interpolation=cv2.INTER_AREA) for view in views], float)
        self.height_px = np.array([view.height_px for view in views])
        self.top_px = np.array([view.xyxy[1] for view in views])
        self.sharpness = _sharpness(small.mean(axis=3))
        self.highlights = np.percentile(small.max(axis=3), 99, axis=(1, 2))
        is_small = self.height_px < _SMALL_PX
        self.defects = {
            Doubt.SMALL: is_small,
            Doubt.BLURRED: ~is_small & (self.sharpness < _BLURRED),
            Doubt.COVERED: _colour_change(small) > _MASKED,
        }
        is_turned = turn_of_head(np.array([view.points for view in views])) > _TURNED
        is_hidden = np.array([view.score for view in views]) < _HIDDEN
        self.is_unclear = np.any([*self.defects.values(), is_turned, is_hidden], axis=0)


def _sharpness(grey: Floats) -> Floats:
    """Fine detail against contrast, in the direction that has least, since a shaken camera smears only one way."""
    twice = 2 * grey[:, 1:-1, 1:-1]
    bends = (
        grey[:, 1:-1, 2:] + grey[:, 1:-1, :-2] - twice,
        grey[:, 2:, 1:-1] + grey[:, :-2, 1:-1] - twice,
        (grey[:, 2:, 2:] + grey[:, :-2, :-2] - twice) / 1.6,
        (grey[:, 2:, :-2] + grey[:, :-2, 2:] - twice) / 1.6,
    )
    contrast = np.abs(grey - grey.mean(axis=(1, 2), keepdims=True)).mean(axis=(1, 2))
    sharpness: Floats = np.abs(bends).mean(axis=(2, 3)).min(axis=0) / np.maximum(contrast, 1)
    return sharpness


def _colour_change(small: Floats) -> Floats:
    """How much redder the brow is than the cheeks and the mouth. A face is compared only with itself."""
    redness = np.log((small[..., 2] + 20) / (small[..., 0] + 20))
    change: Floats = np.median(redness[:, :8, 6:-6], axis=(1, 2)) - np.median(redness[:, 15:, 2:-2], axis=(1, 2))
    return change


def _most_at_once(spans: Sequence[Sequence[tuple[float, float]]]) -> int:
    """In a video, one person who looks away ten times may be taken for ten faces."""
    steps = sorted(step for its in spans for start, end in its for step in ((start, -1), (end, 1)))
    return int(-np.cumsum([change for _, change in steps]).min(initial=0))


def _quality(
    measures: _Measures, rows: list[int], framing: Framing, unclear: int, margins: list[float]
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


def _light_fault(measures: _Measures, rows: list[int], framing: Framing) -> Doubt | None:
    if framing.brightness < _DIM:
        return Doubt.DIM
    return Doubt.BACKLIT if framing.has_glare and np.median(measures.highlights[rows]) < _SILHOUETTE else None


def _face_fault(measures: _Measures, rows: list[int], unclear: int, margins: list[float]) -> Doubt | None:
    counts = Counter({defect: int(has_it[rows].sum()) for defect, has_it in measures.defects.items()})
    widespread = any(count > max(_WIDESPREAD[defect] * len(rows), 1) for defect, count in counts.items())
    allowed = _UNCLEAR_PER_RECOGNISED * len(margins)
    if not widespread and unclear <= allowed:
        is_narrow = len(margins) >= _FEWEST_MARGINS and np.median(margins) < _NARROW_MARGIN
        return Doubt.UNCLEAR if is_narrow and len(rows) - len(margins) > allowed else None
    counts[Doubt.COVERED] += int(measures.is_unclear[rows].sum()) - counts.total()  # the turned and the hidden
    fault = counts.most_common(1)[0][0]
    at_front = measures.top_px[rows] > np.median(measures.top_px[rows])
    if (
        fault is Doubt.BLURRED
        and at_front.any()
        and measures.defects[fault][rows][at_front].mean() < _WIDESPREAD[fault]
    ):
        return Doubt.BLURRED_AT_BACK
    return fault
