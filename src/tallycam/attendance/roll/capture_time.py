"""When a roll call's media were taken. The time of an upload is never used."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from tallycam.attendance.people.lookup import Course
from tallycam.attendance.roll.request import RollRequest
from tallycam.attendance.schedule.lessons import Lesson, find_nearest_lesson, of_course
from tallycam.clock import to_zone
from tallycam.errors import TallycamError, file_errors
from tallycam.media.capture_time import is_named_by_chat_app, parse_filename_time
from tallycam.media.frame import MediaSource
from tallycam.messages import Hint, Message
from tallycam.store.rows import now
from tallycam.store.site import Site

_MAX_LESSON_LENGTH = timedelta(hours=4)
_PLAUSIBLE_YEARS = range(2001, 2200)  # A camera whose clock was never set starts in 1970, 1980 or 2000.


@dataclass(frozen=True)
class MediaFile:
    path: Path
    sha256: str
    taken_at: datetime | None


def describe_media(site: Site, course: Course, source: MediaSource) -> MediaFile:
    with file_errors(source.path, "read"), source.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return MediaFile(source.path, digest, find_capture_time(site, course, source.path, source.taken_at))


def find_capture_time(site: Site, course: Course, path: Path, own_time: datetime | None) -> datetime | None:
    """The time in the file, or else a day and a time in its name. A chat app's name counts only during a lesson."""
    if own_time and own_time.year in _PLAUSIBLE_YEARS:
        return own_time
    if (name_time := parse_filename_time(path)) is None or name_time.moment.year not in _PLAUSIBLE_YEARS:
        return None
    if is_named_by_chat_app(path):
        with site.reading() as db:
            lesson = find_nearest_lesson(db, of_course(db, course), name_time.moment)
        if lesson is None or to_zone(name_time.moment, lesson.zone) < lesson.starts_at:
            return None
    return name_time.moment


def choose_lookup_time(request: RollRequest, files: Sequence[MediaFile]) -> date | None:
    """The time by which to find the lesson, or None if neither the request nor the files give one."""
    when = _find_earliest_time(request.at, files, request.zone) if request.zone else None
    return when or (now() if request.just_taken else None)


def _find_earliest_time(requested: date | None, files: Sequence[MediaFile], zone: ZoneInfo) -> date | None:
    """The requested time, or else the earliest file's. If only a day is requested, the files may give the hour."""
    if isinstance(requested, datetime):
        return requested
    dated = sorted((to_zone(file.taken_at, zone), file.path, file.taken_at) for file in files if file.taken_at)
    dated = [
        (local_time, path, taken_at) for local_time, path, taken_at in dated if requested in {None, local_time.date()}
    ]
    if not dated:
        return requested
    (first, first_path, as_written), (last, last_path, _) = dated[0], dated[-1]
    if last - first > _MAX_LESSON_LENGTH:
        raise TallycamError(
            Message(
                f"{first_path} is from {first:%Y-%m-%d %H:%M} and {last_path} from {last:%Y-%m-%d %H:%M}, so "
                "nobody was marked. Take one lesson's roll at a time.",
                Hint(
                    cli="--by-lesson gives each file to its own lesson. If a camera's clock is wrong, give the time "
                    "with --at.",
                    web="For several lessons, open “Past lessons” on the course's page. If a camera's clock is wrong, "
                    "fill in the time field.",
                    python="`roll_by_lesson` gives each file to its own lesson. If a camera's clock is wrong, give the "
                    "time as `at`.",
                ),
            )
        )
    return as_written


def choose_start_times(when: date, files: Sequence[MediaFile], lesson: Lesson) -> tuple[list[datetime], list[str]]:
    """Each file's own time if that fits the lesson, or else `when`. Also returns warnings about those that do not."""
    fallback = to_zone(when, lesson.zone) if isinstance(when, datetime) else lesson.starts_at
    starts, warnings = [], []
    for file in files:
        local = file.taken_at and to_zone(file.taken_at, lesson.zone)
        if local and not lesson.is_near(local):
            warnings.append(f"Warning: {file.path} says it was taken at {local:%Y-%m-%d %H:%M}, outside this lesson.")
        starts.append(local if local and lesson.is_near(local) else fallback)
    return starts, warnings
