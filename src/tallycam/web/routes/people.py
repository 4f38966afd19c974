"""People: finding, changing, merging, exporting and erasing them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Body, Request, Response
from pydantic import BaseModel
from sqlalchemy import Select, select

from tallycam.admin import people as forgetting
from tallycam.attendance.people import details as records
from tallycam.attendance.people.lookup import find_person, has_face
from tallycam.attendance.people.merge_preview import preview_merge
from tallycam.attendance.people.merge_undo import last_merged_into, unmerge_person
from tallycam.attendance.reports.lists import consent_list
from tallycam.attendance.reports.personal_data import export_person
from tallycam.attendance.search import clamp_limit, search_condition
from tallycam.store.evidence import read_portraits
from tallycam.store.tables import campuses, courses, memberships, people
from tallycam.web.access import REGISTRARS, CurrentSite, CurrentUser, RoleRouter
from tallycam.web.rendering import ActionResult, ConfirmationPrompt, UndoRequest, build_url, render_page
from tallycam.web.transfers import file_download, jpeg_response, scratch_folder

pages, api = RoleRouter(REGISTRARS), RoleRouter(REGISTRARS, "People")

_MAX_PEOPLE_SHOWN = 100


@dataclass(frozen=True)
class PersonView:
    id: str
    name: str | None
    email: str | None
    username: str | None
    campus: str | None
    by_hand: str | None
    enrolled: bool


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


_PEOPLE: Select[*tuple[Any, ...]] = select(
    *people.c["code", "name", "email", "username"], campuses.c.code, people.c.by_hand, has_face()
).outerjoin_from(people, campuses)


@pages.get("/people")
def people_page(request: Request, site: CurrentSite, q: str = "") -> Response:
    found = list_people(site, q, _MAX_PEOPLE_SHOWN + 1)
    return render_page(request, "people", people=found[:_MAX_PEOPLE_SHOWN], has_more=len(found) > _MAX_PEOPLE_SHOWN)


@pages.get("/person")
def person_page(request: Request, id: str, site: CurrentSite) -> Response:
    stays = select(*courses.c["code", "title"], *memberships.c["first_day", "last_day"]).join(memberships)
    stays = stays.order_by(courses.c.code, memberships.c.id)
    with site.reading() as db:
        who = find_person(db, id)
        taken, merged = db.execute(stays.where(memberships.c.person_id == who.id)).all(), last_merged_into(db, who.id)
    consents = consent_list(id, site=site).table
    return render_page(request, "person", person=read_person(id, site), stays=taken, consents=consents, merged=merged)


@api.get("/api/people")
def list_people(site: CurrentSite, q: str = "", limit: int = 100_000) -> list[PersonView]:
    """`q` is a part of an id or a name."""
    named = search_condition(q, *people.c["code", "name"])
    with site.reading() as db:
        rows = db.execute(_PEOPLE.where(named).order_by(people.c.code).limit(clamp_limit(limit)))
        return [PersonView(*row) for row in rows]


@api.get("/api/person")
def read_person(id: str, site: CurrentSite) -> PersonView:
    with site.reading() as db:
        return PersonView(*db.execute(_PEOPLE.where(people.c.id == find_person(db, id).id)).one())


@api.post("/api/people")
def add_person(
    id: Annotated[str, Body()], site: CurrentSite, user: CurrentUser, name: Annotated[str | None, Body()] = None
) -> ActionResult:
    records.set_person(id, add=True, name=name, by=user.name, site=site)
    return ActionResult(f"Added {id}.", location=build_url("/person", id=id))


@api.patch("/api/person")
def change_person(id: str, details: PersonForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    before = read_person(id, site)
    if details.campus == (before.campus or ""):
        details.campus = None
    doors = forgetting.change_person(id, **details.model_dump(), by=user.name, site=site)
    return ActionResult("Saved.", _door_notices(doors, id), build_url("/person", id=details.new_id or before.id))


def _door_notices(doors: list[str], person: str) -> list[str]:
    return [f"The door {door} no longer admits {person}." for door in doors]


@api.delete("/api/person")
def forget(id: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Erase their face, their consent and their marks for good."""
    return ActionResult(f"Erased {id}.", _door_notices(forgetting.forget(id, by=user.name, site=site), id), "/people")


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
    doors = forgetting.merge(id, into, anyway=anyway, by=user.name, site=site)
    back = UndoRequest("POST", build_url("/api/person/unmerge", id=preview.duplicate.code), {})
    message = f"Merged {preview.duplicate} into {preview.kept}."
    return ActionResult(message, _door_notices(doors, id), build_url("/person", id=into), back)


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
    with site.reading() as db:
        return jpeg_response(next((jpeg for jpeg, _ in read_portraits(db, site.vault, find_person(db, id).id)), None))
