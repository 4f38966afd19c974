"""A real SMTP server on loopback, which keeps what it is given."""

import email
import email.policy
import socket
import ssl
from contextlib import contextmanager

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tallycam.web.certificate import ensure_certificate

USERNAME, PASSWORD = "register", "smtp secret words"


class Inbox:
    """`recipient_replies` and `data_replies` are used up in turn. The reply "drop" accepts a message and hangs up."""

    def __init__(self, port, certificate):
        self.port, self.certificate = port, certificate
        self.messages, self.recipients, self.recipient_replies, self.data_replies = [], [], [], []

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self.recipient_replies:
            return self.recipient_replies.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        reply = self.data_replies.pop(0) if self.data_replies else "250 OK"
        if reply in ("250 OK", "drop"):
            self.recipients += envelope.rcpt_tos
            self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        if reply == "drop":
            server.transport.abort()
        return reply

    def subjects(self):
        return sorted((message["To"].partition("@")[0], str(message["Subject"])) for message in self.messages)


@contextmanager
def smtp_server(folder, security="none", certificate_name="127.0.0.1"):
    """With "starttls", it also requires USERNAME and PASSWORD."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    pem = ensure_certificate(folder, [certificate_name])[0]
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem)

    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(
            success=(login.login.decode(), login.password.decode()) == (USERNAME, PASSWORD), handled=False
        )

    starttls = {"tls_context": context, "require_starttls": True, "auth_required": True, "authenticator": authenticate}
    options = {"none": {}, "tls": {"ssl_context": context}, "starttls": starttls}[security]
    inbox = Inbox(port, pem.read_text()[pem.read_text().index("-----BEGIN CERTIFICATE") :])
    controller = Controller(inbox, "127.0.0.1", port, server_hostname="localhost", **options)
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()
