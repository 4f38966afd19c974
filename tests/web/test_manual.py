"""The manual within the app."""

import pytest
from playwright.sync_api import expect

from tallycam.web.help_pages import HELP_URLS
from tests.support.browser import look_at
from tests.support.web import ok


def test_every_help_link_leads_to_a_page_that_anyone_can_read(school):
    for url in set(HELP_URLS.values()):
        assert "<h1" in ok(school().get(url)).text


@pytest.mark.parametrize("path", ["nothing.html", "index.md", "..%2FREADME.md", "%2Fetc%2Fhostname"])
def test_nothing_but_the_manual_is_served(school, path):
    assert school().get(f"/help/{path}").status_code == 404


@pytest.mark.slow
def test_a_teacher_opens_the_help_of_their_page_and_searches_it(browse):
    page = browse("teacher")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Help").click()
    manual = opened.value
    expect(manual).to_have_url(HELP_URLS["today"])
    look_at(manual, "manual")
    manual.get_by_label("Search the manual").fill("peak-hour factor")
    expect(manual.get_by_role("heading", name="Search results")).to_be_visible()
    look_at(manual, "manual-search")
    manual.locator("#results a").first.click()
    expect(manual.locator("article")).to_contain_text("peak-hour factor", ignore_case=True)
