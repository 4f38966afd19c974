"""Follows both tutorials in Chromium, and writes their screenshots and the README's pictures to docs/images/."""

import io
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pypdfium2
from PIL import Image, ImageOps
from playwright.sync_api import Locator, Page

from tallycam.output.pages import data_url
from tests.support.tutorials.reader import WINDOW, Reader, start_reading
from tests.support.tutorials.roll_call import take_first_roll
from tests.support.tutorials.survey import make_first_survey

IMAGES = Path(__file__).parents[1] / "docs" / "images"
_MAX_BYTES = 100_000
_EXACT_COLOURS = 8
_MAX_SMOOTHING_PASSES = 6
_PALE = 225  # Lighter pixels belong to the page, and are never smoothed.
_MARGIN_PX = 7
_README_PX = (960, 540)
_BUSY_MOMENT_S = 15.6
_JUNCTION_WIDTH_PX = 560  # The turning diagram takes the rest of the README's picture.
_PLAIN_PAGE = "#toasts { display: none } dialog::backdrop { background: #dde3e9 }"
_LARGE_NAMES = ".face span { font-size: 1.8cqw; max-width: none }"  # The README shows the room at half its size.
_TRACKS_ONLY = "[stroke-opacity] { stroke-width: 2.5; stroke-opacity: .7 } .road :is(rect, text) { display: none }"
_PAUSE_CLIP = """async (video) => {
  if (!video.readyState) await new Promise((resolve) => (video.onloadedmetadata = resolve));
  video.pause();
  video.controls = false;
  video.currentTime = video.duration / 3;
  await new Promise((resolve) => (video.onseeked = resolve));
}"""


def _reduce_colours(picture: Image.Image) -> Image.Image:
    """The commonest colours stay exact, since the quantiser would merge white cards with their pale background."""
    commonest = [colour for _, colour in sorted(picture.getcolors(2**24), reverse=True)[:_EXACT_COLOURS]]
    reduced = picture.quantize(256 - _EXACT_COLOURS, Image.Quantize.FASTOCTREE)
    indices, palette, pixels = np.array(reduced), reduced.getpalette(), np.array(picture)
    for colour in commonest:
        indices[(pixels == colour).all(axis=2)] = len(palette) // 3
        palette += colour
    reduced = Image.fromarray(indices)
    reduced.putpalette(palette)
    return reduced


def _save(picture: Image.Image, name: str) -> None:
    """The video's grain compresses badly, so it is smoothed as far as the size limit needs. Edges stay sharp."""
    path, pixels = IMAGES / f"{name}.png", np.array(picture.convert("RGB"))
    for _ in range(_MAX_SMOOTHING_PASSES):
        _reduce_colours(Image.fromarray(pixels)).save(path, optimize=True)
        if path.stat().st_size < _MAX_BYTES:
            return
        pixels = np.where(pixels.min(axis=2, keepdims=True) > _PALE, pixels, cv2.bilateralFilter(pixels, 7, 20, 3))
    raise SystemExit(f"{path.name} is too large. Show less of the page in it.")


def _capture(part: Locator, style: str = "") -> Image.Image:
    return Image.open(io.BytesIO(part.screenshot(style=_PLAIN_PAGE + style)))


def _save_screenshot(name: str, parts: tuple[Locator, ...]) -> None:
    """Save an open dialog, or the page from the top of the highest part to the bottom of the lowest."""
    page = parts[0].page
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
    for video in page.locator("dialog video").all():
        video.evaluate(_PAUSE_CLIP)
    if name == "roll-call-photo":
        _save_room(page)
    boxes = [part.bounding_box() for part in parts]
    top = max(min(box["y"] for box in boxes) - _MARGIN_PX, 0)
    bottom = max(box["y"] + box["height"] for box in boxes) + _MARGIN_PX
    is_dialog = page.get_by_role("dialog").count() > 0
    left = boxes[0]["x"] - _MARGIN_PX if is_dialog else 0
    clip = {"x": left, "y": top, "width": WINDOW["width"] - 2 * left, "height": bottom - top}
    _save(Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=not is_dialog, style=_PLAIN_PAGE))), name)


def _save_room(page: Page) -> None:
    room = _capture(page.locator(".picture"), _LARGE_NAMES + ".photo * { border-radius: 0 !important }")
    _save(ImageOps.fit(ImageOps.crop(room, 1), _README_PX, Image.Resampling.LANCZOS), "roll-call")


def _save_junction(reader: Reader) -> None:
    """Put the report's tracks, over a frame that has cars in it, beside its turning diagram."""
    page, (width, height) = reader.page.context.browser.new_page(), _README_PX
    study = reader.page.url.partition("#")[0].replace("/studies/", "/api/studies/")
    frame = reader.page.request.get(f"{study}/frame?at_s={_BUSY_MOMENT_S}").body()
    page.goto(reader.download("report.html").as_uri())
    page.locator(".road image").evaluate("(image, href) => image.setAttribute('href', href)", data_url(frame))
    road = _capture(page.locator(".road"), _TRACKS_ONLY + f"svg.road {{ width: {width}px; max-width: none }}")
    diagram = _capture(page.locator(".turning"), "svg.turning { width: 500px }").convert("RGB")
    picture = Image.new("RGB", _README_PX, "white")
    picture.paste(ImageOps.fit(ImageOps.crop(road, 1), (_JUNCTION_WIDTH_PX, height), centering=(0.42, 0.5)))
    diagram = ImageOps.pad(diagram, (width - _JUNCTION_WIDTH_PX, height), Image.Resampling.LANCZOS, "white")
    picture.paste(diagram, (_JUNCTION_WIDTH_PX, 0))
    _save(picture, "survey")


def _save_pdf_page(path: Path) -> None:
    with pypdfium2.PdfDocument(path) as pdf:
        _save(ImageOps.expand(pdf[1].render(scale=1.3).to_pil(), 1, "#b9c5d0"), "survey-pdf")


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, start_reading(Path(folder), _save_screenshot) as reader:
        take_first_roll(reader)
    with tempfile.TemporaryDirectory() as folder, start_reading(Path(folder), _save_screenshot) as reader:
        _save_pdf_page(make_first_survey(reader).pdf)
        _save_junction(reader)


if __name__ == "__main__":
    main()
