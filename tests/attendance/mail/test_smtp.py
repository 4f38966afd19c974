"""The connection to the SMTP server, and its password."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam import TallycamError
from tallycam.attendance.mail.queue import MailText, queue_mail
from tallycam.attendance.mail.settings import MailKind
from tallycam.attendance.mail.smtp import parse_address
from tallycam.attendance.people.lookup import find_person
from tallycam.store.changes import changing
from tests.support.smtp import PASSWORD, USERNAME, smtp_server

SENDER, TO = "register@school.example", "admin@school.example"
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


@pytest.mark.slow
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_certificate_is_verified(security, tmp_path):
    login = {"username": USERNAME, "password": PASSWORD} if security == "starttls" else {}
    with smtp_server(tmp_path, security) as inbox:
        tallycam.set_up_mail("127.0.0.1", SENDER, port=inbox.port, security=security, **login)
        with pytest.raises(TallycamError, match="not trusted"):
            tallycam.send_test_mail(TO)
        tallycam.set_up_mail(certificate=inbox.certificate, **login)
        tallycam.send_test_mail(TO)
        assert inbox.recipients == [TO]
    (tmp_path / "tls.pem").unlink()
    with smtp_server(tmp_path, security, "other.example") as inbox:
        tallycam.set_up_mail(port=inbox.port, certificate=inbox.certificate, **login)
        with pytest.raises(TallycamError, match="mismatch"):
            tallycam.send_test_mail(TO)


@pytest.mark.slow
def test_the_password_is_kept_from_view_and_from_other_servers(command, site, tmp_path, monkeypatch):
    with smtp_server(tmp_path, "starttls") as inbox:
        (tmp_path / "authority.pem").write_text(inbox.certificate)
        server = ["--host", "127.0.0.1", "--port", inbox.port, "--certificate", tmp_path / "authority.pem"]
        monkeypatch.setattr("sys.stdin", io.StringIO(f"wrong\n{PASSWORD}\n"))
        command("mail", "setup", *server, "--sender", SENDER, "--username", USERNAME, "--password")
        assert "refused the user name or the password" in command("mail", "test", TO, fails=True).err
        command("mail", "setup", "--password")
        command("mail", "setup", "--no-reminders")
        command("mail", "test", TO)
    status = command("mail", "status", "--json").out
    assert json.loads(status)["reminders"] is False and "password" not in status
    assert not any(PASSWORD.encode() in file.read_bytes() for file in site.rglob("*") if file.is_file())
    assert "Give the password" in command("mail", "setup", "--host", "localhost", fails=True).err
    assert "without encryption" in command("mail", "setup", "--security", "none", fails=True).err


def test_a_key_is_queued_once_and_its_text_is_sealed(inbox, stored):
    with changing(None, None) as change:
        text = MailText("Your page", "secret link\n.\nFrom here on")
        queued = [queue_mail(change, find_person(change.db, code).id, MailKind.LINK, "1", text) for code in "aac"]
    assert queued == [True, False, False] and b"secret" not in bytes(stored("mail", "sealed")[0][0])
    assert tallycam.send_mail().sent == 1
    assert inbox.messages[0].get_content().splitlines() == text.body.splitlines()
    assert stored("mail", "sealed")[0][0] is None


@given(st.text('ab@.,;<> \r\n"ü=?', max_size=12))
def test_an_address_is_one_plain_address(text):
    try:
        address = parse_address(f"x{text}@school.example")
    except TallycamError:
        return
    assert address.isascii() and address.count("@") == 1 and not set(address) & set(',;<> \r\n"')
