"""A page of the gallery, as a worker process makes it."""

import base64
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.settings import DEFAULT_DEVICE
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.review.gallery import RoadUser
from tallycam.traffic.review.listing import describe_road_users
from tallycam.traffic.review.proposals import propose_road_users
from tallycam.traffic.scene.scene import parse_class_name
from tallycam.traffic.tracks.segment import read_thumbnails
from tallycam.web.studies.work import open_count

PAGE_SIZE = 60
_STEP_S = 3.0


class _PausedError(Exception):
    """Its arguments are the thumbnails that have been compared, and the number of all."""


class _StepTimer:
    """A `Progress` that pauses the work when a step's time is up. Without `compared`, it never does."""

    def __init__(self, compared: int | None) -> None:
        self._compared, self._until_s = compared, time.monotonic() + _STEP_S

    def __call__(self, task: str, done: float, total: float | None) -> None:
        if self._compared is None or done <= self._compared:  # Reading what earlier steps stored does not count.
            self._until_s = time.monotonic() + _STEP_S
        elif done < (total or 0) and time.monotonic() > self._until_s:
            raise _PausedError(done, total)


def list_gallery(study: SiteStudy, kind: str | None, page: int) -> dict[str, Any]:
    """Without a class, the most common one is shown."""
    opened = open_count(study)
    classes = Counter(user.class_name for user in opened.road_users)
    kind = kind or next((name for name, _ in classes.most_common(1)), "")
    road_users = [user for user in opened.road_users if user.class_name == kind]
    examples = sum(user.is_reviewed and bool(user.thumbnail) for user in road_users)
    about = {"revision": opened.revision, "classes": classes.most_common(), "kind": kind, "examples": examples}
    return about | _describe_page(opened.count, road_users, page)


def list_proposals(study: SiteStudy, kind: str, page: int, compared: int | None = None) -> dict[str, Any]:
    """With `compared`, work stops after a few seconds and says how far it has come. What it has done is stored."""
    opened = open_count(study)
    try:
        road_users = propose_road_users(opened.count, parse_class_name(kind), DEFAULT_DEVICE, _StepTimer(compared))
    except _PausedError as paused:
        return dict(zip(("compared", "to_compare"), paused.args, strict=True))
    return list_gallery(study, kind, 0) | _describe_page(opened.count, road_users, page) | {"revision": opened.revision}


def _describe_page(count: VideoCount, road_users: Sequence[RoadUser], page: int) -> dict[str, Any]:
    shown = road_users[page * PAGE_SIZE :][:PAGE_SIZE]
    thumbnails = read_thumbnails([user.thumbnail for user in shown])
    tiles = [
        row | {"jpeg": jpeg and base64.b64encode(jpeg).decode()}
        for row, jpeg in zip(describe_road_users(count, shown), thumbnails, strict=True)
    ]
    return {"total": len(road_users), "page_size": PAGE_SIZE, "road_users": tiles}
