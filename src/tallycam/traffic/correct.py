"""Correcting a study. Each method logs the change and writes the exports again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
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
from tallycam.traffic.study.correction_log import NEIGHBOURS_WITHIN_S, Correction, CorrectionAction, NeighbourPosition
from tallycam.traffic.study.event_ids import keep_event_ids
from tallycam.traffic.study.exported_events import has_position, to_timeline_events
from tallycam.traffic.study.folder import Study
from tallycam.traffic.study.video_times import VideoIndex

CorrectionFields = dict[str, Any]

_RETRACKED_NOTICE = (
    "The tracks had to be made again, and the count differs from the one before. "
    "Events that are plainly the same have kept their numbers, and any others have new numbers."
)


@dataclass(frozen=True)
class LoadedStudy:
    count: VideoCount  # its last count once more, with the event ids of its exports
    exported_events: list[TrafficEvent]  # what the user saw in those exports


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
        with self._open() as study:
            return self._log(study, CorrectionAction.REMOVE, _describe_event(study, event, "Removed"))

    def reclassify(self, event: str | int, kind: str) -> VideoCount:
        class_name = parse_class_name(kind)
        with self._open() as study:
            fields = _describe_event(study, event, f"Made a {class_name} of") | {"kind": class_name}
            return self._log(study, CorrectionAction.CHANGE, fields)

    def annotate(self, event: str | int) -> VideoCount:
        """Keep the note with an event, and change nothing else."""
        if not self._note.strip():
            raise TallycamError("Write the note.")
        with self._open() as study:
            fields = _describe_event(study, event, "Noted on", may_be_removed=True)
            return self._log(study, CorrectionAction.NOTE, fields)

    def reroute(self, event: str | int, from_leg: str, to_leg: str) -> VideoCount:
        with self._open() as study:
            start, end = _find_leg(study.count, from_leg), _find_leg(study.count, to_leg)
            fields = _describe_event(study, event, f"Gave the movement from {start.name} to {end.name} to")
            if fields["line"]:
                raise TallycamError(f"Event {event} is a crossing of the line {fields['line']}, not a movement.")
            return self._log(study, CorrectionAction.CHANGE, fields | _leg_fields(study.count, start.name, end.name))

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
        """Add a missed crossing at `position` from 0 to 1 along its line or, with the two legs, a missed movement."""
        with self._open() as study:
            count = study.count
            time_s = count.footage.timeline.parse_time_s(str(at))
            if not any(start_s <= time_s <= end_s for start_s, end_s in count.footage.covered_s):
                raise TallycamError(f"The study has no video at {at}.")
            if not 0 <= position <= 1:
                raise TallycamError(f"The position must be from 0 to 1, not {position}.")
            if from_leg or to_leg:
                start, end = _find_leg(count, from_leg), _find_leg(count, to_leg)
                event = TrafficEvent(time_s, parse_class_name(kind), start.gate.point_at(position))
                event.from_leg, event.to_leg = start.name, end.name
            else:
                scene_line = _find_line(count, line)
                event = TrafficEvent(time_s, parse_class_name(kind), scene_line.point_at(position))
                event.line, event.direction = scene_line.name, _find_direction(scene_line, direction)
            return self._log(study, CorrectionAction.ADD, _describe_added_event(study, event))

    def undo(self, number: int) -> VideoCount:
        with self._open() as study:
            log = study.count.corrections
            undone = {correction.of for correction in log if correction.action == CorrectionAction.UNDO}
            if (
                number
                not in {correction.number for correction in log if correction.action != CorrectionAction.UNDO} - undone
            ):
                raise TallycamError(f"There is no correction {number} to undo.")
            return self._log(study, CorrectionAction.UNDO, {"summary": f"Undid correction {number}", "of": number})

    @contextmanager
    def _open(self) -> Iterator[LoadedStudy]:
        with self._study.lock():
            yield load_study(self._study, self._site, self._progress, stored_only=self._stored_only)

    def _log(self, study: LoadedStudy, action: CorrectionAction, fields: CorrectionFields) -> VideoCount:
        """Add a correction to the log, count again, and save the study."""
        log = study.count.corrections
        now = datetime.now().astimezone(study.count.footage.timeline.zone).isoformat(timespec="seconds")
        number = max((correction.number for correction in log), default=0) + 1
        correction = Correction(number, now, self._by, action, note=self._note, **fields)
        result = recount(replace(study.count, corrections=[*log, correction]))
        if not _keep_ids(result, study.exported_events):
            result.notices.append(_RETRACKED_NOTICE)
        save_study(result, self._study.request, self._study)
        return result


def load_study(
    study: Study, site: str | PathLike[str] | None, progress: Progress = ignore_progress, *, stored_only: bool = False
) -> LoadedStudy:
    request, history = study.request, study.history
    plan = plan_count(request, site)
    footage = merge_tracks(plan, track_videos(plan, progress, stored_only=stored_only))
    count = count_tracks(plan, footage, history)
    exported = to_timeline_events(study.events, VideoIndex(footage))
    _keep_ids(count, exported)
    return LoadedStudy(count, exported)


def _keep_ids(count: VideoCount, exported: Sequence[TrafficEvent]) -> bool:
    return keep_event_ids(count.raw.events, count.events, exported, count.footage.bounds.width)


def _describe_event(
    study: LoadedStudy, event_id: str | int, verb: str, may_be_removed: bool = False
) -> CorrectionFields:
    count, exported = study.count, study.exported_events
    event = next((event for event in exported if event.id == str(event_id).strip().upper()), None)
    if event is None:
        remedy = (
            "Look in its present events.csv" if exported else "If its list of events is lost, count this study again"
        )
        raise TallycamError(f"The study has no event {event_id}. {remedy}.")
    if event.is_removed and not may_be_removed:
        raise TallycamError(f"Event {event_id} has been removed already.")
    if event.id.startswith("A"):  # An added event is identified by the correction that added it.
        return _locate_event(count, replace(event, bottom_centre=(0, 0)), [], verb) | {"of": int(event.id[1:])}
    # An event that has kept its number is taken as this count has it.
    events_by_id = {other.id: other for other in exported} | {other.id: other for other in count.events}
    if not has_position(event := events_by_id.pop(event.id)):
        raise TallycamError(
            f"Event {event.id} comes from an older version's count, and cannot be told apart in this version's. "
            "Nothing was changed. Count again into this study, and take the number from the new events.csv."
        )
    return _locate_event(count, event, [other for other in events_by_id.values() if not other.is_removed], verb)


def _describe_added_event(study: LoadedStudy, event: TrafficEvent) -> CorrectionFields:
    count, legs = study.count, (event.from_leg, event.to_leg)
    # A track that was seen to make another movement may turn out to be this road user's, once it is tracked better.
    events = study.exported_events or count.events
    others = [other for other in events if other.correction or (other.from_leg, other.to_leg) == legs]
    return _locate_event(count, event, others, "Added") | {"kind": event.class_name} | _leg_fields(count, *legs)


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
    video_time = videos.to_video_time(event.time_s)
    gate = line or next((leg.gate for leg in count.scene.legs if leg.name == (event.from_leg or event.to_leg)), None)
    route = (
        f"{line.direction_name(event.direction)} at {line.name}"
        if line
        else f"{event.from_leg or '?'} to {event.to_leg or '?'}"
    )
    return {
        "summary": f"{verb} the {event.class_name} at {video_time.label} ({route})",
        **video_time._asdict(),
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
    matches = [leg for leg in legs if name == leg.name] or [leg for leg in legs if str(name).upper() == leg.compass]
    if not matches:
        raise TallycamError(
            f"There is no leg {name!r}. The study has: {', '.join(leg.name for leg in legs) or 'none'}."
        )
    return matches[0]
