"""The SMTP server that an admin has set up, and which messages the site sends through it."""

from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection

from tallycam.store.identity import database_identity
from tallycam.store.rows import read_fact, write_fact

MAIL_FACT = "mail"
PASSWORD_PURPOSE = "SMTP password"


class Security(StrEnum):
    STARTTLS = "starttls"
    TLS = "tls"
    NONE = "none"


class MailKind(StrEnum):
    ABSENCE = "absence"
    WARNING = "warning"
    REMINDER = "reminder"
    LINK = "link"  # to a student's own page
    REPLY = "reply"  # to a student's query


AUTOMATIC_KINDS = (MailKind.ABSENCE, MailKind.WARNING, MailKind.REMINDER)


@dataclass(frozen=True)
class MailSettings:
    host: str
    port: int
    sender: str
    security: Security
    username: str | None
    sealed_password: str | None
    certificate: str | None  # the PEM text of a private authority
    since: dict[MailKind, datetime]  # For each kind that is on: lessons that ended earlier cause no message.
    database: str  # the identity of the database that may send, which a copy does not share
    resumed_at: datetime | None = None  # after a restore or a copy, when what had been sent was no longer known

    def is_paused(self, db: Connection) -> bool:
        return self.database != database_identity(db)


def read_mail_settings(db: Connection) -> MailSettings | None:
    """None if mail is not set up."""
    if not (stored := read_fact(db, MAIL_FACT)):
        return None
    parsed = {
        "security": Security(stored["security"]),
        "since": {MailKind(kind): datetime.fromisoformat(at) for kind, at in stored["since"].items()},
        "resumed_at": stored["resumed_at"] and datetime.fromisoformat(stored["resumed_at"]),
    }
    return MailSettings(**stored | parsed)


def write_mail_settings(db: Connection, settings: MailSettings) -> None:
    times = {
        "since": {kind: at.isoformat() for kind, at in settings.since.items()},
        "resumed_at": settings.resumed_at and settings.resumed_at.isoformat(),
    }
    write_fact(db, MAIL_FACT, asdict(settings) | times)


def is_mail_set_up(db: Connection) -> bool:
    """Whether mail that is queued now will be sent."""
    return (settings := read_mail_settings(db)) is not None and not settings.is_paused(db)
