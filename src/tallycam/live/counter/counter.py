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
_OVERLOAD_S = 0.5  # Across a longer run of dropped frames, tracks break.
_CLOCK_STEP_S = 1.0
_MIN_ANNOUNCED_S = 2.0  # A flag that held for less of a stretch is stored, but not announced.


class TrafficCounter(CameraJob):
    _setup: CounterSetup | None = None

    def prepare(self) -> None:
        name, folder = self.camera.detector, self.context.folder
        self._drawing = CounterDefinition.from_camera(self.camera, folder)
        self._scene = self._drawing.scene
        self._detector = self.context.models.road_detector(resolve_detector_path(name, folder))
        self.awake = True

    def run(self, feed: LiveFeed) -> None:
        assert feed.latest
        setup = find_or_add_setup(self.context.site, self.camera.name, self._drawing, feed.latest)
        # Its bearings outlast an outage: by night the first view cannot be found again, but the last one can.
        self._setup = setup = self._setup if self._setup and self._setup.id == setup.id else setup
        self.notice = self._view_notice = " ".join(
            check_taught_view(self._detector, {self.camera.name: [feed.latest.grey]})
        )
        self._announced: set[tuple[Flag, FlagPlace]] = set()
        if self.notice:
            self.context.notify(self.notice)
        region = self._scene.tracking_region(setup.bounds)
        # Cameras end their stretches at different moments, so that the work this brings is spread.
        video = _CameraStream(
            feed, setup.bounds, phase_s=SEGMENT_S * (zlib.crc32(self.camera.name.encode()) % 100) / 100
        )
        ledger = CountWriter(self.context.site, setup, video.origin_s)
        stored: Future[object] | None = None
        for finish in track_segments(video, 0, SEGMENT_S, lambda frames: follow(frames, self._detector, region), False):
            if stored:
                stored.result()
            overloaded, video.overloaded = video.overloaded, []
            stored = self.context.write_later(partial(self._store, ledger, setup, finish, overloaded, video.origin_s))
        if stored:
            stored.result()

    def _store(
        self,
        ledger: CountWriter,
        setup: CounterSetup,
        finish: Callable[[], Segment],
        overloaded: Sequence[TimeSpan],
        origin_s: float,
    ) -> None:
        stretch = finish()
        crossed = ledger.add(stretch, overloaded)
        recent = [doubt for doubt in ledger.doubts if _duration_s(doubt) >= _MIN_ANNOUNCED_S]
        self._announce(recent)
        frozen_s = sum(_duration_s(doubt) for doubt in recent if doubt.flag == Flag.FROZEN)
        # A picture that stood still all the time gave no count, and a zero must not be sent for it.
        was_frozen = frozen_s > max(0, stretch.end_s - stretch.start_s - _MIN_ANNOUNCED_S)
        if self.context.outbox.has_receivers and (crossed or not was_frozen):
            start, end = (datetime.fromtimestamp(origin_s + s, UTC) for s in (stretch.start_s, stretch.end_s))
            lines = {
                line.name: {
                    line.direction_name(way): Counter(
                        event.class_name for event in crossed if (event.line, event.direction) == (line.name, way)
                    )
                    for way in DIRECTIONS
                }
                for line in setup.scene.lines
            }
            facts = {"start": start, "end": end, "total": len(crossed), "lines": lines, "today": self._count_today()}
            flags = sorted({doubt.flag.value for doubt in recent})
            self.context.outbox.send(make_event(self.camera, "count", None, **facts, flags=flags))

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
        its_setups = select(setups.c.id).filter_by(camera=self.camera.name)
        with self.context.site.reading() as db:
            policy = read_policy(db)
            today = passages.c.time_s >= to_zone(policy.today, policy.zone).timestamp()
            return db.scalar(select(func.count()).where(passages.c.setup_id.in_(its_setups), today)) or 0


def _duration_s(doubt: FlagSpans) -> float:
    return sum(end_s - start_s for start_s, end_s in doubt.spans_s)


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
