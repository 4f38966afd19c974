"""The web app, put together."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules
from typing import Any

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import State

from tallycam.errors import TallycamError
from tallycam.store.site import Site
from tallycam.web import routes
from tallycam.web.access import Area
from tallycam.web.face_models import ModelPool
from tallycam.web.faults import FAULTS, explain
from tallycam.web.guard import COOKIE, Guard
from tallycam.web.kiosks import Kiosks
from tallycam.web.rendering import compile_templates
from tallycam.web.studies.jobs import Jobs
from tallycam.web.throttle import Throttle
from tallycam.web.transfers import clear_scratch

AREAS = [
    area
    for module in iter_modules(routes.__path__, f"{routes.__name__}.")
    for area in vars(import_module(module.name)).values()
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
    for fault in FAULTS:
        app.add_exception_handler(fault, explain)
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
