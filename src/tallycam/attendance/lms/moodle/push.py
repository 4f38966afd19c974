"""Pushing marks to Moodle: on request, and from the server whenever a course has something new."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, ScalarSelect, exists, select

from tallycam.attendance.lms.moodle.client import MoodleError, MoodleUnavailableError
from tallycam.attendance.lms.moodle.connection import MoodleConnection, open_service, read_connection
from tallycam.attendance.lms.moodle.course_push import CoursePush, OutOfTimeError, PushCounts
from tallycam.attendance.lms.moodle.lease import CourseBusyError, PushLease
from tallycam.attendance.lms.moodle.links import find_link, read_link
from tallycam.attendance.lms.moodle.overview import list_links
from tallycam.attendance.lms.moodle.records import read_records
from tallycam.attendance.lms.moodle.service import MoodleService
from tallycam.attendance.lms.moodle.session_links import awaits_answer
from tallycam.errors import TallycamError
from tallycam.progress import Progress, ignore_progress
from tallycam.store.moodle_tables import moodle_links
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses, lessons, log

COMPARE_INTERVAL = timedelta(days=1)  # Moodle reports no changes, so a course with nothing to send is read this often.
COMPARE_WINDOW = timedelta(days=60)  # but only until this long after its last lesson
_COMPARISONS_PER_RUN = 10  # This spreads them out, so that they do not hold up new marks.
_SERVER_TURN_S = 120  # for one course, before the others get theirs
_MAX_RETRY_MINUTES = 60


@dataclass
class MoodlePush:
    """What a push did for one course."""

    course: str
    sent: int = 0
    sessions_created: int = 0
    error: str | None = None
    is_complete: bool = True  # False if it ran out of time. The server, or the next push, carries on.
    needs_attention: bool = False  # It has conflicts, or marks that cannot be sent. `moodle_status` lists them.

    def __str__(self) -> str:
        if not (self.sent or self.sessions_created):
            return "Nothing was sent." if self.notices or self.needs_attention else "Moodle is up to date."
        created = f", and created {self.sessions_created} session{'s' * (self.sessions_created > 1)}"
        return f"Sent {self.sent} mark{'s' * (self.sent != 1)}{created * bool(self.sessions_created)}."

    @property
    def notices(self) -> list[str]:
        notices = [self.error] if self.error else []
        if not self.is_complete:
            notices.append("The server sends the rest by itself.")
        return notices


def push_moodle(
    course: str | None = None,
    *,
    time_limit_s: float = math.inf,
    by: str | None = None,
    site: SiteFolder = None,
    progress: Progress = ignore_progress,
) -> list[MoodlePush]:
    """Compare one linked course, or all, with Moodle, and send the final marks of lessons that have begun.

    Nothing that was changed in Moodle is overwritten: `moodle_status` lists those conflicts. An error is returned with
    its course, and if Moodle is out of reach the remaining courses are not tried.
    """
    open_site = Site.open(site)
    pusher = _Pusher(open_site, *open_service(open_site), by, on_request=True)
    with open_site.reading() as db:
        query = select(*courses.c["id", "code"]).join(moodle_links).order_by(courses.c.code)
        linked = db.execute(query.where(courses.c.id == find_link(db, course)[0].id) if course else query).all()
    results = []
    for done, row in enumerate(linked):
        progress("Sending to Moodle", done, len(linked))
        results.append(pusher.push(row.id, row.code, time_limit_s))
        if pusher.is_unavailable:
            break
    progress("Sending to Moodle", len(linked), len(linked))
    open_links = list_links([linked[0].id] if course else None, needing_attention=True, site=open_site)
    open_codes = {link.course for link in open_links}
    for result in results:
        result.needs_attention = result.course in open_codes
    return results


def try_push_moodle(course: str, *, time_limit_s: float, by: str | None, site: SiteFolder) -> MoodlePush:
    """For use after a change that is already saved, so every error is returned and none is raised."""
    try:
        return push_moodle(course, time_limit_s=time_limit_s, by=by, site=site)[0]
    except TallycamError as error:
        return MoodlePush(course, error=error.message)


def push_due_courses(site: SiteFolder = None) -> list[MoodlePush]:
    """The server's job. It sends a lesson's marks once it has ended, and calls Moodle only if there is a reason."""
    open_site = Site.open(site)
    with open_site.reading() as db:
        connection = read_connection(db)
        due = _find_due_courses(db, now()) if connection and not connection.is_paused else []
    if not due:
        return []
    pusher, results = _Pusher(open_site, *open_service(open_site), "tallycam", on_request=False), []
    for course_id, code in due:
        results.append(pusher.push(course_id, code, _SERVER_TURN_S))
        if pusher.is_unavailable:
            break
    return results


def _latest_log_time() -> ScalarSelect[datetime]:
    """For a query of links. Every change of a mark is logged, so this shows cheaply whether a course may have any."""
    entries = select(log.c.at).where(log.c.course_id == moodle_links.c.course_id)
    return entries.order_by(log.c.id.desc()).limit(1).correlate(moodle_links).scalar_subquery()


def _has_lesson_that_ended(after: datetime | ColumnElement[datetime], at: datetime) -> ColumnElement[bool]:
    is_recent = lessons.c.day.between((at - COMPARE_WINDOW).date(), at.date() + timedelta(days=1))
    has_ended = (lessons.c.ends_at > after) & (lessons.c.ends_at <= at)
    return exists().where(lessons.c.course_id == moodle_links.c.course_id, is_recent, has_ended)


def _needs_comparison(at: datetime) -> ColumnElement[bool]:
    is_stale = (moodle_links.c.compared_at <= at - COMPARE_INTERVAL) & _has_lesson_that_ended(at - COMPARE_WINDOW, at)
    return moodle_links.c.compared_at.is_(None) | is_stale


def _find_due_courses(db: Connection, at: datetime) -> list[tuple[int, str]]:
    link = moodle_links.c
    query = select(*courses.c["id", "code"]).join(moodle_links).order_by(link.pushed_at.nulls_first(), courses.c.id)
    query = query.where(link.lease.is_(None) | (link.lease_expires_at <= at))
    has_news = link.pushed_log_at.is_distinct_from(_latest_log_time()) | _has_lesson_that_ended(link.pushed_at, at)
    urgent = db.execute(query.where(has_news | (link.retry_at <= at))).all()
    stale = db.execute(query.where(link.retry_at.is_(None), _needs_comparison(at)).limit(_COMPARISONS_PER_RUN)).all()
    return list(dict.fromkeys((row.id, row.code) for row in (*urgent, *stale)))


@dataclass
class _Pusher:
    site: Site
    service: MoodleService
    connection: MoodleConnection
    by: str | None
    on_request: bool
    is_unavailable: bool = False

    def push(self, course_id: int, code: str, time_limit_s: float) -> MoodlePush:
        counts, result = PushCounts(), MoodlePush(code)
        try:
            lease = PushLease(self.site, course_id, self.by)
            # If the push is interrupted, the course goes to the back of the queue, so that it holds up no other.
            outcome: dict[str, object] = {"pushed_at": now(), "retry_at": now()}
            try:
                outcome = self._push_leased(course_id, lease, time_limit_s, counts, result)
            finally:
                lease.release(**outcome)
        except CourseBusyError as error:
            result.error = error.message
        result.sent, result.sessions_created = counts.sent, counts.sessions_created
        return result

    def _push_leased(
        self, course_id: int, lease: PushLease, time_limit_s: float, counts: PushCounts, result: MoodlePush
    ) -> dict[str, object]:
        """Returns the link's new values."""
        at = now()
        is_due = (lessons.c.starts_at if self.on_request else lessons.c.ends_at) <= at
        with self.site.reading() as db:
            if (link := read_link(db, course_id)) is None:
                return {}
            state = select(_latest_log_time(), _needs_comparison(at)).select_from(moodle_links)
            log_at, is_stale = db.execute(state.where(moodle_links.c.course_id == course_id)).one()
            records = read_records(db, lessons.c.course_id == course_id, is_due, ~awaits_answer())
        values: dict[str, object] = {"pushed_at": at, "pushed_log_at": log_at}
        if link.retry_at:
            has_reason = link.retry_at <= at or any(lesson.count_changed() for lesson in records.values())
        else:
            has_reason = is_stale or any(lesson.count_waiting() for lesson in records.values())
        if not (self.on_request or has_reason):
            return values
        try:
            CoursePush(self.site, self.service, self.connection.user_id, link, lease, time_limit_s, counts).run(is_due)
            result.error = next(iter(counts.refusals), None)
            values["compared_at"] = at
        except OutOfTimeError:
            result.is_complete = False
            return values | {"retry_at": at, "error": None}
        except MoodleError as error:
            result.error, self.is_unavailable = error.message, isinstance(error, MoodleUnavailableError)
        if result.error is None:
            return values | {"error": None, "failures": 0, "retry_at": None}
        wait = timedelta(minutes=min(2 ** min(link.failures, 10), _MAX_RETRY_MINUTES))
        return values | {"error": result.error, "failures": link.failures + 1, "retry_at": now() + wait}
