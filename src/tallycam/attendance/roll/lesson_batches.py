"""Sorting photos and videos into lessons by their times, before any face is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from tallycam.attendance.people.lookup import Course
from tallycam.attendance.roll.capture_time import find_capture_time
from tallycam.attendance.roll.request import RollRequest
from tallycam.attendance.schedule.lessons import Lesson, find_nearest_lesson, find_simultaneous, of_course
from tallycam.clock import to_zone
from tallycam.errors import FileError, TallycamError
from tallycam.media.opening import read_media_time
from tallycam.media.sources import Paths, list_files
from tallycam.messages import Hint, Message
from tallycam.store.site import Site

_UNSCHEDULED_SPAN = timedelta(hours=1)  # A lesson that a photo adds takes further photos for this long.
_ROUND_SPAN = timedelta(minutes=3)  # Photos this close show parts of one room, even if a lesson ends between them.


class MixedLessonsError(TallycamError):
    """The files of one roll call show several lessons."""


@dataclass(frozen=True)
class LessonBatch:
    first_time: datetime
    lessons: frozenset[Lesson]  # several if groups meet at once, and none if the course has no lesson then
    paths: list[Path]

    def takes(self, moment: datetime, lessons: frozenset[Lesson]) -> bool:
        gap = moment - self.first_time
        if lessons == self.lessons:
            return bool(lessons) or gap < _UNSCHEDULED_SPAN
        groups = [{lesson.group_id for lesson in fitting} for fitting in (lessons, self.lessons) if fitting]
        return gap <= _ROUND_SPAN and groups[0] == groups[-1]


def read_capture_times(
    site: Site, course: Course, files: Sequence[Path]
) -> tuple[dict[Path, datetime], list[FileError]]:
    """Each file's time, and an error for each file that has none."""
    times, failures = {}, []
    for path in files:
        try:
            if (taken_at := find_capture_time(site, course, path, read_media_time(path))) is None:
                raise FileError(path, "does not say when it was taken. Take its lesson's roll with it alone")
            times[path] = taken_at
        except FileError as error:
            failures.append(error)
    return times, failures


def sort_into_batches(
    site: Site, course: Course, group: str | None, times: Mapping[Path, datetime]
) -> list[LessonBatch]:
    """The batches come in the order of their times."""
    batches: list[LessonBatch] = []
    with site.reading() as db:
        among = of_course(db, course, group)
        for moment, path in sorted((to_zone(taken_at, course.zone), path) for path, taken_at in times.items()):
            nearest = find_nearest_lesson(db, among, times[path])
            fitting = frozenset(find_simultaneous(db, among, nearest, times[path]) if nearest else ())
            if batches and batches[-1].takes(moment, fitting):
                batches[-1].paths.append(path)
            else:
                batches.append(LessonBatch(moment, fitting, [path]))
    return batches


def check_single_lesson(site: Site, request: RollRequest, media: Paths) -> None:
    """Refuse files of several lessons. A requested time excuses a wrong clock, but not times that fit two lessons."""
    if (course := request.course) is None or len(files := list_files(media)) < 2:
        return
    batches = sort_into_batches(site, course, request.group, read_capture_times(site, course, files)[0])
    batches = [batch for batch in batches if batch.lessons or request.at in (None, batch.first_time.date())]
    if len(batches) < 2:
        return
    first, second = (f"{batch.paths[0]} is from {batch.first_time:%Y-%m-%d %H:%M}" for batch in batches[:2])
    hint = Hint(
        cli="--by-lesson gives each file to its own lesson. If a camera's clock is wrong, give its files alone, with "
        "--at.",
        web="For several lessons, open “Past lessons” on the course's page. If a camera's clock is wrong, add its "
        "files alone, on the lesson's page.",
        python="`roll_by_lesson` gives each file to its own lesson. If a camera's clock is wrong, give its files "
        "alone, with `at`.",
    )
    raise MixedLessonsError(
        Message(f"{first} and {second}, so nobody was marked. Take one lesson's roll at a time.", hint)
    )
