"""A counted study: check, correct and download."""

import io
import zipfile
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Depends, HTTPException, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from tallycam.admin.studies.catalogue import ACTIVE_STATES, SiteStudy
from tallycam.traffic.study.folder import Study
from tallycam.web.access import ANALYSTS, CurrentSite, CurrentUser, PathNumber, RoleRouter
from tallycam.web.rendering import ActionResult
from tallycam.web.routes.studies import RequestedStudy, ServerJobs
from tallycam.web.studies import work
from tallycam.web.studies.explore import EventChoice, StoredView, read_view
from tallycam.web.studies.view import is_outdated
from tallycam.web.transfers import attachment_response, file_download, jpeg_response, scratch_folder

api = RoleRouter(ANALYSTS, "Traffic")


class CorrectionForm(BaseModel):
    """`remove` takes an event; `reclassify` also a kind, and `reroute` the legs. `add` takes a time in seconds and a
    kind, with a line and a direction or with the legs. `annotate` takes an event and a note, and
    `undo` a correction's number. `exclude` takes a start and an end, a line or a leg. An `event` may be a list."""

    action: Literal["remove", "reclassify", "reroute", "add", "annotate", "exclude", "undo"]
    revision: str | None = None  # of the results that the event's id was read from
    note: str | None = None
    event: str | list[str] = ""
    kind: str = "car"
    from_leg: str | None = None
    to_leg: str | None = None
    at: str | float = 0
    line: str | None = None
    direction: str | None = None
    position: float = 0.5
    number: int = 0
    start: str | float | None = None
    end: str | float | None = None
    leg: str | None = None


@dataclass
class CorrectionResult(ActionResult):
    number: int = 0  # by which it is undone
    revision: str = ""


_FIELDS_BY_ACTION = {
    "remove": {"event"},
    "reclassify": {"event", "kind"},
    "reroute": {"event", "from_leg", "to_leg"},
    "add": {"at", "kind", "line", "direction", "position", "from_leg", "to_leg"},
    "annotate": {"event"},
    "exclude": {"start", "end", "line", "leg"},
    "undo": {"number"},
}


def _require_results(study: RequestedStudy) -> SiteStudy:
    """The last finished count stands until another has finished."""
    if study.state in ACTIVE_STATES:
        raise HTTPException(409, "The study is being counted.")
    if not study.view_path.exists():
        raise HTTPException(409, "The study has not been counted yet.")
    return study


CountedStudy = Annotated[SiteStudy, Depends(_require_results)]


def _read_current_view(study: CountedStudy, jobs: ServerJobs) -> StoredView:
    if is_outdated(study):
        jobs.edit_worker(work.refresh_view, study)
    return read_view(study)


CurrentView = Annotated[StoredView, Depends(_read_current_view)]


@api.get("/api/studies/{study_id}/results")
def results(view: CurrentView, events: bool = True) -> Response:
    """What `tallycam count --json` prints, with the turning diagram and, unless declined, every event and strip row."""
    return JSONResponse(view.summarise(events))


@api.get("/api/studies/{study_id}/events")
def list_events(view: CurrentView, choice: Annotated[EventChoice, Query()]) -> dict[str, Any]:
    """A page of events, and how many there are in each interval."""
    return view.list_events(choice)


@api.get("/api/studies/{study_id}/events/between")
def list_events_between(view: CurrentView, start_s: float = 0, end_s: float = 0) -> Response:
    """The events of some seconds of the study, apart from those that were removed."""
    return JSONResponse([event for event in view.events_between(start_s, end_s) if event["correction"] != "removed"])


@api.get("/api/studies/{study_id}/strips/{strip}")
def list_strip_rows(
    view: CurrentView,
    strip: PathNumber,
    period: Annotated[int | None, Query(ge=0)] = None,
    page: Annotated[int, Query(ge=0)] = 0,
) -> dict[str, Any]:
    """A few minutes of a proof strip, each with its events."""
    return view.list_strip_rows(strip, period, page)


@api.get("/api/studies/{study_id}/strips/{strip}/{row}", response_class=Response)
def proof_strip(study: CountedStudy, strip: PathNumber, row: PathNumber, jobs: ServerJobs) -> Response:
    if not (path := study.strip_path(strip, row)).exists():
        jobs.video_worker(work.write_strips, study, row)
    return jpeg_response(path.read_bytes() if path.exists() else None)


@api.get("/api/studies/{study_id}/events/{event}/clip", response_class=Response)
def event_clip(study: CountedStudy, event: str, site: CurrentSite, jobs: ServerJobs) -> Response:
    """A few seconds of MP4, with the road user boxed."""
    with scratch_folder(site) as folder:
        jobs.video_worker(work.write_clip, study, event, folder / "clip.mp4")
        return file_download(folder / "clip.mp4", f"event {event}.mp4")


@api.post("/api/studies/{study_id}/corrections")
def correct(study: CountedStudy, form: CorrectionForm, user: CurrentUser, jobs: ServerJobs) -> CorrectionResult:
    """It is logged, and survives a recount."""
    fields = form.model_dump(include=_FIELDS_BY_ACTION[form.action])
    correction, revision = jobs.edit_worker(
        work.correct, study, form.revision, user.name, form.note, form.action, fields
    )
    return CorrectionResult(f"{correction.summary}.", number=correction.number, revision=revision)


@api.get("/api/studies/{study_id}/files/{name}", response_class=Response)
def download_file(study: CountedStudy, name: str, jobs: ServerJobs) -> Response:
    """One of the results' `files`, or scene.toml, or all.zip. After a correction, they are written first."""
    stored = Study(study.results_folder)
    scene = (stored.request.scene_text or "").encode()  # The file may be that of a count that was stopped.
    if name == study.scene_path.name:
        return attachment_response(scene, name)
    while True:
        with stored.lock():  # A correction would remove the files while they are read.
            if stored.has_exports:
                files = {path.name: path.read_bytes() for path in stored.exports if name in (path.name, "all.zip")}
                break
        jobs.edit_worker(work.write_files, study)
    if not files:
        raise HTTPException(404, "The study has no such file.")
    if name in files:
        return attachment_response(files[name], name)
    zip_buffer = io.BytesIO()
    with zipfile.ZipFile(zip_buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(study.scene_path.name, scene)
        for file_name, content in files.items():
            archive.writestr(file_name, content)
    return attachment_response(zip_buffer.getvalue(), f"{study.name}.zip")
