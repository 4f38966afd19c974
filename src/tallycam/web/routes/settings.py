"""What admins set up: accounts, kiosks, campuses and the register's rules."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Body, HTTPException, Request, Response
from pydantic import BaseModel

from tallycam.admin import accounts, tokens
from tallycam.attendance import policy
from tallycam.attendance.people import places
from tallycam.attendance.people.lookup import find_course
from tallycam.attendance.reports.lists import campus_list, room_list
from tallycam.edits import ExpectedFields
from tallycam.errors import TallycamError
from tallycam.store.changes import changing
from tallycam.text import clean_code
from tallycam.web.access import ADMINS, CurrentSite, CurrentUser, PathNumber, RoleRouter
from tallycam.web.rendering import ActionResult, IssuedSecret, absolute_url, render_page

pages, api = RoleRouter(ADMINS), RoleRouter(ADMINS, "Administration")

_MAX_ACCOUNTS_SHOWN = 30


class RoleForm(BaseModel):
    role: str
    courses: list[str] = []  # a teacher's


class RoleChangeForm(RoleForm):
    expected: ExpectedFields = None


class SettingsForm(BaseModel, extra="allow"):
    """New values, by the settings' names."""

    __pydantic_extra__: dict[str, str | int]
    expected: dict[str, object] = {}


class AccountForm(RoleForm):
    name: str


class KioskForm(BaseModel):
    """It marks the lessons of a room or of a course. With a door, it only shows that camera's prompts."""

    label: str
    room: str | None = None
    campus: str | None = None
    course: str | None = None
    door: str | None = None
    ask_id: bool = False


@pages.get("/settings")
def settings_page(request: Request, site: CurrentSite, q: str = "") -> Response:
    found = accounts.list_accounts(q, _MAX_ACCOUNTS_SHOWN + 1, site=site)
    return render_page(
        request,
        "settings",
        accounts=found[:_MAX_ACCOUNTS_SHOWN],
        has_more=len(found) > _MAX_ACCOUNTS_SHOWN,
        roles=accounts.ROLES,
        kiosks=list_kiosks(site),
        rules=read_settings(site),
        meanings=policy.SETTING_DESCRIPTIONS,
        campuses=campus_list(site=site).table,
        rooms=room_list(site=site).table,
    )


@api.get("/api/accounts")
def list_accounts(site: CurrentSite) -> list[dict[str, Any]]:
    return accounts.list_accounts(site=site)


@api.post("/api/accounts")
def add_account(new: AccountForm, request: Request, site: CurrentSite, user: CurrentUser) -> IssuedSecret:
    return _password_link(
        request, new.name, accounts.add_account(new.name, new.role, new.courses, by=user.name, site=site)
    )


@api.put("/api/account")
def set_role(name: str, given: RoleChangeForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    accounts.set_role(name, given.role, given.courses, expected=given.expected, by=user.name, site=site)
    return ActionResult(f"Saved {name}.")


@api.delete("/api/account")
def remove_account(name: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    accounts.remove_account(name, by=user.name, site=site)
    return ActionResult(f"Removed {name}.")


@api.post("/api/account/link")
def reset_link(name: str, request: Request, site: CurrentSite, user: CurrentUser) -> IssuedSecret:
    return _password_link(request, name, accounts.issue_reset_link(name, by=user.name, site=site))


def _password_link(request: Request, name: str, path: str) -> IssuedSecret:
    return IssuedSecret(
        f"Give {name} this link to set a password. It works once, for three days.", absolute_url(request, path)
    )


@api.get("/api/kiosks")
def list_kiosks(site: CurrentSite) -> list[dict[str, Any]]:
    with site.reading() as db:
        return tokens.list_tokens(db, "kiosk", None)


@api.post("/api/kiosks")
def add_kiosk(new: KioskForm, request: Request, site: CurrentSite, user: CurrentUser) -> IssuedSecret:
    """The link's fragment is the kiosk's token."""
    label = clean_code(new.label, "kiosk's name")
    if bool(new.door) == bool(new.room or new.course):
        raise TallycamError("Give the kiosk a room or a course, or else a door.")
    with changing(site, user.name) as change:
        if new.room:
            places.find_room(change.db, new.room, new.campus)
        if new.course:
            find_course(change.db, new.course)
        secret = tokens.issue(change.db, "kiosk", None, label, new.model_dump(exclude={"label"}))
        change.log("kiosk", f"{label} added")
    message = "Open this link on the kiosk's device. It signs out whoever is signed in there."
    return IssuedSecret(message, absolute_url(request, f"/kiosk#{secret}"))


@api.delete("/api/kiosks/{kiosk_id}")
def remove_kiosk(kiosk_id: PathNumber, site: CurrentSite, user: CurrentUser) -> ActionResult:
    with changing(site, user.name) as change:
        if not tokens.revoke(change.db, id=kiosk_id, kind="kiosk"):
            raise HTTPException(404, "There is no such kiosk.")
        change.log("kiosk", "a kiosk was removed")
    return ActionResult("The kiosk was removed.")


@api.get("/api/settings")
def read_settings(site: CurrentSite) -> dict[str, str | int]:
    return asdict(policy.read_settings(site=site))


@api.patch("/api/settings")
def change_settings(given: SettingsForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    rules, values = policy.read_settings(site=site), given.model_extra or {}
    changed = {name: str(value).strip() for name, value in values.items() if str(vars(rules).get(name)) != str(value)}
    for name, value in changed.items():  # One wrong value saves none.
        rules.with_setting(name, value)
    notices = []
    for name, value in changed.items():
        notices += policy.change_setting(name, value, expected=given.expected, by=user.name, site=site)
        given.expected.pop(name, None)
    return ActionResult("Saved the settings.", notices)


@api.post("/api/campuses")
def set_campus(
    campus: Annotated[str, Body()], site: CurrentSite, user: CurrentUser, zone: Annotated[str | None, Body()] = None
) -> ActionResult:
    return ActionResult(f"Saved {campus}.", places.set_campus(campus, zone, by=user.name, site=site))


@api.post("/api/rooms")
def add_room(
    room: Annotated[str, Body()], site: CurrentSite, user: CurrentUser, campus: Annotated[str | None, Body()] = None
) -> ActionResult:
    places.add_room(room, campus, by=user.name, site=site)
    return ActionResult(f"Saved {room}.")
