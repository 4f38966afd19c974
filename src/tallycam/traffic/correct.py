"""Correcting a study. Each change is logged and applied to the stored events. A long study's files wait."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from os import PathLike
from pathlib import Path
from shlex import quote

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE, login_name
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.review import entries
from tallycam.traffic.review.entries import CorrectionFields, EventIds, find_direction, find_leg, find_line
from tallycam.traffic.review.gallery import RoadUser, list_road_users
from tallycam.traffic.scene.scene import parse_class_name
from tallycam.traffic.steps.count_tracks import apply_log, recount
from tallycam.traffic.steps.export import save_study, write_all_files
from tallycam.traffic.steps.notices import list_notices
from tallycam.traffic.steps.reopen import LoadedStudy, keep_ids, load_study
from tallycam.traffic.study.correction_log import Correction, CorrectionAction
from tallycam.traffic.study.folder import Export, Study

_SHORT_STUDY_S = 2 * 3600  # Writing all its files takes about a second.
_UNWRITTEN_NOTICE = (
    "This study has over two hours of video, so its report, workbook and tables were not written "
    "again. The earlier ones are in its folder out-of-date."
)
_RETRACKED_NOTICE = (
    "The tracks had to be made again, and the count differs from the one before. "
    "Events that clearly match have kept their numbers, and any others have new numbers."
)


class Corrections:
    """The corrections of the study in `folder`. An `event` is an id, or a list of ids for one change to them all.

    In a study of up to two hours of video, each correction writes all the files again. In a longer one it moves them
    to `out-of-date/`, and `export` writes new ones. `export_each` chooses either way for any length.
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
        export_each: bool | None = None,
    ) -> None:
        self._study, self._site, self._progress = Study(Path(folder)), site, progress
        self._by, self._note = by or login_name(), note or ""
        self._stored_only, self._export_each = stored_only, export_each
        self.revision = ""  # of the study, as the last call left it

    def remove(self, event: EventIds) -> VideoCount:
        with self._open() as study:
            fields = entries.describe_events(study, entries.find_events(study, event), "Removed")
            return self._log(study, CorrectionAction.REMOVE, fields)

    def reclassify(self, event: EventIds, kind: str) -> VideoCount:
        """Giving an event the class that it has confirms that class."""
        class_name = parse_class_name(kind)
        with self._open() as study:
            events = entries.find_events(study, event)
            is_same = all(event.class_name == class_name for event in events)
            verb = f"Confirmed the class {class_name} of" if is_same else f"Gave the class {class_name} to"
            fields = entries.describe_events(study, events, verb) | {"kind": class_name}
            return self._log(study, CorrectionAction.CHANGE, fields)

    def annotate(self, event: EventIds) -> VideoCount:
        """Keep the note with an event, and change nothing else."""
        if not self._note.strip():
            raise TallycamError("Write the note.")
        with self._open() as study:
            fields = entries.describe_events(study, entries.find_events(study, event, may_be_removed=True), "Noted on")
            return self._log(study, CorrectionAction.NOTE, fields)

    def reroute(self, event: EventIds, from_leg: str, to_leg: str) -> VideoCount:
        with self._open() as study:
            start, end = find_leg(study.count, from_leg), find_leg(study.count, to_leg)
            events = entries.find_events(study, event)
            if crossing := next((event for event in events if event.line), None):
                raise TallycamError(f"Event {crossing.id} is a crossing of the line {crossing.line}, not a movement.")
            fields = entries.describe_events(study, events, f"Gave the movement from {start.name} to {end.name} to")
            fields |= entries.describe_legs(study.count, start.name, end.name)
            return self._log(study, CorrectionAction.CHANGE, fields)

    def exclude(
        self,
        start: str | float | None = None,
        end: str | float | None = None,
        *,
        line: str | None = None,
        leg: str | None = None,
    ) -> VideoCount:
        """Mark whole intervals “do not use”: the one at `start`, or all up to `end`, or with neither the whole study.

        With a `line` or a `leg`, only that line or the movements from and to that leg are excluded.
        """
        with self._open() as study:
            fields = entries.describe_exclusion(study.count, start, end, line, leg)
            return self._log(study, CorrectionAction.EXCLUDE, fields)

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
            if from_leg or to_leg or (count.scene.legs and not (line or count.scene.lines)):
                start, end = find_leg(count, from_leg), find_leg(count, to_leg)
                event = TrafficEvent(time_s, parse_class_name(kind), start.gate.point_at(position))
                event.from_leg, event.to_leg = start.name, end.name
            else:
                scene_line = find_line(count, line)
                event = TrafficEvent(time_s, parse_class_name(kind), scene_line.point_at(position))
                event.line, event.direction = scene_line.name, find_direction(scene_line, direction)
            return self._log(study, CorrectionAction.ADD, entries.describe_added_event(study, event))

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

    def read(self) -> VideoCount:
        """Return the count as it is corrected now."""
        with self._open() as study:
            if study.former_events is not None:
                return self._save(study.count, study.former_events, partial(write_all_files, study.count))
            study.count.notices = list_notices(study.count)
            return study.count

    def gallery(self, kind: str | None = None) -> list[RoadUser]:
        """List the road users, or those of one class, with the least certain first."""
        return list_road_users(self.read(), kind and parse_class_name(kind))

    def propose(self, kind: str) -> list[RoadUser]:
        """List the road users that look like those which were given this class, the most alike first.

        Nothing is changed: pass the `ids` of the right ones to `reclassify`.
        """
        from tallycam.traffic.review.proposals import propose_road_users  # It loads OpenVINO.

        return propose_road_users(self.read(), parse_class_name(kind), DEFAULT_DEVICE, self._progress)

    def export(self) -> VideoCount:
        """Write the report, the workbook and the tables, with every correction in them."""
        with self._open() as study:
            if study.former_events is not None:
                return self._save(study.count, study.former_events, partial(write_all_files, study.count))
            study.count.notices = list_notices(study.count)
            study.count.files = self._study.write_exports(partial(write_all_files, study.count))
            return study.count

    @contextmanager
    def _open(self) -> Iterator[LoadedStudy]:
        with self._study.lock():
            yield load_study(self._study, self._site, self._progress, stored_only=self._stored_only)
            self.revision = self._study.revision

    def _log(self, study: LoadedStudy, action: CorrectionAction, fields: CorrectionFields) -> VideoCount:
        log = study.count.corrections
        now = datetime.now().astimezone(study.count.footage.timeline.zone).isoformat(timespec="seconds")
        number = max((correction.number for correction in log), default=0) + 1
        correction = Correction(number, now, self._by, action, note=self._note, count_id=self._study.count_id, **fields)
        count = replace(study.count, corrections=[*log, correction])
        if study.former_events is not None:  # The event may be one that these tracks lack, so it is sought in them.
            count = recount(count)
            return self._save(count, study.former_events, partial(self._write_files, count))
        count = apply_log(count)
        count.notices = list_notices(count)
        count.files = self._study.append(correction, partial(self._write_files, count))
        return count

    def _write_files(self, count: VideoCount, folder: Path) -> list[Path]:
        if self._export_each or (self._export_each is None and round(count.duration_s) <= _SHORT_STUDY_S):
            return write_all_files(count, folder)
        if self._export_each is None:
            hint = Hint(
                cli=f"After the last correction, run: tallycam correct export {quote(str(self._study.folder))}",
                python="After the last correction, call `export`.",
            )
            count.notices.append(Message(_UNWRITTEN_NOTICE, hint))
        return []

    def _save(self, count: VideoCount, former_events: list[TrafficEvent], export: Export) -> VideoCount:
        if not keep_ids(count, former_events):
            count.notices.append(_RETRACKED_NOTICE)
        save_study(count, self._study.request, self._study, self._site, export)
        return count
