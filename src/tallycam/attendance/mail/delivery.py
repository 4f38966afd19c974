"""Sending the queue. A message is marked as being sent before the server gets it, so none can go twice."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, func, select, update

from tallycam.attendance.mail.automatic import queue_automatic_mail, teacher_address
from tallycam.attendance.mail.queue import MailState, MailText
from tallycam.attendance.mail.settings import AUTOMATIC_KINDS, MailKind, MailSettings, read_mail_settings
from tallycam.attendance.mail.setup import PAUSED, require_mail_settings
from tallycam.attendance.mail.smtp import MailServerError, Outcome, open_smtp_session
from tallycam.attendance.mail.texts import write_automatic_mail
from tallycam.errors import TallycamError
from tallycam.messages import Interface, render
from tallycam.store.mail_tables import mail
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import people
from tallycam.store.vault import Vault
from tallycam.store.web_tables import accounts

_FIRST_RETRY, _LONGEST_RETRY = timedelta(minutes=1), timedelta(hours=1)
_SENDING_LIMIT = timedelta(minutes=15)  # A message that has been "sending" for longer was cut off by a crash.
_MESSAGES_PER_SESSION = 50  # Servers limit how many one connection may carry.
_MAYBE_DELIVERED = (MailState.SENDING, MailState.SENT, MailState.UNCONFIRMED)


@dataclass(frozen=True)
class MailDelivery:
    """How many messages one run sent, will try again, gave up on, and could not get confirmed."""

    sent: int = 0
    deferred: int = 0
    failed: int = 0
    unconfirmed: int = 0


@dataclass(frozen=True)
class _Claim:
    row_ids: list[int]
    attempts: int
    address: str
    text: MailText


def send_mail(*, immediately: bool = False, site: SiteFolder = None) -> MailDelivery:
    """Queue what is new and send what is due. `immediately` skips the waits for corrections and before retries."""
    opened = Site.open(site)
    with opened.reading() as db:
        require_mail_settings(db)
    queue_automatic_mail(opened)
    if immediately:
        with opened.writing() as db:
            db.execute(update(mail).filter_by(state=MailState.QUEUED).values(due_at=now()))
    return send_queued_mail(opened)


def send_queued_mail(site: Site) -> MailDelivery:
    """Send what is due. Several processes may do so at once."""
    start, counts = now(), Counter[MailState]()
    while settings := _prepare_session(site, start):
        try:
            _send_in_one_session(site, settings, start, counts)
        except MailServerError as error:
            with site.writing() as db:
                _defer_all(db, start, render(error.message, Interface.FILE))
            raise
    states = (MailState.SENT, MailState.QUEUED, MailState.FAILED, MailState.UNCONFIRMED)
    return MailDelivery(*(counts[state] for state in states))


def _is_due(at: datetime) -> ColumnElement[bool]:
    return (mail.c.state == MailState.QUEUED) & (mail.c.due_at <= at)


def _prepare_session(site: Site, start: datetime) -> MailSettings | None:
    """Close what has expired or was cut off. Returns the settings if anything is left to send."""
    is_cut_off = (mail.c.state == MailState.SENDING) & (mail.c.due_at < start - _SENDING_LIMIT)
    with site.reading() as db:
        if (settings := read_mail_settings(db)) is None:
            return None
        if settings.is_paused(db):
            raise TallycamError(PAUSED)
        if not db.scalar(select(exists().where(_is_due(start)) | exists().where(is_cut_off))):
            return None
    with site.writing() as db:
        interrupted = {"state": MailState.UNCONFIRMED, "error": "Tallycam was stopped while it sent this."}
        db.execute(update(mail).where(is_cut_off).values(sealed=None, **interrupted))
        expired = update(mail).where(_is_due(start), mail.c.expires_at <= start)
        reason = func.coalesce(mail.c.error, "It was not sent in time.")
        db.execute(expired.values(state=MailState.FAILED, sealed=None, error=reason))
        return settings if db.scalar(select(exists().where(_is_due(start)))) else None


def _send_in_one_session(site: Site, settings: MailSettings, start: datetime, counts: Counter[MailState]) -> None:
    with open_smtp_session(settings, site.vault) as session:
        for sent_count in range(_MESSAGES_PER_SESSION):
            with site.writing() as db:
                query = select(mail).where(_is_due(start)).order_by(mail.c.due_at).limit(1)
                if read_mail_settings(db) != settings or (row := db.execute(query).first()) is None:
                    return
                if address := _read_address(db, row):
                    claim = _claim(db, site.vault, row, address, start)
                else:
                    no_address = {"state": MailState.FAILED, "sealed": None, "error": "No email address."}
                    counts[MailState.FAILED] += db.execute(
                        update(mail).filter_by(id=row.id).values(no_address)
                    ).rowcount
                    continue
            if claim is None:
                continue
            outcome = session.send(claim.address, claim.text)
            with site.writing() as db:
                _record_outcome(db, claim, outcome)
            counts[outcome.state] += 1
            if outcome.ends_session:
                if not sent_count or outcome.state == MailState.UNCONFIRMED:
                    raise MailServerError(outcome.error)
                return


def _read_address(db: Connection, row: Row[Any]) -> str | None:
    of_student = select(people.c.email).filter_by(id=row.person_id)
    of_teacher = select(teacher_address()).where(accounts.c.id == row.account_id)
    address: str | None = db.scalar(of_student if row.person_id else of_teacher)
    return address


def _claim(db: Connection, vault: Vault, row: Row[Any], address: str, start: datetime) -> _Claim | None:
    """Take the row off the queue, with the recipient's other rows of an automatic kind. None if nothing is to go."""
    is_recipient = mail.c.person_id == row.person_id if row.person_id else mail.c.account_id == row.account_id
    is_theirs = is_recipient & (mail.c.kind == row.kind)
    their_rows = db.execute(select(*mail.c["id", "key", "lesson_id", "state", "due_at"]).where(is_theirs)).all()
    due = [other for other in their_rows if other.state == MailState.QUEUED and other.due_at <= start]
    due = due if row.kind in AUTOMATIC_KINDS else [row]
    due_rows = mail.c.id.in_([other.id for other in due])
    # After a merge, the person's other record may have had the same message.
    finished_keys = {other.key for other in their_rows if other.state in _MAYBE_DELIVERED}
    fresh = list({other.key: other for other in due if other.key not in finished_keys}.values())
    text = None
    if row.kind not in AUTOMATIC_KINDS:
        text = MailText.unseal(row.sealed, vault)
    elif written := write_automatic_mail(
        db, MailKind(row.kind), row.person_id or row.account_id, [other.lesson_id for other in fresh]
    ):
        text, fresh = written.text, [other for other in fresh if other.lesson_id in written.lesson_ids]
    row_ids = [other.id for other in fresh] if text else []
    # The row of a corrected absence is deleted, so that the student is still told if the correction is taken back.
    db.execute(delete(mail).where(due_rows, mail.c.id.not_in(row_ids)))
    db.execute(update(mail).where(mail.c.id.in_(row_ids)).values(state=MailState.SENDING, due_at=now()))
    return _Claim(row_ids, row.attempts + 1, address, text) if text and row_ids else None


def _retry_time(attempts: int) -> datetime:
    return now() + min(_FIRST_RETRY * (1 << min(attempts - 1, 10)), _LONGEST_RETRY)


def _record_outcome(db: Connection, claim: _Claim, outcome: Outcome) -> None:
    values: dict[str, object] = {"state": outcome.state, "error": outcome.error, "attempts": claim.attempts}
    values |= {"due_at": _retry_time(claim.attempts)} if outcome.state == MailState.QUEUED else {"sealed": None}
    db.execute(update(mail).where(mail.c.id.in_(claim.row_ids)).values(values))


def _defer_all(db: Connection, start: datetime, error: str) -> None:
    for attempts in db.scalars(select(mail.c.attempts).where(_is_due(start)).distinct()).all():
        deferred = update(mail).where(_is_due(start), mail.c.attempts == attempts)
        db.execute(deferred.values(attempts=attempts + 1, due_at=_retry_time(attempts + 1), error=error))
