"""A counted study: check, correct and download."""

import io
import zipfile
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from tallycam.traffic.study import Study
from tallycam.web.access import ANALYSTS, Area, Me, Number, TheSite
from tallycam.web.rendering import Done
from tallycam.web.routes.studies import TheJobs, TheStudy
from tallycam.web.studies import work
from tallycam.web.studies.catalogue import ACTIVE, WebStudy
from tallycam.web.studies.view import is_outdated
from tallycam.web.transfers import attachment, download, picture, scratch

api = Area(ANALYSTS, "Traffic")


_EXPORT_TYPES = (".html", ".xlsx", ".csv", ".txt")


class Correction(BaseModel):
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


_FACTS = {
    "remove": {"event"},
    "reclassify": {"event", "kind"},
    "reroute": {"event", "from_leg", "to_leg"},
    "add": {"at", "kind", "line", "direction", "position", "from_leg", "to_leg"},
    "annotate": {"event"},
    "undo": {"number"},
}


def _counted(study: TheStudy) -> WebStudy:
    """The last finished count stands until another has finished."""
    if study.state in ACTIVE:
        raise HTTPException(409, "The study is being counted.")
    if not study.view_path.exists():
        raise HTTPException(409, "The study has not been counted yet.")
    return study


Counted = Annotated[WebStudy, Depends(_counted)]


@api.get("/api/studies/{study_id}/results")
def results(study: Counted, jobs: TheJobs) -> Response:
    """What `tallycam count --json` prints, with every event, the turning diagram and the rows of the proof strips."""
    if is_outdated(study):
        jobs.quickly(work.refresh_view, study)
    return Response(study.view_path.read_bytes(), media_type="application/json")


@api.get("/api/studies/{study_id}/strips/{strip}/{row}", response_class=Response)
def proof_strip(study: Counted, strip: Number, row: Number) -> Response:
    path = study.strip_path(strip, row)
    return picture(path.read_bytes() if path.exists() else None)


@api.get("/api/studies/{study_id}/events/{event}/clip", response_class=Response)
def event_clip(study: Counted, event: str, site: TheSite, jobs: TheJobs) -> Response:
    """A few seconds of MP4, with the road user boxed."""
    with scratch(site) as folder:
        jobs.quickly(work.write_clip, study, event, folder / "clip.mp4")
        return download(folder / "clip.mp4", f"event {event}.mp4")


@api.post("/api/studies/{study_id}/corrections")
def correct(study: Counted, wanted: Correction, user: Me, jobs: TheJobs) -> Done:
    """It is logged, and survives a recount."""
    facts = wanted.model_dump(include=_FACTS[wanted.action])
    return Done(f"{jobs.quickly(work.correct, study, wanted.revision, user.name, wanted.note, wanted.action, facts)}.")


@api.get("/api/studies/{study_id}/files/{name}", response_class=Response)
def download_file(study: Counted, name: str) -> Response:
    """One of the results' `files`, or scene.toml, or all.zip."""
    files = {path.name: path for path in sorted(study.results.iterdir()) if path.suffix in _EXPORT_TYPES}
    scene = (
        Study(study.results).request.scene_text or ""
    ).encode()  # The file may be that of a count that was stopped.
    if name == study.scene_path.name:
        return attachment(scene, name)
    if name in files:
        return FileResponse(files[name], filename=name)
    if name != "all.zip":
        raise HTTPException(404, "The study has no such file.")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(study.scene_path.name, scene)
        for path in files.values():
            archive.write(path, path.name)
    return attachment(packed.getvalue(), f"{study.name}.zip")
