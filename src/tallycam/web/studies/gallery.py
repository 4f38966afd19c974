"""A page of the gallery, as a worker process makes it."""

import base64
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


def list_gallery(study: SiteStudy, kind: str | None, page: int) -> dict[str, Any]:
    """Without a class, the most common one is shown."""
    opened = open_count(study)
    classes = Counter(user.class_name for user in opened.road_users)
    kind = kind or next((name for name, _ in classes.most_common(1)), "")
    road_users = [user for user in opened.road_users if user.class_name == kind]
    examples = sum(user.is_reviewed and bool(user.thumbnail) for user in road_users)
    about = {"revision": opened.revision, "classes": classes.most_common(), "kind": kind, "examples": examples}
    return about | _describe_page(opened.count, road_users, page)


def list_proposals(study: SiteStudy, kind: str, page: int) -> dict[str, Any]:
    opened = open_count(study)
    road_users = propose_road_users(opened.count, parse_class_name(kind), DEFAULT_DEVICE)
    return list_gallery(study, kind, 0) | _describe_page(opened.count, road_users, page) | {"revision": opened.revision}


def _describe_page(count: VideoCount, road_users: Sequence[RoadUser], page: int) -> dict[str, Any]:
    shown = road_users[page * PAGE_SIZE :][:PAGE_SIZE]
    thumbnails = read_thumbnails([user.thumbnail for user in shown])
    tiles = [
        row | {"jpeg": jpeg and base64.b64encode(jpeg).decode()}
        for row, jpeg in zip(describe_road_users(count, shown), thumbnails, strict=True)
    ]
    return {"total": len(road_users), "page_size": PAGE_SIZE, "road_users": tiles}
