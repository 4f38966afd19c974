"""Reviewing a study in the browser: the gallery, proposals, “do not use” and adding from the video."""

import csv
import io
import os
import tomllib
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import look_at, press
from tests.support.roads import STREET, street_clip
from tests.support.studies import SCENE, finished, uploaded
from tests.support.web import ok

pytestmark = pytest.mark.slow

STREET_SCENE = tomllib.loads("""
lines = [{name = "High Street", points = [[180, 180], [460, 180]]}]
lanes = [{name = "kerb", points = [[195, 0], [255, 0], [255, 360], [195, 360]]}]
""")
OPTIONS = {"detector": "motion", "zone": "UTC", "interval": "10s"}


def counted(client, scene, first, *others):
    api = uploaded(client, first)
    for video in others:
        ok(client.put(f"{api}/videos/{video.name}", content=video.read_bytes()))
    ok(client.post(f"{api}/count", json={"scene": scene, "options": OPTIONS}))
    finished(client, api)
    return api


def download(client, api, name):
    return list(csv.DictReader(io.StringIO(ok(client.get(f"{api}/files/{name}")).content.decode("utf-8-sig"))))


def test_classes_are_changed_in_bulk_proposed_and_undone_by_keyboard(browse, school, tmp_path, need):
    need("yolox-nano")
    page, client = browse("analyst"), school("analyst")
    api = counted(client, STREET_SCENE, street_clip(tmp_path / "street.mp4"))
    page.goto("/studies/1")
    press(page, "Check the classes", "link")
    tiles = page.get_by_role("option")
    expect(tiles).to_have_count(sum(STREET))
    for key in ("Shift+ArrowRight", "Shift+ArrowRight", "3", "Delete"):
        page.keyboard.press(key)
    expect(page.locator(".decided")).to_have_text(["bus", "bus", "bus", "vehicle"])
    page.keyboard.press("u")
    expect(page.locator(".decided")).to_have_count(3)
    page.keyboard.press("u")
    expect(page.locator(".decided")).to_have_count(0)
    assert (Path(os.environ["TALLYCAM_SITE"]) / "studies/1/results/out-of-date/report.html").exists()
    assert {row["class"] for row in download(client, api, "events.csv")} == {"vehicle"}

    tiles.nth(0).click(), tiles.nth(5).click()
    page.keyboard.press("n")
    page.keyboard.type("<b>Rickshaw\n")
    look_at(page, "study-gallery")
    page.locator("#classes").get_by_text("<b>rickshaw").click()
    expect(tiles).to_have_count(2)
    press(page, "Find more like the checked <b>rickshaw")
    expect(page.get_by_role("heading", name="Proposed as")).to_be_visible()
    page.keyboard.press("y")
    expect(page.get_by_text("Gave the class <b>rickshaw to the vehicle")).to_be_visible()
    look_at(page, "study-proposals")
    assert sum(int(row["<b>rickshaw"]) for row in download(client, api, "lanes.csv")) == 3


def test_a_gap_is_to_scale_and_an_interval_is_excluded_and_a_vehicle_added(browse, school, tmp_path):
    page, client = browse("analyst"), school("analyst")
    names = {"2027-03-01_23-59-00.mp4": (0, 20), "2027-03-02_00-00-20.mp4": (5, 15)}
    api = counted(client, STREET_SCENE, *(street_clip(tmp_path / name, *times_s) for name, times_s in names.items()))
    page.goto("/studies/1")
    expect(page.get_by_role("heading", name="2027-03-01 to 2027-03-02")).to_be_visible()
    widths = [page.locator(selector).bounding_box()["width"] for selector in (".volumes .gap", "#period-0")]
    assert widths[0] / widths[1] == pytest.approx(6, abs=0.05)
    expect(page.locator("#lanes")).to_contain_text("kerb")

    page.locator("#period-1").click()
    expect(page.locator("#intervals tbody tr")).to_have_count(2)
    press(page, "Do not use…")
    look_at(page, "study-exclude")
    press(page, "Exclude")
    expect(page.locator("#intervals tbody tr").first).to_contain_text("excluded")
    assert [row["total"] == "" for row in download(client, api, "intervals.csv")[:4]] == [False, False, True, True]

    page.locator("#choose-Interval").select_option("")
    press(page, "Add a missed one")
    page.get_by_label("Go to").fill("2027-03-02T00:00:24")
    expect(page.locator(".player output")).to_have_text("2027-03-02 00:00:24")
    expect(page.locator(".player video")).to_have_js_property("seeking", False)
    box = page.locator(".player svg").bounding_box()
    page.locator(".player svg").click(position={"x": box["width"] * 250 / 640, "y": box["height"] / 2})
    page.get_by_label("Direction at High Street").select_option(label="forward (down the picture)")
    look_at(page, "study-add-from-video")
    press(page, "Add")
    expect(page.get_by_role("dialog")).to_have_count(0)
    (added,) = [row for row in download(client, api, "events.csv") if row["correction"] == "added"]
    assert (added["time"][:19], added["lane"], added["direction"]) == ("2027-03-02T00:00:24", "kerb", "forward")
    look_at(page, "study-reviewed")


def test_a_leg_is_excluded_and_a_leg_that_is_not_known_gets_a_plain_message(browse, school, crossroads):
    page, client = browse("analyst"), school("analyst")
    api = counted(client, SCENE, crossroads)
    page.goto("/studies/1")
    page.locator("#events tbody button").first.click()
    page.get_by_role("dialog").locator("[name=to_leg]").select_option(label="Not known")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("A movement needs both the leg")
    press(page, "Close")
    press(page, "Do not use…")
    page.get_by_label("Where").select_option(label="The leg W")
    press(page, "Exclude")
    expect(page.get_by_role("button", name="W to N: 1")).to_have_count(0)
    totals = {(row["from"], row["to"]): row["total"] for row in download(client, api, "turns.csv")}
    assert (totals["W", "N"], totals["N", "W"], totals["N", "S"], totals["N", "E"]) == ("", "", "1", "0")
    look_at(page, "study-leg-excluded")
