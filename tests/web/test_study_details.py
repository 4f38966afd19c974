"""Setting a report's details in the web app."""

import io

import openpyxl
import pytest
from PIL import Image

from tests.support.browser import look_at
from tests.support.studies import SCENE, finished, uploaded
from tests.support.web import ok

pytestmark = pytest.mark.slow


def test_details_that_are_given_before_the_first_count_reach_its_report(school, crossroads, tmp_path):
    school.start_workers()
    analyst = school("analyst")
    api = uploaded(analyst, crossroads)
    Image.new("RGB", (400, 100), "navy").save(logo := tmp_path / "logo.png")
    assert "Report details" in ok(analyst.get(api.removeprefix("/api"))).text
    ok(analyst.post(f"{api}/logo", files={"file": ("logo.png", logo.read_bytes())}))
    assert "must be km/h or mph" in analyst.patch(f"{api}/details", json={"units": "knots"}).text
    ok(analyst.patch(f"{api}/details", json={"client": "Example Council", "pcu": "truck = 2.3"}))
    assert "Example Council" in ok(analyst.get(f"{api.removeprefix('/api')}/details")).text
    scene = SCENE | {"survey": {"place": "Mill Road"}}
    ok(analyst.post(f"{api}/count", json={"scene": scene, "options": {"detector": "motion"}}))
    ok(analyst.patch(f"{api}/details", json={"units": "mph"}))  # while it is being counted
    expected = {"client": "Example Council", "place": "Mill Road", "units": "mph", "logo": True, "pcu": {"truck": 2.3}}
    assert finished(analyst, api)["survey"].items() >= expected.items()
    book = openpyxl.load_workbook(io.BytesIO(ok(analyst.get(f"{api}/files/study.xlsx")).content))
    assert book["Summary"]["B4"].value == "Example Council"


def test_details_reach_the_files_and_outlast_a_recount(school, browse, crossroads, tmp_path):
    analyst = school("analyst")
    api = uploaded(analyst, crossroads)
    Image.new("RGB", (400, 100), "navy").save(logo := tmp_path / "logo.png")
    assert "names no logo" in analyst.post(f"{api}/count", json={"scene": SCENE | {"survey": {"logo": str(logo)}}}).text
    counting = {"scene": SCENE | {"survey": {"place": "Mill Road"}}, "options": {"detector": "motion"}}
    ok(analyst.post(f"{api}/count", json=counting))
    finished(analyst, api)
    assert "Upload the logo" in analyst.patch(f"{api}/details", json={"logo": str(logo)}).text

    page = browse("analyst")
    page.goto(f"{api.removeprefix('/api')}#results")
    page.get_by_role("link", name="Report details").click()
    page.get_by_label("Client").fill("=東京都")
    page.locator("[type=file]").set_input_files(logo)
    page.get_by_role("button", name="Upload the logo").click()
    page.get_by_alt_text("The logo").wait_for()
    page.get_by_label("Speeds in").select_option("mph")
    page.get_by_label("Traffic keeps").select_option("left")
    factors = page.get_by_label("Passenger-car units")
    factors.fill(factors.input_value().replace("vehicle = 1", "vehicle = many"))
    page.get_by_role("button", name="Save").click()
    page.get_by_text("the factor of vehicle").wait_for()
    look_at(page, "report-details")
    factors.fill(factors.input_value().replace("many", "1.5"))
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**#results")

    expected = {"client": "=東京都", "place": "Mill Road", "units": "mph", "driving_side": "left", "logo": True}
    expected |= {"pcu": {"vehicle": 1.5}}
    assert ok(analyst.get(f"{api}/results"))["survey"].items() >= expected.items()
    assert ok(analyst.get(f"{api}/files/report.pdf")).content.startswith(b"%PDF")
    book = openpyxl.load_workbook(io.BytesIO(ok(analyst.get(f"{api}/files/study.xlsx")).content))
    assert book["Summary"]["B4"].value == "=東京都" and book["PCU factors"]["B5"].value == 1.5
    ok(analyst.post(f"{api}/count", json=counting))
    assert finished(analyst, api)["survey"].items() >= expected.items()
