"""All that a kiosk's token can do."""

from typing import Annotated, Any

from fastapi import Body, Request, Response

from tallycam.admin.kiosks import check_attempt, read_current_lessons
from tallycam.live.status import DoorScreen, fetch_door_screen
from tallycam.web.access import ANYONE, KIOSKS, CurrentSite, CurrentUser, RoleRouter
from tallycam.web.face_models import decode_webcam_frame
from tallycam.web.kiosks import KioskAttempts, KioskScreen
from tallycam.web.rendering import render_page

pages, api = RoleRouter(ANYONE), RoleRouter(KIOSKS, "Kiosk")


@pages.get("/kiosk")
def kiosk_page(request: Request) -> Response:
    """It holds no data: its script brings the token."""
    return render_page(request, "kiosk")


@api.get("/api/kiosk")
def describe_kiosk(site: CurrentSite, kiosk: CurrentUser) -> dict[str, Any]:
    """The kiosk's options, and the lessons that it can mark now."""
    lessons = [
        ", ".join(filter(None, [lesson.course, lesson.group, f"{lesson.starts_at:%H:%M} to {lesson.ends_at:%H:%M}"]))
        for lesson in read_current_lessons(site, kiosk)
    ]
    return {"label": kiosk.name, "lessons": lessons, **kiosk.place}


@api.post("/api/kiosk/attempt")
def start_attempt(
    request: Request,
    site: CurrentSite,
    kiosk: CurrentUser,
    id: Annotated[str | None, Body(embed=True, max_length=200)] = None,
) -> KioskScreen:
    """Begin a challenge. With an `id`, the face is compared with that person alone."""
    kiosks: KioskAttempts = request.app.state.kiosks
    return kiosks.start(kiosk, check_attempt(site, kiosk, id))


@api.post("/api/kiosk/frame")
def send_frame(
    jpeg: Annotated[bytes, Body(media_type="image/jpeg")], request: Request, kiosk: CurrentUser
) -> KioskScreen:
    """Send each frame as soon as the last is answered, until the state is no longer `challenge`. None is kept."""
    kiosks: KioskAttempts = request.app.state.kiosks
    return kiosks.process_frame(kiosk, decode_webcam_frame(jpeg))


@api.get("/api/kiosk/door")
def door(site: CurrentSite, kiosk: CurrentUser) -> DoorScreen:
    """What the kiosk's door is asking for now."""
    return fetch_door_screen(kiosk.place["door"], site=site) if kiosk.place["door"] else DoorScreen()
