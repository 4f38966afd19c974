"""Pushing one course: find or create each lesson's session, compare the marks, and write those that may be written."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

from sqlalchemy import ColumnElement, Connection, select, union

from tallycam.attendance.lms.moodle.client import MoodleError, MoodleRefusedError
from tallycam.attendance.lms.moodle.comparison import Comparison, RemoteMark, compare_mark
from tallycam.attendance.lms.moodle.lease import PushLease
from tallycam.attendance.lms.moodle.links import LinkRow
from tallycam.attendance.lms.moodle.records import LessonRecords, read_records, write_comparisons
from tallycam.attendance.lms.moodle.service import MoodleService, MoodleUser, Session
from tallycam.attendance.lms.moodle.session_links import SessionState, link_sessions, store_session
from tallycam.attendance.lms.moodle.session_matching import COMMON, MoodleGroups, describe_lesson
from tallycam.attendance.lms.moodle.statuses import match_statuses, store_status_sets
from tallycam.attendance.lms.moodle.users import PERSON_COLUMNS, match_users
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.store.moodle_tables import moodle_marks
from tallycam.store.site import Site
from tallycam.store.tables import lessons, memberships, people

# Moodle cannot write on condition that nothing has changed. So the session is read again after this many marks: fewer
# would narrow the seconds in which a teacher's change goes unseen, but each read lists the whole course.
MARKS_PER_READ = 20
_MAX_REFUSALS = 5  # After these, the cause is taken to be the course's, not one student's or one lesson's.


class OutOfTimeError(Exception):
    """The push has used its time. The next one carries on."""


@dataclass
class PushCounts:
    sent: int = 0
    sessions_created: int = 0
    refusals: list[str] = field(default_factory=list)


@dataclass
class CoursePush:
    site: Site
    service: MoodleService
    taken_by_id: int
    link: LinkRow
    lease: PushLease
    time_limit_s: float  # This starts after the first reading, so that even a slow Moodle gets some marks each time.
    counts: PushCounts

    def run(self, is_due: ColumnElement[bool]) -> None:
        """Push the course's lessons that are due, latest first."""
        users = self.service.list_users(self.link.moodle_course_id, only_active=False)
        self.lease.keep_alive()
        sessions = {session.id: session for session in self.service.list_sessions(self.link.moodle_attendance_id)}
        self._deadline_s = time.monotonic() + self.time_limit_s
        of_course = lessons.c.course_id == self.link.course_id
        with self.site.reading() as db:
            course_lessons = read_lessons(db, of_course)
            self._recognise(db, users)
            records = read_records(db, of_course, is_due)
        with self.lease.changing() as change:
            linked, to_create = link_sessions(change.db, course_lessons, records.keys(), sessions, self._groups)
            store_status_sets(change.db, self.link.course_id, (linked[key] for key in linked.keys() & records.keys()))
        for lesson in reversed([lesson for lesson in course_lessons if lesson.id in records]):
            self.lease.keep_alive()
            session = linked.get(lesson.id)
            if session is None and lesson.id not in to_create:
                continue
            try:
                if session is None and self._user_ids.keys() & records[lesson.id].statuses.keys():
                    session = self._create_session(lesson)
                if self._has_work(session, records[lesson.id]):
                    self._send_marks(lesson, session)
            except MoodleRefusedError as error:
                self._note_refusal(lesson, error.message)

    def _recognise(self, db: Connection, users: Sequence[MoodleUser]) -> None:
        """Find the course's people and groups in Moodle."""
        policy, course_id = read_policy(db), self.link.course_id
        person_ids = union(
            select(memberships.c.person_id).filter_by(course_id=course_id),
            select(moodle_marks.c.person_id).join(lessons).where(lessons.c.course_id == course_id),
        )
        rows = db.execute(select(*people.c[PERSON_COLUMNS]).where(people.c.id.in_(person_ids))).mappings()
        matches = match_users(users, list(map(dict, rows)), policy.moodle_identity)
        self._user_ids = {person["id"]: user_id for user_id, person in matches.items()}
        self._acronyms = policy.moodle_acronyms
        self._groups = MoodleGroups(users)

    def _create_session(self, lesson: Lesson) -> Session:
        """If the answer is lost, the next push finds the session by its time and its description."""
        self._check_time()
        start_s, end_s = (int(moment.timestamp()) for moment in (lesson.starts_at, lesson.ends_at))
        details = (self.link.moodle_attendance_id, escape(describe_lesson(lesson)), start_s, end_s - start_s)
        # An activity that has no group mode refuses a group's session, so a common one is tried next.
        for group_id in dict.fromkeys((self._groups.find_id(lesson) or COMMON, COMMON)):
            try:
                session_id = self.service.add_session(*details, group_id)
                break
            except MoodleRefusedError as error:
                if error.code != "invalidparameter":
                    raise
        else:
            reason = "Moodle refused its session. Set the activity's group mode to “Visible groups”."
            raise MoodleRefusedError(reason, "invalidparameter")
        self.counts.sessions_created += 1
        with self.lease.changing() as change:
            store_session(change.db, lesson.id, SessionState.LINKED, session_id)
            lesson.log(change, "moodle", "session created")
        session = self.service.read_session(session_id)
        with self.lease.changing() as change:
            store_status_sets(change.db, self.link.course_id, [session])
        return session

    def _has_work(self, session: Session | None, records: LessonRecords) -> bool:
        """Whether anything about the lesson is to be stored or sent."""
        plan = self._plan(session, records)
        return any(new != records.comparisons.get(key) or (new and new.write) for key, new in plan.items())

    def _plan(self, session: Session | None, records: LessonRecords) -> dict[int, Comparison | None]:
        remote, status_ids = dict[int | None, RemoteMark](), dict[str | None, int]()
        if session:
            chosen_ids = self.link.chosen_statuses.get(str(session.statusset))
            by_mark = match_statuses(session.statuses, self._acronyms, chosen_ids)
            status_ids = {mark: status.id for mark, status in by_mark.items()}
            names = {status.id: str(status) for status in session.statuses}
            remote = {user.id: RemoteMark(user.id) for user in session.users}
            for entry in session.attendance_log:
                if entry.studentid in remote:
                    status_id = entry.statusid or None  # A remark can be saved without a status.
                    name = names.get(status_id, "a hidden status") if status_id else None
                    remote[entry.studentid] = RemoteMark(entry.studentid, status_id, name, entry.remarks or None)
        plan = {}
        for person_id in sorted(records.person_ids):
            status, before = records.statuses.get(person_id), records.comparisons.get(person_id)
            # A mark that was taken back is looked for where it was sent, even if its student is no longer recognised.
            user_id = before.moodle_user_id if before and not status else self._user_ids.get(person_id)
            plan[person_id] = compare_mark(status, status_ids.get(status), remote.get(user_id), before)
        return plan

    def _send_marks(self, lesson: Lesson, session: Session | None) -> None:
        """Each round reads the session, stores what is about to be written, and writes some of it."""
        tried, refused, sent_before = set[tuple[int, int]](), set[tuple[int, int]](), self.counts.sent
        try:
            while True:
                session = session and self.service.read_session(session.id)
                writes = self._store_plan(lesson, session)
                if session is None or not (batch := [write for write in writes if write not in tried]):
                    break
                for user_id, status_id in batch[:MARKS_PER_READ]:
                    self._check_time()
                    self.lease.keep_alive()
                    tried.add((user_id, status_id))
                    try:
                        self.service.set_status(session, user_id, status_id, self.taken_by_id)
                        self.counts.sent += 1
                    except MoodleRefusedError as error:
                        refused.add((user_id, status_id))
                        self._note_refusal(lesson, error.message)
            if lost := set(writes) - refused:
                self.counts.sent -= len(lost)
                self._note_refusal(lesson, f"Moodle accepted {len(lost)} marks, but did not save them.")
        finally:
            if sent := self.counts.sent - sent_before:
                with self.lease.changing() as change:
                    lesson.log(change, "moodle", f"{sent} new or changed marks sent")

    def _store_plan(self, lesson: Lesson, session: Session | None) -> list[tuple[int, int]]:
        """Compare the session with the marks as they are now. Returns the users and the statuses to write."""
        with self.lease.changing() as change:
            records = read_records(change.db, lessons.c.id == lesson.id).get(lesson.id, LessonRecords())
            plan = self._plan(session, records)
            changes = {key: new for key, new in plan.items() if new != records.comparisons.get(key)}
            write_comparisons(change.db, lesson.id, changes)
        return [new.write for new in plan.values() if new and new.write]

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline_s:
            raise OutOfTimeError

    def _note_refusal(self, lesson: Lesson, reason: str) -> None:
        self.counts.refusals.append(f"{lesson.label}: {reason}")
        if len(self.counts.refusals) >= _MAX_REFUSALS:
            raise MoodleError(self.counts.refusals[0])
