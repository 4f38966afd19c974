"""When a roll call's media were taken. The time of an upload never comes into it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from tallycam.attendance.schedule.lessons import Lesson
from tallycam.clock import to_zone
from tallycam.errors import TallycamError, file_errors
from tallycam.media.frame import MediaSource
from tallycam.messages import Hint, Message

_MAX_LESSON_LENGTH = timedelta(hours=4)
_PLAUSIBLE_YEARS = range(2001, 2200)  # A camera whose clock was never set starts in 1970, 1980 or 2000.


@dataclass(frozen=True)
class MediaFile:
    path: Path
    sha256: str
    taken_at: datetime | None


def describe_media(source: MediaSource) -> MediaFile:
    with file_errors(source.path, "read"), source.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    taken_at = source.taken_at
    return MediaFile(source.path, digest, taken_at if taken_at and taken_at.year in _PLAUSIBLE_YEARS else None)


def choose_lookup_time(requested: date | None, files: Sequence[MediaFile], zone: ZoneInfo) -> date | None:
    """The time given, else the media's earliest. Given only a day, the media may still tell the hour."""
    if isinstance(requested, datetime):
        return requested
    dated = sorted((to_zone(file.taken_at, zone), file.path, file.taken_at) for file in files if file.taken_at)
    dated = [one for one in dated if requested in {None, one[0].date()}]
    if not dated:
        return requested
    (first, first_path, as_written), (last, last_path, _) = dated[0], dated[-1]
    if last - first > _MAX_LESSON_LENGTH:
        raise TallycamError(
            Message(
                f"{first_path} is from {first:%Y-%m-%d %H:%M} and {last_path} from {last:%Y-%m-%d %H:%M}, so "
                "nobody was marked. Take one lesson's roll at a time.",
                Hint(
                    cli="If a camera's clock is wrong, give the time with --at.",
                    web="If a camera's clock is wrong, fill in the time field.",
                    python="If a camera's clock is wrong, give the time as `at`.",
                ),
            )
        )
    return as_written


def choose_start_times(when: date, files: Sequence[MediaFile], lesson: Lesson, notices: list[str]) -> list[datetime]:
    """Each recording's own time, if that fits the lesson; else the time that found the lesson."""
    given = to_zone(when, lesson.zone) if isinstance(when, datetime) else lesson.starts_at
    starts = []
    for file in files:
        own = file.taken_at and to_zone(file.taken_at, lesson.zone)
        if own and not lesson.is_near(own):
            notices.append(f"Warning: {file.path} says it was taken at {own:%Y-%m-%d %H:%M}, outside this lesson.")
        starts.append(own if own and lesson.is_near(own) else given)
    return starts
