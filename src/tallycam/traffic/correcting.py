"""Correcting a study. Each function logs the change, and writes the exports again."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.errors import TallycamError
from tallycam.progress import Progress, silent
from tallycam.settings import login_name
from tallycam.traffic.corrections import Correction, neighbours
from tallycam.traffic.counting import PathLikeOrNone, counted, publish, quiet, recounted
from tallycam.traffic.crossings import DIRECTIONS
from tallycam.traffic.events import Event
from tallycam.traffic.results import Count
from tallycam.traffic.scene import Leg, Line, kind_named
from tallycam.traffic.study import Study

Facts = dict[str, Any]


class Corrections:
    """The corrections of the study in `folder`. An `event` is an id from its report or its events.csv."""

    def __init__(
        self,
        folder: str | PathLike[str],
        *,
        by: str | None = None,
        note: str | None = None,
        site: PathLikeOrNone = None,
        progress: Progress = silent,
    ) -> None:
        self._study, self._site, self._progress = Study(Path(folder)), site, progress
        self._by, self._note = by or login_name(), note or ""

    def remove(self, event: str | int) -> Count:
        return self._log("remove", lambda count: _about(count, event, "Removed"))

    def reclassify(self, event: str | int, kind: str) -> Count:
        kind = kind_named(kind)
        return self._log("change", lambda count: _about(count, event, f"Made a {kind} of") | {"kind": kind})

    def reroute(self, event: str | int, from_leg: str, to_leg: str) -> Count:
        def facts(count: Count) -> Facts:
            legs = {"from_leg": _leg(count, from_leg).name, "to_leg": _leg(count, to_leg).name}
            about = _about(count, event, "Gave the movement from {from_leg} to {to_leg} to".format(**legs))
            if about["line"]:
                raise TallycamError(f"Event {event} is a crossing of the line {about['line']}, not a movement.")
            return about | legs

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
    ) -> Count:
        """A missed crossing, at `position` from 0 to 1 along its line, or with the two legs a missed movement."""

        def facts(count: Count) -> Facts:
            time_s = count.survey.timeline.seconds(str(at))
            if not any(start_s <= time_s <= end_s for start_s, end_s in count.survey.covered):
                raise TallycamError(f"The study has no video at {at}.")
            if not 0 <= position <= 1:
                raise TallycamError(f"The position must be from 0 to 1, not {position}.")
            if from_leg or to_leg:
                start, end = _leg(count, from_leg), _leg(count, to_leg)
                event = Event(
                    time_s, kind_named(kind), start.gate.point_at(position), from_leg=start.name, to_leg=end.name
                )
            else:
                drawn = _line(count, line)
                event = Event(
                    time_s, kind_named(kind), drawn.point_at(position), drawn.name, _direction(drawn, direction)
                )
            own = {"kind": event.kind, "from_leg": event.from_leg, "to_leg": event.to_leg}
            return _pinned(count, event, "Added") | own | {"neighbours": neighbours(event, count.tally.events)}

        return self._log("add", facts)

    def undo(self, number: int) -> Count:
        def facts(count: Count) -> Facts:
            undone = {one.of for one in count.corrections if one.action == "undo"}
            if not any(one.number == number and one.action != "undo" for one in count.corrections) or number in undone:
                raise TallycamError(f"There is no correction {number} to undo.")
            return {"summary": f"Undid correction {number}", "of": number}

        return self._log("undo", facts)

    def _log(self, action: str, facts: Callable[[Count], Facts]) -> Count:
        with self._study.turn():
            request, log = self._study.request, self._study.corrections
            before = counted(request, log, self._site, self._progress, quiet)
            about = facts(before)
            now = datetime.now().astimezone().isoformat(timespec="seconds")
            number = max((one.number for one in log), default=0) + 1
            result = recounted(
                before, [*log, replace(Correction(number, now, self._by, action, "", self._note), **about)]
            )
            publish(result, request, self._study, self._progress)
        return result


def _about(count: Count, event_id: str | int, verb: str) -> Facts:
    event = next((one for one in count.events if one.id == str(event_id).upper()), None)
    if event is None or event.correction == "removed":
        raise TallycamError(f"The study {'has already lost' if event else 'has no'} event {event_id}.")
    return _pinned(count, event, verb) | {"of": int(event.id[1:]) if event.id.startswith("A") else None}


def _pinned(count: Count, event: Event, verb: str) -> Facts:
    timeline, line = count.survey.timeline, count.scene.line_named(event.line)
    recording = timeline.recording_at(event.time_s)
    way = (
        f"{line.called(event.direction)} at {line.name}"
        if line
        else f"{event.from_leg or '?'} to {event.to_leg or '?'}"
    )
    return {
        "summary": f"{verb} the {event.kind} at {timeline.label(event.time_s)} ({way})",
        "video": recording.path.name,
        "video_s": round(event.time_s - recording.start_s, 3),
        "x": round(event.foot[0], 1),
        "y": round(event.foot[1], 1),
        "line": event.line,
        "line_index": count.scene.lines.index(line) if line else 0,
        "direction": event.direction,
    }


def _line(count: Count, name: str | None) -> Line:
    lines = count.scene.lines
    line = lines[0] if name is None and len(lines) == 1 else count.scene.line_named(name or "")
    if line is None:
        raise TallycamError(f"Name one of the study's lines with --line: {'; '.join(one.name for one in lines)}.")
    return line


def _direction(line: Line, name: str | None) -> str:
    for direction in DIRECTIONS:
        if name == line.called(direction) or (name == direction and name not in line.direction_names):
            return direction
    raise TallycamError(f"Give the direction with --direction: {' or '.join(line.direction_names)}.")


def _leg(count: Count, name: str | None) -> Leg:
    legs = count.scene.legs
    named = [leg for leg in legs if name == leg.name] or [leg for leg in legs if str(name).upper() == leg.compass]
    if not named:
        raise TallycamError(
            f"There is no leg {name!r}. The study has: {', '.join(leg.name for leg in legs) or 'none'}."
        )
    return named[0]
