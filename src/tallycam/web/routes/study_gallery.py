"""Reviewing a study's classes by their thumbnails."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from tallycam.traffic.scene.scene import CLASS_NAMES
from tallycam.web.access import ANALYSTS, RoleRouter
from tallycam.web.rendering import render_page
from tallycam.web.routes.studies import ServerJobs
from tallycam.web.routes.study_results import CountedStudy
from tallycam.web.studies import gallery

pages, api = RoleRouter(ANALYSTS), RoleRouter(ANALYSTS, "Traffic")

PageNumber = Annotated[int, Query(ge=0, lt=2**31)]


@pages.get("/studies/{study_id}/gallery")
def gallery_page(request: Request, study: CountedStudy) -> Response:
    return render_page(request, "study_gallery", study=study, kinds=[name for name in CLASS_NAMES if name != "vehicle"])


@api.get("/api/studies/{study_id}/gallery")
def list_gallery(
    study: CountedStudy, jobs: ServerJobs, kind: str | None = None, page: PageNumber = 0
) -> dict[str, Any]:
    """One class's road users, with the least certain first. Each has its events' ids, and a JPEG in base 64."""
    return jobs.edit_worker(gallery.list_gallery, study, kind, page)


@api.get("/api/studies/{study_id}/proposals")
def list_proposals(
    study: CountedStudy, jobs: ServerJobs, kind: str, page: PageNumber = 0, compared: int | None = None
) -> dict[str, Any]:
    """The road users that look most like those to which a person gave this class. Nothing is changed.

    A long study's first answer is slow. Given `compared=0`, it may instead be only `compared` and `to_compare`:
    ask again with that number.
    """
    return jobs.check_worker(gallery.list_proposals, study, kind, page, compared)
