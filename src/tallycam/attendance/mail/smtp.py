"""Handing messages to an SMTP server, and knowing for each whether it may be tried again."""

import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.charset import QP, Charset
from email.header import Header
from email.message import Message as MimeMessage
from email.utils import format_datetime, formataddr, make_msgid, parseaddr

from tallycam.attendance.mail.queue import MailState, MailText
from tallycam.attendance.mail.settings import PASSWORD_PURPOSE, MailSettings, Security
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.rows import now
from tallycam.store.vault import Vault

_TIMEOUT_S = 20
_ACCEPT_TIMEOUT_S = 180  # A message that times out here is never tried again, so this wait is long.
_ADDRESS = re.compile(r"(?!.*=\?)([A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]{1,64})@([\w-]+(?:\.[\w-]+)*)")
_SIGN_IN_REQUIRED = 530


class MailServerError(TallycamError):
    """The SMTP server cannot be used now. No message was lost."""


@dataclass(frozen=True)
class Outcome:
    state: MailState  # QUEUED if the message is to be tried again
    error: str | None = None
    ends_session: bool = False


def parse_address(text: str) -> str:
    """Check that the text is exactly one address, and return it with its domain in ASCII."""
    if len(text) < 255 and (match := _ADDRESS.fullmatch(text.strip())):
        with suppress(UnicodeError):
            return f"{match[1]}@{match[2].encode('idna').decode()}"
    raise TallycamError(f"{text[:80]!r} is not an email address.")


def parse_sender(text: str) -> tuple[str, str]:
    """The name and the address in "Name <address>" or in a bare address."""
    name, address = parseaddr(text) if "<" in text else ("", text)
    return name, parse_address(address or text)


def tls_context(certificate: str | None) -> ssl.SSLContext:
    """The server's certificate and name are always verified, against `certificate` alone if there is one."""
    try:
        return ssl.create_default_context(cadata=certificate)
    except (ssl.SSLError, TypeError, ValueError):
        raise TallycamError("The certificate must be in PEM format: -----BEGIN CERTIFICATE----- and so on.") from None


class SmtpSession:
    def __init__(self, client: smtplib.SMTP, sender: str) -> None:
        self._client = client
        self._sender_name, self._sender = parse_sender(sender)

    def send(self, recipient: str, text: MailText) -> Outcome:
        try:
            address = parse_address(recipient)
        except TallycamError as error:
            return Outcome(MailState.FAILED, error.message)
        content, client = self._compose(address, text), self._client
        try:
            code, reply = client.mail(self._sender)
            if code != 250:
                return Outcome(MailState.QUEUED, f"The server refused the sender: {_describe(code, reply)}", True)
            code, reply = client.rcpt(address)
        except OSError as error:
            return Outcome(MailState.QUEUED, f"The connection was lost: {error}", True)
        if code in (250, 251):
            try:
                if client.sock:
                    client.sock.settimeout(_ACCEPT_TIMEOUT_S)
                code, reply = client.data(content)
            except smtplib.SMTPDataError as error:
                code, reply = error.smtp_code, str(error.smtp_error).encode()
            except OSError as error:
                return Outcome(MailState.UNCONFIRMED, f"The server did not confirm it: {error}", True)
            if code == 250:
                return Outcome(MailState.SENT)
            if code < 400:
                return Outcome(MailState.UNCONFIRMED, f"The server answered {_describe(code, reply)}", True)
        with suppress(OSError):  # The next message finds out if the connection is gone.
            client.rset()
        state = MailState.QUEUED if code < 500 or code == _SIGN_IN_REQUIRED else MailState.FAILED
        return Outcome(state, f"The server refused it: {_describe(code, reply)}")

    def _compose(self, address: str, text: MailText) -> bytes:
        # The newer EmailMessage would decode "=?...?=" in a course's title. This class leaves text as it is.
        message, charset = MimeMessage(), Charset("utf-8")
        charset.body_encoding = QP
        subject = " ".join(text.subject.split())
        is_plain = subject.isascii() and subject.isprintable() and "=?" not in subject
        message["From"] = formataddr((self._sender_name, self._sender))
        message["To"] = address
        message["Subject"] = subject if is_plain else Header(subject, "utf-8", header_name="Subject").encode()
        message["Date"] = format_datetime(now())
        message["Message-ID"] = make_msgid(domain=self._sender.partition("@")[2])
        message["Auto-Submitted"] = "auto-generated"  # It asks for no out-of-office replies.
        message.set_payload(text.body, charset)
        return message.as_bytes(policy=message.policy.clone(linesep="\r\n", mangle_from_=False, max_line_length=78))


@contextmanager
def open_smtp_session(settings: MailSettings, vault: Vault) -> Iterator[SmtpSession]:
    """Connect, secure the connection and sign in. Nothing is sent in the clear if TLS was asked for and fails."""
    with _server_errors(settings):
        own_name = parse_sender(settings.sender)[1].partition("@")[2]
        if settings.security == Security.TLS:
            context = tls_context(settings.certificate)
            client: smtplib.SMTP = smtplib.SMTP_SSL(
                settings.host, settings.port, own_name, timeout=_TIMEOUT_S, context=context
            )
        else:
            client = smtplib.SMTP(settings.host, settings.port, own_name, _TIMEOUT_S)
    with closing(client):
        with _server_errors(settings):
            if settings.security == Security.STARTTLS:
                client.starttls(context=tls_context(settings.certificate))
            client.ehlo_or_helo_if_needed()
            if settings.username and settings.sealed_password:
                password = vault.open(bytes.fromhex(settings.sealed_password), PASSWORD_PURPOSE).decode()
                client.login(settings.username, password)
        yield SmtpSession(client, settings.sender)
        with suppress(OSError):
            client.quit()


@contextmanager
def _server_errors(settings: MailSettings) -> Iterator[None]:
    server = f"The mail server {settings.host}, port {settings.port},"
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        hint = Hint(
            cli="If it is your own, give its authority's certificate with `mail setup --certificate`.",
            web="If it is your own, paste its authority's certificate into the mail settings.",
            python="If it is your own, give its authority's certificate as `certificate`.",
        )
        reason = f"{server} has a certificate that is not trusted ({error.verify_message.rstrip('.')})."
        raise MailServerError(Message(reason, hint)) from None
    except smtplib.SMTPAuthenticationError as error:
        raise MailServerError(f"{server} refused the user name or the password ({error.smtp_code}).") from None
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise MailServerError(f"{server} cannot be used: {reason}. Check its name, port and encryption.") from None


def _describe(code: int, reply: bytes) -> str:
    return f"{code} {' '.join(reply.decode(errors='replace').replace(chr(0), ' ').split())[:200]}"
