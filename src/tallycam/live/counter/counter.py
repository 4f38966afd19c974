"""A camera that counts traffic for as long as it runs."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import func, select

from tallycam.attendance.clock import in_zone
from tallycam.attendance.policy import read_policy
from tallycam.boxes import Region
from tallycam.live.counter.ledger import Ledger
from tallycam.live.counter.setups import Drawing, Setup, find_setup
from tallycam.live.events.event import event
from tallycam.live.job import Job
from tallycam.media.frame import Frame, every_frame, resized
from tallycam.media.live_feed import LiveFeed
from tallycam.media.video import Video
from tallycam.media.wall_clock import unix_offset_s
from tallycam.objects.methods import located_detector
from tallycam.objects.taught import view_notices
from tallycam.store.camera_tables import passages, setups
from tallycam.tracking.follow import follow
from tallycam.traffic.checks.flags import ADVICE, Doubt, Flag, Span
from tallycam.traffic.crossings import DIRECTIONS
from tallycam.traffic.footage.stretch import Stretch, stretches

STRETCH_S = 60.0  # Counts are stored and sent this often. Tracking starts afresh each time, which costs a little.
_OVERLOAD_S = 0.5  # Across a longer run of dropped frames, tracks break.
_CLOCK_STEP_S = 1.0
_NOTED_S = 2.0  # A flag that held for less of a stretch is stored, but not announced.


class TrafficCounter(Job):
    _setup: Setup | None = None

    def prepare(self) -> None:
        name, folder = self.camera.detector, self.shared.folder
        self._drawing = Drawing.of(self.camera, folder)
        self._scene = self._drawing.scene
        self._detector = self.shared.models.road_detector(located_detector(name, folder))
        self.awake = True

    def run(self, feed: LiveFeed) -> None:
        assert feed.latest
        setup = find_setup(self.shared.site, self.camera.name, self._drawing, feed.latest)
        # Its bearings outlast an outage: by night the first view cannot be found again, but the last one can.
        self._setup = setup = self._setup if self._setup and self._setup.id == setup.id else setup
        self.notice = self._view_notice = " ".join(view_notices(self._detector, {self.camera.name: [feed.latest.grey]}))
        if self.notice:
            self.shared.tell(self.notice)
        region = self._scene.surroundings(setup.bounds)
        # Cameras end their stretches at different moments, so that the work this brings is spread.
        video = _LiveVideo(feed, setup.bounds, phase_s=STRETCH_S * (zlib.crc32(self.camera.name.encode()) % 100) / 100)
        ledger = Ledger(self.shared.site, setup, video.origin_s)
        stored: Future[object] | None = None
        for finish in stretches(video, 0, STRETCH_S, lambda frames: follow(frames, self._detector, region), False):
            if stored:
                stored.result()
            overloaded, video.overloaded = video.overloaded, []
            stored = self.shared.later(partial(self._store, ledger, setup, finish, overloaded, video.origin_s))
        if stored:
            stored.result()

    def _store(
        self, ledger: Ledger, setup: Setup, finish: Callable[[], Stretch], overloaded: Sequence[Span], origin_s: float
    ) -> None:
        stretch = finish()
        crossed = ledger.add(stretch, overloaded)
        recent = [doubt for doubt in ledger.doubts if _seconds(doubt) >= _NOTED_S]
        self._announce(recent)
        frozen_s = sum(_seconds(doubt) for doubt in recent if doubt.flag == Flag.FROZEN)
        # A picture that stood still all the time gave no count, and a zero must not be sent for it.
        was_frozen = frozen_s > max(0, stretch.end_s - stretch.start_s - _NOTED_S)
        if self.shared.outbox.is_used and (crossed or not was_frozen):
            start, end = (datetime.fromtimestamp(origin_s + s, UTC) for s in (stretch.start_s, stretch.end_s))
            lines = {
                line.name: {
                    line.called(way): Counter(
                        one.kind for one in crossed if (one.line, one.direction) == (line.name, way)
                    )
                    for way in DIRECTIONS
                }
                for line in setup.scene.lines
            }
            facts = {"start": start, "end": end, "total": len(crossed), "lines": lines, "today": self._today()}
            flags = sorted({doubt.flag.value for doubt in recent})
            self.shared.outbox.send(event(self.camera, "count", None, **facts, flags=flags))

    def _announce(self, doubts: Sequence[Doubt]) -> None:
        """On the camera's page while they last, and in the log when they start."""
        texts = [ADVICE[doubt.flag].about(doubt.flag, str(doubt.place)) for doubt in doubts]
        for text in texts:
            if text not in self.notice:
                self.tell(text)
        self.notice = " ".join(filter(None, [self._view_notice, *texts]))

    def _today(self) -> int:
        its_setups = select(setups.c.id).filter_by(camera=self.camera.name)
        with self.shared.site.reading() as db:
            policy = read_policy(db)
            today = passages.c.time_s >= in_zone(policy.today, policy.zone).timestamp()
            return db.scalar(select(func.count()).where(passages.c.setup_id.in_(its_setups), today)) or 0


def _seconds(doubt: Doubt) -> float:
    return sum(end_s - start_s for start_s, end_s in doubt.spans_s)


class _LiveVideo(Video):
    """A camera's frames until it goes down or the clock is set. Its 0 s is the Unix time `origin_s`."""

    def __init__(self, feed: LiveFeed, bounds: Region, phase_s: float) -> None:
        assert feed.latest
        self._feed, self.bounds, self.notices = feed, bounds, []
        self.rate, self.read_s = 25.0, 0.0
        self._zero_s, self._offset_s = feed.asked_s - phase_s, unix_offset_s()
        self.origin_s = self._zero_s + self._offset_s
        self.overloaded: list[Span] = []

    def frames(self, may_skip_s: Callable[[], float] = every_frame, start_s: float = 0.0) -> Iterator[Frame]:
        feed, dropped, last_s = self._feed, self._feed.dropped, None
        for frame in feed.frames(may_skip_s):
            if abs(unix_offset_s() - self._offset_s) > _CLOCK_STEP_S:
                return
            frame.time_s -= self._zero_s
            if last_s is not None and feed.dropped > dropped and frame.time_s - last_s > _OVERLOAD_S:
                self.overloaded.append((last_s, frame.time_s))
            dropped, last_s, self.read_s = feed.dropped, frame.time_s, frame.time_s
            if frame.bounds != self.bounds:
                frame = Frame(resized(frame.pixels, self.bounds.width, self.bounds.height), frame.time_s)
            yield frame
