"""Flagging the periods in which a live camera's counts are uncertain, one segment at a time."""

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

_MAX_SHIFT = 0.1  # This is in picture widths. After a larger shift, the lines may no longer lie on the road.
_SAMPLE_S = 0.5
# Samples are carried over for this long, so that a freeze that spans two segments is seen as one.
_CARRIED_S = LONG_FREEZE_S + 10


class LiveSegment(NamedTuple):
    segment: Segment
    samples: Samples  # registered to the view of the setup
    camera_path: CameraPath | None
    overloaded: Sequence[TimeSpan]


def counted_spans(segment: Segment) -> list[TimeSpan]:
    edges_s = [segment.start_s, *itertools.chain(*segment.gaps), segment.end_s]
    return list(zip(edges_s[::2], edges_s[1::2], strict=True))


class LiveFlagger:
    """Flags one unbroken run of video. No period is reported twice for the same flag and place."""

    def __init__(self, setup: CounterSetup) -> None:
        self._bounds, self._checker = setup.bounds, CountChecker(setup.scene, setup.bounds)
        self._covered_s: list[TimeSpan] = []
        self._samples: Samples = np.empty(0, SAMPLE)
        self._last_thumbnail: Pixels | None = None
        self._inspected_s = -math.inf  # Tracks that ended by this time have been inspected.
        self._reported_s: dict[tuple[Flag, FlagPlace], float] = defaultdict(lambda: -math.inf)

    def add(
        self, live_segment: LiveSegment, tracks: Sequence[Track], events: Sequence[TrafficEvent]
    ) -> list[FlagSpans]:
        """Return the new flags. `tracks` and `events` are the recent ones, including this segment's."""
        segment = live_segment.segment
        for start_s, end_s in counted_spans(segment):
            is_contiguous = bool(self._covered_s) and start_s - self._covered_s[-1][1] < 1e-3
            self._covered_s.append((self._covered_s.pop()[0] if is_contiguous else start_s, end_s))
        self._covered_s = [span for span in self._covered_s if span[1] > segment.start_s - CONTEXT_S]
        ended_s = math.inf if segment.is_last else segment.end_s - MAX_GAP_S
        ended = [track for track in tracks if self._inspected_s < track.end_s <= ended_s]
        self._inspected_s = ended_s
        self._checker.add_tracks(ended, self._covered_s)
        self._checker.add_unfinished_tracks([track for track in tracks if track.end_s > ended_s])
        # A thumbnail is assessed with the traffic that follows it, so the last one waits for the next segment.
        thumbnails = [(segment.start_s, segment.first), *[(segment.end_s, segment.last)] * segment.is_last]
        thumbnails = list(itertools.compress(thumbnails, live_segment.samples["registered"][[0, -1]]))
        self._checker.add_images(SegmentImages(segment.blobs, thumbnails), live_segment.camera_path or FIXED_CAMERA)
        self._checker.discard_before(segment.start_s - CONTEXT_S)
        all_flags = [*self._find_picture_faults(live_segment), *self._checker.find_flags(events, self._covered_s)]
        return [
            new_spans
            for flag_spans in all_flags
            if (new_spans := self._drop_reported_spans(flag_spans, segment)).spans_s
        ]

    def _find_picture_faults(self, live_segment: LiveSegment) -> Iterator[FlagSpans]:
        segment, samples = live_segment.segment, live_segment.samples.copy()
        samples["registered"] &= camera_displacement(samples, self._bounds) < _MAX_SHIFT
        if self._last_thumbnail is not None:
            samples["change"][0] = max(
                samples["change"][0], cv2.norm(self._last_thumbnail, segment.first, cv2.NORM_INF)
            )
        samples = np.concatenate([self._samples[self._samples["time_s"] > segment.start_s - _CARRIED_S], samples])
        self._samples, self._last_thumbnail, faults = samples, segment.last, find_picture_faults(samples)
        samples["halted"] |= faults[Flag.FROZEN]  # A freeze can outlast the samples in which it began.
        yield FlagSpans(Flag.OVERLOADED, WHOLE_PICTURE, live_segment.overloaded)
        for flag, faulty in faults.items():
            yield FlagSpans(
                flag, WHOLE_PICTURE, (samples["time_s"][find_runs(faulty) - (0, 1)] + (0, _SAMPLE_S)).tolist()
            )

    def _drop_reported_spans(self, flag_spans: FlagSpans, segment: Segment) -> FlagSpans:
        key, spans_s = (flag_spans.flag, flag_spans.place), []
        for start_s, end_s in sorted(flag_spans.spans_s):
            start_s = max(start_s, self._reported_s[key], self._covered_s[0][0], segment.start_s - CONTEXT_S)
            if (end_s := min(end_s, segment.end_s)) > start_s:
                spans_s.append((start_s, end_s))
                self._reported_s[key] = end_s
        return FlagSpans(flag_spans.flag, flag_spans.place, spans_s)
