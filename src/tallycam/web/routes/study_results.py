"""A counted study: check, correct and download."""

import io
import zipfile
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from tallycam.admin.studies.catalogue import ACTIVE_STATES, SiteStudy
from tallycam.traffic.study.folder import Study
from tallycam.web.access import ANALYSTS, CurrentSite, CurrentUser, PathNumber, RoleRouter
from tallycam.web.rendering import ActionResult
from tallycam.web.routes.studies import RequestedStudy, ServerJobs
from tallycam.web.studies import work
from tallycam.web.studies.view import is_outdated
from tallycam.web.transfers import attachment_response, file_download, jpeg_response, scratch_folder

api = RoleRouter(ANALYSTS, "Traffic")


_EXPORT_TYPES = (".html", ".xlsx", ".csv", ".txt")


class CorrectionForm(BaseModel):
    """`remove` takes an event; `reclassify` also a kind, and `reroute` the legs. `add` takes a time in seconds and a
    kind, with a line and a direction or with the legs. `annotate` takes an event and a note, and
    `undo` a correction's number."""

    action: Literal["remove", "reclassify", "reroute", "add", "annotate", "undo"]
    revision: str | None = None  # of the results that the event's id was read from
    note: str | None = None
    event: str = ""
    kind: str = "car"
    from_leg: str | None = None
    to_leg: str | None = None
    at: str | float = 0
    line: str | None = None
    direction: str | None = None
    position: float = 0.5
    number: int = 0


_FIELDS_BY_ACTION = {
    "remove": {"event"},
    "reclassify": {"event", "kind"},
    "reroute": {"event", "from_leg", "to_leg"},
    "add": {"at", "kind", "line", "direction", "position", "from_leg", "to_leg"},
    "annotate": {"event"},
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


@api.get("/api/studies/{study_id}/results")
def results(study: CountedStudy, jobs: ServerJobs) -> Response:
    """What `tallycam count --json` prints, with every event, the turning diagram and the rows of the proof strips."""
    if is_outdated(study):
        jobs.edit_worker(work.refresh_view, study)
    return Response(study.view_path.read_bytes(), media_type="application/json")


@api.get("/api/studies/{study_id}/strips/{strip}/{row}", response_class=Response)
def proof_strip(study: CountedStudy, strip: PathNumber, row: PathNumber) -> Response:
    path = study.strip_path(strip, row)
    return jpeg_response(path.read_bytes() if path.exists() else None)


@api.get("/api/studies/{study_id}/events/{event}/clip", response_class=Response)
def event_clip(study: CountedStudy, event: str, site: CurrentSite, jobs: ServerJobs) -> Response:
    """A few seconds of MP4, with the road user boxed."""
    with scratch_folder(site) as folder:
        jobs.edit_worker(work.write_clip, study, event, folder / "clip.mp4")
        return file_download(folder / "clip.mp4", f"event {event}.mp4")


@api.post("/api/studies/{study_id}/corrections")
def correct(study: CountedStudy, form: CorrectionForm, user: CurrentUser, jobs: ServerJobs) -> ActionResult:
    """It is logged, and survives a recount."""
    fields = form.model_dump(include=_FIELDS_BY_ACTION[form.action])
    return ActionResult(
        f"{jobs.edit_worker(work.correct, study, form.revision, user.name, form.note, form.action, fields)}."
    )


@api.get("/api/studies/{study_id}/files/{name}", response_class=Response)
def download_file(study: CountedStudy, name: str, jobs: ServerJobs) -> Response:
    """One of the results' `files`, or scene.toml, or all.zip. After a correction, they are written first."""
    if name != study.scene_path.name and not Study(study.results_folder).has_exports:
        jobs.edit_worker(work.write_files, study)
    files = {path.name: path for path in sorted(study.results_folder.iterdir()) if path.suffix in _EXPORT_TYPES}
    scene = (
        Study(study.results_folder).request.scene_text or ""
    ).encode()  # The file may be that of a count that was stopped.
    if name == study.scene_path.name:
        return attachment_response(scene, name)
    if name in files:
        return FileResponse(files[name], filename=name)
    if name != "all.zip":
        raise HTTPException(404, "The study has no such file.")
    zip_buffer = io.BytesIO()
    with zipfile.ZipFile(zip_buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(study.scene_path.name, scene)
        for path in files.values():
            archive.write(path, path.name)
    return attachment_response(zip_buffer.getvalue(), f"{study.name}.zip")
