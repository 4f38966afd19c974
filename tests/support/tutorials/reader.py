"""Someone who follows a tutorial in Chromium, on a new site with its own server."""

import re
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.browser import QUIET, find_chromium, watch_for_faults

WINDOW = {"width": 1100, "height": 900}


class Reader:
    """Uses controls by their visible names, and lists those names in `used`."""

    def __init__(self, page, downloads, on_picture):
        self.page, self.used = page, []
        self._downloads, self._on_picture = downloads, on_picture

    def press(self, name, within=None):
        self._find(name, "a, button, label.button", within).first.click()

    def type(self, label, text, within=None):
        field = self._find_field(label, within)
        field.fill(text)
        field.blur()

    def select(self, label, option, within=None):
        self._find_field(label, within).select_option(label=option)

    def choose_file(self, name, path):
        with self.page.expect_file_chooser() as chooser:
            self._find(name, "label.button, label > span").click()
        chooser.value.set_files(path)

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        path = self._downloads / started.value.suggested_filename
        started.value.save_as(path)
        return path

    def find_card(self, heading):
        return self.page.locator(".card", has=self.page.get_by_role("heading", name=heading, exact=True))

    def picture(self, name, *parts):
        """The tutorial shows these parts of the page here."""
        for part in parts:
            part.wait_for()
        self._on_picture(name, parts)

    def _find(self, name, selector, within=None):
        """An open dialog hides the rest of the page. Of several with one name, `press` takes the first."""
        self.used.append(name)
        self.page.wait_for_load_state()  # A button does nothing until the page's scripts have run.
        dialog = self.page.locator("dialog[open]")
        scope = within or (dialog if dialog.count() else self.page)
        text = re.compile(rf"^\s*{re.escape(name)}( \d+)?\s*$")  # An event's button ends in its number.
        return scope.locator(selector).filter(has_text=text, visible=True)

    def _find_field(self, label, within):
        return self._find(label, "label > span", within).locator("..").locator("input, select")


@contextmanager
def start_reading(folder, on_picture=lambda name, parts: None, **device):
    """Start `tallycam serve` on an empty site, and open the link that it prints."""
    command = [sys.executable, "-m", "tallycam", "serve", "--port", "0", "--site", folder / "site"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            link = next(line.split()[-1] for line in server.stdout if "To make the first admin" in line)
            with playwright.chromium.launch(executable_path=find_chromium(), args=QUIET) as browser:
                page = browser.new_page(viewport=WINDOW, locale="en-GB", **device)
                page.set_default_timeout(60_000)
                faults = []
                watch_for_faults(page, link.partition("/welcome")[0], faults)
                page.goto(link)
                yield Reader(page, folder / "downloads", on_picture)
                assert not faults
        finally:
            server.terminate()


def make_first_account(reader):
    reader.type("Name", "pat")
    reader.type("Password", "a few plain words")
    with reader.page.expect_navigation():
        reader.press("Start")
