"""Signing in and out, and each person's own password and tokens."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Body, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from tallycam.attendance.codes import clean_code
from tallycam.store.changes import changing
from tallycam.web import accounts, tokens
from tallycam.web.access import ANYONE, STAFF, Area, Me, Number, TheSite
from tallycam.web.guard import COOKIE
from tallycam.web.rendering import Done, Secret, menu_for, page

open_pages, open_api = Area(ANYONE), Area(ANYONE, "Signing in")
pages, api = Area(STAFF), Area(STAFF, "Your account")

Text = Annotated[str, Body(embed=True, max_length=accounts.MAX_PASSWORD_LENGTH)]
_NO_TOKEN: dict[str, Any] = {"security": []}


@open_api.get("/healthz", openapi_extra=_NO_TOKEN)
async def health() -> dict[str, str]:
    return {"status": "ok"}


@open_pages.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    return page(request, "sign_in")


@open_api.post("/sign-in", openapi_extra=_NO_TOKEN)
def sign_in(name: Text, password: Text, request: Request, response: Response, site: TheSite, next: str = "/") -> Done:
    """Sets the session's cookie."""
    _open_session(request, response, _guessing(request, name, lambda: accounts.sign_in(site, name, password)))
    return Done("", location=next if re.fullmatch(r"/\w[!-\[\]-~]*", next) else "/")


@open_api.post("/sign-out", openapi_extra=_NO_TOKEN)
def sign_out(request: Request, response: Response, site: TheSite) -> Done:
    if request.state.user:
        with site.writing() as db:
            tokens.revoke(db, tokens.is_secret(request.cookies.get(COOKIE, "")), kind="session")
    response.delete_cookie(COOKIE)
    return Done("", location="/sign-in")


@open_pages.get("/welcome")
def welcome_page(request: Request, site: TheSite, token: str = "") -> Response:
    if (name := accounts.invited(site, token)) is None:
        raise HTTPException(410, "This link has been used or has run out. Sign in, or ask an admin for a new one.")
    return page(request, "welcome", name=name, token=token, shortest=accounts.MIN_PASSWORD_LENGTH)


@open_api.post("/welcome", openapi_extra=_NO_TOKEN)
def accept_link(
    token: Text, password: Text, request: Request, response: Response, site: TheSite, name: Text = ""
) -> Done:
    """Use a one-time link to set a password. Only the first admin gives a name."""
    if accounts.invited(site, token) is None:
        raise HTTPException(410, "This link has been used or has run out.")
    _open_session(request, response, accounts.accept_link(site, token, name, password))
    return Done("", location="/")


@pages.get("/")
async def home(user: Me) -> Response:
    return RedirectResponse(menu_for(user.role)[0][1], 303)


@pages.get("/account")
def account_page(request: Request, site: TheSite, user: Me) -> Response:
    return page(request, "account", tokens=list_tokens(site, user), shortest=accounts.MIN_PASSWORD_LENGTH)


@api.get("/api/me")
async def who_am_i(user: Me) -> dict[str, str]:
    return {"name": user.name, "role": user.role}


@api.put("/api/me/password")
def change_password(old: Text, new: Text, request: Request, response: Response, site: TheSite, user: Me) -> Done:
    """This ends all your other sessions and your API tokens."""
    secret = _guessing(request, user.name, lambda: accounts.change_password(site, user.name, old, new))
    _open_session(request, response, secret)
    return Done("Your password was changed.")


@api.get("/api/me/tokens")
def list_tokens(site: TheSite, user: Me) -> list[dict[str, Any]]:
    with site.reading() as db:
        return tokens.listed(db, "api", user.id)


@api.post("/api/me/tokens")
def add_token(label: Text, site: TheSite, user: Me) -> Secret:
    label = clean_code(label, "token's name")
    with changing(site, user.name) as change:
        change.log("account", f"API token {label} made")
        return Secret("Your token. Copy it now: it is not shown again.", tokens.issue(change.db, "api", user.id, label))


@api.delete("/api/me/tokens/{token_id}")
def revoke_token(token_id: Number, site: TheSite, user: Me) -> Done:
    with changing(site, user.name) as change:
        if not tokens.revoke(change.db, id=token_id, kind="api", account_id=user.id):
            raise HTTPException(404, "You have no such token.")
        change.log("account", "an API token was revoked")
    return Done("The token was revoked.")


def _guessing(request: Request, name: str, attempt: Callable[[], str | None]) -> str:
    by_name, by_address = request.app.state.guesses_by_name, request.app.state.guesses_by_address
    account, address = clean_code(name, "account's name").casefold(), request.client and request.client.host
    by_address.count(address)
    by_name.count(account)
    if (secret := attempt()) is None:
        raise HTTPException(400, "The name or the password is wrong.")
    by_name.forgive(account)
    by_address.forgive(address, only_last=True)  # One's own password must not buy guesses at others'.
    return secret


def _open_session(request: Request, response: Response, secret: str) -> None:
    life_s = int(tokens.SESSION_LIFE.total_seconds())
    response.set_cookie(COOKIE, secret, life_s, httponly=True, samesite="lax", secure=request.url.scheme == "https")
