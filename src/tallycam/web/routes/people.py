"""People: finding, changing, merging, exporting and erasing them."""

from typing import Annotated, Literal

from fastapi import Body, Request, Response
from pydantic import BaseModel

from tallycam.admin import people
from tallycam.attendance.people import directory
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.directory import PersonSummary
from tallycam.attendance.people.merge_preview import preview_merge
from tallycam.attendance.people.merge_undo import unmerge_person
from tallycam.attendance.reports.lists import consent_list
from tallycam.attendance.reports.personal_data import export_person
from tallycam.attendance.students.access import count_student_access
from tallycam.web.access import REGISTRARS, CurrentSite, CurrentUser, RoleRouter
from tallycam.web.rendering import ActionResult, ConfirmationPrompt, UndoRequest, build_url, render_page
from tallycam.web.transfers import file_download, jpeg_response, scratch_folder

pages, api = RoleRouter(REGISTRARS), RoleRouter(REGISTRARS, "People")

_MAX_PEOPLE_SHOWN = 100


class PersonForm(BaseModel):
    """What is left out stays as it is, and "" clears it.

    `expected` holds details as you read them. If someone has changed one since, the answer is 409 and nothing is saved.
    """

    name: str | None = None
    email: str | None = None
    username: str | None = None
    campus: str | None = None
    by_hand: str | None = None
    new_id: str | None = None
    expected: dict[Literal["name", "email", "username", "campus", "by_hand", "new_id"], str | None] = {}


@pages.get("/people")
def people_page(request: Request, site: CurrentSite, q: str = "") -> Response:
    matches = list_people(site, q, _MAX_PEOPLE_SHOWN + 1)
    return render_page(request, "people", people=matches[:_MAX_PEOPLE_SHOWN], has_more=len(matches) > _MAX_PEOPLE_SHOWN)


@pages.get("/person")
def person_page(request: Request, id: str, site: CurrentSite) -> Response:
    profile = directory.read_person_profile(site, id)
    access = count_student_access(site, id)
    return render_page(request, "person", **vars(profile), access=access, consents=consent_list(id, site=site).table)


@api.get("/api/people")
def list_people(site: CurrentSite, q: str = "", limit: int = 100_000) -> list[PersonSummary]:
    """`q` is a part of an id or a name."""
    return directory.search_people(site, q, limit)


@api.get("/api/person")
def read_person(id: str, site: CurrentSite) -> PersonSummary:
    return directory.read_person_summary(site, id)


@api.post("/api/people")
def add_person(
    id: Annotated[str, Body()], site: CurrentSite, user: CurrentUser, name: Annotated[str | None, Body()] = None
) -> ActionResult:
    set_person(id, add=True, name=name, by=user.name, site=site)
    return ActionResult(f"Added {id}.", location=build_url("/person", id=id))


@api.patch("/api/person")
def change_person(id: str, form: PersonForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    old_id = read_person(id, site).id
    doors = people.change_person(id, **form.model_dump(), by=user.name, site=site)
    return ActionResult("Saved.", _door_notices(doors, id), build_url("/person", id=form.new_id or old_id))


def _door_notices(doors: list[str], person: str) -> list[str]:
    return [f"The door {door} no longer admits {person}." for door in doors]


@api.delete("/api/person")
def forget(id: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Erase their face, their consent and their marks for good."""
    return ActionResult(f"Erased {id}.", _door_notices(people.forget(id, by=user.name, site=site), id), "/people")


@api.get("/api/person/merge")
def ask_to_merge(id: str, into: str, site: CurrentSite) -> ConfirmationPrompt:
    """Who would be merged, and what suggests that they are two people."""
    preview = preview_merge(id, into, site=site)
    question = f"Merge {preview.duplicate} into {preview.kept}?"
    return ConfirmationPrompt(question, preview.details, preview.warnings)


@api.post("/api/person/merge")
def merge(
    id: str, into: Annotated[str, Body()], site: CurrentSite, user: CurrentUser, anyway: Annotated[bool, Body()] = False
) -> ActionResult:
    """If they seem to be two people, the answer is 409 unless you say `anyway`."""
    preview = preview_merge(id, into, site=site)
    doors = people.merge(id, into, anyway=anyway, by=user.name, site=site)
    undo_request = UndoRequest("POST", build_url("/api/person/unmerge", id=preview.duplicate.code), {})
    message = f"Merged {preview.duplicate} into {preview.kept}."
    return ActionResult(message, _door_notices(doors, id), build_url("/person", id=into), undo_request)


@api.post("/api/person/unmerge")
def unmerge(id: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """`id` is the one that the merge took away."""
    result = unmerge_person(id, by=user.name, site=site)
    return ActionResult(f"{result.duplicate} and {result.kept} are two people again.", result.notices)


@api.post("/api/person/export", response_class=Response)
def export(id: str, site: CurrentSite, user: CurrentUser) -> Response:
    """A zip of everything that is held about them."""
    with scratch_folder(site) as folder:
        export_person(id, folder / "data.zip", by=user.name, site=site)
        return file_download(folder / "data.zip", f"{id}.zip")


@api.get("/api/person/portrait", response_class=Response)
def portrait(id: str, site: CurrentSite) -> Response:
    return jpeg_response(directory.read_first_portrait(site, id))
