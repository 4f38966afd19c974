"""In a browser: setting up mail, past marks, portraits in a ZIP, and a week's photos."""

import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

import tallycam
from tallycam.attendance.mail import automatic
from tallycam.attendance.mail.delivery import send_queued_mail
from tallycam.attendance.people.details import set_person
from tallycam.web import scheduler
from tests.support.browser import PHONE, choose_files, look_at, press
from tests.support.registers import Register
from tests.support.smtp import PASSWORD, USERNAME, smtp_server
from tests.support.web import eventually

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Session.login_data")]


def test_an_admin_sets_up_mail_and_the_server_sends_it(school, browse, tmp_path, days_pass, monkeypatch):
    page = browse("admin", size=PHONE)
    page.goto("/settings")
    page.locator("li", has_text="Teacher of C").get_by_role("button", name="Email").click()
    page.locator("dialog[open]").get_by_label("Email address").fill("tess@school.example")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved teacher.")).to_be_visible()
    look_at(page, "settings-with-mail")
    press(page, "Mail settings", "link")
    with smtp_server(tmp_path, "starttls") as inbox:
        days_pass(-5)
        values = {"host": "127.0.0.1", "sender": "register@school.example", "port": str(inbox.port)}
        page.get_by_text("your own authority").click()
        for name, value in (
            values | {"username": USERNAME, "password": PASSWORD, "certificate": inbox.certificate}
        ).items():
            page.locator(f"[name={name}]").fill(value)
        press(page, "Save")
        press(page, "Send a test")
        days_pass(0)
        page.get_by_label("To", exact=False).last.fill("admin@school.example")
        press(page, "Send")
        expect(page.get_by_text("The server accepted a message")).to_be_visible()

        set_person("b", email="bo@school.example")
        register = Register(tmp_path)
        register.call((datetime.now(UTC) - timedelta(days=2)).isoformat(), present="a")
        register.call((datetime.now(UTC) - timedelta(days=1)).isoformat(), present="a", review="b")
        monkeypatch.setattr(automatic, "_CORRECTION_TIME", timedelta())
        mail_jobs = [job for job in scheduler.JOBS if job.run in (automatic.queue_automatic_mail, send_queued_mail)]
        with scheduler.run_scheduled_jobs(school.site, [replace(job, interval_s=0.05) for job in mail_jobs]):
            eventually(lambda: len(inbox.messages) == 3, 20)
        assert sorted(inbox.recipients) == ["admin@school.example", "bo@school.example", "tess@school.example"]
    page.reload()
    expect(page.get_by_text("No email address.").first).to_be_visible()
    assert PASSWORD not in page.content()
    look_at(page, "mail")


def test_a_course_is_brought_up_to_date(school, browse, studio, tmp_path):
    set_person("c", name="Cy Berg")
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as packed:
        for file in studio.portraits(tmp_path / "portraits", "abc", ["a_Abara", "Bo Berg", "Berg"]).iterdir():
            packed.write(file, file.name)
    page = browse("registrar", size=PHONE)
    page.goto("/enrol?course=C")
    page.get_by_label("How was consent given?").fill("Form")
    choose_files(page, "Choose photos", tmp_path / "photos.zip")
    page.get_by_label("Who is in photos.zip/Berg.png?").select_option(label="Cy Berg (c)")
    look_at(page, "enrol-question")
    press(page, "Enrol these")
    expect(page.get_by_text("Enrolled 3 people")).to_be_visible()

    page.goto("/course?course=C")
    press(page, "Thresholds")
    page.get_by_label("Absences in a row").fill("2")
    look_at(page, "thresholds")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved the thresholds")).to_be_visible()
    look_at(page, "course-with-thresholds")
    press(page, "Past lessons", "link")
    sheet = Register(tmp_path).file("id,name,2026-02-23,2026-02-24\na,,P,X\nb,,L,P\nc,,A,A\nz,<b>Zed</b>,P,P\n")
    page.locator("[name=file]").set_input_files(sheet)
    expect(page.get_by_text("field “Other marks”")).to_be_visible()
    page.get_by_label("Other marks").fill("X=excused")
    page.keyboard.press("Tab")
    expect(page.get_by_text("<b>Zed</b>")).to_be_visible()
    look_at(page, "mark-sheet-preview")
    press(page, "Import")
    expect(page.get_by_role("heading", name="Imported")).to_be_visible()
    assert "last 2 lessons" in tallycam.at_risk("C", tallycam.Period.parse(None, "2026-02-28")).table.rows[0][-1]

    page.get_by_label("Add lessons that are not on the timetable").check()
    names = {"IMG_20260303_090500": "ab", "IMG_20260304_090500": "abc", "undated": "c"}
    choose_files(page, "Choose photos", [studio.room(tmp_path / f"{name}.jpg", ids) for name, ids in names.items()])
    expect(page.locator("#rolls li")).to_have_count(2)
    expect(page.get_by_text("undated.jpg: does not say when")).to_be_visible()
    look_at(page, "lesson-photos")
