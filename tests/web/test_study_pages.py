"""Nothing that an engineer enters on a study's page is lost."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import choose_files, look_at, press
from tests.support.roads import street_clip
from tests.support.studies import uploaded

pytestmark = pytest.mark.slow


def test_times_a_drawing_a_note_and_finished_results_are_kept(browse, tmp_path):
    page = browse("analyst")
    press(page, "New study")
    page.get_by_label("Name").fill("Street")
    press(page, "Start")
    choose_files(page, "Choose videos", street_clip(tmp_path / "b.mp4", 2, 6))
    page.get_by_label("Starts at").fill("2027-03-01T07:00")
    page.get_by_label("Frames a second").fill("6.25")
    page.get_by_role("heading", name="Timeline").click()
    expect(page.get_by_text("2027-03-01 07:00:00 · 0 min 8 s")).to_be_visible()
    choose_files(page, "Choose videos", street_clip(tmp_path / "a.mp4", 0, 2))
    expect(page.get_by_text("2027-03-01 06:59:56")).to_be_visible()
    expect(page.locator("[name=start_video]")).to_have_value("b.mp4")
    look_at(page, "study-times")

    press(page, "Next: what to count", "link")
    page.get_by_role("button", name="+ Line").press("Enter")
    expect(page.locator("#draft")).to_be_visible()
    press(page, "Traffic", "link")
    page.get_by_role("link", name="Street").click()
    expect(page.locator("#shapes input").first).to_have_value("Line 1")
    look_at(page, "study-draft")
    page.get_by_label("Detector").select_option("motion")
    press(page, "Save and count")

    first = page.locator("#events tbody tr").first
    expect(first).to_contain_text("07:00:0")
    first.get_by_role("button").click()
    page.get_by_role("dialog").get_by_label("Note").fill("towing a trailer")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    first.get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_contain_text("towing a trailer")
    press(page, "Close")

    press(page, "2. What to count", "link")
    page.locator("#shapes input").first.fill("High Street")
    press(page, "Save and count")
    press(page, "Stop")
    expect(page.get_by_text("These results are from the last count that finished")).to_be_visible()
    expect(first).to_contain_text("Line 1")
    look_at(page, "study-stopped")
    press(page, "Count again")
    expect(first).to_contain_text("High Street")
    expect(page.get_by_text("towing a trailer")).to_be_visible()


def test_flags_are_shown_beside_the_drawing_before_the_count_and_with_its_results(browse, tmp_path):
    def bumped(frame):
        return np.roll(frame.pixels, 12 * (frame.time_s > 4), axis=0)

    page = browse("analyst")
    press(page, "New study")
    page.get_by_label("Name").fill("Street")
    press(page, "Start")
    choose_files(page, "Choose videos", street_clip(tmp_path / "a.mp4", 0, 10, bumped))
    press(page, "Next: what to count", "link")
    page.get_by_label("Detector").select_option("motion")
    page.get_by_role("button", name="+ Line").press("Enter")
    beside = page.locator("#live-counts")
    expect(beside).to_contain_text("In the first minute")
    expect(beside).to_contain_text("untick “Lines follow the road”")
    page.get_by_label("Lines follow the road").uncheck()
    expect(beside).to_contain_text("Nothing casts doubt")
    (tmp_path / "scene.toml").write_text('[[lines]]\nname = "Kerb"\npoints = [[180, 358], [460, 358]]\n')
    page.locator("#scene-file").set_input_files(tmp_path / "scene.toml")
    expect(beside).to_contain_text("Move it inwards")
    look_at(page, "study-check")
    press(page, "Save and count")
    for table in (page.locator("#explorer .card", has_text="Totals").first, page.locator("#intervals")):
        expect(table.locator("td", has_text="near the edge")).to_have_count(2)
    look_at(page, "study-flagged")


def test_results_that_the_release_wrote_are_shown(browse, school, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "released/site.zip", tmp_path / "released")
    (video,) = tmp_path.glob("released/site/studies/1/videos/*")
    uploaded(school("analyst"), video)
    shutil.copytree(tmp_path / "released/site/studies/1", school.site.folder / "studies/1", dirs_exist_ok=True)
    page = browse("analyst")
    page.goto("/studies/1#results")
    expect(page.locator("#explorer")).to_contain_text("Missed")
    expect(page.locator("#events tbody tr.added")).to_have_count(1)
