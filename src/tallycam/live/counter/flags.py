"""When a live camera's counts are doubtful, worked out stretch by stretch."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from tallycam.boxes import Pixels
from tallycam.live.counter.setups import CounterSetup
from tallycam.tracking.stitch import MAX_GAP_S
from tallycam.tracking.track import Track
from tallycam.traffic.checks.checker import CountChecker
from tallycam.traffic.checks.rules import CONTEXT_S
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagPlace, FlagSpans, TimeSpan
from tallycam.traffic.tracks.freezes import LONG_FREEZE_S, find_runs
from tallycam.traffic.tracks.merge import SegmentImages
from tallycam.traffic.tracks.quality import SAMPLE, Samples, find_picture_faults
from tallycam.traffic.tracks.segment import Segment
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA, CameraPath, camera_displacement

_MAX_SHIFT = 0.1  # in picture widths. Further off, the road may no longer be where the lines were set.
_SAMPLE_S = 0.5
_CARRIED_S = LONG_FREEZE_S + 10  # of samples, so that a freeze is seen as one across the edge between two stretches


class LiveSegment(NamedTuple):
    stretch: Segment
    samples: Samples  # with poses that lead to the setup's view
    poses: CameraPath | None
    overloaded: Sequence[TimeSpan]


def counted_spans(stretch: Segment) -> list[TimeSpan]:
    edges_s = [stretch.start_s, *itertools.chain(*stretch.gaps), stretch.end_s]
    return list(zip(edges_s[::2], edges_s[1::2], strict=True))


class LiveFlagger:
    """For one unbroken run of video. No time is given twice for the same flag and place."""

    def __init__(self, setup: CounterSetup) -> None:
        self._bounds, self._inspection = setup.bounds, CountChecker(setup.scene, setup.bounds)
        self._covered_s: list[TimeSpan] = []
        self._samples: Samples = np.empty(0, SAMPLE)
        self._last: Pixels | None = None
        self._inspected_s = -math.inf  # Tracks that ended by then have been seen.
        self._given_s: dict[tuple[Flag, FlagPlace], float] = defaultdict(lambda: -math.inf)

    def add(self, footage: LiveSegment, tracks: Sequence[Track], events: Sequence[TrafficEvent]) -> list[FlagSpans]:
        """`tracks` and `events` are the recent ones, this stretch's included."""
        stretch = footage.stretch
        for start_s, end_s in counted_spans(stretch):
            goes_on = bool(self._covered_s) and start_s - self._covered_s[-1][1] < 1e-3
            self._covered_s.append((self._covered_s.pop()[0] if goes_on else start_s, end_s))
        self._covered_s = [span for span in self._covered_s if span[1] > stretch.start_s - CONTEXT_S]
        ended_s = math.inf if stretch.is_last else stretch.end_s - MAX_GAP_S
        ended = [track for track in tracks if self._inspected_s < track.end_s <= ended_s]
        self._inspected_s = ended_s
        self._inspection.add_tracks(ended, self._covered_s)
        self._inspection.add_unfinished_tracks([track for track in tracks if track.end_s > ended_s])
        # A picture is judged by the traffic that follows it, so the last one waits for the next stretch.
        thumbnails = [(stretch.start_s, stretch.first), *[(stretch.end_s, stretch.last)] * stretch.is_last]
        thumbnails = list(itertools.compress(thumbnails, footage.samples["registered"][[0, -1]]))
        self._inspection.add_images(SegmentImages(stretch.blobs, thumbnails), footage.poses or FIXED_CAMERA)
        self._inspection.discard_before(stretch.start_s - CONTEXT_S)
        doubts = [*self._find_picture_faults(footage), *self._inspection.find_flags(events, self._covered_s)]
        return [news for doubt in doubts if (news := self._drop_reported_spans(doubt, stretch)).spans_s]

    def _find_picture_faults(self, footage: LiveSegment) -> Iterator[FlagSpans]:
        stretch, samples = footage.stretch, footage.samples.copy()
        samples["registered"] &= camera_displacement(samples, self._bounds) < _MAX_SHIFT
        if self._last is not None:
            samples["change"][0] = max(samples["change"][0], cv2.norm(self._last, stretch.first, cv2.NORM_INF))
        samples = np.concatenate([self._samples[self._samples["time_s"] > stretch.start_s - _CARRIED_S], samples])
        self._samples, self._last, found = samples, stretch.last, find_picture_faults(samples)
        samples["halted"] |= found[Flag.FROZEN]  # A freeze can outlast the samples in which it began.
        yield FlagSpans(Flag.OVERLOADED, WHOLE_PICTURE, footage.overloaded)
        for flag, faulty in found.items():
            yield FlagSpans(
                flag, WHOLE_PICTURE, (samples["time_s"][find_runs(faulty) - (0, 1)] + (0, _SAMPLE_S)).tolist()
            )

    def _drop_reported_spans(self, doubt: FlagSpans, stretch: Segment) -> FlagSpans:
        key, spans_s = (doubt.flag, doubt.place), []
        for start_s, end_s in sorted(doubt.spans_s):
            start_s = max(start_s, self._given_s[key], self._covered_s[0][0], stretch.start_s - CONTEXT_S)
            if (end_s := min(end_s, stretch.end_s)) > start_s:
                spans_s.append((start_s, end_s))
                self._given_s[key] = end_s
        return FlagSpans(doubt.flag, doubt.place, spans_s)
