"""Drawing boxes and names on pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from tallycam.boxes import Floats, Pixels
from tallycam.errors import FileError
from tallycam.files import atomic_write
from tallycam.output.fonts import choose_font

Colour = tuple[int, int, int]  # blue, green, red
GREEN, AMBER, GREY, BLUE, WHITE = (113, 204, 46), (18, 176, 255), (200, 200, 200), (255, 178, 80), (255, 255, 255)
MIN_TEXT_PX = 12
_FORMATS = (".jpg", ".jpeg", ".png", ".webp")


@dataclass(frozen=True)
class BoxLabel:
    xyxy: Floats
    text: str
    colour: Colour


def text_size_px(pixels: Pixels) -> int:
    """A letter size that reads well when the whole picture fills a screen."""
    return max(MIN_TEXT_PX, round(max(pixels.shape) / 90))


@lru_cache(maxsize=512)
def render_tag(text: str, colour: Colour, size_px: int) -> Pixels:
    text, font = choose_font(text, size_px)
    margin = size_px // 4
    tag = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, round(size_px * 1.35)), colour)
    ImageDraw.Draw(tag).text((margin, tag.height / 2), text, fill="black", font=font, anchor="lm")
    return np.asarray(tag)


def draw_tag(pixels: Pixels, text: str, colour: Colour, left: float, bottom: float) -> None:
    """Text on a patch of colour, moved into the picture if it would stick out."""
    tag = render_tag(text, colour, text_size_px(pixels))[: pixels.shape[0], : pixels.shape[1]]
    x = int(np.clip(left, 0, pixels.shape[1] - tag.shape[1]))
    y = int(np.clip(bottom - tag.shape[0], 0, pixels.shape[0] - tag.shape[0]))
    pixels[y : y + tag.shape[0], x : x + tag.shape[1]] = tag


def draw_labels(pixels: Pixels, labels: Sequence[BoxLabel]) -> Pixels:
    pixels = pixels.copy()
    for label in labels:
        left, top, right, bottom = np.round(label.xyxy).astype(int).tolist()
        cv2.rectangle(pixels, (left, top), (right, bottom), label.colour, max(1, text_size_px(pixels) // 8))
    for label in labels:
        if label.text:
            draw_tag(pixels, label.text, label.colour, *label.xyxy[:2])
    return pixels


def check_picture_format(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise FileError(path, f"a picture's name must end in one of {', '.join(_FORMATS)}")


def save_picture(pixels: Pixels, path: Path) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
