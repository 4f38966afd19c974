"""Finding the absences, warnings and unfinished registers that someone has not been told of yet."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, and_, case, exists, func, select

from tallycam.attendance.mail.queue import RETRY_PERIOD, MailState
from tallycam.attendance.mail.settings import MailKind, MailSettings, read_mail_settings
from tallycam.attendance.marks.unfinished import read_unfinished
from tallycam.attendance.people.expected import was_held
from tallycam.attendance.people.membership import read_last_held_days
from tallycam.attendance.policy import read_policy
from tallycam.attendance.reports.mark_arrays import read_mark_arrays
from tallycam.attendance.reports.risk import RiskKind, StudentRisk, find_risks
from tallycam.clock import ALWAYS, Period
from tallycam.store.expected import has_unmarked_member
from tallycam.store.mail_tables import mail
from tallycam.store.rows import add_rows, in_chunks, now
from tallycam.store.samples import select_sample_course_ids
from tallycam.store.site import Site
from tallycam.store.tables import courses, lessons, marks
from tallycam.store.web_tables import accounts, teaching

_MAX_AGE = timedelta(days=14)  # An older lesson causes no message.
_CORRECTION_TIME = timedelta(minutes=15)  # A slip that is put right this soon is never sent.
_REMINDER_DELAY = timedelta(hours=2)  # after the lesson's end
_WARNING_INTERVAL = timedelta(days=28)  # A student is warned about a course at most this often.
_BATCH_SIZE = 2000  # rows per transaction, so that other writers wait briefly


@dataclass(frozen=True)
class _DueMail:
    kind: MailKind
    lesson_id: int
    person_id: int | None = None
    account_id: int | None = None
    state: MailState = MailState.QUEUED


@dataclass(frozen=True)
class _Absence:
    lesson_id: int
    person_id: int
    course: str
    ends_at: datetime


def is_reportable_absence() -> ColumnElement[bool]:
    """For a query of marks and their lessons."""
    is_certain = (marks.c.status == "absent") & ~marks.c.queued
    return and_(is_certain, marks.c.counts, ~marks.c.imported, lessons.c.cancelled.is_(None))


def find_threshold_risks(
    db: Connection, course: str, person_ids: Collection[int], period: Period = ALWAYS
) -> dict[int, StudentRisk]:
    """Those of these people who are past one of the course's thresholds. A falling trend causes no warning."""
    risks = find_risks(db, read_mark_arrays(db, course, period, person_ids), read_policy(db))
    return {risk.person_id: risk for risk in risks if risk.reasons.keys() & {RiskKind.LOW_RATE, RiskKind.RUN}}


def find_open_registers(db: Connection, *conditions: ColumnElement[bool]) -> dict[int, str]:
    """What is left to do, by lesson. A register that was never begun counts only if the course has taken others."""
    is_open = (*conditions, lessons.c.cancelled.is_(None), ~was_held(), has_unmarked_member())
    not_begun = db.execute(select(*lessons.c["id", "course_id"]).where(*is_open)).all()
    begun_course_ids = read_last_held_days(db, {row.course_id for row in not_begun})
    not_taken = {row.id: "not taken" for row in not_begun if row.course_id in begun_course_ids}
    unfinished = {lesson_id: str(register) for lesson_id, register in read_unfinished(db, *conditions).items()}
    return not_taken | unfinished


def teacher_address() -> ColumnElement[str | None]:
    """For a query of accounts: the email address, or else the account's name if that is one."""
    return func.coalesce(accounts.c.email, case((accounts.c.name.contains("@"), accounts.c.name)))


def queue_automatic_mail(site: Site) -> None:
    """Search without the write lock. Each message is checked again when it is sent."""
    at = now()
    with site.reading() as db:
        if (settings := read_mail_settings(db)) is None or settings.is_paused(db):
            return
        absences = _find_new_absences(db, settings, at)
        # Warnings come first: an absence that has its row is not looked at again, even after a crash here.
        due = _find_warnings(db, settings, absences) + _find_reminders(db, settings, at)
    for absence in absences:
        is_sent = absence.ends_at > settings.since.get(MailKind.ABSENCE, at)
        state = MailState.QUEUED if is_sent else MailState.SKIPPED
        due.append(_DueMail(MailKind.ABSENCE, absence.lesson_id, absence.person_id, state=state))
    for start in range(0, len(due), _BATCH_SIZE):
        with site.writing() as db:
            if read_mail_settings(db) != settings:
                return
            _insert_new(db, due[start : start + _BATCH_SIZE], at)


def _ended_between(since: datetime, until: datetime) -> tuple[ColumnElement[bool], ...]:
    start, margin = max(since, until - _MAX_AGE), timedelta(days=2)
    is_recent = lessons.c.day.between((start - margin).date(), (until + margin).date())  # This column has an index.
    is_real = lessons.c.course_id.not_in(select_sample_course_ids())
    return is_recent, is_real, lessons.c.ends_at > start, lessons.c.ends_at <= until


def _find_new_absences(db: Connection, settings: MailSettings, at: datetime) -> list[_Absence]:
    starts = [settings.since[kind] for kind in (MailKind.ABSENCE, MailKind.WARNING) if kind in settings.since]
    if not starts:
        return []
    has_row = exists().where(
        mail.c.person_id == marks.c.person_id, mail.c.lesson_id == marks.c.lesson_id, mail.c.kind == MailKind.ABSENCE
    )
    query = select(*marks.c["lesson_id", "person_id"], courses.c.code, lessons.c.ends_at)
    query = query.select_from(lessons.join(courses).join(marks, marks.c.lesson_id == lessons.c.id))
    query = query.where(*_ended_between(min(starts), at), is_reportable_absence(), ~has_row)
    absences = [
        _Absence(row.lesson_id, row.person_id, row.code, row.ends_at)
        for row in db.execute(query.order_by(lessons.c.ends_at))
    ]
    chunks = in_chunks({absence.lesson_id for absence in absences})
    unfinished = {lesson_id for chunk in chunks for lesson_id in read_unfinished(db, lessons.c.id.in_(chunk))}
    return [absence for absence in absences if absence.lesson_id not in unfinished]


def _find_warnings(db: Connection, settings: MailSettings, absences: list[_Absence]) -> list[_DueMail]:
    latest_by_course: dict[str, dict[int, _Absence]] = defaultdict(dict)
    for absence in absences:
        if MailKind.WARNING in settings.since and absence.ends_at > settings.since[MailKind.WARNING]:
            latest_by_course[absence.course][absence.person_id] = absence
    warnings = []
    for course, latest in latest_by_course.items():
        person_ids = find_threshold_risks(db, course, list(latest)).keys() - _find_warned(db, course, latest.keys())
        if person_ids and settings.resumed_at and now() < settings.resumed_at + _WARNING_INTERVAL:
            # A warning that was sent after the backup is not on record here.
            until_restore = Period(None, settings.resumed_at.date())
            person_ids -= find_threshold_risks(db, course, list(person_ids), until_restore).keys()
        warnings += [_DueMail(MailKind.WARNING, latest[person_id].lesson_id, person_id) for person_id in person_ids]
    return warnings


def _find_warned(db: Connection, course: str, person_ids: Collection[int]) -> set[int]:
    query = select(mail.c.person_id).select_from(mail.join(lessons).join(courses)).where(courses.c.code == course)
    is_recent_warning = (mail.c.kind == MailKind.WARNING) & (mail.c.queued_at > now() - _WARNING_INTERVAL)
    return set(db.scalars(query.where(is_recent_warning, mail.c.person_id.in_(person_ids))))


def _find_reminders(db: Connection, settings: MailSettings, at: datetime) -> list[_DueMail]:
    if MailKind.REMINDER not in settings.since:
        return []
    teachers = select(teaching.c.course_id).join(accounts).where(teacher_address().is_not(None))
    ended = _ended_between(settings.since[MailKind.REMINDER], at - _REMINDER_DELAY)
    query = select(lessons.c.id, accounts.c.id).join(teaching, teaching.c.course_id == lessons.c.course_id)
    query = query.join(accounts, accounts.c.id == teaching.c.account_id).where(
        teacher_address().is_not(None),
        ~exists().where(mail.c.lesson_id == lessons.c.id, mail.c.account_id == accounts.c.id),
    )
    return [
        _DueMail(MailKind.REMINDER, lesson_id, account_id=account_id)
        for chunk in in_chunks(find_open_registers(db, *ended, lessons.c.course_id.in_(teachers)))
        for lesson_id, account_id in db.execute(query.where(lessons.c.id.in_(chunk)))
    ]


def _insert_new(db: Connection, due: list[_DueMail], at: datetime) -> None:
    """Meanwhile another server may have queued the same, or a lesson or a recipient may have been deleted."""
    lesson_ids = {message.lesson_id for message in due}
    stored = select(*mail.c["kind", "lesson_id", "person_id", "account_id"]).where(mail.c.lesson_id.in_(lesson_ids))
    known = set(map(tuple, db.execute(stored)))
    marked = select(*marks.c["lesson_id", "person_id"]).where(marks.c.lesson_id.in_(lesson_ids))
    absent = set(map(tuple, db.execute(marked.filter_by(status="absent"))))
    teachers = select(lessons.c.id, teaching.c.account_id).join(teaching, teaching.c.course_id == lessons.c.course_id)
    taught = set(map(tuple, db.execute(teachers.where(lessons.c.id.in_(lesson_ids)))))
    times = {"queued_at": at, "due_at": at + _CORRECTION_TIME, "expires_at": at + RETRY_PERIOD}
    rows = [
        vars(message) | times | {"key": str(message.lesson_id)}
        for message in due
        if (message.kind, message.lesson_id, message.person_id, message.account_id) not in known
        and ((message.lesson_id, message.person_id) in absent or (message.lesson_id, message.account_id) in taught)
    ]
    add_rows(db, mail, rows)
