"""When a roll call's media were taken. The time of an upload never comes into it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from tallycam.attendance.clock import in_zone
from tallycam.attendance.lessons import Lesson
from tallycam.errors import TallycamError, blaming
from tallycam.media.frame import Source

_ONE_LESSON = timedelta(hours=4)
_PLAUSIBLE_YEARS = range(2001, 2200)  # A camera whose clock was never set starts in 1970, 1980 or 2000.


@dataclass(frozen=True)
class Recording:
    path: Path
    sha256: str
    taken_at: datetime | None


def recording_of(source: Source) -> Recording:
    with blaming(source.path, "read"), source.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    taken_at = source.taken_at
    return Recording(source.path, digest, taken_at if taken_at and taken_at.year in _PLAUSIBLE_YEARS else None)


def time_to_look_up(asked: date | None, recordings: Sequence[Recording], zone: ZoneInfo) -> date | None:
    """The time given, else the media's earliest. Given only a day, the media may still tell the hour."""
    if isinstance(asked, datetime):
        return asked
    dated = sorted((in_zone(one.taken_at, zone), one.path, one.taken_at) for one in recordings if one.taken_at)
    dated = [one for one in dated if asked in {None, one[0].date()}]
    if not dated:
        return asked
    (first, first_path, as_written), (last, last_path, _) = dated[0], dated[-1]
    if last - first > _ONE_LESSON:
        raise TallycamError(
            f"{first_path} is from {first:%Y-%m-%d %H:%M} and {last_path} from {last:%Y-%m-%d %H:%M}, so nobody was "
            "marked. Take one lesson's roll at a time or, if a camera's clock is wrong, give the time with --at."
        )
    return as_written


def start_times(when: date, recordings: Sequence[Recording], lesson: Lesson, notices: list[str]) -> list[datetime]:
    """Each recording's own time, if that fits the lesson; else the time that found the lesson."""
    given = in_zone(when, lesson.zone) if isinstance(when, datetime) else lesson.starts_at
    starts = []
    for one in recordings:
        own = one.taken_at and in_zone(one.taken_at, lesson.zone)
        if own and not lesson.is_near(own):
            notices.append(f"Warning: {one.path} says it was taken at {own:%Y-%m-%d %H:%M}, outside this lesson.")
        starts.append(own if own and lesson.is_near(own) else given)
    return starts
