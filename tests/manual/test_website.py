"""The manual as a folder of files."""

import re
from urllib.parse import unquote

import pytest

from tallycam.manual.pages import INDEX, list_sources, read_page
from tallycam.manual.website import write_site


@pytest.fixture(scope="module")
def website(tmp_path_factory):
    write_site(folder := tmp_path_factory.mktemp("manual"))
    return folder


def test_every_link_and_picture_leads_somewhere(website):
    dead = []
    for path in website.rglob("*.html"):
        for target, anchor in re.findall(r'(?:href|src)="(?!https?:|data:)([^"#]*)#?([^"]*)"', path.read_text("utf-8")):
            file = path.parent / target if target else path
            if not file.exists() or (anchor and f'id="{unquote(anchor)}"' not in file.read_text("utf-8")):
                dead.append(f"{path.name}: {target}#{anchor}")
    assert dead == []


def test_no_page_loads_anything_from_elsewhere(website):
    outside = re.compile(r'(?:src="|<link [^>]*href="|url\(|@import )(?:\w+:)?//')
    files = [path for path in website.rglob("*") if path.suffix in (".html", ".css", ".svg")]
    assert len(files) > 20 and not [path.name for path in files if outside.search(path.read_text("utf-8"))]


def test_the_index_lists_every_page_once():
    listed = [name for section in read_page(INDEX).sections[1:] for name in section.links]
    assert sorted([INDEX, *listed]) == sorted(name for name in list_sources() if name.endswith(".html"))


def test_a_repeated_heading_has_an_anchor_of_its_own():
    for page in (read_page(name) for name in list_sources() if name.endswith(".html")):
        assert len({section.anchor for section in page.sections}) == len(page.sections), page.name
