"""What admins set up: accounts, kiosks, campuses and the register's rules."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Body, Request, Response
from pydantic import BaseModel

from tallycam.admin import accounts, kiosks
from tallycam.attendance import policy
from tallycam.attendance.people import places
from tallycam.attendance.reports.lists import campus_list, room_list
from tallycam.edits import ExpectedFields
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
    matches = accounts.list_accounts(q, _MAX_ACCOUNTS_SHOWN + 1, site=site)
    return render_page(
        request,
        "settings",
        accounts=matches[:_MAX_ACCOUNTS_SHOWN],
        has_more=len(matches) > _MAX_ACCOUNTS_SHOWN,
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
def add_account(form: AccountForm, request: Request, site: CurrentSite, user: CurrentUser) -> IssuedSecret:
    path = accounts.add_account(form.name, form.role, form.courses, by=user.name, site=site)
    return _password_link(request, form.name, path)


@api.put("/api/account")
def set_role(name: str, form: RoleChangeForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    accounts.set_role(name, form.role, form.courses, expected=form.expected, by=user.name, site=site)
    return ActionResult(f"Saved {name}.")


@api.put("/api/account/email")
def set_email(
    name: str, site: CurrentSite, user: CurrentUser, email: Annotated[str | None, Body(embed=True)] = None
) -> ActionResult:
    """The address to which a teacher's reminders go."""
    accounts.set_email(name, email, by=user.name, site=site)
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
    return kiosks.list_kiosks(site)


@api.post("/api/kiosks")
def add_kiosk(form: KioskForm, request: Request, site: CurrentSite, user: CurrentUser) -> IssuedSecret:
    """The link's fragment is the kiosk's token."""
    secret = kiosks.add_kiosk(site, **form.model_dump(), by=user.name)
    message = "Open this link on the kiosk's device. It signs out whoever is signed in there."
    return IssuedSecret(message, absolute_url(request, f"/kiosk#{secret}"))


@api.delete("/api/kiosks/{kiosk_id}")
def remove_kiosk(kiosk_id: PathNumber, site: CurrentSite, user: CurrentUser) -> ActionResult:
    kiosks.remove_kiosk(site, kiosk_id, by=user.name)
    return ActionResult("The kiosk was removed.")


@api.get("/api/settings")
def read_settings(site: CurrentSite) -> dict[str, str | int]:
    return asdict(policy.read_settings(site=site))


@api.patch("/api/settings")
def change_settings(form: SettingsForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    notices = policy.change_settings(form.model_extra or {}, expected=form.expected, by=user.name, site=site)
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
