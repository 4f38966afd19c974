"""The cameras that `tallycam watch` runs. For admins alone: the server connects to whatever address is given."""

import base64
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Body, Request, Response

from tallycam.admin import cameras
from tallycam.admin.detectors import list_site_detectors
from tallycam.errors import TallycamError
from tallycam.live import config, status
from tallycam.live.door import approval
from tallycam.live.door.lockout import lift_lockout
from tallycam.live.probe import probe_by_name, probe_camera
from tallycam.media.addresses import FrameSize
from tallycam.messages import Interface
from tallycam.text import short_list
from tallycam.web.access import ADMINS, CurrentSite, CurrentUser, RoleRouter
from tallycam.web.rendering import ActionResult, render_page
from tallycam.web.transfers import jpeg_response

pages, api = RoleRouter(ADMINS), RoleRouter(ADMINS, "Cameras")

CameraKeys = Annotated[dict[str, Any], Body(description="The keys of a camera in cameras.toml, and its name.")]
_MAX_GAPS_SHOWN = 5
_DRIVER_DEFAULT_SIZE = FrameSize(640, 480)  # what a USB camera sends when it is asked for no size


@pages.get("/cameras")
def cameras_page(request: Request, site: CurrentSite) -> Response:
    statuses = list_cameras(site)
    zones = cameras.read_camera_zones(site, [camera["name"] for camera in statuses if camera["gaps"]])
    return render_page(request, "cameras", cameras=statuses, zones=zones)


@pages.get("/cameras/new")
def new_camera_page(request: Request, site: CurrentSite) -> Response:
    return render_page(request, "camera_form", camera=None, detectors=list_site_detectors(site.folder))


@pages.get("/cameras/edit")
def edit_camera_page(request: Request, name: str, site: CurrentSite) -> Response:
    camera = config.with_default_size(config.find_camera(name, site=site), _DRIVER_DEFAULT_SIZE)
    return render_page(request, "camera_form", camera=camera, detectors=list_site_detectors(site.folder))


@api.get("/api/cameras")
def list_cameras(site: CurrentSite) -> list[dict[str, Any]]:
    """Each camera's health, frame rate and latest gaps. Addresses come without their logins."""
    allowed = {camera.name: camera.allow for camera in config.list_cameras(site=site)}
    return [
        asdict(camera_status)
        | {"healthy": camera_status.healthy, "allow": allowed.get(camera_status.name, ())}
        | {"gaps": status.read_outages(camera_status.name, limit=_MAX_GAPS_SHOWN, site=site)}
        for camera_status in status.read_camera_statuses(interface=Interface.WEB, site=site)
    ]


@api.post("/api/cameras")
def add_camera(keys: CameraKeys, site: CurrentSite, user: CurrentUser) -> ActionResult:
    cameras.refuse_server_files(keys, site.folder)
    camera = cameras.add_camera(keys, by=user.name, site=site)
    return ActionResult(f"Added {camera.name}.", location="/cameras")


@api.patch("/api/camera")
def change_camera(name: str, keys: CameraKeys, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Keys that are left out stay, and empty ones go back to their defaults. What it has counted and marked stays."""
    if not isinstance(expected := keys.pop("expected", {}), dict):
        raise TallycamError("expected must hold keys with the values that you read.")
    cameras.refuse_server_files(keys, site.folder)
    cameras.change_camera(name, keys, expected=expected, by=user.name, site=site)
    return ActionResult(f"Saved {name}.", location="/cameras")


@api.post("/api/cameras/test")
def test_camera(keys: CameraKeys) -> dict[str, Any]:
    """One frame from a camera that has not been added yet, as a JPEG in base 64."""
    address = {key: keys.get(key) for key in ("source", "username", "password", "rotate", "size")}
    # As a traffic camera, so that lines drawn on this frame have the pixels that the camera will be asked for.
    frame = probe_camera(config.parse_camera({"name": "test", "role": "traffic", "scene": "any", **address}))
    return {"width": frame.width, "height": frame.height, "jpeg": base64.b64encode(frame.jpeg).decode()}


@api.get("/api/camera/preview", response_class=Response)
def preview(name: str, site: CurrentSite) -> Response:
    """The latest frame of a camera that is being watched."""
    return jpeg_response(status.fetch_preview(name, site=site))


@api.post("/api/camera/test", response_class=Response)
def test_added_camera(name: str, site: CurrentSite) -> Response:
    """One frame, whether or not it is being watched."""
    return jpeg_response(probe_by_name(config.find_camera(name, site=site).name, site=site).jpeg)


@api.delete("/api/camera/lockout")
def end_lockout(name: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    """Let people try a door again. It unlocks nothing."""
    lift_lockout(name, by=user.name, site=site)
    return ActionResult(f"{name} takes attempts again.")


@api.post("/api/camera/approval")
def approve_photos(
    name: str, people: Annotated[list[str], Body(embed=True)], site: CurrentSite, user: CurrentUser
) -> ActionResult:
    """Let a door trust the photos that these people on its list have now."""
    approval.approve_photos(name, people, by=user.name, site=site)
    return ActionResult(f"{name} trusts the photos of {short_list(people)}.")


@api.delete("/api/camera")
def remove_camera(name: str, site: CurrentSite, user: CurrentUser) -> ActionResult:
    cameras.remove_camera(name, by=user.name, site=site)
    return ActionResult(f"Removed {name}.")
