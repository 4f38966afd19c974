"""Setting up, testing, pausing and switching off the site's mail."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, delete, update

from tallycam.attendance.mail.queue import MailState, MailText
from tallycam.attendance.mail.settings import (
    MAIL_FACT,
    PASSWORD_PURPOSE,
    MailKind,
    MailSettings,
    Security,
    read_mail_settings,
    write_mail_settings,
)
from tallycam.attendance.mail.smtp import MailServerError, open_smtp_session, parse_address, parse_sender, tls_context
from tallycam.attendance.policy import read_policy
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing
from tallycam.store.identity import database_identity
from tallycam.store.mail_tables import mail
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import facts
from tallycam.text import clean_code

_DEFAULT_PORTS = {Security.STARTTLS: 587, Security.TLS: 465, Security.NONE: 25}
_SET_UP_HINT = Hint(
    cli="Run `tallycam mail setup` first.", web="Enter its server under Settings first.", python="Call `set_up_mail`."
)
PAUSED = Message(
    "Mail is paused, because this site was restored, copied or moved.",
    Hint(
        cli="If no other copy is sending, run `tallycam mail setup` to resume it.",
        web="If no other copy is sending, save the mail settings to resume it.",
        python="If no other copy is sending, call `set_up_mail` to resume it.",
    ),
)


def set_up_mail(
    host: str | None = None,
    sender: str | None = None,
    *,
    port: int | None = None,
    security: str | None = None,
    username: str | None = None,
    password: str | None = None,
    certificate: str | None = None,
    absences: bool | None = None,
    warnings: bool | None = None,
    reminders: bool | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> list[str]:
    """Set up the SMTP server, change it, or resume paused mail. Returns notices.

    What is left out stays as it was, and "" clears the `username` or the `certificate`, which is PEM text. `security`
    is starttls, tls or none. All three kinds of message are on at first. Lessons that are over cause none.
    """
    with changing(site, by) as change:
        db, old = change.db, read_mail_settings(change.db)
        if old is None and not (host and sender):
            raise TallycamError("Give the mail server's name and the sender's address.")
        new = old or MailSettings("", 587, "", Security.STARTTLS, None, None, None, {}, database_identity(db))
        if security and _parse_security(security) != new.security:
            new = replace(new, security=_parse_security(security), port=_DEFAULT_PORTS[_parse_security(security)])
        new = replace(
            new,
            host=clean_code(host, "mail server") if host else new.host,
            port=new.port if port is None else port,
            sender=clean_code(sender, "sender") if sender else new.sender,
            username=new.username if username is None else username.strip() or None,
            certificate=new.certificate if certificate is None else certificate.strip() or None,
        )
        new = replace(new, sealed_password=_seal_password(change, new, old, password))
        _check_settings(new)
        if old and old.is_paused(db):
            new = _resume(db, new, change.at)
        choices = {MailKind.ABSENCE: absences, MailKind.WARNING: warnings, MailKind.REMINDER: reminders}
        kinds = [kind for kind, is_on in choices.items() if is_on or (is_on is None and (not old or kind in old.since))]
        write_mail_settings(db, replace(new, since={kind: new.since.get(kind, change.at) for kind in kinds}))
        db.execute(delete(mail).filter_by(state=MailState.QUEUED).where(mail.c.kind.in_(choices.keys() - kinds)))
        _retry_now(change)
        change.log("mail", f"sent through {new.host}:{new.port} ({new.security}): {', '.join(kinds) or 'links only'}")
        no_links = Message(
            "Messages carry no links until the site's public address is set.",
            Hint(cli="Run `tallycam settings public-address URL`.", web="It is on the Settings page."),
        )
        return [] if read_policy(db).public_address else [no_links]


def _parse_security(text: str) -> Security:
    try:
        return Security(text.lower())
    except ValueError:
        raise TallycamError(f"The encryption is one of {', '.join(Security)}; not {text!r}.") from None


def _seal_password(change: Change, new: MailSettings, old: MailSettings | None, password: str | None) -> str | None:
    """A stored password is never given to another server."""
    if not new.username:
        if password:
            raise TallycamError("Give the user name that the password belongs to.")
        return None
    if not (new.username + (password or "")).isascii():
        raise TallycamError("The mail server's user name and password can hold only ASCII characters.")
    if password:
        return change.vault.seal(password.encode(), PASSWORD_PURPOSE).hex()
    if not old or (old.host, old.username, old.certificate) != (new.host, new.username, new.certificate):
        raise TallycamError(
            Message(f"Give the password of {new.username} at {new.host}.", Hint(cli="Add --password to be asked."))
        )
    return old.sealed_password


def _check_settings(settings: MailSettings) -> None:
    parse_sender(settings.sender)
    if settings.certificate:
        tls_context(settings.certificate)
        if "PRIVATE KEY" in settings.certificate:
            raise TallycamError("Give the certificate without its private key.")
    if not 0 < settings.port < 2**16:
        raise TallycamError(f"A port is a number from 1 to 65535, not {settings.port}.")
    if any(sign in settings.host for sign in " /@") or settings.host.count(":") == 1:
        raise TallycamError(f"Write the mail server's name alone, such as smtp.example.edu, not {settings.host!r}.")
    if settings.username and settings.security == Security.NONE:
        raise TallycamError("A password is never sent without encryption. Choose STARTTLS or TLS, or no user name.")


def _resume(db: Connection, settings: MailSettings, at: datetime) -> MailSettings:
    """The original site may have sent what is queued here, and messages about every lesson until now."""
    unsent = mail.c.state.in_((MailState.QUEUED, MailState.SENDING, MailState.FAILED))
    reason = "The site was restored or copied before this was known to be sent."
    db.execute(update(mail).where(unsent).values(state=MailState.UNCONFIRMED, sealed=None, error=reason))
    return replace(settings, since={}, database=database_identity(db), resumed_at=at)


def _retry_now(change: Change) -> None:
    """The new settings may put right what made the server refuse these."""
    has_failed = (mail.c.state == MailState.FAILED) & mail.c.lesson_id.is_not(None)
    is_waiting = (mail.c.state == MailState.QUEUED) & (mail.c.attempts > 0)
    retried = update(mail).where(has_failed | is_waiting, mail.c.expires_at > change.at)
    change.db.execute(retried.values(state=MailState.QUEUED, due_at=change.at))


def pause_mail(db: Connection) -> list[str]:
    """Stop a restored site from sending until an admin resumes its mail. Returns notices."""
    if (settings := read_mail_settings(db)) is None:
        return []
    write_mail_settings(db, replace(settings, database=""))
    return [PAUSED]


def switch_off_mail(*, by: str | None = None, site: SiteFolder = None) -> None:
    """Erase the server's settings and password, and the messages that wait."""
    with changing(site, by) as change:
        if change.db.execute(delete(facts).filter_by(name=MAIL_FACT)).rowcount:
            change.db.execute(delete(mail).filter_by(state=MailState.QUEUED))
            change.db.execute(update(mail).filter_by(state=MailState.FAILED).values(expires_at=change.at))
            change.log("mail", "switched off")


def require_mail_settings(db: Connection) -> MailSettings:
    if (settings := read_mail_settings(db)) is None:
        raise TallycamError(Message("Mail is not set up.", _SET_UP_HINT))
    return settings


def send_test_mail(address: str, *, site: SiteFolder = None) -> None:
    """Send one message at once. If the server does not accept it, the error says why."""
    opened, address = Site.open(site), parse_address(address)
    with opened.reading() as db:
        settings = require_mail_settings(db)
    text = MailText("Test message from Tallycam", f"Tallycam can send mail through {settings.host}.\n")
    with open_smtp_session(settings, opened.vault) as session:
        outcome = session.send(address, text)
    if outcome.state != MailState.SENT:
        raise MailServerError(outcome.error)
