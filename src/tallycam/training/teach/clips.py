"""The clips that are labelled: all of a short video, or an even sample of a long one."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from tallycam.boxes import Detections, Floats, Pixels
from tallycam.files import atomic_write
from tallycam.media.frame import Frame, rescale
from tallycam.media.video import Video

_VALIDATION_SHARE = 0.2
# Short clips cover more hours of the day, and long ones give more reliable counts.
_TRAINING_CLIP_S, _VALIDATION_CLIP_S = 12.0, 30.0
_STEP_S, _ENOUGH_FRAMES = (0.08, 0.16), 200
_FRAME_COST_S = 0.25
_STORED_SIDE_PX = 560
MIN_FRAMES = 5


class VideoSpan(NamedTuple):
    video: int  # its index among the videos
    start_s: float
    end_s: float

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def overlaps(self, other: "VideoSpan") -> bool:
        return self.video == other.video and self.start_s <= other.end_s and other.start_s <= self.end_s


@dataclass(frozen=True)
class TrainingClip:
    """Frames, scaled down and stored as JPEG, with the teachers' detections in the video's own pixels."""

    video: int
    width_px: int  # the width of the video
    time_s: Floats
    jpegs: list[Pixels]
    detections: list[Detections]

    @property
    def span(self) -> VideoSpan:
        return VideoSpan(self.video, float(self.time_s[0]), float(self.time_s[-1]))

    def frame(self, row: int) -> Frame:
        return Frame(np.asarray(cv2.imdecode(self.jpegs[row], cv2.IMREAD_COLOR)), float(self.time_s[row]))

    def frames(self) -> list[Frame]:
        return [self.frame(row) for row in range(len(self.time_s))]

    def save(self, path: Path) -> None:
        detections = Detections.concatenate(self.detections)
        ends = np.cumsum([list(map(len, self.jpegs)), list(map(len, self.detections))], axis=1)
        boxes = {"xyxy": detections.xyxy, "score": detections.score, "kind": detections.class_name}
        with atomic_write(path) as draft:
            header, jpegs = (self.video, self.width_px), np.concatenate(self.jpegs)
            np.savez(draft, allow_pickle=False, facts=header, time_s=self.time_s, ends=ends, pictures=jpegs, **boxes)

    @classmethod
    def load(cls, path: Path) -> Self:
        with path.open("rb") as opened, np.load(opened) as file:
            detections, (picture_ends, box_ends) = Detections(file["xyxy"], file["score"], file["kind"]), file["ends"]
            by_frame = [detections[start:end] for start, end in itertools.pairwise([0, *box_ends])]
            video, width_px = file["facts"].tolist()
            return cls(video, width_px, file["time_s"], np.split(file["pictures"], picture_ends[:-1]), by_frame)


def choose_frame_step_s(footage_s: float, budget_s: float) -> float:
    """The step is short only when there is little footage and enough time."""
    return float(np.clip(footage_s / min(_ENOUGH_FRAMES, budget_s / _FRAME_COST_S), *_STEP_S))


def plan_spans(lengths_s: Sequence[float], annotated: Sequence[VideoSpan]) -> tuple[list[VideoSpan], list[VideoSpan]]:
    """The training spans and the validation spans, each ordered so that any prefix is spread over the footage.

    Spans that overlap an `annotated` one, where the user has labelled or corrected something, come first.
    """
    remaining_s, training, validation = (1 - _VALIDATION_SHARE) * sum(lengths_s), list[VideoSpan](), list[VideoSpan]()
    for video, length_s in enumerate(lengths_s):
        border_s = min(max(remaining_s, 0), length_s)
        training += _split_span(VideoSpan(video, 0, border_s), _TRAINING_CLIP_S)
        validation += _split_span(VideoSpan(video, border_s, length_s), _VALIDATION_CLIP_S)
        remaining_s -= length_s

    def order_spans(spans: list[VideoSpan]) -> list[VideoSpan]:
        # Sorting by the reversed bits of the index halves the gaps repeatedly.
        spread = [spans[row] for row in sorted(range(len(spans)), key=lambda row: f"{row:032b}"[::-1])]
        return sorted(spread, key=lambda span: not any(map(span.overlaps, annotated)))

    return order_spans(training), order_spans(validation)


def _split_span(span: VideoSpan, longest_s: float) -> list[VideoSpan]:
    edges_s = np.linspace(span.start_s, span.end_s, math.ceil(span.length_s / longest_s - 1e-6) + 1).tolist()
    return [VideoSpan(span.video, start_s, end_s) for start_s, end_s in itertools.pairwise(edges_s)]


def read_clip(
    video: Video, span: VideoSpan, step_s: float, detect: Callable[[Frame], Detections], has_time: Callable[[], bool]
) -> TrainingClip | None:
    """As much of the span as there is time for, or None if that is too little to track."""
    times_s, jpegs, detections = list[float](), [], []
    scale = min(1, _STORED_SIDE_PX / math.sqrt(video.bounds.width * video.bounds.height))
    with closing(video.frames(lambda: step_s / 2, span.start_s)) as frames:
        for frame in frames:
            if frame.time_s >= span.end_s or not (len(times_s) < MIN_FRAMES or has_time()):
                break
            if not times_s or frame.time_s - times_s[-1] > 0.85 * step_s:
                times_s.append(frame.time_s)
                jpegs.append(cv2.imencode(".jpg", rescale(frame.pixels, scale), [cv2.IMWRITE_JPEG_QUALITY, 95])[1])
                detections.append(detect(frame))
    enough = len(times_s) >= MIN_FRAMES
    return TrainingClip(span.video, video.bounds.width, np.array(times_s), jpegs, detections) if enough else None
