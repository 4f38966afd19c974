"""All that a kiosk's token can do."""

from typing import Annotated, Any

from fastapi import Body, Request, Response

from tallycam.errors import TallycamError
from tallycam.live.status import DoorScreen, door_screen
from tallycam.store.rows import now
from tallycam.web.access import ANYONE, KIOSKS, Area, Me, TheSite
from tallycam.web.face_models import camera_pixels
from tallycam.web.kiosks import Kiosks, Screen, place_of
from tallycam.web.rendering import page

pages, api = Area(ANYONE), Area(KIOSKS, "Kiosk")


@pages.get("/kiosk")
def kiosk_page(request: Request) -> Response:
    """It holds no data: its script brings the token."""
    return page(request, "kiosk")


@api.get("/api/kiosk")
def about(site: TheSite, kiosk: Me) -> dict[str, Any]:
    """The kiosk's options, and the lessons that it can mark now."""
    with site.reading() as db:
        near = [] if kiosk.place["door"] else place_of(kiosk).lessons_near(db, now())
    lessons = [f"{one.course}, {one.starts_at:%H:%M} to {one.ends_at:%H:%M}" for one in near]
    return {"label": kiosk.name, "lessons": lessons, **kiosk.place}


@api.post("/api/kiosk/attempt")
def start_attempt(
    request: Request, site: TheSite, kiosk: Me, id: Annotated[str | None, Body(embed=True, max_length=200)] = None
) -> Screen:
    """Begin a challenge. With an `id`, the face is compared with that person alone."""
    if kiosk.place["ask_id"] and not id:
        raise TallycamError("Give your id first.")
    if not about(site, kiosk)["lessons"]:
        raise TallycamError("There is no lesson here now.")
    kiosks: Kiosks = request.app.state.kiosks
    return kiosks.start(kiosk, id if kiosk.place["ask_id"] else None)


@api.post("/api/kiosk/frame")
def send_frame(jpeg: Annotated[bytes, Body(media_type="image/jpeg")], request: Request, kiosk: Me) -> Screen:
    """Send each frame as soon as the last is answered, until the state is no longer `challenge`. None is kept."""
    kiosks: Kiosks = request.app.state.kiosks
    return kiosks.see(kiosk, camera_pixels(jpeg))


@api.get("/api/kiosk/door")
def door(site: TheSite, kiosk: Me) -> DoorScreen:
    """What the kiosk's door is asking for now."""
    return door_screen(kiosk.place["door"], site=site) if kiosk.place["door"] else DoorScreen()
