"""Fetching models, watching their downloads, and uploading them where the server cannot fetch them."""

from functools import partial
from typing import Annotated

from fastapi import Body, Depends, Request, Response, UploadFile

from tallycam import settings
from tallycam.admin import models
from tallycam.errors import TallycamError
from tallycam.input_files import MAX_BYTES
from tallycam.messages import join_messages
from tallycam.nets.download_progress import Download, list_downloads
from tallycam.text import short_list
from tallycam.web.access import ORGANISERS, STAFF, CurrentSite, RoleRouter
from tallycam.web.background import BackgroundTask
from tallycam.web.messages import page_texts
from tallycam.web.rendering import ActionResult, render_page
from tallycam.web.transfers import saved_uploads

pages, api = RoleRouter(ORGANISERS), RoleRouter(ORGANISERS, "Models")
uploads, staff_api = RoleRouter(ORGANISERS, "Models", MAX_BYTES), RoleRouter(STAFF, "Models")


async def _task(request: Request) -> BackgroundTask:
    task: BackgroundTask = request.app.state.model_task
    return task


ModelTask = Annotated[BackgroundTask, Depends(_task)]


@pages.get("/models")
def models_page(request: Request, site: CurrentSite, task: ModelTask) -> Response:
    is_fetching = task.is_running  # It is read first, so that a page that stops refreshing shows the final state.
    errors = page_texts((error.message for error in task.errors), site.folder)
    state = {"is_fetching": is_fetching, "errors": errors, "is_offline": settings.is_offline()}
    return render_page(request, "models", groups=models.list_model_groups(), task=task, **state)


@api.post("/api/models/downloads")
def fetch_models(names: Annotated[list[str], Body(embed=True)], task: ModelTask) -> ActionResult:
    """Start fetching these models from their makers."""
    task.start(partial(models.fetch_models, models.find_models(names)))
    return ActionResult("")


@staff_api.get("/api/models/downloads")
def list_model_downloads() -> list[Download]:
    """What is being fetched now, on request or because some work needs it."""
    return list_downloads()


@uploads.post("/api/models/files")
def upload_models(files: list[UploadFile], site: CurrentSite, task: ModelTask) -> ActionResult:
    """A file is known by its SHA-256 hash, whatever its name. Any other file is refused."""
    with saved_uploads(site, files) as (_, paths):
        installed, errors = models.install_models(paths)
    refusals = page_texts((error.message for error in errors), site.folder)
    if not installed:
        raise TallycamError(join_messages("\n", refusals))
    task.errors = ()
    return ActionResult(f"Added {short_list(asset.file for asset in installed)}.", refusals)
