"""Trying detectors on the footage that was held back."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from tallycam.boxes import Detections, Floats, sizes
from tallycam.lab.box_scores import coco_of, scores_of
from tallycam.lab.teach.labels import Labelled, boxes_at
from tallycam.lab.teach.passages import Span
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.tracking.detector import Detector
from tallycam.tracking.follow import follow
from tallycam.tracking.mending import mended
from tallycam.tracking.stills import found_in_still
from tallycam.tracking.track import Track
from tallycam.tracking.zoom import Zoom
from tallycam.traffic.crossings import DIRECTIONS
from tallycam.traffic.scene import Scene
from tallycam.traffic.tally import tally

_SCORED_FRAMES, _TIMED_FRAMES = 60, 24


@dataclass(frozen=True)
class Scores:
    detector: str
    map50: float
    map: float
    any_class_ap50: float
    counted: int  # motor vehicles, over all lines
    miscounted: int  # by line and direction, so that nothing cancels
    ms: float = 0.0  # for a frame that it is shown while counting, on one core


@dataclass
class _Watched:
    """Keeps the last pictures that a detector is shown, by when the frame loop has settled on their scale."""

    detector: Detector
    shown: list[Frame] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.name, self.models, self.habits = self.detector.name, self.detector.models, self.detector.habits

    def detect(self, frame: Frame) -> Detections:
        self.shown = [*self.shown[1 - _TIMED_FRAMES :], frame]
        return self.detector.detect(frame)


class Trial:
    def __init__(self, videos: Sequence[Video], held: Sequence[Labelled], scene: Scene) -> None:
        self._videos, self._held, self._scene = videos, held, scene
        self._true_counts = np.array([self._counts(one.true) for one in held])
        self.vehicles = int(self._true_counts.sum())
        self._tried: list[tuple[Scores, _Watched]] = []

    def run(self, detector: Detector) -> None:
        watched = _Watched(detector)
        counts = np.array([self._counts(self._tracks(watched, one.passage.span)) for one in self._held])
        miscounted = int(np.abs((counts - self._true_counts).sum(axis=0)).sum())
        self._tried.append((Scores(detector.name, *self._precision(detector), int(counts.sum()), miscounted), watched))

    def scores(self) -> list[Scores]:
        """The detectors are timed by turns, so that whatever else the machine does slows all alike."""
        rounds = [[_time_ms(watched) for _, watched in self._tried] for _ in range(3)]
        return [replace(one, ms=ms) for (one, _), ms in zip(self._tried, np.min(rounds, axis=0).tolist(), strict=True)]

    def _tracks(self, detector: Detector, span: Span) -> list[Track]:
        video = self._videos[span.video]
        followed = follow(partial(_frames, video, span), detector, self._scene.surroundings(video.bounds))
        return mended(list(followed), span.start_s, span.end_s)

    def _counts(self, tracks: Sequence[Track]) -> list[int]:
        events = tally(tracks, self._scene, lambda track, events: None).events
        ways = [(event.line, event.direction) for event in events if event.is_motorised]
        return [ways.count((line.name, way)) for line in self._scene.lines for way in DIRECTIONS]

    def _precision(self, detector: Detector) -> tuple[float, float, float]:
        places = [(one, row) for one in self._held for row in range(len(one.passage.time_s))]
        pictures, zoom = [], None
        for one, row in places[:: -(-len(places) // _SCORED_FRAMES)]:
            frame = one.passage.frame(row)
            zoom = zoom or Zoom(detector.habits, frame.bounds, frame.bounds)
            zoom.learn(found := found_in_still(detector, frame, zoom.next_look(effort=1)))
            true, unsure = one.at(frame.time_s)
            labels = Detections(boxes_at(true, frame.time_s), np.ones(len(true)), np.array([t.kind for t in true], str))
            placed = found.placed(frame.bounds.width / one.passage.width_px)
            pictures.append((placed, labels, boxes_at(unsure, frame.time_s)))
        by_class, blind = average_precision(pictures), average_precision(pictures, lambda kind: "any")
        return by_class["map50"], by_class["map"], blind["map50"]


def average_precision(
    pictures: Sequence[tuple[Detections, Detections, Floats]], class_of: Callable[[str], str] = str
) -> dict[str, Any]:
    """COCO's scores, from each picture's detections, its labels, and the boxes in which nothing counts."""
    numbers = {name: row for row, name in enumerate({class_of(kind) for _, true, _ in pictures for kind in true.kind})}

    def rows(image: int, boxes: Detections, **more: int) -> Iterator[dict[str, Any]]:
        xywh = np.hstack([boxes.xyxy[:, :2], sizes(boxes.xyxy)]).tolist()
        for box, score, name in zip(xywh, boxes.score.tolist(), map(class_of, boxes.kind), strict=True):
            if name in numbers:
                yield {"image_id": image, "category_id": numbers[name], "bbox": box, "score": score, **more}

    results, labels = list[dict[str, Any]](), list[dict[str, Any]]()
    for image, (found, true, unsure) in enumerate(pictures):
        results += rows(image, found)
        labels += rows(image, true)
        for name in numbers:
            labels += rows(image, Detections(unsure, np.ones(len(unsure)), np.full(len(unsure), name)), iscrowd=1)
    images, classes = [{"id": n} for n in range(len(pictures))], [{"id": n, "name": k} for k, n in numbers.items()]
    truth = coco_of({"images": images, "categories": classes, "annotations": labels})
    return scores_of(truth, results, list(numbers.values()), 0.3)


def _frames(video: Video, span: Span, may_skip_s: Callable[[], float]) -> Iterator[Frame]:
    return itertools.takewhile(lambda frame: frame.time_s <= span.end_s, video.frames(may_skip_s, span.start_s))


def _time_ms(watched: _Watched) -> float:
    started = time.perf_counter()
    for frame in watched.shown:
        watched.detector.detect(frame)
    return 1000 * (time.perf_counter() - started) / len(watched.shown)
