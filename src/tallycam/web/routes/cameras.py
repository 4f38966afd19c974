"""The cameras that `tallycam watch` runs. For admins alone: the server connects to whatever address is given."""

import base64
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Body, Request, Response

from tallycam.attendance.codes import some
from tallycam.errors import TallycamError
from tallycam.live import config, status
from tallycam.live.camera_zone import camera_zone
from tallycam.live.door.approval import approve
from tallycam.live.door.lockout import lift_lockout
from tallycam.live.probe import probe, probe_named
from tallycam.media.addresses import Size
from tallycam.store.changes import changing
from tallycam.web.access import ADMINS, Area, Me, TheSite
from tallycam.web.detectors import offered_detectors
from tallycam.web.rendering import Done, page
from tallycam.web.transfers import picture

pages, api = Area(ADMINS), Area(ADMINS, "Cameras")

Keys = Annotated[dict[str, Any], Body(description="The keys of a camera in cameras.toml, and its name.")]
_SHOWN_GAPS = 5


@pages.get("/cameras")
def cameras_page(request: Request, site: TheSite) -> Response:
    cameras = list_cameras(site)
    with site.reading() as db:
        zones = {camera["name"]: camera_zone(db, camera["name"]) for camera in cameras if camera["gaps"]}
    return page(request, "cameras", cameras=cameras, zones=zones)


@pages.get("/cameras/new")
def new_camera_page(request: Request, site: TheSite) -> Response:
    return page(request, "camera_form", camera=None, detectors=offered_detectors(site.folder))


@pages.get("/cameras/edit")
def edit_camera_page(request: Request, name: str, site: TheSite) -> Response:
    camera = config.sized(config.find_camera(name, site=site), Size(640, 480))  # what it gives without a size
    return page(request, "camera_form", camera=camera, detectors=offered_detectors(site.folder))


@api.get("/api/cameras")
def list_cameras(site: TheSite) -> list[dict[str, Any]]:
    """Each camera's health, frame rate and latest gaps. Addresses come without their logins."""
    allowed = {camera.name: camera.allow for camera in config.list_cameras(site=site)}
    return [
        asdict(one)
        | {"healthy": one.healthy, "allow": allowed.get(one.name, ())}
        | {"gaps": status.recent_gaps(one.name, limit=_SHOWN_GAPS, site=site)}
        for one in status.camera_statuses(site=site)
    ]


@api.post("/api/cameras")
def add_camera(keys: Keys, site: TheSite, user: Me) -> Done:
    camera = config.parse_camera(keys)
    _check_names_no_file(keys, site)
    config.add_camera(camera, site=site)
    with changing(site, user.name) as change:
        change.log("camera", f"{camera.name} added, at {camera.shown_source}")
    return Done(f"Added {camera.name}.", location="/cameras")


@api.patch("/api/camera")
def change_camera(name: str, keys: Keys, site: TheSite, user: Me) -> Done:
    """Keys that are left out stay, and empty ones go back to their defaults. What it has counted and marked stays."""
    if not isinstance(expected := keys.pop("expected", {}), dict):
        raise TallycamError("expected must hold keys with the values that you read.")
    _check_names_no_file(keys, site)
    if changed := config.change_camera(name, keys, expected=expected, site=site):
        with changing(site, user.name) as change:
            change.log("camera", f"{name} changed: {', '.join(changed)}")
    return Done(f"Saved {name}.", location="/cameras")


def _check_names_no_file(keys: dict[str, Any], site: TheSite) -> None:
    names_file = any(keys.get(key) not in (None, "") for key in ("scene", "certificate"))
    if names_file or keys.get("detector") not in (None, "", *offered_detectors(site.folder)):
        raise TallycamError("Files on the server can be named only in cameras.toml itself.")


@api.post("/api/cameras/test")
def test_camera(keys: Keys) -> dict[str, Any]:
    """One frame from a camera that has not been added yet, as a JPEG in base 64."""
    address = {key: keys.get(key) for key in ("source", "username", "password", "rotate", "size")}
    # As a traffic camera, so that lines drawn on this frame have the pixels that the camera will be asked for.
    found = probe(config.parse_camera({"name": "test", "role": "traffic", "scene": "any", **address}))
    return {"width": found.width, "height": found.height, "jpeg": base64.b64encode(found.jpeg).decode()}


@api.get("/api/camera/preview", response_class=Response)
def preview(name: str, site: TheSite) -> Response:
    """The latest frame of a camera that is being watched."""
    return picture(status.preview_jpeg(name, site=site))


@api.post("/api/camera/test", response_class=Response)
def test_added_camera(name: str, site: TheSite) -> Response:
    """One frame, whether or not it is being watched."""
    return picture(probe_named(config.find_camera(name, site=site).name, site=site).jpeg)


@api.delete("/api/camera/lockout")
def end_lockout(name: str, site: TheSite, user: Me) -> Done:
    """Let people try a door again. It unlocks nothing."""
    lift_lockout(name, by=user.name, site=site)
    return Done(f"{name} takes attempts again.")


@api.post("/api/camera/approval")
def approve_photos(name: str, people: Annotated[list[str], Body(embed=True)], site: TheSite, user: Me) -> Done:
    """Let a door trust the photos that these people on its list have now."""
    approve(name, people, by=user.name, site=site)
    return Done(f"{name} trusts the photos of {some(people)}.")


@api.delete("/api/camera")
def remove_camera(name: str, site: TheSite, user: Me) -> Done:
    config.remove_camera(name, site=site)
    with changing(site, user.name) as change:
        change.log("camera", f"{name} removed")
    return Done(f"Removed {name}.")
