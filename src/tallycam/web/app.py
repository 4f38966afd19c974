"""Building the web app from its routers."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules
from typing import Any

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import State

from tallycam.store.site import Site
from tallycam.web import routes
from tallycam.web.access import RoleRouter
from tallycam.web.background import BackgroundTask
from tallycam.web.error_responses import HANDLED_ERRORS, error_response
from tallycam.web.face_models import ModelPool
from tallycam.web.kiosks import KioskAttempts
from tallycam.web.middleware import SESSION_COOKIE, SecurityMiddleware
from tallycam.web.rendering import compile_templates
from tallycam.web.scheduler import run_scheduled_jobs
from tallycam.web.studies.jobs import StudyJobs
from tallycam.web.throttle import RateLimit, Throttle
from tallycam.web.transfers import clear_scratch

ROUTERS = [
    router
    for module in iter_modules(routes.__path__, f"{routes.__name__}.")
    for router in vars(import_module(module.name)).values()
    if isinstance(router, RoleRouter)
]
_API_DESCRIPTION = "Send `Authorization: Bearer TOKEN`, with a token from your account's page. It can do what you can."


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"},
            "session": {"type": "apiKey", "in": "cookie", "name": SESSION_COOKIE},
        }
        return schema | {"security": [{"token": []}, {"session": []}]}


def create_app(site: Site, host_names: Collection[str] = ()) -> FastAPI:
    """The server answers to `host_names`, besides its own address and localhost."""
    # FastAPI's own pages of documentation load their scripts from elsewhere.
    app = _App(
        title="Tallycam",
        version=version("tallycam"),
        description=_API_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_lifespan,
    )
    app.state = create_state(site)
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("tallycam.web", "static")]))
    app.add_middleware(SecurityMiddleware, site=site, names=host_names)
    for error_type in HANDLED_ERRORS:
        app.add_exception_handler(error_type, error_response)
    return app


def create_state(site: Site) -> State:
    """Create everything that the server holds in memory."""
    models = ModelPool(site)
    throttles = {"guesses_by_name": Throttle(5), "guesses_by_address": Throttle(20)}
    student_limits = {"guesses_by_student": Throttle(5), "link_requests": RateLimit(600, period_s=600)}
    return State(
        {
            "site": site,
            "jobs": StudyJobs(site),
            "sample_task": BackgroundTask("The samples are being loaded. Wait until that has finished."),
            "model_task": BackgroundTask("Models are being fetched. Wait until that has finished."),
            "models": models,
            "kiosks": KioskAttempts(site, models),
            **throttles,
            **student_limits,
        }
    )


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    clear_scratch(app.state.site)
    compile_templates()
    with app.state.jobs, app.state.kiosks, run_scheduled_jobs(app.state.site):
        yield
