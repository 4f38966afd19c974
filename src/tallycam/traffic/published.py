"""The events of a study's exports. A number that the user reads there means that event, whatever is counted later."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tallycam.errors import TallycamError
from tallycam.traffic.events import Event
from tallycam.traffic.video_moments import Moment, Videos

_SAME_S, _NEAR_S = 0.015, 0.5  # events.csv has hundredths of a second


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
            legs = {"from_leg": row.from_leg, "to_leg": row.to_leg}
            event = Event(time_s, row.kind, (x, y), row.line, row.direction, id=row.id, correction=row.correction)
            events.append(replace(event, **legs))  # type: ignore[arg-type]
    return events


def has_foot(event: Event) -> bool:
    return not math.isnan(event.foot[0])


def located(seen: Event, counted: Sequence[Event]) -> Event:
    """With the foot of the one counted event that it can be, if it has none of its own."""
    if has_foot(seen):
        return seen
    way = (seen.line, seen.direction, seen.from_leg, seen.to_leg)
    near = [event for event in counted if abs(event.time_s - seen.time_s) < _NEAR_S and event.correction != "added"]
    near = [event for event in near if (event.line, event.direction, event.from_leg, event.to_leg) == way]
    if len(near) > 1 and are_numbered_alike([seen], [event for event in near if event.id == seen.id]):
        near = [event for event in near if event.id == seen.id]
    if len(near) != 1:
        raise TallycamError(
            f"Event {seen.id} comes from an older version's count, and cannot be told apart in this version's. "
            "Nothing was changed. Count again into this study, and take the number from the new events.csv."
        )
    return replace(seen, time_s=near[0].time_s, foot=near[0].foot)


def are_numbered_alike(seen: Sequence[Event], counted: Sequence[Event]) -> bool:
    times_s = {event.id: event.time_s for event in counted}
    return len(seen) == len(counted) and all(
        abs(times_s.get(event.id, math.inf) - event.time_s) < _SAME_S for event in seen
    )
