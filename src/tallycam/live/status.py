"""How the cameras are doing, for any process of the site's owner.

A running `watch` answers on a loopback port, which it leaves in the site beside a token. So no picture is ever written
to the disk, and none is encoded unless someone asks for it.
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
    detail: str = ""  # why it is down or has failed, or else what needs seeing to
    fps: float = 0.0  # frames received a second, lately
    lag_s: float = 0.0  # lately, the longest from a frame's arrival until the work on it was done
    dropped: int = 0  # frames passed over to keep up, since `watch` started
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
    known = {
        camera.name: CameraStatus(camera.name, camera.role, camera.shown_source)
        for camera in list_cameras(file, site=site)
    }
    watched = {
        one["name"]: CameraStatus(**one)
        for one in json.loads(_query_watch(site, "status", interface=interface) or "[]")
    }
    return list((known | watched).values())


def fetch_preview(camera: str, *, width_px: int = 640, site: SiteFolder = None) -> bytes | None:
    """The latest frame, at most that wide. None unless the camera is being watched and is up."""
    return _query_watch(site, "preview", camera=camera, width_px=width_px)


def fetch_door_screen(camera: str, *, site: SiteFolder = None) -> DoorScreen:
    """Cheap enough to ask for ten times a second."""
    return DoorScreen(**json.loads(_query_watch(site, "door", camera=camera) or "{}"))


def read_outages(camera: str, *, limit: int = 20, site: SiteFolder = None) -> list[Outage]:
    """The times without pictures, newest first. Those while `watch` was not running are among them."""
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


def build_outage_table(gaps: Iterable[Outage], zone: tzinfo) -> ReportTable:
    def label(moment: datetime | None) -> str | None:
        return moment.astimezone(zone).isoformat(timespec="seconds") if moment else None

    return ReportTable(
        ["start", "end", "reason"], [(label(gap.started_at), label(gap.ended_at), gap.reason) for gap in gaps]
    )


def _query_watch(site: SiteFolder, question: str, **about: object) -> bytes | None:
    with suppress(OSError, ValueError, KeyError, HTTPException):
        contact = json.loads(config_path(site=site).with_name(ENDPOINT_FILE).read_bytes())
        with closing(HTTPConnection("127.0.0.1", contact["port"], timeout=_TIMEOUT_S)) as connection:
            connection.request("GET", f"/{question}?{urlencode(about)}", headers={"Authorization": contact["token"]})
            answer = connection.getresponse()
            return answer.read() if answer.status == 200 else None
    return None
