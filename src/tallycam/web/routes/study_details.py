"""The details of a study's report: project, client, logo, local practice and passenger-car units."""

from typing import Annotated, Any

from fastapi import Body, Request, Response, UploadFile

from tallycam.admin.studies import details
from tallycam.web.access import ANALYSTS, CurrentSite, RoleRouter
from tallycam.web.rendering import ActionResult, render_page
from tallycam.web.routes.studies import RequestedStudy
from tallycam.web.transfers import saved_uploads

pages, api = RoleRouter(ANALYSTS), RoleRouter(ANALYSTS, "Traffic")

DetailsBody = Annotated[dict[str, Any], Body(description="Keys of a scene's `survey` table, apart from `logo`.")]


@pages.get("/studies/{study_id}/details")
def details_page(request: Request, study: RequestedStudy) -> Response:
    values = {"details": details.read_details(study), "factors": details.list_factors(study)}
    return render_page(request, "study_details", study=study, **values)


@api.get("/api/studies/{study_id}/details")
def read_details(study: RequestedStudy) -> dict[str, Any]:
    return details.read_details(study).as_json()


@api.patch("/api/studies/{study_id}/details")
def change_details(study: RequestedStudy, changes: DetailsBody) -> ActionResult:
    """What is left out stays as it was. No video is tracked, and the next download has the changes."""
    details.change_details(study, changes)
    return ActionResult("Saved the details.", location=f"/studies/{study.id}#results")


@api.post("/api/studies/{study_id}/logo")
def upload_logo(study: RequestedStudy, file: UploadFile, site: CurrentSite) -> ActionResult:
    with saved_uploads(site, [file]) as (_, (path,)):
        details.change_logo(study, path)
    return ActionResult("Saved the logo.")


@api.delete("/api/studies/{study_id}/logo")
def remove_logo(study: RequestedStudy) -> ActionResult:
    details.change_logo(study, None)
    return ActionResult("Removed the logo.")
