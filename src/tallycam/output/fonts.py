"""Finding a font that has a text's letters."""

import os
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "~/.fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    os.path.expandvars("%WINDIR%/Fonts"),
)
_MISSING_GLYPH = "\U0010ffff"


@cache
def _system_fonts() -> tuple[Path, ...]:
    files = (file for folder in _FOLDERS for file in Path(folder).expanduser().rglob("*.[ot]t[fc]"))
    avoided_styles = ("italic", "oblique", "mono", "serif", "bold", "light", "thin")
    return tuple(
        sorted(files, key=lambda file: (sum(style in file.name.lower() for style in avoided_styles), file.name))
    )


@lru_cache(maxsize=64)
def _load_font(path: Path | None, size_px: int) -> Font:
    return ImageFont.load_default(size_px) if path is None else ImageFont.truetype(path, size_px)


def _has_letters(path: Path | None, text: str) -> bool:
    try:
        font = _load_font(path, 16)
    except OSError:  # Bitmap fonts load at their own sizes only.
        return False
    placeholder = bytes(font.getmask(_MISSING_GLYPH))
    return all(letter == " " or bytes(font.getmask(letter)) != placeholder for letter in set(text))


@lru_cache(maxsize=4096)
def _choose(text: str) -> tuple[str, Path | None]:
    if text.isascii():
        return text, None
    for path in _system_fonts():
        if _has_letters(path, text):
            return text, path
    return "".join(letter if letter.isascii() else f"U+{ord(letter):X} " for letter in text).strip(), None


def choose_font(text: str, size_px: int) -> tuple[str, Font]:
    """The text and a font to draw it in. Letters that no font here has are spelt as code points, not empty boxes."""
    text, path = _choose(unicodedata.normalize("NFC", text))
    return text, _load_font(path, size_px)


def has_font(letter: str) -> bool:
    return any(_has_letters(path, letter) for path in _system_fonts())
