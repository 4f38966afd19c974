"""Correcting a study. Each function logs the change, and writes the exports again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import login_name
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.scene.identity import find_shape_id
from tallycam.traffic.scene.scene import Leg, Line, parse_class_name
from tallycam.traffic.steps.count_tracks import count_tracks, recount
from tallycam.traffic.steps.export import save_study
from tallycam.traffic.steps.merge import merge_tracks
from tallycam.traffic.steps.plan import plan_count
from tallycam.traffic.steps.track import track_videos
from tallycam.traffic.study.correction_log import NEIGHBOURS_WITHIN_S, Correction, NeighbourPosition
from tallycam.traffic.study.event_ids import keep_event_ids
from tallycam.traffic.study.exported_events import has_position, to_timeline_events
from tallycam.traffic.study.folder import Study
from tallycam.traffic.study.video_times import VideoIndex

CorrectionFields = dict[str, Any]
Describe = Callable[[VideoCount, Sequence[TrafficEvent]], CorrectionFields]
"""From the count, and the events that the user saw in the exports, to the facts of a correction."""

_RETRACKED_NOTICE = (
    "The tracks had to be made again, and the count differs from the one before. "
    "Events that are plainly the same have kept their numbers, and any others have new numbers."
)


class Corrections:
    """The corrections of the study in `folder`. An `event` is an id from its report or its events.csv.

    If the study's tracks are no longer stored, its videos are tracked again, or with `stored_only` an error is raised.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        *,
        by: str | None = None,
        note: str | None = None,
        site: str | PathLike[str] | None = None,
        progress: Progress = ignore_progress,
        stored_only: bool = False,
    ) -> None:
        self._study, self._site, self._progress = Study(Path(folder)), site, progress
        self._by, self._note = by or login_name(), note or ""
        self._stored_only = stored_only

    def remove(self, event: str | int) -> VideoCount:
        return self._log("remove", lambda count, seen: _describe_event(count, seen, event, "Removed"))

    def reclassify(self, event: str | int, kind: str) -> VideoCount:
        own = {"kind": parse_class_name(kind)}
        return self._log(
            "change", lambda count, seen: _describe_event(count, seen, event, f"Made a {own['kind']} of") | own
        )

    def annotate(self, event: str | int) -> VideoCount:
        """Keep the note with an event, and change nothing else."""
        if not self._note.strip():
            raise TallycamError("Write the note.")
        return self._log(
            "note", lambda count, seen: _describe_event(count, seen, event, "Noted on", may_be_removed=True)
        )

    def reroute(self, event: str | int, from_leg: str, to_leg: str) -> VideoCount:
        def facts(count: VideoCount, seen: Sequence[TrafficEvent]) -> CorrectionFields:
            start, end = _find_leg(count, from_leg), _find_leg(count, to_leg)
            about = _describe_event(count, seen, event, f"Gave the movement from {start.name} to {end.name} to")
            if about["line"]:
                raise TallycamError(f"Event {event} is a crossing of the line {about['line']}, not a movement.")
            return about | _leg_fields(count, start.name, end.name)

        return self._log("change", facts)

    def add(
        self,
        at: str | float,
        kind: str = "car",
        *,
        line: str | None = None,
        direction: str | None = None,
        position: float = 0.5,
        from_leg: str | None = None,
        to_leg: str | None = None,
    ) -> VideoCount:
        """A missed crossing, at `position` from 0 to 1 along its line, or with the two legs a missed movement."""

        def facts(count: VideoCount, seen: Sequence[TrafficEvent]) -> CorrectionFields:
            time_s = count.footage.timeline.parse_time_s(str(at))
            if not any(start_s <= time_s <= end_s for start_s, end_s in count.footage.covered_s):
                raise TallycamError(f"The study has no video at {at}.")
            if not 0 <= position <= 1:
                raise TallycamError(f"The position must be from 0 to 1, not {position}.")
            if from_leg or to_leg:
                start, end = _find_leg(count, from_leg), _find_leg(count, to_leg)
                event = TrafficEvent(
                    time_s, parse_class_name(kind), start.gate.point_at(position), from_leg=start.name, to_leg=end.name
                )
            else:
                drawn = _find_line(count, line)
                event = TrafficEvent(
                    time_s,
                    parse_class_name(kind),
                    drawn.point_at(position),
                    drawn.name,
                    _find_direction(drawn, direction),
                )
            # A track that was seen to make another movement may be this one's, once it is followed better.
            way = (event.from_leg, event.to_leg)
            others = [
                other for other in seen or count.events if other.correction or (other.from_leg, other.to_leg) == way
            ]
            return _locate_event(count, event, others, "Added") | {"kind": event.class_name} | _leg_fields(count, *way)

        return self._log("add", facts)

    def undo(self, number: int) -> VideoCount:
        def facts(count: VideoCount, seen: Sequence[TrafficEvent]) -> CorrectionFields:
            undone = {correction.of for correction in count.corrections if correction.action == "undo"}
            if (
                not any(correction.number == number and correction.action != "undo" for correction in count.corrections)
                or number in undone
            ):
                raise TallycamError(f"There is no correction {number} to undo.")
            return {"summary": f"Undid correction {number}", "of": number}

        return self._log("undo", facts)

    def _log(self, action: str, describe: Describe) -> VideoCount:
        with self._study.lock():
            before, seen = reload_count(self._study, self._site, self._progress, stored_only=self._stored_only)
            about = describe(before, seen)
            now = datetime.now().astimezone(before.footage.timeline.zone).isoformat(timespec="seconds")
            number = max((correction.number for correction in before.corrections), default=0) + 1
            made = replace(Correction(number, now, self._by, action, "", self._note), **about)
            result = recount(replace(before, corrections=[*before.corrections, made]))
            if not _keep_ids(result, seen):
                result.notices.append(_RETRACKED_NOTICE)
            save_study(result, self._study.request, self._study, self._progress)
        return result


def reload_count(
    study: Study, site: str | PathLike[str] | None, progress: Progress = ignore_progress, *, stored_only: bool = False
) -> tuple[VideoCount, list[TrafficEvent]]:
    """Repeat the study's last count, under the ids of its exports. Also return the events that those exports hold."""
    request, history = study.request, study.history
    plan = plan_count(request, site)
    footage = merge_tracks(plan, track_videos(plan, progress, stored_only=stored_only))
    count = count_tracks(plan, footage, history)
    exported = to_timeline_events(study.events, VideoIndex(footage))
    _keep_ids(count, exported)
    return count, exported


def _keep_ids(count: VideoCount, exported: Sequence[TrafficEvent]) -> bool:
    return keep_event_ids(count.raw.events, count.events, exported, count.footage.bounds.width)


def _describe_event(
    count: VideoCount, seen: Sequence[TrafficEvent], event_id: str | int, verb: str, may_be_removed: bool = False
) -> CorrectionFields:
    event = next((event for event in seen if event.id == str(event_id).strip().upper()), None)
    if event is None:
        cure = "Look in its present events.csv" if seen else "If its list of events is lost, count this study again"
        raise TallycamError(f"The study has no event {event_id}. {cure}.")
    if event.correction == "removed" and not may_be_removed:
        raise TallycamError(f"Event {event_id} has been removed already.")
    if event.id.startswith("A"):  # It is known by the correction that added it.
        return _locate_event(count, replace(event, bottom_centre=(0, 0)), [], verb) | {"of": int(event.id[1:])}
    # An event that has kept its number is taken as this count has it.
    latest = {other.id: other for other in seen} | {other.id: other for other in count.events}
    if not has_position(event := latest.pop(event.id)):
        raise TallycamError(
            f"Event {event.id} comes from an older version's count, and cannot be told apart in this version's. "
            "Nothing was changed. Count again into this study, and take the number from the new events.csv."
        )
    return _locate_event(count, event, [other for other in latest.values() if other.correction != "removed"], verb)


def _leg_fields(count: VideoCount, start: str, end: str) -> CorrectionFields:
    start_id, end_id = (find_shape_id(count.shapes, name, is_leg=True) for name in (start, end))
    return {"from_leg": start, "from_id": start_id, "to_leg": end, "to_id": end_id}


def _find_neighbours(event: TrafficEvent, others: Sequence[TrafficEvent], time_scale: float) -> list[NeighbourPosition]:
    return [
        [round((other.time_s - event.time_s) / time_scale, 3), *(other.bottom_centre if has_position(other) else ())]
        for other in others
        if abs(other.time_s - event.time_s) <= NEIGHBOURS_WITHIN_S
        and (other.line, other.direction) == (event.line, event.direction)
        and not other.id.startswith("A")
    ]


def _locate_event(
    count: VideoCount, event: TrafficEvent, others: Sequence[TrafficEvent], verb: str
) -> CorrectionFields:
    line, videos = count.scene.find_line(event.line), VideoIndex(count.footage)
    moment = videos.to_video_time(event.time_s)
    gate = line or next((leg.gate for leg in count.scene.legs if leg.name == (event.from_leg or event.to_leg)), None)
    way = (
        f"{line.direction_name(event.direction)} at {line.name}"
        if line
        else f"{event.from_leg or '?'} to {event.to_leg or '?'}"
    )
    return {
        "summary": f"{verb} the {event.class_name} at {moment.label} ({way})",
        **moment._asdict(),
        "x": round(event.bottom_centre[0], 1),
        "y": round(event.bottom_centre[1], 1),
        "line": event.line,
        "line_id": find_shape_id(count.shapes, event.line, is_leg=False),
        "gate": gate.ends.ravel().tolist() if gate else [],
        "direction": event.direction,
        "neighbours": _find_neighbours(event, others, videos.time_scale_at(event.time_s)),
    }


def _find_line(count: VideoCount, name: str | None) -> Line:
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


def _find_direction(line: Line, name: str | None) -> str:
    for direction in DIRECTIONS:
        if name == line.direction_name(direction) or (name == direction and name not in line.direction_names):
            return direction
    raise TallycamError(
        Message(
            f"Give the direction: {' or '.join(line.direction_names)}.",
            Hint(cli="Add --direction.", python="Pass it as `direction`."),
        )
    )


def _find_leg(count: VideoCount, name: str | None) -> Leg:
    legs = count.scene.legs
    named = [leg for leg in legs if name == leg.name] or [leg for leg in legs if str(name).upper() == leg.compass]
    if not named:
        raise TallycamError(
            f"There is no leg {name!r}. The study has: {', '.join(leg.name for leg in legs) or 'none'}."
        )
    return named[0]
