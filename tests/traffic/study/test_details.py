"""A survey's details, from the scene file, the command line and Python."""

import json
import re

import pytest
from PIL import Image

import tallycam
from tallycam.traffic.scene.file import parse_scene
from tallycam.traffic.tracks.jobs import TrackingJob

SCENE = """
[[lines]]
name = "street"
points = [[180, 180], [460, 180]]
[survey]
client = "Łódź"
weather = "{weather}"
logo = "logo.png"
[survey.pcu]
truck = 2.3
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('units = "knots"', "survey.units: must be km/h or mph"),
        ('wether = "dry"', "is it weather"),
        ('morning = "07:10-09:00"', "in quarters of an hour"),
        ('weekend = ["Caturday"]', "days of the week"),
        ("pcu = {truck = nan}", "the factor of truck"),
        ("pcu = {truck = 0}", "the factor of truck"),
        ("pcu = {bicycle = 0.2}", "reported apart"),
    ],
)
def test_a_wrong_detail_is_named(text, message, tmp_path):
    with pytest.raises(tallycam.FileError, match=message):
        parse_scene(f"[survey]\n{text}", tmp_path / "scene.toml")


@pytest.mark.slow
def test_details_change_with_no_tracking_and_the_last_change_holds(
    recount, command, tracked_site, tmp_path, monkeypatch
):
    scene, study = tmp_path / "scene.toml", tmp_path / "study"
    scene.write_text(SCENE.format(weather="Dry"), "utf-8")
    (tmp_path / "logo.png").write_text("no picture")
    with pytest.raises(tallycam.FileError, match="cannot be read as a logo"):
        recount(scene=scene, study=study)
    Image.new("RGB", (3000, 500), "red").save(tmp_path / "logo.png")
    recount(scene=scene, study=study, follow=False, details={"project": "First"})
    assert (study / "report.pdf").read_bytes().startswith(b"%PDF")

    (tmp_path / "logo.png").rename(tmp_path / "elsewhere.png")
    monkeypatch.delattr(TrackingJob, "run")
    words = ["survey", study, "--site", tracked_site]
    changed = command(
        *words, "--weather", "Sleet", "--units", "mph", "--pcu", "Vehicle=1.5", "--pcu", "hgv=2", "--json"
    )
    assert json.loads(changed.out)["pcu"] == {"truck": 2.3, "vehicle": 1.5, "hgv": 2} and "'hgv'" in changed.err
    page = (study / "report.html").read_text("utf-8")
    assert all(text in page for text in ("First", "Łódź", "Sleet", ">1.50<", 'class="logo"'))
    assert not re.search(r"tallycam \w|\s--[a-z]+\b(?!:)", page[page.index("<body") :])
    assert "must be right or left" in command(*words, "--driving-side", "middle", fails=True).err
    assert "Sleet" in command(*words).out and (study / "report.pdf").exists()

    (tmp_path / "elsewhere.png").rename(tmp_path / "logo.png")
    assert recount(scene=scene, study=study, follow=False).as_json()["survey"]["weather"] == "Sleet"
    scene.write_text(SCENE.format(weather="Fog"), "utf-8")
    details = recount(scene=scene, study=study, follow=False).scene.details
    assert (details.weather, details.project, details.units) == ("Fog", "First", "mph")
    assert tallycam.survey_details(study, {"units": None, "logo": ""}).as_json()["units"] == "km/h"
    assert not tallycam.survey_details(study).logo and not (study / "report.pdf").exists()
