"""The web app, put together."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import State
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tallycam.errors import TallycamError
from tallycam.store.site import Site
from tallycam.web.access import Area
from tallycam.web.face_models import ModelPool
from tallycam.web.guard import COOKIE, Guard
from tallycam.web.kiosks import Kiosks
from tallycam.web.rendering import address, compile_templates, page
from tallycam.web.routes import (
    cameras,
    campuses,
    counters,
    courses,
    kiosk,
    lessons,
    people,
    reports,
    settings,
    signing_in,
    studies,
)
from tallycam.web.studies.jobs import Jobs
from tallycam.web.throttle import Throttle
from tallycam.web.transfers import clear_scratch
from tallycam.web.wording import for_browser

AREAS = [
    area
    for module in (signing_in, settings, lessons, courses, people, reports, studies, counters, kiosk, cameras, campuses)
    for area in vars(module).values()
    if isinstance(area, Area)
]
_TIDY_EVERY_S = 600
_ABOUT = "Send `Authorization: Bearer TOKEN`, with a token from your account's page. It can do what you can."


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"},
            "session": {"type": "apiKey", "in": "cookie", "name": COOKIE},
        }
        return schema | {"security": [{"token": []}, {"session": []}]}


def create_app(site: Site, names: Collection[str] = ()) -> FastAPI:
    """`names` are those that the server answers to, beside its own address and localhost."""
    # FastAPI's own pages of documentation load their scripts from elsewhere.
    app = _App(
        title="Tallycam",
        version=version("tallycam"),
        description=_ABOUT,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_running,
    )
    app.state = new_state(site)
    for area in AREAS:
        app.include_router(area)
    app.mount("/static", StaticFiles(packages=[("tallycam.web", "static")]))
    app.add_middleware(Guard, site=site, names=names)
    for fault in (TallycamError, HTTPException, RequestValidationError, ClientDisconnect, UnicodeError):
        app.add_exception_handler(fault, _explain)
    return app


def new_state(site: Site) -> State:
    """All that the server holds in memory."""
    models = ModelPool(site)
    guesses = {"guesses_by_name": Throttle(5), "guesses_by_address": Throttle(20)}
    return State({"site": site, "jobs": Jobs(site), "models": models, "kiosks": Kiosks(site, models), **guesses})


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    async def keep_tidy() -> None:
        """Consents and pictures expire even while nobody visits."""
        while True:
            await asyncio.sleep(_TIDY_EVERY_S)
            with suppress(TallycamError):
                await run_in_threadpool(app.state.site.tidy)

    clear_scratch(app.state.site)
    compile_templates()
    tidying = asyncio.create_task(keep_tidy())
    with app.state.jobs, app.state.kiosks:
        yield
    tidying.cancel()


async def _explain(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():  # What was sent is not repeated: it may be a password.
            faults = (f"{'.'.join(map(str, one['loc'][1:])) or 'body'}: {one['msg']}" for one in error.errors()[:5])
            status, message = 422, "; ".join(faults)
        case TallycamError():
            status, message = 400, for_browser(error, request.app.state.site)
        case _:
            status, message = 400, "The request was cut short, or holds something that is not text."
    if request.url.path.startswith("/api/") or request.method != "GET":
        return JSONResponse({"detail": message.encode(errors="replace").decode()}, status, headers)
    if status == 401:
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        return RedirectResponse(address("/sign-in", next=None if wanted == "/" else wanted), 303)
    return page(request, "error", status, message=message, code=status)
