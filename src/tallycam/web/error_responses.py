"""Turning an error into JSON for the API, or into a page for a browser."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tallycam.attendance.import_preview import OutdatedPreviewError
from tallycam.attendance.people.merge_preview import LikelyTwoPeopleError
from tallycam.edits import EditConflictError
from tallycam.errors import (
    ConflictError,
    DatabaseUnavailableError,
    ForbiddenError,
    MissingAssetError,
    NotFoundError,
    TallycamError,
)
from tallycam.web.access import ORGANISERS
from tallycam.web.messages import page_text
from tallycam.web.rendering import build_url, is_student_path, render_page

HANDLED_ERRORS = (TallycamError, HTTPException, RequestValidationError, ClientDisconnect, UnicodeError)
_MODELS_LINK = {"label": "Open Models", "url": "/models"}
_NO_DATABASE = "The register's database cannot be used just now. Try again soon; the server's log says why."


async def error_response(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():  # What was sent is not repeated: it may be a password.
            status, message = 422, "; ".join(map(_describe_invalid_field, error.errors()[:5]))
        case DatabaseUnavailableError():  # Its cause names the database's host.
            logging.getLogger(__name__).warning("%s", error)
            status, message, headers = 503, _NO_DATABASE, {"Retry-After": "10"}
        case TallycamError():
            status, message = _status_code(error), page_text(error.message, request.app.state.site.folder)
        case _:
            status, message = 400, "The request was cut short, or holds something that is not text."
    if request.url.path.startswith("/api/") or request.method != "GET":
        body = {"detail": message.encode(errors="replace").decode()}
        user = getattr(request.state, "user", None)
        may_add_model = isinstance(error, MissingAssetError) and user and user.role in ORGANISERS
        return JSONResponse(body | ({"link": _MODELS_LINK} if may_add_model else {}), status, headers)
    if status == 401:
        target = f"{request.url.path}?{request.url.query}".rstrip("?")
        return RedirectResponse(build_url("/sign-in", next=None if target == "/" else target), 303)
    start = "/" if not is_student_path(request.url.path) else "/my/sign-in" if status == 403 else "/my"
    return render_page(request, "error", status, message=message, code=status, start=start)


def _status_code(error: TallycamError) -> int:
    match error:
        case ForbiddenError():
            return 403
        case NotFoundError():
            return 404
        case ConflictError() | OutdatedPreviewError() | EditConflictError() | LikelyTwoPeopleError():
            return 409
    return 400


def _describe_invalid_field(detail: Mapping[str, Any]) -> str:
    return f"{'.'.join(map(str, detail['loc'][1:])) or 'body'}: {detail['msg']}"
