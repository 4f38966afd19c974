"""The cameras' status, for any process that the site's owner runs.

A running `watch` listens on a loopback port, and writes that port and a token to a file in the site. No picture is
written to disk, and none is encoded unless it is requested.
"""

import json
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from http.client import HTTPConnection, HTTPException
from typing import Literal
from urllib.parse import urlencode

from sqlalchemy import select

from tallycam.errors import TallycamError
from tallycam.live.camera_zone import read_camera_zone
from tallycam.live.config import ConfigFile, config_path, list_cameras
from tallycam.live.config_schema import CameraRole
from tallycam.messages import Interface
from tallycam.output.report import Report, ReportTable
from tallycam.store.camera_tables import heartbeats, outages
from tallycam.store.site import Site, SiteFolder

CameraState = Literal["stopped", "connecting", "down", "failed", "asleep", "watching"]
DoorState = Literal["off", "asleep", "ready", "challenge", "admitted", "refused", "locked out"]

ENDPOINT_FILE = "watch.json"
_TIMEOUT_S = 2.0


@dataclass(frozen=True)
class CameraStatus:
    """`stopped`: no `watch` runs it. `down`: it sends no pictures. `failed`: it does, but its job cannot be done."""

    name: str
    role: CameraRole
    source: str  # without its password
    state: CameraState = "stopped"
    detail: str = ""  # why it is down or has failed, or else what needs attention
    fps: float = 0.0  # recent frames received per second
    lag_s: float = 0.0  # the longest recent time from a frame's arrival to the end of its processing
    dropped: int = 0  # frames skipped to keep up, since `watch` started
    outages: int = 0  # since `watch` started
    width: int = 0
    height: int = 0

    @property
    def healthy(self) -> bool:
        return self.state in ("asleep", "watching")


@dataclass(frozen=True)
class DoorScreen:
    """What a door's display should show now. `text` always holds the words: in a `challenge`, its prompt."""

    state: DoorState = "off"
    text: str = "This door is not being watched."
    step: int = 0  # of the challenge, from 1
    steps: int = 0


@dataclass(frozen=True)
class Outage:
    started_at: datetime
    ended_at: datetime | None  # None while it lasts
    reason: str


def read_camera_statuses(
    file: ConfigFile = None, *, interface: Interface = Interface.CLI, site: SiteFolder = None
) -> list[CameraStatus]:
    """Every camera in the file or being watched, whether or not `watch` is running."""
    configured = {
        camera.name: CameraStatus(camera.name, camera.role, camera.shown_source)
        for camera in list_cameras(file, site=site)
    }
    watched = {
        fields["name"]: CameraStatus(**fields)
        for fields in json.loads(_query_watch(site, "status", interface=interface) or "[]")
    }
    return list((configured | watched).values())


def fetch_preview(camera: str, *, width_px: int = 640, site: SiteFolder = None) -> bytes | None:
    """Return the latest frame as a JPEG of at most that width, or None unless the camera is watched and up."""
    return _query_watch(site, "preview", camera=camera, width_px=width_px)


def fetch_door_screen(camera: str, *, site: SiteFolder = None) -> DoorScreen:
    """Return what the door's display should show. This is fast enough to call ten times a second."""
    return DoorScreen(**json.loads(_query_watch(site, "door", camera=camera) or "{}"))


def read_outages(camera: str, *, limit: int = 20, site: SiteFolder = None) -> list[Outage]:
    """Return the periods without pictures, newest first, including those when `watch` was not running."""
    query = select(*outages.c["started_at", "ended_at", "reason"]).filter_by(camera=camera)
    with Site.open(site).reading() as db:
        return [Outage(*row) for row in db.execute(query.order_by(outages.c.started_at.desc()).limit(limit))]


def build_outage_report(camera: str, *, limit: int = 20, site: SiteFolder = None) -> Report:
    opened = Site.open(site)
    with opened.reading() as db:
        if not db.scalar(select(heartbeats.c.camera).filter_by(camera=camera)):
            raise TallycamError(f"No camera called {camera!r} has been watched.")
        zone = read_camera_zone(db, camera)
    return Report(camera, {"Outages": build_outage_table(read_outages(camera, limit=limit, site=opened), zone)})


def build_outage_table(periods: Iterable[Outage], zone: tzinfo) -> ReportTable:
    def label(moment: datetime | None) -> str | None:
        return moment.astimezone(zone).isoformat(timespec="seconds") if moment else None

    return ReportTable(
        ["start", "end", "reason"],
        [(label(outage.started_at), label(outage.ended_at), outage.reason) for outage in periods],
    )


def _query_watch(site: SiteFolder, endpoint: str, **parameters: object) -> bytes | None:
    with suppress(OSError, ValueError, KeyError, HTTPException):
        endpoint_info = json.loads(config_path(site=site).with_name(ENDPOINT_FILE).read_bytes())
        with closing(HTTPConnection("127.0.0.1", endpoint_info["port"], timeout=_TIMEOUT_S)) as connection:
            connection.request(
                "GET", f"/{endpoint}?{urlencode(parameters)}", headers={"Authorization": endpoint_info["token"]}
            )
            response = connection.getresponse()
            return response.read() if response.status == 200 else None
    return None
