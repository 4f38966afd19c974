"""Students' pages and checking in, in Chromium at a phone's width."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, look_at, press
from tests.support.students import decode_qr, link_secret
from tests.support.web import lesson_now

pytestmark = pytest.mark.slow


def new_phone(staff_page):
    origin = staff_page.evaluate("location.origin")
    return staff_page.context.browser.new_page(base_url=origin, viewport=PHONE)


def sign_in(phone, url, name):
    phone.goto(url)
    press(phone, "Sign in")
    expect(phone.get_by_role("heading", name=name)).to_be_visible()


def test_from_a_slip_to_an_answered_query(browse, faces, tmp_path):
    registrar = browse("registrar", size=PHONE)
    registrar.goto("/course?course=C")
    press(registrar, "Links")
    look_at(registrar, "student-links")
    with registrar.expect_download() as download:
        press(registrar, "Download")
    download.value.save_as(tmp_path / "slips.html")
    paper = registrar.context.browser.new_page(device_scale_factor=3)
    paper.goto((tmp_path / "slips.html").as_uri())
    look_at(paper, "student-slips")
    url = decode_qr(paper.get_by_alt_text("QR code").nth(2).screenshot())
    assert url == paper.locator("code").nth(2).inner_text()

    phone = new_phone(registrar)
    phone.goto("/my")
    look_at(phone, "student-sign-in")
    phone.goto(url)
    look_at(phone, "student-link")
    sign_in(phone, url, "王芳")
    press(phone, "Query C, Mon 2 Mar 2026, 09:00")
    phone.get_by_label("What is wrong").fill("I sat at the back, behind the pillar.")
    look_at(phone, "student-query")
    press(phone, "Send")
    expect(phone.get_by_text("Waiting for an answer")).to_be_visible()

    registrar.goto("/today")
    look_at(registrar, "today-query")
    registrar.get_by_role("combobox", name="Mark").select_option("present")
    registrar.get_by_label("Your answer").fill("You are right. Sorry.")
    press(registrar, "Answer")
    expect(registrar.locator(".query")).to_have_count(0)
    registrar.goto("/person?id=c")
    look_at(registrar, "person-access")

    phone.reload()
    expect(phone.get_by_text("You are right. Sorry.")).to_be_visible()
    look_at(phone, "student-page")
    press(phone, "Withdraw consent")
    phone.get_by_role("dialog").get_by_role("button", name="Withdraw consent").click()
    expect(phone.get_by_text("Your consent was withdrawn.")).to_be_visible()
    press(phone, "Sign out")
    expect(phone.get_by_role("heading", name="Sign in as a student")).to_be_visible()


def test_checking_in_by_the_qr_code_and_by_typing(browse):
    lesson, teacher = lesson_now(), browse("teacher")
    first, second = new_phone(teacher), new_phone(teacher)
    sign_in(first, f"/my/link#{link_secret('a')}", "Ada Abara")
    sign_in(second, f"/my/link#{link_secret('b')}", "Bo Berg")
    teacher.goto(f"/lessons/{lesson.id}")
    press(teacher, "Show a check-in code")
    expect(teacher.locator("#qr-code")).to_be_visible()
    shown = teacher.locator("#code").inner_text()
    look_at(teacher, "code-screen")

    first.goto(decode_qr(teacher.screenshot()))
    expect(first.get_by_text("and marked present")).to_be_visible()
    look_at(first, "checked-in")
    press(second, "Check in", "link")
    second.get_by_label("The code").fill("12345")
    press(second, "Check in")
    expect(second.get_by_role("alert")).to_contain_text("This code is wrong")
    look_at(second, "check-in-wrong")
    expect(teacher.locator("#code")).not_to_have_text(shown)
    second.get_by_label("The code").fill(teacher.locator("#code").inner_text())
    press(second, "Check in")
    expect(teacher.locator("#checked-in-count")).to_have_text("2")

    sign_in(first, f"/my/link#{link_secret('c')}", "王芳")
    first.goto(decode_qr(teacher.screenshot()))
    expect(first.get_by_role("alert")).to_contain_text("already checked in someone else")
    press(teacher, "Done", "link")
    expect(teacher.locator("#doubtful-check-ins li")).to_have_count(2)
    look_at(teacher, "lesson-doubts")
    teacher.get_by_role("button", name="Not here").first.click()
    expect(teacher.locator("[data-person=c]")).to_have_attribute("data-status", "absent")
