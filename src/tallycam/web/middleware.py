"""The first checks on every request: its host, its origin and its user."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tallycam.admin.accounts import User, authenticate
from tallycam.attendance.students.access import StudentSession, authenticate_student
from tallycam.errors import DatabaseUnavailableError
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.web.error_responses import error_response
from tallycam.web.rendering import is_student_path

SESSION_COOKIE, STUDENT_COOKIE = "tallycam", "tallycam-student"
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_SECURITY_HEADERS = {
    # Charts carry their styles inline. No script runs that is not one of our files.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "media-src 'self' blob:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, site: Site, names: Collection[str]) -> None:
        self._app, self._site = app, site
        self._names = {name.lower() for name in (*LOOPBACK_NAMES, *names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_static = scope["path"].startswith("/static/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Faces and marks must not linger in a shared computer's cache.
                caching = {"Cache-Control": "no-cache" if is_static else "no-store"}
                MutableHeaders(scope=message).update(_SECURITY_HEADERS | caching)
            await send(message)

        responder = await self._check_request(Request(scope), is_static) or self._app
        return await responder(scope, receive, send_with_headers)

    async def _check_request(self, request: Request, is_static: bool) -> Response | None:
        request.state.received_at = now()
        is_api = f"{request.scope['path']}/".startswith("/api/")
        if not self._is_known_host(request):
            return JSONResponse(
                {"detail": "This server has no such name. Whoever starts it must give it that name."}, 400
            )
        if _is_cross_site(request, is_api):
            return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        try:
            request.state.user = None if is_static else await self._authenticate(request)
            request.state.student = await self._authenticate_student(request)
        except DatabaseUnavailableError as error:
            return await error_response(request, error)
        if is_api and not (request.state.user or request.state.student):
            return JSONResponse({"detail": "Sign in, or send a token."}, 401, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_known_host(self, request: Request) -> bool:
        """Refusing other names prevents DNS rebinding, by which another site's page could read a private address."""
        host = request.headers.get("host", "")
        try:
            address = urlsplit(f"//{host}")
        except ValueError:
            return False
        server_address = (request.scope.get("server") or ("",))[0]
        return address.netloc == host and "@" not in host and address.hostname in {*self._names, server_address}

    async def _authenticate(self, request: Request) -> User | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return await run_in_threadpool(authenticate, self._site, secret.strip(), "api", "kiosk", "box")
        if secret := request.cookies.get(SESSION_COOKIE, ""):
            return await run_in_threadpool(authenticate, self._site, secret, "session")
        return None

    async def _authenticate_student(self, request: Request) -> StudentSession | None:
        if is_student_path(request.scope["path"]) and (secret := request.cookies.get(STUDENT_COOKIE, "")):
            return await run_in_threadpool(authenticate_student, self._site, secret)
        return None


def _is_cross_site(request: Request, is_api: bool) -> bool:
    """A link from elsewhere may open a page, and nothing more. Another port of this host is another site."""
    headers = request.headers
    if request.method == "GET" and headers.get("sec-fetch-dest") == "document" and not is_api:
        return False
    origin = headers.get("origin")
    is_foreign_origin = origin is not None and origin.partition("://")[2].lower() != headers["host"].lower()
    return is_foreign_origin or headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
