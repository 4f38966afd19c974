"""Showing a list of road users, as rows or as one picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tallycam.errors import TallycamError
from tallycam.output.pictures import save_picture
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.review.entries import describe_way
from tallycam.traffic.review.gallery import RoadUser
from tallycam.traffic.tracks.segment import read_thumbnails

_SIDE_PX, _CAPTION_PX, _COLUMNS, _MAX_PICTURES = 112, 18, 10, 1000


def describe_road_users(count: VideoCount, road_users: Sequence[RoadUser]) -> list[dict[str, Any]]:
    return [
        {
            "events": user.ids,
            "class": user.class_name,
            "certainty": round(user.certainty, 2),
            "is_reviewed": user.is_reviewed,
            "time": count.footage.timeline.format_time(user.events[0].time_s),
            "way": describe_way(count, user.events[0]),
        }
        for user in road_users
    ]


def write_contact_sheet(road_users: Sequence[RoadUser], path: Path) -> None:
    """Write their thumbnails in rows, each above the numbers of its events."""
    if len(road_users) > _MAX_PICTURES:
        raise TallycamError(f"One picture holds up to {_MAX_PICTURES} thumbnails, not {len(road_users)}. Set a limit.")
    rows = max(1, -(-len(road_users) // _COLUMNS))
    tiles = np.full((rows * _COLUMNS, _SIDE_PX + _CAPTION_PX, _SIDE_PX, 3), 255, np.uint8)
    for tile, user, jpeg in zip(
        tiles, road_users, read_thumbnails([user.thumbnail for user in road_users]), strict=False
    ):
        if jpeg:
            pixels = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
            tile[:_SIDE_PX] = cv2.resize(pixels, (_SIDE_PX, _SIDE_PX))
        cv2.putText(
            tile, " ".join(user.ids), (2, len(tile) - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (0, 0, 0), 1, cv2.LINE_AA
        )
    save_picture(np.vstack([np.hstack(list(row)) for row in np.split(tiles, rows)]), path)
