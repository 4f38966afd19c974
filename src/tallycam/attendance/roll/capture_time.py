"""When a roll call's media were taken. The time of an upload is never used."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from tallycam.attendance.people.lookup import Course
from tallycam.attendance.roll.request import RollRequest
from tallycam.attendance.schedule.lessons import Lesson, find_nearest_lesson, of_course
from tallycam.clock import to_zone
from tallycam.errors import file_errors
from tallycam.media.capture_time import is_named_by_chat_app, parse_filename_time
from tallycam.media.frame import MediaSource
from tallycam.store.rows import now
from tallycam.store.site import Site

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
    dated = [file.taken_at for file in files if file.taken_at]
    on_day = [taken_at for taken_at in dated if requested in {None, to_zone(taken_at, zone).date()}]
    return min(on_day, key=lambda taken_at: to_zone(taken_at, zone)) if on_day else requested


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
