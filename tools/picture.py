"""Writes the README's picture from Tallycam's report on a drawn crossroads. It needs Chromium."""

import io
import shutil
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import tomli_w
from PIL import Image
from playwright.sync_api import sync_playwright

import tallycam
from tests.support.crossroads import Crossroads, scene_text

PICTURE = Path(__file__).parents[1] / "docs" / "study.png"
_VOLUMES = {"NS": 8, "NE": 2, "NW": 3, "SN": 6, "SE": 3, "SW": 1, "EW": 4, "EN": 2, "ES": 1, "WE": 3, "WN": 1, "WS": 2}


def _report(folder: Path) -> Path:
    trips = [tuple(legs) for legs, volume in _VOLUMES.items() for _ in range(volume)]
    crossroads = Crossroads(movements=np.random.default_rng(0).permutation(trips).tolist(), landmarks=0)
    scene = {key: value for key, value in tomllib.loads(scene_text()).items() if key in ("name", "legs")}
    (folder / "scene.toml").write_text(tomli_w.dumps(scene))
    video, study = crossroads.film(folder / "road.mp4"), folder / "study"
    tallycam.count(
        video, scene=folder / "scene.toml", start="2027-05-04T08:00", study=study, detector="motion", site=folder
    )
    return study / "report.html"


def _figures(report: Path) -> Image.Image:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 960, "height": 800})
        page.goto(report.as_uri())
        page.evaluate("document.body.replaceChildren(...document.querySelectorAll('.road, .turning'))")
        page.add_style_tag(content="body { display: flex; gap: 2rem; width: fit-content; padding: 0 }")
        page.add_style_tag(content="svg { height: 22rem }")
        return Image.open(io.BytesIO(page.locator("body").screenshot()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        figures = _figures(_report(Path(scratch)))
    figures.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(PICTURE, optimize=True)
