"""HTML pages that stand alone: one file, printable, making no request."""

import base64
from functools import cache
from numbers import Real
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from tallycam.files import atomic_write
from tallycam.messages import Interface, Message, render
from tallycam.output.tables import format_cell


def render_page(package: str, template: str, /, **values: object) -> str:
    """Fill a template from `package`'s `templates` folder. Every value is escaped, unless it is a chart.

    A template starts with `{% extends "base.html" %}`, is given a `title` and perhaps a `subtitle`, and fills the
    blocks `content` and `style`. "parts.html" has macros for tables, key figures, charts and notices.
    """
    return template_environment(package).get_template(template).render(values)


def write_page(path: Path, html: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(html, "utf-8", errors="replace")


def data_url(picture: bytes, media_type: str = "image/jpeg") -> str:
    return f"data:{media_type};base64,{base64.b64encode(picture).decode()}"


@cache
def template_environment(package: str, interface: Interface = Interface.FILE) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("tallycam.output")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.finalize = lambda value: render(value, interface) if isinstance(value, Message) else value
    environment.filters |= {"data_url": data_url, "shown": format_cell}
    environment.tests["figure"] = lambda cell: isinstance(cell, Real) and not isinstance(cell, bool)
    environment.tests["picture"] = lambda cell: isinstance(cell, bytes)
    return environment
