"""What has been sent and what waits: for the admin, and for a person's copy of their data."""

from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, func, select

from tallycam.attendance.mail.queue import MailState
from tallycam.attendance.mail.settings import MailKind, Security, read_mail_settings
from tallycam.attendance.policy import read_policy
from tallycam.output.report import ReportTable
from tallycam.store.changes import reading
from tallycam.store.mail_tables import mail
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses, lessons, people
from tallycam.store.web_tables import accounts

_LATEST_COUNT = 30


@dataclass(frozen=True)
class MailStatus:
    """The settings without the password, and the state of the queue. Without a `host`, mail is not set up."""

    host: str | None = None
    port: int | None = None
    security: Security = Security.STARTTLS
    sender: str | None = None
    username: str | None = None
    certificate: str | None = None
    absences: bool = True
    warnings: bool = True
    reminders: bool = True
    paused: bool = False
    queued: int = 0
    latest: list[dict[str, object]] = field(default_factory=list)
    problems: list[dict[str, object]] = field(default_factory=list)  # the latest that failed or are unconfirmed


def read_mail_status(*, site: SiteFolder = None) -> MailStatus:
    with reading(site) as db:
        if (settings := read_mail_settings(db)) is None:
            return MailStatus()

        def read_latest(*states: MailState) -> list[dict[str, object]]:
            by_state = select(mail.c.id).order_by(mail.c.due_at.desc()).limit(_LATEST_COUNT)
            row_ids = [row_id for state in states for row_id in db.scalars(by_state.filter_by(state=state))]
            table = list_mail(db, mail.c.id.in_(sorted(row_ids)[-_LATEST_COUNT:]))
            return [dict(zip(map(str.lower, table.header), row, strict=True)) for row in reversed(table.rows)]

        return MailStatus(
            settings.host,
            settings.port,
            settings.security,
            settings.sender,
            settings.username,
            settings.certificate,
            absences=MailKind.ABSENCE in settings.since,
            warnings=MailKind.WARNING in settings.since,
            reminders=MailKind.REMINDER in settings.since,
            paused=settings.is_paused(db),
            queued=db.scalar(select(func.count()).where(mail.c.state == MailState.QUEUED)) or 0,
            latest=read_latest(MailState.QUEUED, MailState.SENDING, MailState.SENT),
            problems=read_latest(MailState.FAILED, MailState.UNCONFIRMED),
        )


def list_mail(db: Connection, condition: ColumnElement[bool]) -> ReportTable:
    recipient = func.coalesce(people.c.code, accounts.c.name)
    query = select(mail.c.queued_at, recipient, mail.c.kind, courses.c.code, lessons.c.day, *mail.c["state", "error"])
    query = query.select_from(
        mail.outerjoin(people)
        .outerjoin(accounts, accounts.c.id == mail.c.account_id)
        .outerjoin(lessons, lessons.c.id == mail.c.lesson_id)
        .outerjoin(courses, courses.c.id == lessons.c.course_id)
    )
    rows, zone = (
        db.execute(query.where(condition, mail.c.state != MailState.SKIPPED).order_by(mail.c.id)),
        read_policy(db).zone,
    )
    return ReportTable(
        ("Queued", "To", "Kind", "Course", "Lesson", "State", "Problem"),
        [
            [f"{queued_at.astimezone(zone):%Y-%m-%d %H:%M}", to, kind, course, day and day.isoformat(), state, error]
            for queued_at, to, kind, course, day, state, error in rows
        ],
    )


def list_person_mail(db: Connection, person_id: int) -> ReportTable:
    return list_mail(db, mail.c.person_id == person_id)
