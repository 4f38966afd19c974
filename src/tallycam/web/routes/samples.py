"""The drawn samples: loading them, removing them and downloading their files."""

from typing import Annotated

from fastapi import Depends, Request, Response

from tallycam.admin.samples import loading
from tallycam.admin.samples.files import SampleFile, draw_sample_file
from tallycam.errors import MissingAssetError, TallycamError
from tallycam.progress import Progress
from tallycam.web.access import ORGANISERS, CurrentSite, CurrentUser, RoleRouter
from tallycam.web.background import BackgroundTask
from tallycam.web.messages import page_texts
from tallycam.web.rendering import ActionResult, render_page
from tallycam.web.routes.studies import ServerJobs, stop_counting
from tallycam.web.transfers import file_download, scratch_folder

pages, api = RoleRouter(ORGANISERS), RoleRouter(ORGANISERS, "Samples")


async def _task(request: Request) -> BackgroundTask:
    task: BackgroundTask = request.app.state.sample_task
    return task


SampleTask = Annotated[BackgroundTask, Depends(_task)]


@pages.get("/samples")
def samples_page(request: Request, site: CurrentSite, user: CurrentUser, task: SampleTask) -> Response:
    is_loading = task.is_running  # It is read first, so that a page that stops refreshing shows the final state.
    errors = page_texts((error.message for error in task.errors), site.folder)
    lacks_model = any(isinstance(error, MissingAssetError) for error in task.errors)
    samples = loading.read_samples(site, user)
    return render_page(
        request,
        "samples",
        samples=samples,
        task=task,
        is_loading=is_loading,
        errors=errors,
        lacks_model=lacks_model,
        files=SampleFile,
    )


@api.post("/api/samples")
def load_samples(site: CurrentSite, user: CurrentUser, task: SampleTask, jobs: ServerJobs) -> ActionResult:
    """Start loading the sample class and the sample study, as far as your role sees them. It takes some seconds."""

    def load(progress: Progress) -> list[TallycamError]:
        errors = loading.load_samples(site, user, progress)
        jobs.notify_changed()
        return errors

    task.start(load)
    return ActionResult("", location="/samples")


@api.delete("/api/samples")
def remove_samples(site: CurrentSite, user: CurrentUser, task: SampleTask, jobs: ServerJobs) -> ActionResult:
    """Real people, courses and studies stay, and so does a sample that has been put to real use."""
    task.check_idle()
    task.errors = ()
    notices = loading.remove_samples(site, user, lambda study: stop_counting(study, site, jobs))
    return ActionResult("Removed the samples.", notices)


@api.get("/api/samples/{file}", response_class=Response)
def download_sample_file(file: SampleFile, site: CurrentSite) -> Response:
    """The file is drawn for this request, which takes some seconds for the video."""
    with scratch_folder(site) as folder:
        return file_download(draw_sample_file(file, folder))
