"""Reading the manual's Markdown pages."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

INDEX = "index.html"
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_PACKAGED = Path(__file__).with_name("source")  # A wheel has a copy of the repository's pages here.
_ROOT = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3]


@dataclass(frozen=True)
class ManualSection:
    heading: str
    anchor: str
    text: str
    links: list[str]  # the names of the pages that it links to


@dataclass(frozen=True)
class ManualPage:
    name: str
    html: str
    sections: list[ManualSection]

    @property
    def title(self) -> str:
        return self.sections[0].heading


@cache
def list_sources() -> dict[str, Path]:
    """Return the file of each page and picture, by its name in the website."""
    paths = [_ROOT / "CHANGELOG.md", *sorted((_ROOT / "docs").rglob("*.*"))]
    return {_name_in_site(path.relative_to(_ROOT).as_posix()): path for path in paths}


@cache
def read_page(name: str) -> ManualPage:
    path = list_sources()[name]
    tokens = _MARKDOWN.parse(path.read_text("utf-8"))
    sections = list(_split_sections(tokens, posixpath.dirname(path.relative_to(_ROOT).as_posix()), name))
    return ManualPage(name, _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}), sections)


def make_anchor(heading: str) -> str:
    """As GitHub makes it, so that the same links work there."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _name_in_site(source: str) -> str:
    return re.sub(r"\.md$", ".html", source.removeprefix("docs/"))


def _split_sections(tokens: Sequence[Token], folder: str, page_name: str) -> Iterator[ManualSection]:
    """Give each heading its anchor, and point each link at the website's file."""
    starts = [index for index, token in enumerate(tokens) if token.type == "heading_open"]
    uses = Counter[str]()
    for start, stop in zip(starts, [*starts[1:], len(tokens)], strict=True):
        heading, *texts = (_plain_text(token) for token in tokens[start:stop] if token.content)
        earlier_uses = uses[anchor := make_anchor(heading)]
        uses[anchor] += 1
        anchor += f"-{earlier_uses}" if earlier_uses else ""  # GitHub numbers a repeated heading in this way.
        tokens[start].attrSet("id", anchor)
        inline = (child for token in tokens[start:stop] for child in token.children or ())
        links = [_redirect_link(child, folder, page_name) for child in inline if child.type == "link_open"]
        yield ManualSection(heading, anchor, " ".join(texts), [link for link in links if link])


def _plain_text(token: Token) -> str:
    return "".join(child.content or " " * (child.type == "softbreak") for child in token.children or [token])


def _redirect_link(link: Token, folder: str, page_name: str) -> str | None:
    """Return the name of the other page that it leads to, if it does."""
    target, mark, anchor = str(link.attrs["href"]).partition("#")
    if not target or "://" in target:
        return None
    name = _name_in_site(posixpath.normpath(posixpath.join(folder, target)))
    link.attrSet("href", posixpath.relpath(name, posixpath.dirname(page_name) or ".") + mark + anchor)
    return name
