"""The events of a study's exports. A number that the user reads there means that event, whatever is counted later."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tallycam.traffic.events import Event
from tallycam.traffic.video_moments import Moment, Videos


class PublishedEvent(NamedTuple):
    id: str
    moment: Moment
    foot: Sequence[float]  # empty in a study of format 1
    kind: str
    line: str
    direction: str
    from_leg: str
    to_leg: str
    correction: str


def published(events: Iterable[Event], videos: Videos) -> list[PublishedEvent]:
    return [
        PublishedEvent(
            event.id,
            videos.moment_at(event.time_s),
            (round(event.foot[0], 1), round(event.foot[1], 1)),
            *(event.kind, event.line, event.direction, event.from_leg, event.to_leg, event.correction),
        )
        for event in events
    ]


def on_timeline(rows: Iterable[PublishedEvent], videos: Videos) -> list[Event]:
    """Those whose videos are still there. A foot that is not known is not a number."""
    events = []
    for row in rows:
        if (time_s := videos.time_s(row.moment)) is not None:
            x, y = row.foot or (math.nan, math.nan)
            event = Event(time_s, row.kind, (x, y), row.line, row.direction, id=row.id, correction=row.correction)
            event.from_leg, event.to_leg = row.from_leg, row.to_leg
            events.append(event)
    return events


def has_foot(event: Event) -> bool:
    return not math.isnan(event.foot[0])
