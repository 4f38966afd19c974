"""What the tests in Chromium share. Set TALLYCAM_SCREENSHOTS to a folder to keep pictures of the pages."""

import os
import re
import shutil
from pathlib import Path

import cv2
import pytest
from playwright.sync_api import expect

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=45_000)


def find_chromium():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    return chromium or pytest.skip("needs Chromium: run .ci/install-browser")


def watch_for_faults(page, address, faults):
    """Add to `faults` each script error, server error and request to another address."""
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("response", lambda answer: answer.status >= 500 and faults.append(answer.url))
    page.on("request", lambda sent: re.match(f"{address}|data:|blob:", sent.url) or faults.append(sent.url))


def as_y4m(pictures, path):
    height, width = pictures[0].shape[:2]
    frames = (b"FRAME\n" + cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420).tobytes() for pixels in pictures)
    path.write_bytes(b"YUV4MPEG2 W%d H%d F10:1 Ip A1:1 C420jpeg\n" % (width, height) + b"".join(frames))
    return path


def look_at(page, name):
    """No page may be wider than a phone."""
    before = page.viewport_size
    for kind, size in {"desktop": DESKTOP, "phone": PHONE}.items():
        page.set_viewport_size(size)
        if folder := os.environ.get("TALLYCAM_SCREENSHOTS"):
            page.screenshot(
                path=Path(folder) / f"{name}-{kind}.png", full_page=not page.locator("dialog[open]").count()
            )
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], (name, kind)
    page.set_viewport_size(before)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def choose_files(page, label, files):
    with page.expect_file_chooser() as chooser:
        page.get_by_text(label, exact=True).click()
    chooser.value.set_files(files)
