"""The website's files: the pages with their menu, the pictures, and an index for searching in the browser."""

import json
from functools import cache
from pathlib import Path

from tallycam.files import atomic_write
from tallycam.manual.pages import INDEX, ManualPage, list_sources, read_page
from tallycam.output.pages import render_page

_SEARCH_INDEX = "search-index.js"  # A script, unlike JSON, also loads where the site is opened from a folder.


@cache
def _list_copied_files() -> dict[str, Path]:
    static = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
    return static | {name: path for name, path in list_sources().items() if path.suffix != ".md"}


def list_site_files() -> list[str]:
    return list(dict.fromkeys([*list_sources(), *_list_copied_files(), _SEARCH_INDEX]))


def read_site_file(name: str) -> bytes:
    """`name` must be one of `list_site_files()`."""
    if name in _list_copied_files():
        return _list_copied_files()[name].read_bytes()
    if name == _SEARCH_INDEX:
        return _make_search_index().encode()
    values = {"page": read_page(name), "menu": _list_menu(), "root": "../" * name.count("/")}
    return render_page("tallycam.manual", "manual.html", **values).encode()


def write_site(folder: Path) -> None:
    for name in list_site_files():
        with atomic_write(folder / name) as draft:
            draft.write_bytes(read_site_file(name))


def _list_menu() -> list[tuple[str, list[ManualPage]]]:
    """The index's headings, each with the pages that it links to."""
    return [(section.heading, list(map(read_page, section.links))) for section in read_page(INDEX).sections[1:]]


def _make_search_index() -> str:
    pages = (read_page(name) for name, path in list_sources().items() if path.suffix == ".md")
    rows = [
        {"url": f"{page.name}#{section.anchor}", "page": page.title, "heading": section.heading, "text": section.text}
        for page in pages
        for section in page.sections
    ]
    return f"window.manualSections = {json.dumps(rows)};\n"
