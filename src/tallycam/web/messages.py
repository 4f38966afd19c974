"""Errors and notices as pages show them: with the browser's hints, and without the server's paths."""

import os
from collections.abc import Iterable
from pathlib import Path

from tallycam.messages import Interface, render


def page_text(message: str, site_folder: Path) -> str:
    first, *rest = render(message, Interface.WEB).split(str(site_folder))
    return first + "".join(map(_shorten_path, rest))


def page_texts(messages: Iterable[str], site_folder: Path) -> list[str]:
    return [page_text(message, site_folder) for message in messages]


def _shorten_path(text: str) -> str:
    """`text` follows the site's folder in a message. An uploaded file keeps only the name under which it was sent."""
    match text.split(os.sep):  # noqa: PTH206
        case ["", "studies", _, "videos", *name] | ["", "studies" | ".scratch", _, *name] if name:
            return os.sep.join(name)  # noqa: PTH118
    return f"the site{text}"
