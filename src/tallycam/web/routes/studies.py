"""Making a study: upload, draw and count."""

import tomllib
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from fastapi import Body, Depends, HTTPException, Query, Request, Response, UploadFile
from pydantic import BaseModel

from tallycam.admin.detectors import list_site_detectors
from tallycam.admin.first_steps import read_traffic_steps
from tallycam.admin.samples.loading import read_samples
from tallycam.admin.studies import catalogue, drafts, queue, videos
from tallycam.admin.studies.catalogue import SiteStudy, StudyOptions, StudyState, StudyVideo
from tallycam.clock import parse_datetime
from tallycam.live.probe import encode_preview
from tallycam.media.video import Video
from tallycam.traffic.scene.file import parse_scene, read_scene_text
from tallycam.traffic.scene.scene import CLASS_NAMES, COMPASS
from tallycam.web.access import ANALYSTS, CurrentSite, CurrentUser, PathNumber, RoleRouter
from tallycam.web.messages import page_text
from tallycam.web.rendering import ActionResult, render_page
from tallycam.web.routes.counters import list_counters
from tallycam.web.studies import work
from tallycam.web.studies.jobs import StudyJobs
from tallycam.web.studies.upload import receive_video
from tallycam.web.transfers import jpeg_response, saved_uploads

pages, api = RoleRouter(ANALYSTS), RoleRouter(ANALYSTS, "Traffic")
uploads = RoleRouter(ANALYSTS, "Traffic", videos.MAX_VIDEO_BYTES)

SceneBody = Annotated[dict[str, Any], Body(description="The tables of a scene file, as JSON.")]
_FRAME_WIDTH_PX = 1920


class StudyView(BaseModel):
    id: int
    name: str
    made_by: str
    made_at: datetime
    state: StudyState
    error: str | None
    progress: work.StudyProgress | None
    videos: list[StudyVideo]
    partial_uploads: list[dict[str, int | str]]
    scene: dict[str, Any]
    draft: dict[str, Any] | None  # a drawing that has not been counted
    options: StudyOptions
    was_counted: bool  # Its tracks are stored, so another scene can be previewed.


class CountForm(BaseModel):
    """What is left out stays as it was."""

    scene: dict[str, Any] | None = None
    options: StudyOptions | None = None


class TimesForm(BaseModel):
    """What is left out is taken from the videos, and the zone from the site."""

    start: str | None = None
    start_video: str | None = None
    zone: str | None = None
    fps: float | None = None


def _study(study_id: PathNumber, site: CurrentSite) -> SiteStudy:
    return catalogue.find_study(site, study_id)


RequestedStudy = Annotated[SiteStudy, Depends(_study)]


async def _jobs(request: Request) -> StudyJobs:
    jobs: StudyJobs = request.app.state.jobs
    return jobs


ServerJobs = Annotated[StudyJobs, Depends(_jobs)]


@pages.get("/studies")
def studies_page(request: Request, site: CurrentSite, user: CurrentUser, jobs: ServerJobs) -> Response:
    steps = read_traffic_steps(site)
    first_steps = {"steps": steps, "samples": steps and read_samples(site, user)}
    return render_page(
        request, "studies", studies=list_studies(site, jobs), counters=list_counters(site), **first_steps
    )


@pages.get("/studies/{study_id}")
def study_page(request: Request, study: RequestedStudy, site: CurrentSite, jobs: ServerJobs) -> Response:
    study = videos.refresh_video_metadata(site, study)
    if study.state == "done":
        jobs.warm_up(study)
    timeline = study.timeline() if study.videos else None
    start = (
        timeline
        and study.options.start
        and parse_datetime(study.options.start, timeline.zone).astimezone(timeline.zone)
    )
    times = {"zone": study.zone, "start": start and f"{start:%Y-%m-%dT%H:%M:%S}", "lacks_rate": study.lacks_rate}
    choices = {"detectors": list_site_detectors(site.folder), "kinds": CLASS_NAMES, "compass": COMPASS}
    return render_page(request, "study", study=read_study(study, site, jobs), timeline=timeline, **times, **choices)


@api.get("/api/studies")
def list_studies(site: CurrentSite, jobs: ServerJobs) -> list[StudyView]:
    return [read_study(study, site, jobs) for study in catalogue.list_studies(site)]


@api.post("/api/studies")
def add_study(name: Annotated[str, Body(embed=True)], site: CurrentSite, user: CurrentUser) -> ActionResult:
    return ActionResult("", location=f"/studies/{catalogue.add_study(site, name, user.name)}")


@api.get("/api/studies/{study_id}")
def read_study(study: RequestedStudy, site: CurrentSite, jobs: ServerJobs) -> StudyView:
    derived_fields = {
        "error": study.error and page_text(study.error, site.folder),
        "progress": jobs.progress.get(study.id),
        "partial_uploads": videos.list_partial_uploads(study),
        "draft": drafts.read_draft(study),
        "was_counted": study.view_path.exists(),
    }
    return StudyView.model_validate(vars(study) | derived_fields)


@api.delete("/api/studies/{study_id}")
def remove_study(study: RequestedStudy, site: CurrentSite, user: CurrentUser, jobs: ServerJobs) -> ActionResult:
    """With its videos, results and corrections."""
    stop_counting(study, site, jobs)
    catalogue.remove_study(site, study, user.name)
    return ActionResult(f"Deleted {study.name}.", location="/studies")


@uploads.put(
    "/api/studies/{study_id}/videos/{name}",
    openapi_extra={"requestBody": {"content": {"application/octet-stream": {}}, "required": True}},
)
async def upload_video(
    request: Request,
    study: RequestedStudy,
    name: str,
    site: CurrentSite,
    jobs: ServerJobs,
    size: Annotated[int | None, Query(ge=0)] = None,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> dict[str, int]:
    """The body is the file, or its piece from `offset` on. With pieces, `size` is the whole file's."""
    size = int(request.headers.get("content-length", 0)) if size is None else size
    received_bytes = await receive_video(site, study, name, size, offset, request.stream())
    jobs.notify_changed()
    return {"received": received_bytes}


@api.delete("/api/studies/{study_id}/videos/{name}")
def remove_video(study: RequestedStudy, name: str, site: CurrentSite, jobs: ServerJobs) -> ActionResult:
    notices = videos.remove_video(site, study, name)
    jobs.notify_changed()
    return ActionResult(f"Removed {name}.", notices)


@api.put("/api/studies/{study_id}/times")
def set_times(study: RequestedStudy, times: TimesForm, site: CurrentSite, jobs: ServerJobs) -> ActionResult:
    """The start of one video, the camera's time zone and the true frame rate."""
    catalogue.change_options(site, study, study.options.model_copy(update=times.model_dump()))
    jobs.notify_changed()
    return ActionResult("Saved the times.")


@api.put("/api/studies/{study_id}/draft")
def save_draft(study: RequestedStudy, scene: SceneBody) -> dict[str, bool]:
    """Keep a drawing, finished or not, until it is counted. The study's scene and results stay as they are."""
    drafts.save_draft(study, scene)
    return {"is_draft": study.draft_path.exists()}


@api.get("/api/studies/{study_id}/frame", response_class=Response)
def frame(study: RequestedStudy, at_s: Annotated[float, Query(ge=0, le=1e9)] = 0) -> Response:
    """An upright frame, so many seconds into the study. Scenes are drawn on the first."""
    if not study.videos:
        return jpeg_response(None)
    recording = study.timeline().video_at(at_s)
    video_frame = next(
        Video(recording.path, fps=study.options.fps).frames(start_s=max(0, at_s - recording.start_s)), None
    )
    return jpeg_response(encode_preview(video_frame, _FRAME_WIDTH_PX) if video_frame else None)


@api.post("/api/studies/{study_id}/scene-file")
def read_scene_file(study: RequestedStudy, file: UploadFile, site: CurrentSite) -> dict[str, Any]:
    """A scene file as JSON, to edit or to count. Nothing is saved."""
    with saved_uploads(site, [file]) as (_, (path,)):
        parsed = parse_scene(text := read_scene_text(path), path)
    scene = {key: value for key, value in tomllib.loads(text).items() if key != "reference"}
    scene.get("survey", {}).pop("logo", None)
    for leg, parsed_leg in zip(scene.get("legs", ()), parsed.legs, strict=True):
        leg["compass"] = parsed_leg.compass
    study.scene_to_toml(scene)
    return scene


@api.post("/api/studies/{study_id}/preview")
def preview(study: RequestedStudy, scene: SceneBody, jobs: ServerJobs) -> dict[str, Any]:
    """The totals for another scene, from the stored tracks. Nothing is saved."""
    text = study.scene_to_toml(scene)
    if not study.view_path.exists():
        raise HTTPException(409, "Count the study once first.")
    return jobs.edit_worker(work.preview, study, text)


@api.post("/api/studies/{study_id}/check")
def check_first_minute(study: RequestedStudy, form: CountForm, jobs: ServerJobs) -> dict[str, Any]:
    """The totals and flags of the first minute, to see before the count whether it can be trusted. Nothing is saved."""
    text = study.scene_to_toml(study.scene if form.scene is None else form.scene)
    return jobs.check_worker(
        work.check_first_minute, replace(study, options=study.validate_options(form.options or study.options)), text
    )


@api.post("/api/studies/{study_id}/count")
def start_counting(study: RequestedStudy, form: CountForm, site: CurrentSite, jobs: ServerJobs) -> ActionResult:
    """Save the scene and the options, and queue the count. It tracks the whole picture, and survives a restart."""
    queue.queue_count(site, study, form.scene, form.options)
    jobs.notify_changed()
    return ActionResult("")


@api.delete("/api/studies/{study_id}/count")
def stop_counting(study: RequestedStudy, site: CurrentSite, jobs: ServerJobs) -> ActionResult:
    queue.cancel_count(site, study)
    jobs.wait_for_end(study)
    return ActionResult("Stopped. What has been tracked so far is kept, and so are any earlier results.")
