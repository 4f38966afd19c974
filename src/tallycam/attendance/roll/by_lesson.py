"""Taking the rolls of several lessons at once, from photos and videos that each carry their time."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from tallycam.attendance.people.lookup import Course, find_course
from tallycam.attendance.roll.capture_time import find_capture_time
from tallycam.attendance.roll.result import Roll
from tallycam.attendance.roll.take import roll
from tallycam.attendance.schedule.lessons import SeveralLessonsError, find_only_lesson, of_course
from tallycam.clock import to_zone
from tallycam.errors import DatabaseUnavailableError, FileError, MissingAssetError, TallycamError
from tallycam.media.opening import read_media_time
from tallycam.media.sources import Paths, list_files
from tallycam.messages import Message
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE, STRANGER_RATE
from tallycam.store.site import Site, SiteFolder

_SAME_LESSON_GAP = timedelta(minutes=30)  # Without a timetable, photos this close to the first are of one lesson.


@dataclass
class LessonRolls:
    rolls: list[Roll] = field(default_factory=list)  # those that were recorded, in the order of their times
    files: dict[int, list[Path]] = field(default_factory=dict)  # by roll call
    unused: list[FileError] = field(default_factory=list)  # Nothing was recorded from these.

    def as_json(self) -> dict[str, object]:
        return {
            "rolls": [
                taken.as_json() | {"files": list(map(str, self.files[taken.roll_call or 0]))} for taken in self.rolls
            ],
            "unused": [{"file": str(error.path), "reason": error.reason} for error in self.unused],
        }


def roll_by_lesson(
    media: Paths,
    *,
    course: str,
    group: str | None = None,
    new_lesson: bool = False,
    liveness: bool = False,
    stranger_rate: float = STRANGER_RATE,
    by: str | None = None,
    site: SiteFolder = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> LessonRolls:
    """Take the roll of each lesson that these files show, as `roll` does for one.

    A file is `unused` if it has no time, or if it is unclear which lesson it shows. The other lessons are recorded.
    """
    opened, result, times = Site.open(site), LessonRolls(), dict[Path, datetime]()
    if not (files := list_files(media)):
        raise TallycamError("The folder holds no files.")
    with opened.reading() as db:
        stored_course = find_course(db, course)
    for path in files:
        try:
            if (taken_at := find_capture_time(opened, stored_course, path, read_media_time(path))) is None:
                raise FileError(path, "does not say when it was taken. Take its lesson's roll with it alone")
            times[path] = taken_at
        except FileError as error:
            result.unused.append(error)
    with opened.reading() as db:
        batches = _sort_into_lessons(db, stored_course, group, times)
    for paths in with_progress(batches, "Lessons", progress):
        try:
            taken = roll(
                paths,
                course=course,
                group=group,
                new_lesson=new_lesson,
                liveness=liveness,
                stranger_rate=stranger_rate,
                by=by,
                site=opened,
                detector=detector,
                device=device,
            )
            if taken.roll_call is None:
                raise TallycamError(taken.question or "It does not say when it was taken.")
        except (MissingAssetError, DatabaseUnavailableError):
            raise
        except TallycamError as error:
            result.unused += [FileError(path, Message(error.message)) for path in paths]
        else:
            result.rolls.append(replace(taken, photos=[], face_labels=[]))
            result.files.setdefault(taken.roll_call, []).extend(paths)
    return result


def _sort_into_lessons(
    db: Connection, course: Course, group: str | None, times: dict[Path, datetime]
) -> list[list[Path]]:
    batches: dict[int | Path | datetime, list[Path]] = defaultdict(list)
    among, first_unscheduled = of_course(db, course, group), None
    for moment, path in sorted((to_zone(taken_at, course.zone), path) for path, taken_at in times.items()):
        try:
            lesson = find_only_lesson(db, among, times[path])
        except SeveralLessonsError:  # Several groups meet then, and each file's faces show which one it is of.
            batches[path].append(path)
            continue
        if lesson is None and (first_unscheduled is None or moment - first_unscheduled > _SAME_LESSON_GAP):
            first_unscheduled = moment
        batches[lesson.id if lesson else first_unscheduled or moment].append(path)
    return list(batches.values())
