"""A camera that counts traffic for as long as it runs."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import func, select

from tallycam.attendance.policy import read_policy
from tallycam.boxes import Region
from tallycam.clock import to_zone
from tallycam.live.counter.setups import CounterDefinition, CounterSetup, find_or_add_setup
from tallycam.live.counter.writer import CountWriter
from tallycam.live.events.event import make_event
from tallycam.live.job import CameraJob
from tallycam.media.frame import Frame, resize
from tallycam.media.live_feed import LiveFeed
from tallycam.media.wall_clock import unix_offset_s
from tallycam.objects.methods import resolve_detector_path
from tallycam.objects.taught import check_taught_view
from tallycam.store.camera_tables import passages, setups
from tallycam.tracking.follow import follow
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.flags import ADVICE, Flag, FlagPlace, FlagSpans, TimeSpan
from tallycam.traffic.tracks.segment import Segment, track_segments

SEGMENT_S = 60.0  # Counts are stored and sent this often. Tracking starts afresh each time, which costs a little.
_OVERLOAD_S = 0.5  # Tracks break across a longer run of dropped frames.
_CLOCK_STEP_S = 1.0
_MIN_ANNOUNCED_S = 2.0  # A flag that lasted less than this in a segment is stored, but not announced.


class TrafficCounter(CameraJob):
    _setup: CounterSetup | None = None

    def prepare(self) -> None:
        name, folder = self.camera.detector, self.context.folder
        self._definition = CounterDefinition.from_camera(self.camera, folder)
        self._scene = self._definition.scene
        self._detector = self.context.models.get_road_detector(resolve_detector_path(name, folder))
        self.awake = True

    def run(self, feed: LiveFeed) -> None:
        assert feed.latest
        setup = find_or_add_setup(self.context.site, self.camera.name, self._definition, feed.latest)
        # The stabiliser is kept across an outage: at night it can match the last view, but not the first.
        self._setup = setup = self._setup if self._setup and self._setup.id == setup.id else setup
        self.notice = self._view_notice = " ".join(
            check_taught_view(self._detector, {self.camera.name: [feed.latest.grey]})
        )
        self._announced: set[tuple[Flag, FlagPlace]] = set()
        if self.notice:
            self.context.notify(self.notice)
        region = self._scene.tracking_region(setup.bounds)
        # Cameras end their segments at different moments, to spread the work of storing them.
        stream = _CameraStream(
            feed, setup.bounds, phase_s=SEGMENT_S * (zlib.crc32(self.camera.name.encode()) % 100) / 100
        )
        writer = CountWriter(self.context.site, setup, stream.origin_s)
        pending_write: Future[object] | None = None
        for finish_segment in track_segments(
            stream, 0, SEGMENT_S, lambda frames: follow(frames, self._detector, region), False
        ):
            if pending_write:
                pending_write.result()
            overloaded, stream.overloaded = stream.overloaded, []
            pending_write = self.context.write_later(
                partial(self._store, writer, setup, finish_segment, overloaded, stream.origin_s)
            )
        if pending_write:
            pending_write.result()

    def _store(
        self,
        writer: CountWriter,
        setup: CounterSetup,
        finish_segment: Callable[[], Segment],
        overloaded: Sequence[TimeSpan],
        origin_s: float,
    ) -> None:
        segment = finish_segment()
        crossings = writer.add(segment, overloaded)
        long_flags = [flag_spans for flag_spans in writer.flag_spans if _duration_s(flag_spans) >= _MIN_ANNOUNCED_S]
        self._announce(long_flags)
        frozen_s = sum(_duration_s(flag_spans) for flag_spans in long_flags if flag_spans.flag == Flag.FROZEN)
        # A picture that was frozen for the whole segment gave no count, so no zero is sent.
        was_frozen = frozen_s > max(0, segment.end_s - segment.start_s - _MIN_ANNOUNCED_S)
        if self.context.outbox.has_receivers and (crossings or not was_frozen):
            start, end = (datetime.fromtimestamp(origin_s + time_s, UTC) for time_s in (segment.start_s, segment.end_s))
            lines = {
                line.name: {
                    line.direction_name(direction): Counter(
                        event.class_name
                        for event in crossings
                        if (event.line, event.direction) == (line.name, direction)
                    )
                    for direction in DIRECTIONS
                }
                for line in setup.scene.lines
            }
            fields = {"start": start, "end": end, "total": len(crossings), "lines": lines, "today": self._count_today()}
            flags = sorted({flag_spans.flag.value for flag_spans in long_flags})
            self.context.outbox.send(make_event(self.camera, "count", None, **fields, flags=flags))

    def _announce(self, flag_spans: Sequence[FlagSpans]) -> None:
        """Show flags on the camera's page while they last, and log them when they start."""
        texts = {
            (spans.flag, spans.place): ADVICE[spans.flag].describe(spans.flag, str(spans.place)) for spans in flag_spans
        }
        for key, text in texts.items():
            if key not in self._announced:
                self.notify(text)
        self._announced = set(texts)
        self.notice = " ".join(filter(None, [self._view_notice, *texts.values()]))

    def _count_today(self) -> int:
        setup_ids = select(setups.c.id).filter_by(camera=self.camera.name)
        with self.context.site.reading() as db:
            policy = read_policy(db)
            today = passages.c.time_s >= to_zone(policy.today, policy.zone).timestamp()
            return db.scalar(select(func.count()).where(passages.c.setup_id.in_(setup_ids), today)) or 0


def _duration_s(flag_spans: FlagSpans) -> float:
    return sum(end_s - start_s for start_s, end_s in flag_spans.spans_s)


class _CameraStream:
    """A camera's `FrameStream`. It ends when the camera goes down or the clock is set, and 0 s is Unix `origin_s`."""

    def __init__(self, feed: LiveFeed, bounds: Region, phase_s: float) -> None:
        assert feed.latest
        self._feed, self.bounds, self.notices = feed, bounds, list[str]()
        self.rate, self.read_s = 25.0, 0.0
        self._zero_s, self._offset_s = feed.last_request_s - phase_s, unix_offset_s()
        self.origin_s = self._zero_s + self._offset_s
        self.overloaded: list[TimeSpan] = []

    def frames(self, may_skip_s: Callable[[], float], start_s: float) -> Iterator[Frame]:
        feed, dropped, last_s = self._feed, self._feed.dropped_frames, None
        for frame in feed.frames(may_skip_s):
            if abs(unix_offset_s() - self._offset_s) > _CLOCK_STEP_S:
                return
            frame.time_s -= self._zero_s
            if last_s is not None and feed.dropped_frames > dropped and frame.time_s - last_s > _OVERLOAD_S:
                self.overloaded.append((last_s, frame.time_s))
            dropped, last_s, self.read_s = feed.dropped_frames, frame.time_s, frame.time_s
            if frame.bounds != self.bounds:
                frame = Frame(resize(frame.pixels, self.bounds.width, self.bounds.height), frame.time_s)
            yield frame
