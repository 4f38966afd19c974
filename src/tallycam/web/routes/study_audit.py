"""A study's audit: draw the sample, count its periods blind, and read the result."""

from typing import Annotated, Any

from fastapi import Body, HTTPException, Request, Response, UploadFile
from pydantic import BaseModel, Field

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.traffic.audit.record import Tally
from tallycam.traffic.auditing import DEFAULT_PERIODS, DEFAULT_TOLERANCE, MAX_TALLIES
from tallycam.web.access import ANALYSTS, CurrentSite, CurrentUser, PathNumber, RoleRouter
from tallycam.web.rendering import ActionResult, render_page
from tallycam.web.routes.studies import ServerJobs
from tallycam.web.routes.study_results import CountedStudy
from tallycam.web.studies import audit
from tallycam.web.transfers import file_download, saved_uploads, scratch_folder

pages, api = RoleRouter(ANALYSTS), RoleRouter(ANALYSTS, "Traffic")


class DrawForm(BaseModel):
    """With no `places`, every line and the junction are audited."""

    periods: int = DEFAULT_PERIODS
    tolerance_percent: float = 100 * DEFAULT_TOLERANCE
    places: list[str] | None = None
    unmotorised: bool | None = None


class TallyForm(BaseModel):
    flow: str
    kind: str
    time_s: float


class ManualCountForm(BaseModel):
    """The road users from the start of the period's `played_s` up to `watched_s`."""

    tallies: list[TallyForm] = Field(max_length=MAX_TALLIES)
    watched_s: float = 0

    def to_tallies(self) -> list[Tally]:
        return [Tally(tally.flow, tally.kind, tally.time_s) for tally in self.tallies]


@pages.get("/studies/{study_id}/audit")
def audit_page(request: Request, study: CountedStudy, jobs: ServerJobs) -> Response:
    return render_page(request, "study_audit", study=study, audit=read_audit(study, jobs), defaults=DrawForm())


@api.get("/api/studies/{study_id}/audit")
def read_audit(study: CountedStudy, jobs: ServerJobs) -> dict[str, Any]:
    """The periods, routes and classes to count. The `result` is there only once every drawn period is counted."""
    return jobs.edit_worker(audit.describe_audit, study)


@api.post("/api/studies/{study_id}/audit")
def draw_sample(study: CountedStudy, form: DrawForm, user: CurrentUser, jobs: ServerJobs) -> ActionResult:
    """A sample can be replaced only after the count has changed, and the report then lists it."""
    if form.places == []:
        raise HTTPException(400, "Choose at least one place to audit.")
    fields = {"periods": form.periods, "tolerance": form.tolerance_percent / 100, "unmotorised": form.unmotorised}
    _change(study, user.name, jobs, "draw", places=form.places or (), **fields)
    return ActionResult("The sample is drawn.")


@api.post("/api/studies/{study_id}/audit/periods")
def extend_sample(
    study: CountedStudy, user: CurrentUser, jobs: ServerJobs, periods: Annotated[int | None, Body(embed=True)] = None
) -> ActionResult:
    """By default, it draws as many periods as the tolerance is expected to need."""
    _change(study, user.name, jobs, "extend", periods=periods)
    return ActionResult("More periods are drawn.")


@api.put("/api/studies/{study_id}/audit/tolerance")
def set_tolerance(
    study: CountedStudy, tolerance_percent: Annotated[float, Body(embed=True)], user: CurrentUser, jobs: ServerJobs
) -> ActionResult:
    _change(study, user.name, jobs, "set_tolerance", tolerance=tolerance_percent / 100)
    return ActionResult("The tolerance is saved.")


@api.put("/api/studies/{study_id}/audit/periods/{number}/draft")
def save_draft(study: CountedStudy, number: PathNumber, form: ManualCountForm) -> ActionResult:
    audit.open_audit(study).save_draft(number, form.to_tallies(), form.watched_s)
    return ActionResult("")


@api.put("/api/studies/{study_id}/audit/periods/{number}")
def finish_period(
    study: CountedStudy, number: PathNumber, form: ManualCountForm, user: CurrentUser, jobs: ServerJobs
) -> ActionResult:
    """A second count of a period replaces the first, and the report says so."""
    _change(study, user.name, jobs, "finish_period", number=number, tallies=form.to_tallies())
    return ActionResult(f"Period {number} is counted.")


@api.get("/api/studies/{study_id}/audit/sheet", response_class=Response)
def download_blank_sheet(study: CountedStudy, site: CurrentSite, jobs: ServerJobs) -> Response:
    with scratch_folder(site) as folder:
        jobs.edit_worker(audit.write_blank_sheet, study, folder / "sheet.xlsx")
        return file_download(folder / "sheet.xlsx", f"{study.name} manual counts.xlsx")


@api.post("/api/studies/{study_id}/audit/sheet")
def import_sheet(
    study: CountedStudy, file: UploadFile, site: CurrentSite, user: CurrentUser, jobs: ServerJobs
) -> ActionResult:
    with saved_uploads(site, [file]) as (_, paths):
        _change(study, user.name, jobs, "import_counts", file=paths[0])
    return ActionResult("The manual counts are stored.")


def _change(study: SiteStudy, by: str, jobs: ServerJobs, action: str, **fields: Any) -> None:
    jobs.edit_worker(audit.change_audit, study, by, action, fields)
