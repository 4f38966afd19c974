"""The fields of a new entry in the log. They locate each road user, so that a later count can find it again."""

import bisect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.scene.identity import find_shape_id
from tallycam.traffic.scene.scene import Leg, Line
from tallycam.traffic.steps.reopen import LoadedStudy
from tallycam.traffic.study.correction_log import NEIGHBOURS_WITHIN_S, ROUNDING_S
from tallycam.traffic.study.exported_events import has_position
from tallycam.traffic.study.video_times import VideoIndex

CorrectionFields = dict[str, Any]
EventIds = str | int | Iterable[str | int]


def find_events(study: LoadedStudy, ids: EventIds, may_be_removed: bool = False) -> list[TrafficEvent]:
    """An event that has kept its number is taken as this count has it, and any other as the user saw it."""
    wanted = dict.fromkeys(str(name).strip().upper() for name in ([ids] if isinstance(ids, str | int) else ids))
    if not wanted:
        raise TallycamError("Choose at least one event.")
    former = {event.id: event for event in study.former_events or () if event.id in wanted}
    events = former | {event.id: event for event in study.count.events if event.id in wanted}
    for event_id in wanted:
        is_new = study.former_events is not None and event_id not in former and not event_id.startswith("A")
        if event_id not in events or is_new:
            remedy = (
                "If its list of events is lost, count this study again"
                if study.former_events == []
                else "Look in its present list of events"
            )
            raise TallycamError(f"The study has no event {event_id}. {remedy}.")
        if events[event_id].is_removed and not may_be_removed:
            raise TallycamError(f"Event {event_id} has been removed already.")
        if not has_position(events[event_id]):
            raise TallycamError(
                f"Event {event_id} comes from an older version's count, and cannot be identified in the new count. "
                "Nothing was changed. Count again into this study, and take the number from the new events.csv."
            )
    return [events[event_id] for event_id in wanted]


def describe_events(study: LoadedStudy, events: Sequence[TrafficEvent], verb: str) -> CorrectionFields:
    count, others = study.count, study.count.events
    if study.former_events:
        others = sorted({other.id: other for other in (*study.former_events, *others)}.values(), key=_time_s)
    videos, parts = VideoIndex(count.footage), []
    for event in events:
        if event.id.startswith("A"):  # An added event is identified by the correction that added it.
            parts.append(_locate(count, videos, replace(event, bottom_centre=(0, 0)), []) | {"of": int(event.id[1:])})
        else:
            nearby = [other for other in _near(event, others) if other.id != event.id and not other.is_removed]
            parts.append(_locate(count, videos, event, nearby))
    fields = {"event_ids": [event.id for event in events]}
    if len(events) == 1:
        return fields | parts[0] | {"summary": f"{verb} {_name_event(count, events[0])}"}
    first, last = (count.footage.timeline.format_time(pick(map(_time_s, events))) for pick in (min, max))
    return fields | {"parts": parts, "summary": f"{verb} {len(events)} events, from {first} to {last}"}


def describe_added_event(study: LoadedStudy, event: TrafficEvent) -> CorrectionFields:
    count, legs = study.count, (event.from_leg, event.to_leg)
    # A track that was seen to make another movement may turn out to be this road user's, once it is tracked better.
    nearby = _near(event, sorted(study.former_events, key=_time_s) if study.former_events else count.events)
    others = [other for other in nearby if other.correction or (other.from_leg, other.to_leg) == legs]
    fields = {"summary": f"Added {_name_event(count, event)}", "kind": event.class_name}
    return fields | _locate(count, VideoIndex(count.footage), event, others) | describe_legs(count, *legs)


def describe_legs(count: VideoCount, start: str, end: str) -> CorrectionFields:
    start_id, end_id = (find_shape_id(count.shapes, name, is_leg=True) for name in (start, end))
    return {"from_leg": start, "from_id": start_id, "to_leg": end, "to_id": end_id}


def describe_exclusion(
    count: VideoCount, start: str | float | None, end: str | float | None, line: str | None, leg: str | None
) -> CorrectionFields:
    if line and leg:
        raise TallycamError("Exclude a line or a leg, not both at once.")
    if start is None and end is None and not (line or leg):
        raise TallycamError("Say what to exclude: a time, a line or a leg.")
    fields: CorrectionFields = {}
    where, when = "all counts", "throughout"
    if line:
        name = find_line(count, line).name
        where, fields = f"the line {name}", {"line": name, "line_id": find_shape_id(count.shapes, name, is_leg=False)}
    elif leg:
        name = find_leg(count, leg).name
        where, fields = f"the leg {name}", describe_legs(count, name, "")
    if start is not None or end is not None:
        timeline, videos = count.footage.timeline, VideoIndex(count.footage)
        start_s = 0.0 if start is None else timeline.parse_time_s(str(start))
        end_s = (
            count.intervals[count.intervals.row_at(start_s + ROUNDING_S)].end_s
            if end is None
            else timeline.parse_time_s(str(end))
        )
        if end is not None and end_s <= start_s:
            raise TallycamError("The end must be later than the start.")
        rows = [
            interval
            for interval in count.intervals
            if interval.start_s < end_s - ROUNDING_S and interval.end_s > start_s + ROUNDING_S
        ]
        spans_s = [(max(start_s, video.start_s), min(end_s, video.end_s) - 1e-3) for video in timeline.videos]
        fields["spans"] = [
            list(map(videos.to_video_time, span_s)) for span_s in spans_s if span_s[1] - span_s[0] > 2 * ROUNDING_S
        ]
        if not (rows and fields["spans"]):
            raise TallycamError(f"The study has no video at {timeline.format_time(start_s)}.")
        when = f"from {timeline.format_time(rows[0].start_s)} to {timeline.format_time(rows[-1].end_s)}"
    return fields | {"summary": f"Excluded {where} {when}"}


def _time_s(event: TrafficEvent) -> float:
    return event.time_s


def _near(event: TrafficEvent, others: Sequence[TrafficEvent]) -> Sequence[TrafficEvent]:
    """`others` are in order of time."""
    first = bisect.bisect_left(others, event.time_s - NEIGHBOURS_WITHIN_S, key=_time_s)
    return others[first : bisect.bisect(others, event.time_s + NEIGHBOURS_WITHIN_S, key=_time_s)]


def _name_event(count: VideoCount, event: TrafficEvent) -> str:
    return (
        f"the {event.class_name} at {count.footage.timeline.format_time(event.time_s)} ({describe_way(count, event)})"
    )


def describe_way(count: VideoCount, event: TrafficEvent) -> str:
    if line := count.scene.find_line(event.line):
        return f"{line.direction_name(event.direction)} at {line.name}"
    return f"{event.from_leg or '?'} to {event.to_leg or '?'}"


def _locate(
    count: VideoCount, videos: VideoIndex, event: TrafficEvent, nearby: Sequence[TrafficEvent]
) -> CorrectionFields:
    line, time_scale = count.scene.find_line(event.line), videos.time_scale_at(event.time_s)
    gate = line or next((leg.gate for leg in count.scene.legs if leg.name == (event.from_leg or event.to_leg)), None)
    return {
        **videos.to_video_time(event.time_s)._asdict(),
        "x": round(event.bottom_centre[0], 1),
        "y": round(event.bottom_centre[1], 1),
        "line": event.line,
        "line_id": find_shape_id(count.shapes, event.line, is_leg=False),
        "gate": gate.points.ravel().tolist() if gate else [],
        "direction": event.direction,
        "neighbours": [
            [
                round((other.time_s - event.time_s) / time_scale, 3),
                *(other.bottom_centre if has_position(other) else ()),
            ]
            for other in nearby
            if (other.line, other.direction) == (event.line, event.direction) and not other.id.startswith("A")
        ],
    }


def find_line(count: VideoCount, name: str | None) -> Line:
    lines = count.scene.lines
    line = lines[0] if name is None and len(lines) == 1 else count.scene.find_line(name or "")
    if line is None:
        raise TallycamError(
            Message(
                f"Name one of the study's lines: {'; '.join(line.name for line in lines)}.",
                Hint(cli="Add --line.", python="Pass it as `line`."),
            )
        )
    return line


def find_direction(line: Line, name: str | None) -> str:
    for direction in DIRECTIONS:
        if name == line.direction_name(direction) or (name == direction and name not in line.direction_names):
            return direction
    raise TallycamError(
        Message(
            f"Give the direction: {' or '.join(line.direction_names)}.",
            Hint(cli="Add --direction.", python="Pass it as `direction`."),
        )
    )


def find_leg(count: VideoCount, name: str | None) -> Leg:
    legs = count.scene.legs
    if legs and not name:
        names = ", ".join(leg.name for leg in legs)
        raise TallycamError(f"A movement needs both the leg that it came from and the leg that it went to: {names}.")
    if not legs:
        raise TallycamError("This study has no legs, so it has no turning movements.")
    matches = [leg for leg in legs if name == leg.name] or [leg for leg in legs if str(name).upper() == leg.compass]
    if not matches:
        raise TallycamError(f"There is no leg {name!r}. The study has: {', '.join(leg.name for leg in legs)}.")
    return matches[0]
