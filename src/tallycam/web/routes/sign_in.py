"""Signing in and out, and each person's own password and tokens."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Body, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from tallycam.admin import accounts, tokens
from tallycam.web.access import ANYONE, STAFF, CurrentSite, CurrentUser, PathNumber, RoleRouter
from tallycam.web.middleware import SESSION_COOKIE
from tallycam.web.rendering import ActionResult, IssuedSecret, is_student_path, menu_for, render_page

public_pages, public_api = RoleRouter(ANYONE), RoleRouter(ANYONE, "Signing in")
pages, api = RoleRouter(STAFF), RoleRouter(STAFF, "Your account")

BodyText = Annotated[str, Body(embed=True, max_length=accounts.MAX_PASSWORD_LENGTH)]
_NO_TOKEN: dict[str, Any] = {"security": []}


@public_api.get("/healthz", openapi_extra=_NO_TOKEN)
async def health() -> dict[str, str]:
    return {"status": "ok"}


@public_pages.get("/sign-in")
def sign_in_page(request: Request, next: str = "") -> Response:
    return RedirectResponse("/my/sign-in", 303) if is_student_path(next) else render_page(request, "sign_in")


@public_api.post("/sign-in", openapi_extra=_NO_TOKEN)
def sign_in(
    name: BodyText, password: BodyText, request: Request, response: Response, site: CurrentSite, next: str = "/"
) -> ActionResult:
    """Sets the session's cookie."""
    secret = _throttle_password_check(request, name, lambda: accounts.sign_in(site, name, password))
    _set_session_cookie(request, response, secret)
    return ActionResult("", location=next if re.fullmatch(r"/\w[!-\[\]-~]*", next) else "/")


@public_api.post("/sign-out", openapi_extra=_NO_TOKEN)
def sign_out(request: Request, response: Response, site: CurrentSite) -> ActionResult:
    if request.state.user:
        accounts.sign_out(site, request.cookies.get(SESSION_COOKIE, ""))
    response.delete_cookie(SESSION_COOKIE)
    return ActionResult("", location="/sign-in")


@public_pages.get("/welcome")
def welcome_page(request: Request, site: CurrentSite, token: str = "") -> Response:
    if (name := accounts.find_invited_name(site, token)) is None:
        raise HTTPException(410, "This link has been used or has run out. Sign in, or ask an admin for a new one.")
    return render_page(request, "welcome", name=name, token=token, shortest=accounts.MIN_PASSWORD_LENGTH)


@public_api.post("/welcome", openapi_extra=_NO_TOKEN)
def accept_link(
    token: BodyText, password: BodyText, request: Request, response: Response, site: CurrentSite, name: BodyText = ""
) -> ActionResult:
    """Use a one-time link to set a password. Only the first admin gives a name."""
    if accounts.find_invited_name(site, token) is None:
        raise HTTPException(410, "This link has been used or has run out.")
    _set_session_cookie(request, response, accounts.accept_link(site, token, name, password))
    return ActionResult("", location="/")


@pages.get("/")
async def home(user: CurrentUser) -> Response:
    return RedirectResponse(menu_for(user.role)[0][1], 303)


@pages.get("/account")
def account_page(request: Request, site: CurrentSite, user: CurrentUser) -> Response:
    return render_page(request, "account", tokens=list_tokens(site, user), shortest=accounts.MIN_PASSWORD_LENGTH)


@api.get("/api/me")
async def who_am_i(user: CurrentUser) -> dict[str, str]:
    return {"name": user.name, "role": user.role}


@api.put("/api/me/password")
def change_password(
    old: BodyText, new: BodyText, request: Request, response: Response, site: CurrentSite, user: CurrentUser
) -> ActionResult:
    """This ends all your other sessions and your API tokens."""
    secret = _throttle_password_check(request, user.name, lambda: accounts.change_password(site, user.name, old, new))
    _set_session_cookie(request, response, secret)
    return ActionResult("Your password was changed.")


@api.get("/api/me/tokens")
def list_tokens(site: CurrentSite, user: CurrentUser) -> list[dict[str, Any]]:
    return accounts.list_api_tokens(site, user)


@api.post("/api/me/tokens")
def add_token(label: BodyText, site: CurrentSite, user: CurrentUser) -> IssuedSecret:
    return IssuedSecret("Your token. Copy it now: it is not shown again.", accounts.add_api_token(site, user, label))


@api.delete("/api/me/tokens/{token_id}")
def revoke_token(token_id: PathNumber, site: CurrentSite, user: CurrentUser) -> ActionResult:
    accounts.revoke_api_token(site, user, token_id)
    return ActionResult("The token was revoked.")


def _throttle_password_check(request: Request, name: str, attempt: Callable[[], str | None]) -> str:
    by_name, by_address = request.app.state.guesses_by_name, request.app.state.guesses_by_address
    account, address = accounts.normalise_account_name(name), request.client and request.client.host
    by_address.record_attempt(address)
    by_name.record_attempt(account)
    if (secret := attempt()) is None:
        raise HTTPException(400, "The name or the password is wrong.")
    by_name.reset(account)
    by_address.reset(address, only_last=True)  # Signing in must not clear failed guesses at other accounts.
    return secret


def _set_session_cookie(request: Request, response: Response, secret: str) -> None:
    lifetime_s = int(tokens.SESSION_LIFETIME.total_seconds())
    response.set_cookie(
        SESSION_COOKIE, secret, lifetime_s, httponly=True, samesite="lax", secure=request.url.scheme == "https"
    )
