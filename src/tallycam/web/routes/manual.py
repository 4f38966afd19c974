"""The manual, which the server carries so that help needs no internet."""

import mimetypes

from fastapi import HTTPException, Response
from fastapi.responses import RedirectResponse

from tallycam.manual.pages import INDEX
from tallycam.manual.website import list_site_files, read_site_file
from tallycam.web.access import ANYONE, RoleRouter

pages = RoleRouter(ANYONE)


@pages.get("/help/{file:path}")
def show_manual(file: str) -> Response:
    if not file:
        return RedirectResponse(f"/help/{INDEX}", 303)
    if file not in list_site_files():
        raise HTTPException(404, "The manual has no such page.")
    return Response(read_site_file(file), media_type=mimetypes.guess_type(file)[0])
