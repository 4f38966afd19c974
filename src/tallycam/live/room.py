"""A camera that takes the roll of its room's lessons, and sleeps in between."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from tallycam.attendance.lessons import Lesson, read_lessons
from tallycam.attendance.lookup import course_by_id, members
from tallycam.attendance.marks import ATTENDED
from tallycam.attendance.roll import findings_of, roster_and_gallery
from tallycam.attendance.roll_call import RollCall
from tallycam.attendance.sheets import read_sheet
from tallycam.attendance.site_methods import SiteMethods
from tallycam.boxes import Region
from tallycam.errors import TallycamError
from tallycam.live.config_schema import Camera
from tallycam.live.events.event import Event, event
from tallycam.live.job import Job, Shared
from tallycam.live.sightings import Look, seen_and_missed
from tallycam.media.frame import Frame, every_frame
from tallycam.media.live_feed import LiveFeed
from tallycam.store.changes import Change, changing
from tallycam.store.rows import now
from tallycam.store.tables import lessons

LOOK_S = 5.0
TIMETABLE_EVERY_S = 10.0
PAUSES = timedelta(minutes=1), timedelta(minutes=3)  # between looks: while people arrive, and after that
_ARRIVING = timedelta(minutes=15)
_MAX_FACES = 1000  # A busy corridor behind a window must not fill the memory.


class Room(Job):
    def __init__(self, camera: Camera, shared: Shared) -> None:
        super().__init__(camera, shared)
        self._lessons: list[Lesson] | None = None
        self._sitting: _Sitting | None = None
        self._room_id = 0

    def prepare(self) -> None:
        self._follow_timetable()  # Lights that follow the lessons do so while the camera is down too.
        self.shared.models.faces("room")

    def run(self, feed: LiveFeed) -> None:
        while feed.is_up:
            current = self._follow_timetable()
            if current and (self._sitting is None or now() >= self._sitting.due_at):
                self._look(feed, current)
            feed.rest(TIMETABLE_EVERY_S)

    def _follow_timetable(self) -> list[Lesson]:
        at, register = now(), self.shared.register
        try:
            register.check()
        except TallycamError:
            self._sitting = None  # The faces in memory go with those on the disk.
            raise
        with register.site.reading() as db:
            self._room_id = register.room_id(db, self.camera.room or "", self.camera.campus)
            here = lessons.c.room_id == self._room_id, lessons.c.cancelled.is_(None)
            current = read_lessons(db, *here, lessons.c.starts_at <= at, lessons.c.ends_at > at)
        if current != self._lessons:
            self._lessons, self._sitting, self.awake = current, None, bool(current)
            self.tell(f"awake for {' and '.join(map(str, current))}." if current else "asleep until the next lesson.")
            facts = _about(current[0]) if current else {}
            self._send([event(self.camera, "lesson", None, running=self.awake, **facts)])
        return current

    def _look(self, feed: LiveFeed, current: Sequence[Lesson]) -> None:
        methods = self.shared.models.faces("room")
        if self._sitting is None or self._sitting.methods is not methods or self._sitting.faces > _MAX_FACES:
            self._sitting = _Sitting(methods, RollCall(methods), [], now())
        sitting, at = self._sitting, now()
        sitting.due_at = at + PAUSES[at > current[-1].starts_at + _ARRIVING]
        clip = _Clip(feed)
        sitting.anyone |= bool(sitting.call.look_at(clip).boxes)
        sitting.starts.append(clip.taken_at or at)
        if sitting.anyone:
            for lesson in current:
                with changing(self.shared.register.site, self.author) as change:
                    news = self._record(change, lesson, sitting)
                self._send(news)

    def _record(self, change: Change, lesson: Lesson, sitting: "_Sitting") -> list[Event]:
        db = change.db
        if not read_lessons(db, lessons.c.id == lesson.id) or not members(db, lesson.course_id, lesson.day):
            return []  # Either may have gone during the look.
        roster, gallery = roster_and_gallery(db, change.vault, course_by_id(db, lesson.course_id), lesson.day)
        decision = sitting.call.decide(gallery, roster)
        sitting.faces = len(decision.faces)
        before = set(read_sheet(db, lesson).having(*ATTENDED))
        seen, missed = seen_and_missed(db, findings_of(decision, roster, gallery, sitting.starts))
        look = Look(
            camera=self.camera.name,
            at=sitting.starts[-1],
            room_id=self._room_id,
            models=decision.roll.models,
            seen=seen,
            missed=list(missed),
            nearest_scores=list(missed.values()),
            quality=decision.quality,
            course_id=lesson.course_id,
            lesson_at=lesson.starts_at,
        )
        if not self.shared.register.record(change, look):
            return []
        sheet, about = read_sheet(db, lesson), _about(lesson)
        here = sheet.having(*ATTENDED)
        arrivals = [
            event(self.camera, "arrival", roster[code].id, status=sheet.marks[code].status, **about)
            for code in here
            if code in roster and code not in before
        ]
        return [*arrivals, event(self.camera, "attendance", None, present=len(here), expected=len(roster), **about)]

    def _send(self, news: list[Event]) -> None:
        if news:
            self.shared.later(lambda: self.shared.outbox.send(*news))


def _about(lesson: Lesson) -> dict[str, object]:
    return {"room": lesson.room, "course": lesson.course, "starts": lesson.starts_at, "ends": lesson.ends_at}


@dataclass
class _Sitting:
    """All the looks at one lesson are pooled, so that a stranger who sits through it is judged as one face."""

    methods: SiteMethods
    call: RollCall
    starts: list[datetime]
    due_at: datetime
    anyone: bool = False
    faces: int = 0


class _Clip:
    """The next few seconds of a camera, as a source."""

    path, notices = Path(), ()

    def __init__(self, feed: LiveFeed) -> None:
        self._feed = feed
        self.bounds = Region(0, 0, 0, 0)
        self.taken_at: datetime | None = None

    def frames(self, may_skip_s: Callable[[], float] = every_frame) -> Iterator[Frame]:
        for frame in self._feed.clip(may_skip_s):
            self.bounds, self.taken_at = frame.bounds, self.taken_at or now()
            if frame.time_s > LOOK_S:
                return
            yield frame
