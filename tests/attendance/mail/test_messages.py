"""Which messages go out, and that none goes twice."""

import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import tallycam
from tallycam import TallycamError
from tallycam.admin import accounts
from tallycam.attendance.mail import smtp
from tallycam.attendance.mail.automatic import queue_automatic_mail
from tallycam.attendance.mail.history import read_mail_status
from tallycam.attendance.marks.manual import set_marks
from tallycam.attendance.marks.undo import undo_marks, undoable
from tallycam.attendance.people.courses import set_course
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.people.merge_undo import unmerge_person
from tallycam.attendance.policy import change_setting
from tallycam.attendance.reports.personal_data import export_person
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson
from tallycam.store.samples import SAMPLE_CODE, SAMPLE_COURSE
from tallycam.store.site import Site
from tallycam.store.tables import courses

pytestmark = pytest.mark.slow


def ago(days):
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d}T09:00"


def send():
    return tallycam.send_mail(immediately=True)


def warned(inbox):
    return [who for who, subject in inbox.subjects() if subject.startswith("Warning")]


def test_an_absence_is_told_once_the_register_is_finished(register, inbox, stored):
    change_setting("public-address", "https://register.school.example/")
    register.call(ago(2), present="c", review="b")
    assert send().sent == 0
    tallycam.mark("C", ago(2), "present", "b")
    assert tallycam.send_mail().sent == 0  # It waits for corrections.
    assert send().sent == 1
    assert inbox.recipients == ["a@school.example"]
    body = inbox.messages[0].get_content()
    link = next(line for line in body.splitlines() if line.startswith("https://register.school.example/"))
    assert "Dear Ada Abara" in body and "Berg" not in body and link[-20:] not in str(stored("mail"))
    for status in ("present", "absent"):
        tallycam.mark("C", ago(2), status, "a")
        assert send().sent == 0


def test_what_is_corrected_before_sending_is_not_sent(register, inbox):
    register.call(ago(3), present="c")
    register.call(ago(2), present="bc")
    tallycam.send_mail()
    tallycam.mark("C", ago(3), "excused", "a")
    cancel_lesson("C", ago(2))
    send()
    assert inbox.recipients == ["b@school.example"]
    tallycam.mark("C", ago(3), "absent", "a")
    send()
    assert inbox.recipients == ["b@school.example", "a@school.example"]


def test_the_sample_course_causes_nothing_even_for_real_people(register, inbox, stored):
    with Site().writing() as db:
        db.execute(courses.update().values(code=SAMPLE_CODE, **SAMPLE_COURSE))
    register.call(ago(2), present="c", course=SAMPLE_CODE)
    assert send().sent == 0 and not stored("mail")
    set_course(SAMPLE_CODE, title="A real course")
    assert send().sent == 2


def test_a_lesson_that_is_still_running_causes_nothing(register, inbox):
    register.call((datetime.now(UTC) - timedelta(minutes=5)).isoformat())
    assert send().sent == 0


def test_switching_on_sends_nothing_old(register, inbox):
    for days in (12, 11):
        register.call(ago(days))
    assert send().sent == 0
    tallycam.set_up_mail(absences=False, warnings=False)
    register.call(ago(2))
    tallycam.set_up_mail(absences=True, warnings=True)
    assert send().sent == 0


def test_imported_marks_are_not_sent(register, inbox):
    days = ",".join(ago(days)[:10] for days in (4, 3, 2))
    tallycam.import_mark_sheet(register.file(f"id,{days}\na,A,A,A\nb,P,A,P\nc,P,P,P\n"), course="C")
    assert send().sent == 0 and register.grid()["a"] == "AAA"
    sheet = tallycam.sheet("C", ago(2)[:10])
    with undoable(None, None, sheet.lesson) as (change, token):
        set_marks(change, sheet.lesson, [sheet.marks["a"].person], "late", None)
    undo_marks(sheet.lesson, token.text)
    assert send().sent == 0 and register.grid()["a"] == "AAA"


def test_a_courses_thresholds_decide_who_is_at_risk_and_warned(register, inbox):
    tallycam.set_up_mail(absences=False)
    tallycam.set_thresholds("C", risk_percent=30, risk_run=2)
    for days, present in ((8, "abc"), (7, "ac"), (6, "bc")):
        register.call(ago(days), present=present)
    assert send().sent == 0 and not tallycam.at_risk("C").table.rows  # Two of three is under the site's 75%.
    register.call(ago(5), present="bc")
    send()
    assert warned(inbox) == ["a"] == [row[0] for row in tallycam.at_risk().table.rows]
    assert "absent from the last 2 lessons" in inbox.messages[0].get_content()
    register.call(ago(4), present="bc")
    assert send().sent == 0
    with pytest.raises(TallycamError, match="from 2 to 50"):
        tallycam.set_thresholds("C", risk_run=1)


def test_a_warning_is_dropped_with_its_cause(register, inbox):
    for days in (4, 3, 2):
        register.call(ago(days), present="c")
    tallycam.send_mail()
    tallycam.mark("C", ago(2), "excused", "b")
    send()
    assert warned(inbox) == ["a"]
    assert ("a", "You were marked absent from 3 lessons") in inbox.subjects() and len(inbox.messages) == 3


def test_a_teacher_is_reminded_once_of_their_own_registers(register, inbox):
    register.course("x", "D")
    for name, course in (("tess", "C"), ("olaf@school.example", "D")):
        accounts.add_account(name, "teacher", [course])
    accounts.set_email("tess", "t@school.example")
    register.call(ago(4), present="ab", by_hand="c")
    register.call(ago(3), present="ab", review="c")
    add_lesson("C", ago(2))
    add_lesson("D", ago(2))  # This course has never taken a register.
    tallycam.send_mail()
    tallycam.mark("C", ago(3), "present", "c")
    assert (send().sent, send().sent) == (1, 0)
    assert inbox.subjects() == [("t", "2 registers are unfinished")]
    assert "1 unmarked" in inbox.messages[0].get_content() and "not taken" in inbox.messages[0].get_content()


def test_a_refusal_is_retried_only_if_it_is_temporary(register, inbox):
    register.call(ago(2), present="bc")
    inbox.recipient_replies, inbox.data_replies = ["451 Greylisted"], ["452 Full"]
    assert (send().deferred, tallycam.send_mail().deferred, send().deferred, send().sent) == (1, 0, 1, 1)
    register.call(ago(1), present="ac")
    inbox.recipient_replies = ["550 No such user"]
    assert (send().failed, send().sent) == (1, 0)
    assert "550 No such user" in read_mail_status().problems[0]["problem"] and len(inbox.messages) == 1


def test_mail_waits_out_an_outage(register, inbox, tmp_path):
    register.call(ago(2))
    tallycam.set_up_mail(security="starttls", port=inbox.port)  # This server does not offer it.
    with pytest.raises(smtp.MailServerError, match="STARTTLS"):
        send()
    assert read_mail_status().queued == 3 and not inbox.messages
    tallycam.set_up_mail(security="none", port=inbox.port)
    delivery = tallycam.send_mail()
    assert (delivery.sent, delivery.failed, read_mail_status().problems[0]["problem"]) == (2, 1, "No email address.")


def test_a_message_that_may_have_arrived_is_not_sent_again(register, inbox, monkeypatch, days_pass):
    register.call(ago(2), present="c")
    inbox.data_replies = ["drop"]
    with pytest.raises(smtp.MailServerError):
        send()
    deliver = smtp.SmtpSession.send

    def crash(*arguments):
        deliver(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(smtp.SmtpSession, "send", crash)
        send()
    days_pass(1)
    assert send().sent == 0
    assert sorted(inbox.recipients) == ["a@school.example", "b@school.example"]
    assert [row["state"] for row in read_mail_status().problems].count("unconfirmed") == 2


def test_servers_that_run_at_once_share_the_work(register, inbox):
    rows = "".join(f"p{number},p{number}@school.example\n" for number in range(60))
    tallycam.import_roster(register.file(f"id,email\n{rows}"), course="D")
    register.call(ago(2), course="D")
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(lambda _: send().sent, range(3))) == 60
    assert len(inbox.recipients) == len(set(inbox.recipients)) == 60


def test_a_restored_site_repeats_nothing(register, inbox, tmp_path):
    register.call(ago(4), present="c")
    tallycam.send_mail()
    register.call(ago(3), present="c")
    saved = tallycam.backup(tmp_path / "site.backup", key=tmp_path / "key")
    assert send().sent == 2
    assert any("Mail is paused" in notice for notice in tallycam.restore(saved.file, replace=True).notices)
    with pytest.raises(TallycamError, match="paused"):
        send()
    tallycam.set_up_mail()
    register.call(ago(2), present="c")  # The teacher enters again what the restore lost.
    assert send().sent == 0 and len(inbox.messages) == 2


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_copy_of_the_folder_sends_nothing(register, inbox, site, tmp_path):
    register.call(ago(2), present="bc")
    tallycam.send_mail()
    with pytest.raises(TallycamError, match="paused"):
        tallycam.send_mail(immediately=True, site=shutil.copytree(site, tmp_path / "copy"))
    assert send().sent == 1


def test_messages_follow_a_person(register, inbox, stored, tmp_path):
    register.call(ago(2), present="bc")
    send()
    set_person("a2", add=True, email="a2@school.example")
    merge_people("a", "a2", anyway=True)
    assert send().sent == 0
    unmerge_person("a")
    assert send().sent == 0
    export_person("a", tmp_path / "a.zip")
    assert '"absence"' in json.dumps(json.loads(zipfile.ZipFile(tmp_path / "a.zip").read("data.json")))
    tallycam.forget("a")
    assert not stored("mail")


def test_users_text_stays_text(register, inbox):
    code = "=?utf-8?q?x=0D=0ABcc:_z@school.example?= Größe"
    register.call(ago(2), present="c")
    set_course("C", new_code=code, title="<b>.</b>")
    set_person("a", name="王芳 {name}")
    set_person("b", email="b@school.example, z@school.example")
    assert send().failed == 1
    (message,) = inbox.messages
    assert inbox.recipients == ["a@school.example"] and code in message["Subject"] and "Bcc" not in message
    assert message.get_content_type() == "text/plain" and "Dear 王芳 {name}," in message.get_content()


def test_nothing_is_queued_without_a_server(register, inbox, stored):
    register.call(ago(2))
    tallycam.send_mail()
    tallycam.switch_off_mail()
    queue_automatic_mail(Site())
    assert not stored("mail")
    with pytest.raises(TallycamError, match="not set up"):
        send()
