"""Making a study: upload, draw and count."""

import tomllib
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from fastapi import Body, Depends, HTTPException, Query, Request, Response, UploadFile
from pydantic import BaseModel

from tallycam.errors import TallycamError
from tallycam.live.probe import snapshot
from tallycam.media.video import Video
from tallycam.store.web_tables import studies
from tallycam.traffic.footage.timeline import moment_of
from tallycam.traffic.scene import COMPASS, KINDS
from tallycam.traffic.scene_file import parse_scene, read_scene_text
from tallycam.web.access import ANALYSTS, Area, Me, Number, TheSite
from tallycam.web.detectors import offered_detectors
from tallycam.web.rendering import Done, page
from tallycam.web.routes.counters import list_counters
from tallycam.web.studies import catalogue, drafts, videos, work
from tallycam.web.studies.catalogue import ACTIVE, Options, State, VideoFacts, WebStudy
from tallycam.web.studies.jobs import Jobs
from tallycam.web.transfers import picture, received
from tallycam.web.wording import for_browser

pages, api = Area(ANALYSTS), Area(ANALYSTS, "Traffic")
uploads = Area(ANALYSTS, "Traffic", videos.MAX_VIDEO_BYTES)

Scene = Annotated[dict[str, Any], Body(description="The tables of a scene file, as JSON.")]
_FRAME_WIDTH_PX = 1920


class Progress(BaseModel):
    task: str
    share: float  # of that task, over all the videos


class StudyView(BaseModel):
    id: int
    name: str
    made_by: str
    made_at: datetime
    state: State
    error: str | None
    progress: Progress | None
    videos: list[VideoFacts]
    partial_uploads: list[dict[str, int | str]]
    scene: dict[str, Any]
    draft: dict[str, Any] | None  # a drawing that has not been counted
    options: Options
    was_counted: bool  # Its tracks are stored, so another scene can be previewed.


class Counting(BaseModel):
    """What is left out stays as it was."""

    scene: dict[str, Any] | None = None
    options: Options | None = None


class Times(BaseModel):
    """What is left out is taken from the videos, and the zone from the site."""

    start: str | None = None
    start_video: str | None = None
    zone: str | None = None
    fps: float | None = None


def _study(study_id: Number, site: TheSite) -> WebStudy:
    with site.reading() as db:
        for study in catalogue.read_studies(db, site, studies.c.id == study_id):
            return study
    raise HTTPException(404, "There is no such study.")


TheStudy = Annotated[WebStudy, Depends(_study)]


async def _jobs(request: Request) -> Jobs:
    jobs: Jobs = request.app.state.jobs
    return jobs


TheJobs = Annotated[Jobs, Depends(_jobs)]


@pages.get("/studies")
def studies_page(request: Request, site: TheSite, jobs: TheJobs) -> Response:
    return page(request, "studies", studies=list_studies(site, jobs), counters=list_counters(site))


@pages.get("/studies/{study_id}")
def study_page(request: Request, study: TheStudy, site: TheSite, jobs: TheJobs) -> Response:
    study = videos.with_present_facts(site, study)
    if study.state == "done":
        jobs.warm_up(study)
    timeline = study.timeline() if study.videos else None
    start = timeline and study.options.start and moment_of(study.options.start, timeline.zone).astimezone(timeline.zone)
    times = {"zone": study.zone, "start": start and f"{start:%Y-%m-%dT%H:%M:%S}", "lacks_rate": study.lacks_rate}
    choices = {"detectors": offered_detectors(site.folder), "kinds": KINDS, "compass": COMPASS}
    return page(request, "study", study=read_study(study, site, jobs), timeline=timeline, **times, **choices)


@api.get("/api/studies")
def list_studies(site: TheSite, jobs: TheJobs) -> list[StudyView]:
    with site.reading() as db:
        found = catalogue.read_studies(db, site)
    return [read_study(study, site, jobs) for study in reversed(found)]


@api.post("/api/studies")
def add_study(name: Annotated[str, Body(embed=True)], site: TheSite, user: Me) -> Done:
    return Done("", location=f"/studies/{catalogue.add_study(site, name, user.name)}")


@api.get("/api/studies/{study_id}")
def read_study(study: TheStudy, site: TheSite, jobs: TheJobs) -> StudyView:
    more = {
        "error": study.error and for_browser(study.error, site),
        "progress": _progress(study, jobs.progress.get(study.id)),
        "partial_uploads": videos.partial_uploads(study),
        "draft": drafts.read_draft(study),
        "was_counted": study.view_path.exists(),
    }
    return StudyView.model_validate(vars(study) | more)


def _progress(study: WebStudy, latest: dict[str, Any] | None) -> Progress | None:
    if latest is None:
        return None
    verb, _, name = latest["task"].partition(" ")
    lengths_s = {video.name: video.length_s(study.options.fps) for video in study.videos}
    names = list(lengths_s) if verb == "Tracking" else [one.path.name for one in study.timeline().recordings]
    before_s = sum(lengths_s[one] for one in names[: names.index(name)]) if name in names else 0
    task = f"Making the proof strips of {name}" if verb == "Scanning" else latest["task"]
    return Progress(task=task, share=min(1, (before_s + latest["done_s"]) / max(sum(lengths_s.values()), 1e-9)))


@api.delete("/api/studies/{study_id}")
def remove_study(study: TheStudy, site: TheSite, user: Me, jobs: TheJobs) -> Done:
    """With its videos, results and corrections."""
    stop_counting(study, site, jobs)
    catalogue.remove_study(site, study, user.name)
    return Done(f"Deleted {study.name}.", location="/studies")


@uploads.put(
    "/api/studies/{study_id}/videos/{name}",
    openapi_extra={"requestBody": {"content": {"application/octet-stream": {}}, "required": True}},
)
async def upload_video(
    request: Request,
    study: TheStudy,
    name: str,
    site: TheSite,
    jobs: TheJobs,
    size: Annotated[int | None, Query(ge=0)] = None,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> dict[str, int]:
    """The body is the file, or its piece from `offset` on. With pieces, `size` is the whole file's."""
    size = int(request.headers.get("content-length", 0)) if size is None else size
    if size > videos.MAX_VIDEO_BYTES:
        raise HTTPException(413, f"A video may have {videos.MAX_VIDEO_BYTES // 2**30} GB at most. Split it.")
    arrived = await videos.receive(site, study, name, size, offset, request.stream())
    jobs.look()
    return {"received": arrived}


@api.delete("/api/studies/{study_id}/videos/{name}")
def remove_video(study: TheStudy, name: str, site: TheSite, jobs: TheJobs) -> Done:
    notices = videos.remove_video(site, study, name)
    jobs.look()
    return Done(f"Removed {name}.", notices)


@api.put("/api/studies/{study_id}/times")
def set_times(study: TheStudy, times: Times, site: TheSite, jobs: TheJobs) -> Done:
    """The start of one video, the camera's time zone and the true frame rate."""
    catalogue.change_options(site, study, study.options.model_copy(update=times.model_dump()))
    jobs.look()
    return Done("Saved the times.")


@api.put("/api/studies/{study_id}/draft")
def keep_draft(study: TheStudy, scene: Scene) -> dict[str, bool]:
    """Keep a drawing, finished or not, until it is counted. The study's scene and results stay as they are."""
    drafts.keep_draft(study, scene)
    return {"is_draft": study.draft_path.exists()}


@api.get("/api/studies/{study_id}/frame", response_class=Response)
def frame(study: TheStudy, at_s: Annotated[float, Query(ge=0, le=1e9)] = 0) -> Response:
    """An upright frame, so many seconds into the study. Scenes are drawn on the first."""
    if not study.videos:
        return picture(None)
    recording = study.timeline().recording_at(at_s)
    found = next(Video(recording.path, fps=study.options.fps).frames(start_s=max(0, at_s - recording.start_s)), None)
    return picture(snapshot(found, _FRAME_WIDTH_PX) if found else None)


@api.post("/api/studies/{study_id}/scene-file")
def read_scene_file(study: TheStudy, file: UploadFile, site: TheSite) -> dict[str, Any]:
    """A scene file as JSON, to edit or to count. Nothing is saved."""
    with received(site, [file]) as (_, (path,)):
        parsed = parse_scene(text := read_scene_text(path), path)
    scene = {key: value for key, value in tomllib.loads(text).items() if key != "reference"}
    for leg, as_read in zip(scene.get("legs", ()), parsed.legs, strict=True):
        leg["compass"] = as_read.compass
    study.scene_text(scene)
    return scene


@api.post("/api/studies/{study_id}/preview")
def preview(study: TheStudy, scene: Scene, jobs: TheJobs) -> dict[str, Any]:
    """The totals for another scene, from the stored tracks. Nothing is saved."""
    text = study.scene_text(scene)
    if not study.view_path.exists():
        raise HTTPException(409, "Count the study once first.")
    return jobs.quickly(work.preview, study, text)


@api.post("/api/studies/{study_id}/check")
def check_first_minute(study: TheStudy, wanted: Counting, jobs: TheJobs) -> dict[str, Any]:
    """The totals and flags of the first minute, to see before the count whether it can be trusted. Nothing is saved."""
    text = study.scene_text(study.scene if wanted.scene is None else wanted.scene)
    return jobs.checking(work.check, replace(study, options=study.checked(wanted.options or study.options)), text)


@api.post("/api/studies/{study_id}/count")
def start_counting(study: TheStudy, wanted: Counting, site: TheSite, jobs: TheJobs) -> Done:
    """Save the scene and the options, and queue the count. It tracks the whole picture, and survives a restart."""
    scene, options = study.scene if wanted.scene is None else wanted.scene, wanted.options or study.options
    study.scene_text(scene)
    options = study.checked(options)
    if replace(study, options=options).lacks_rate:
        raise TallycamError("A video states no frame rate. Give it under “Videos”, in “Times”.")
    with site.writing() as db:
        catalogue.change_study(db, study, "queued", scene=scene, options=options.model_dump())
    if wanted.scene is not None:
        drafts.discard_draft(study)
    jobs.look()
    return Done("")


@api.delete("/api/studies/{study_id}/count")
def stop_counting(study: TheStudy, site: TheSite, jobs: TheJobs) -> Done:
    if study.state in ACTIVE:
        with site.writing() as db:
            catalogue.change_study(db, study, "draft")
    jobs.wait_for_end(study)
    return Done("Stopped. What has been tracked so far is kept, and so are any earlier results.")
