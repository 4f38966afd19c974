"""Links and answers by mail, through a real SMTP server."""

import re

import pytest

import tallycam
from tallycam.attendance.mail.delivery import send_mail
from tallycam.attendance.mail.setup import set_up_mail
from tallycam.attendance.people.details import set_person
from tallycam.attendance.policy import change_setting
from tests.support.smtp import smtp_server
from tests.support.students import (
    ask,
    is_signed_in,
    link_secret,
    signed_in_student,
    signs_in,
)
from tests.support.web import ok

pytestmark = pytest.mark.slow


@pytest.fixture
def inbox(school, tmp_path):
    set_person("a", email="Ada@example.edu")
    change_setting("public-address", "https://register.example.edu")
    with smtp_server(tmp_path) as inbox:
        set_up_mail("127.0.0.1", "register@example.edu", port=inbox.port, security="none")
        yield inbox


def mailed_secret(inbox):
    send_mail()
    return re.search(r"https://register\.example\.edu/my/link#(\S+)", inbox.messages[-1].get_content())[1]


def test_asking_for_a_link_reveals_nobody_and_is_limited(school, inbox, days_pass):
    assert "Email me" in ok(school().get("/my/sign-in")).text
    typed = ("nobody", "b", "%", "é\0", " ada@EXAMPLE.edu ", "A")
    assert len({school().post("/my/sign-in", json={"who": who}).text for who in typed}) == 1
    assert signs_in(school, mailed_secret(inbox)) and inbox.recipients == ["Ada@example.edu"]
    for hour in range(1, 8):
        days_pass(hour / 24)
        ok(school().post("/my/sign-in", json={"who": "a"}))
    send_mail()
    assert len(inbox.messages) == 5


def test_a_link_sent_to_a_wrong_address_ends_when_that_is_corrected(school, inbox, tmp_path):
    ok(school().post("/my/sign-in", json={"who": "a"}))
    secret, slip_secret, browser = mailed_secret(inbox), link_secret("a"), school()
    ok(browser.post("/my/link", json={"secret": secret}))
    backup = tallycam.backup(tmp_path / "backups" / "site.backup", key=tmp_path / "key").file
    set_person("a", email="abara@example.edu")
    assert not (signs_in(school, secret) or is_signed_in(browser)) and signs_in(school, slip_secret)
    tallycam.restore(backup, replace=True)
    assert not (signs_in(school, secret) or is_signed_in(browser))


def test_a_student_is_told_by_mail_that_there_is_an_answer(school, inbox):
    ok(ask(signed_in_student(school, "a")))
    tallycam.answer_query(1, "excused", answer="Get well soon")
    send_mail()
    (message,) = inbox.messages
    assert "https://register.example.edu/my" in message.get_content() and "Get well" not in message.as_string()
