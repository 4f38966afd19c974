"""Queueing mail. It is sent later, by the server or by `tallycam mail send`, and each message at most once."""

import json
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from sqlalchemy import exists, select

from tallycam.attendance.mail.settings import MailKind, is_mail_set_up
from tallycam.store.changes import Change
from tallycam.store.mail_tables import mail
from tallycam.store.rows import add_row
from tallycam.store.tables import people
from tallycam.store.vault import Vault

RETRY_PERIOD = timedelta(days=3)
_TEXT_PURPOSE = "queued mail"


class MailState(StrEnum):
    QUEUED = "queued"
    SENDING = "sending"
    SENT = "sent"
    FAILED = "failed"
    UNCONFIRMED = "unconfirmed"  # It may have been delivered, so it is not tried again.
    SKIPPED = "skipped"  # an absence that was only checked for a warning


@dataclass(frozen=True)
class MailText:
    subject: str
    body: str  # plain text

    def seal(self, vault: Vault) -> bytes:
        return vault.seal(json.dumps([self.subject, self.body]).encode(), _TEXT_PURPOSE)

    @classmethod
    def unseal(cls, sealed: bytes, vault: Vault) -> "MailText":
        return cls(*json.loads(vault.open(sealed, _TEXT_PURPOSE)))


def queue_mail(
    change: Change, person_id: int, kind: MailKind, key: str, text: MailText, *, retry_period: timedelta = RETRY_PERIOD
) -> bool:
    """Queue a message as part of `change`, and return whether it was queued.

    It is not if mail is not set up, if the person has no email address, or if they have had this kind and `key`
    before. The text is stored encrypted until it is sent, so it may hold a link. The key is stored as it is.
    """
    db = change.db
    if not is_mail_set_up(db) or not db.scalar(select(people.c.email).filter_by(id=person_id)):
        return False
    if db.scalar(select(exists().where(mail.c.person_id == person_id, mail.c.key == key, mail.c.kind == kind))):
        return False
    times = {"queued_at": change.at, "due_at": change.at, "expires_at": change.at + retry_period}
    sealed = text.seal(change.vault)
    add_row(db, mail, kind=kind, key=key, person_id=person_id, sealed=sealed, state=MailState.QUEUED, **times)
    return True
