"""A camera that takes the roll of its room's lessons, and sleeps in between."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.marks.sheet import read_sheet
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import course_by_id
from tallycam.attendance.roll.identify import FaceIdentifier
from tallycam.attendance.roll.record import build_findings
from tallycam.attendance.roll.roster import load_roster
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.boxes import Region
from tallycam.errors import TallycamError
from tallycam.live.config_schema import Camera
from tallycam.live.events.event import CameraEvent, make_event
from tallycam.live.job import CameraJob, WatchContext
from tallycam.live.sightings import RoomSighting, split_findings
from tallycam.media.frame import Frame, skip_nothing
from tallycam.media.live_feed import LiveFeed
from tallycam.store.changes import Change, changing
from tallycam.store.rows import now
from tallycam.store.tables import lessons

SCAN_S = 5.0
TIMETABLE_EVERY_S = 10.0
PAUSES = timedelta(minutes=1), timedelta(minutes=3)  # between scans: while people arrive, and after that
_ARRIVAL_PERIOD = timedelta(minutes=15)
_MAX_FACES = 1000  # A busy corridor behind a window must not fill the memory.


class RoomJob(CameraJob):
    def __init__(self, camera: Camera, context: WatchContext) -> None:
        super().__init__(camera, context)
        self._lessons: list[Lesson] | None = None
        self._scans: _LessonScans | None = None
        self._room_id = 0

    def prepare(self) -> None:
        self._refresh_lessons()  # Lesson events, which may switch lights, are sent even while the camera is down.
        self.context.models.get_face_models("room")

    def run(self, feed: LiveFeed) -> None:
        while feed.is_up:
            current = self._refresh_lessons()
            if current and (self._scans is None or now() >= self._scans.due_at):
                self._scan(feed, current)
            feed.idle(TIMETABLE_EVERY_S)

    def _refresh_lessons(self) -> list[Lesson]:
        at, register = now(), self.context.register
        try:
            register.check_usable()
        except TallycamError:
            self._scans = None  # Faces in memory are dropped when the lease ends, like those on disk.
            raise
        with register.site.reading() as db:
            self._room_id = register.find_room_id(db, self.camera.room or "", self.camera.campus)
            in_room = lessons.c.room_id == self._room_id, lessons.c.cancelled.is_(None)
            current = read_lessons(db, *in_room, lessons.c.starts_at <= at, lessons.c.ends_at > at)
        if current != self._lessons:
            self._lessons, self._scans, self.awake = current, None, bool(current)
            self.notify(f"awake for {' and '.join(map(str, current))}." if current else "asleep until the next lesson.")
            fields = _lesson_fields(current[0]) if current else {}
            self._send([make_event(self.camera, "lesson", None, running=self.awake, **fields)])
        return current

    def _scan(self, feed: LiveFeed, current: Sequence[Lesson]) -> None:
        models = self.context.models.get_face_models("room")
        if self._scans is None or self._scans.models is not models or self._scans.face_count > _MAX_FACES:
            self._scans = _LessonScans(models, FaceIdentifier(models), [], now())
        scans, at = self._scans, now()
        scans.due_at = at + PAUSES[at > current[-1].starts_at + _ARRIVAL_PERIOD]
        clip = _LiveClip(feed)
        scans.has_faces |= bool(scans.identifier.add_source(clip).boxes)
        scans.starts.append(clip.taken_at or at)
        if scans.has_faces:
            for lesson in current:
                with changing(self.context.register.site, self.author) as change:
                    events = self._record(change, lesson, scans)
                self._send(events)

    def _record(self, change: Change, lesson: Lesson, scans: "_LessonScans") -> list[CameraEvent]:
        db = change.db
        if not read_lessons(db, lessons.c.id == lesson.id) or not read_expected(db, lesson):
            return []  # The lesson or its roster was removed during the scan.
        roster = load_roster(db, change.vault, course_by_id(db, lesson.course_id), lesson.day, lesson.group_id)
        identification, members = roster.identify(scans.identifier), roster.members
        scans.face_count = len(identification.faces)
        attending_before = set(read_sheet(db, lesson).having(*ATTENDED))
        seen, missed = split_findings(db, build_findings(identification, roster, scans.starts))
        sighting = RoomSighting(
            camera=self.camera.name,
            at=scans.starts[-1],
            room_id=self._room_id,
            models=identification.roll.models,
            seen=seen,
            missed=list(missed),
            nearest_scores=list(missed.values()),
            quality=identification.quality,
            course_id=lesson.course_id,
            group_id=lesson.group_id,
            lesson_at=lesson.starts_at,
        )
        if not self.context.register.record(change, sighting):
            return []
        sheet, lesson_fields = read_sheet(db, lesson), _lesson_fields(lesson)
        attending = sheet.having(*ATTENDED)
        arrivals = [
            make_event(self.camera, "arrival", members[code].id, status=sheet.marks[code].status, **lesson_fields)
            for code in attending
            if code in members and code not in attending_before
        ]
        return [
            *arrivals,
            make_event(self.camera, "attendance", None, present=len(attending), expected=len(members), **lesson_fields),
        ]

    def _send(self, events: list[CameraEvent]) -> None:
        if events:
            self.context.write_later(lambda: self.context.outbox.send(*events))


def _lesson_fields(lesson: Lesson) -> dict[str, object]:
    fields = {"room": lesson.room, "course": lesson.course, "starts": lesson.starts_at, "ends": lesson.ends_at}
    return {**fields, **({"group": lesson.group} if lesson.group else {})}


@dataclass
class _LessonScans:
    """All scans of one lesson. They are pooled, so that a stranger who stays throughout counts as one face."""

    models: FaceModels
    identifier: FaceIdentifier
    starts: list[datetime]
    due_at: datetime
    has_faces: bool = False
    face_count: int = 0


class _LiveClip:
    """The next few seconds of a camera, as a source."""

    path, notices = Path(), ()

    def __init__(self, feed: LiveFeed) -> None:
        self._feed = feed
        self.bounds = Region(0, 0, 0, 0)
        self.taken_at: datetime | None = None

    def frames(self, may_skip_s: Callable[[], float] = skip_nothing) -> Iterator[Frame]:
        for frame in self._feed.clip(may_skip_s):
            self.bounds, self.taken_at = frame.bounds, self.taken_at or now()
            if frame.time_s > SCAN_S:
                return
            yield frame
