"""Rendering pages, and the JSON responses that the pages' forms understand."""

import re
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment

from tallycam.messages import Interface, render
from tallycam.output.pages import template_environment
from tallycam.web.access import ADMINS, ANALYSTS, REGISTRARS, TEACHERS
from tallycam.web.help_pages import find_help_url

_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T([\d:]{8})[-+][\d:]{5}")
_MENU = (
    ("Today", "/today", TEACHERS),
    ("Courses", "/courses", TEACHERS),
    ("People", "/people", REGISTRARS),
    ("Reports", "/reports", TEACHERS),
    ("Traffic", "/studies", ANALYSTS),
    ("Cameras", "/cameras", ADMINS),
    ("Settings", "/settings", ADMINS),
)


@dataclass(frozen=True)
class UndoRequest:
    """The call that takes a change back. A page offers it as a button."""

    method: str
    url: str
    values: dict[str, object]


@dataclass
class ActionResult:
    """The response to a change. A page shows the message and the notices, and goes to the `location`."""

    message: str
    notices: list[str] = field(default_factory=list)
    location: str | None = None
    undo: UndoRequest | None = None

    def __post_init__(self) -> None:
        self.notices = [render(notice, Interface.WEB) for notice in self.notices]


@dataclass
class ConfirmationPrompt:
    """What a change would do, for a page to show before it makes the change. Warnings must be ticked off."""

    question: str
    details: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.details = [render(detail, Interface.WEB) for detail in self.details]


@dataclass
class IssuedSecret:
    """A token or a link that is shown only once."""

    message: str
    secret: str


def menu_for(role: str) -> list[tuple[str, str]]:
    return [(name, path) for name, path, roles in _MENU if role in roles]


def is_student_path(path: str) -> bool:
    return re.match(r"(/api)?/my($|[/?])", path) is not None


def build_url(path: str, /, **query: object) -> str:
    """Ids and codes may hold any character, so they travel in the query."""
    query_string = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{query_string}" if query_string else path


def absolute_url(request: Request, path: str) -> str:
    return f"{str(request.base_url).rstrip('/')}{path}"


def render_page(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    user = getattr(request.state, "user", None)
    common_values = {"user": user, "menu": menu_for(user.role) if user else [], "query": request.query_params}
    common_values["help_url"] = find_help_url(template)
    html = _environment().get_template(f"{template}.html").render(common_values | values)
    return HTMLResponse(html.encode(errors="replace"), status)


def compile_templates() -> None:
    """Compile them at start-up, so that the first visitor does not wait."""
    for name in _environment().list_templates(["html"]):
        _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = template_environment("tallycam.web", Interface.WEB)
    environment.auto_reload = False
    environment.globals["build_url"] = build_url
    environment.filters["plain_times"] = lambda text: _ISO_TIME.sub(r"\1 \2", text)
    return environment
