"""The events of a study's exports. A number that the user reads there means that event, whatever is counted later."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.study.video_times import VideoIndex, VideoTime


class ExportedEvent(NamedTuple):
    id: str
    video_time: VideoTime
    bottom_centre: Sequence[float]  # empty in a study of format 1
    class_name: str
    line: str
    direction: str
    from_leg: str
    to_leg: str
    correction: str


def to_exported_events(events: Iterable[TrafficEvent], videos: VideoIndex) -> list[ExportedEvent]:
    return [
        ExportedEvent(
            event.id,
            videos.to_video_time(event.time_s),
            (round(event.bottom_centre[0], 1), round(event.bottom_centre[1], 1)),
            *(event.class_name, event.line, event.direction, event.from_leg, event.to_leg, event.correction),
        )
        for event in events
    ]


def to_timeline_events(rows: Iterable[ExportedEvent], videos: VideoIndex) -> list[TrafficEvent]:
    """Convert the events whose videos are still in the study. An unknown position becomes NaN."""
    events = []
    for row in rows:
        if (time_s := videos.to_timeline_s(row.video_time)) is not None:
            x, y = row.bottom_centre or (math.nan, math.nan)
            event = TrafficEvent(
                time_s, row.class_name, (x, y), row.line, row.direction, id=row.id, correction=row.correction
            )
            event.from_leg, event.to_leg = row.from_leg, row.to_leg
            events.append(event)
    return events


def has_position(event: TrafficEvent) -> bool:
    return not math.isnan(event.bottom_centre[0])
