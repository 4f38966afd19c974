"""Validating detectors on the footage that was not trained on."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tallycam.boxes import Detections
from tallycam.evaluation.average_precision import TrueBoxes, mean_scores, merge_classes, score_classes
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.tracking.detector import Detector
from tallycam.tracking.follow import follow
from tallycam.tracking.postprocess import postprocess_tracks
from tallycam.tracking.scaling import ScalePolicy
from tallycam.tracking.single_image import detect_in_image
from tallycam.tracking.track import Track
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.extract import extract_events
from tallycam.traffic.scene.scene import Scene
from tallycam.training.teach.clips import VideoSpan
from tallycam.training.teach.pseudo_labels import LabelledClip, boxes_at

_SCORED_FRAMES, _TIMED_FRAMES = 60, 24


@dataclass(frozen=True)
class ValidationScores:
    detector: str
    map50: float
    map: float
    any_class_ap50: float
    counted: int  # motor vehicles, over all lines
    miscounted: int  # summed by line and direction, so that errors do not cancel
    ms: float = 0.0  # for one detection while counting, on one core


@dataclass
class _RecordingDetector:
    """Keeps the last frames that a detector is given. By then, the frame loop has settled on their scale."""

    detector: Detector
    recent_frames: list[Frame] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.name, self.models, self.config = self.detector.name, self.detector.models, self.detector.config

    def detect(self, frame: Frame) -> Detections:
        self.recent_frames = [*self.recent_frames[1 - _TIMED_FRAMES :], frame]
        return self.detector.detect(frame)


class DetectorValidation:
    def __init__(self, videos: Sequence[Video], clips: Sequence[LabelledClip], scene: Scene) -> None:
        self._videos, self._clips, self._scene = videos, clips, scene
        self._true_counts = np.array([self._count(clip.tracks) for clip in clips])
        self.vehicles = int(self._true_counts.sum())
        self._results: list[tuple[ValidationScores, _RecordingDetector]] = []

    def run(self, detector: Detector) -> None:
        recorder = _RecordingDetector(detector)
        counts = np.array([self._count(self._track(recorder, clip.clip.span)) for clip in self._clips])
        miscounted = int(np.abs((counts - self._true_counts).sum(axis=0)).sum())
        self._results.append(
            (ValidationScores(detector.name, *self._score_boxes(detector), int(counts.sum()), miscounted), recorder)
        )

    def scores(self) -> list[ValidationScores]:
        """The detectors are timed in turns, so that other load on the machine slows them all equally."""
        rounds = [[_time_ms(recorder) for _, recorder in self._results] for _ in range(3)]
        return [
            replace(scores, ms=ms)
            for (scores, _), ms in zip(self._results, np.min(rounds, axis=0).tolist(), strict=True)
        ]

    def _track(self, detector: Detector, span: VideoSpan) -> list[Track]:
        video = self._videos[span.video]
        tracks = follow(partial(_read_frames, video, span), detector, self._scene.tracking_region(video.bounds))
        return postprocess_tracks(list(tracks), span.start_s, span.end_s)

    def _count(self, tracks: Sequence[Track]) -> list[int]:
        events = extract_events(tracks, self._scene, lambda track, events: None).events
        crossings = [(event.line, event.direction) for event in events if event.is_motorised]
        return [crossings.count((line.name, direction)) for line in self._scene.lines for direction in DIRECTIONS]

    def _score_boxes(self, detector: Detector) -> tuple[float, float, float]:
        """The mAP50 and the mAP by class, and the AP50 with all classes taken as one."""
        positions = [(labelled, row) for labelled in self._clips for row in range(len(labelled.clip.time_s))]
        class_names = sorted({track.class_name for labelled in self._clips for track in labelled.tracks})
        images, scale_policy = [], None
        for labelled, row in positions[:: -(-len(positions) // _SCORED_FRAMES)]:
            frame = labelled.clip.frame(row)
            scale_policy = scale_policy or ScalePolicy(detector.config, frame.bounds, frame.bounds)
            detections = detect_in_image(detector, frame, scale_policy.next_input(difficulty=1))
            scale_policy.update(detections)
            detections = detections.to_source(frame.bounds.width / labelled.clip.width_px)
            images.append((detections, _true_boxes_at(labelled, frame.time_s, class_names)))
        by_class = mean_scores(score_classes(images).values())
        any_class = mean_scores(score_classes(merge_classes(images)).values())
        return by_class["map50"], by_class["map"], any_class["map50"]


def _true_boxes_at(labelled: LabelledClip, time_s: float, class_names: Sequence[str]) -> TrueBoxes:
    """An ignored track's class is not known, so its box is repeated for every class."""
    tracks, ignored = labelled.at(time_s)
    names = [track.class_name for track in tracks] + [name for name in class_names for _ in ignored]
    xyxy = boxes_at(tracks + ignored * len(class_names), time_s)
    return TrueBoxes(xyxy, np.array(names, str), np.arange(len(names)) >= len(tracks))


def _read_frames(video: Video, span: VideoSpan, may_skip_s: Callable[[], float]) -> Iterator[Frame]:
    return itertools.takewhile(lambda frame: frame.time_s <= span.end_s, video.frames(may_skip_s, span.start_s))


def _time_ms(recorder: _RecordingDetector) -> float:
    started = time.perf_counter()
    for frame in recorder.recent_frames:
        recorder.detector.detect(frame)
    return 1000 * (time.perf_counter() - started) / len(recorder.recent_frames)
