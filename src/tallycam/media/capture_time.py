"""When a video starts, from what cameras write into its name and its metadata.

A time without a zone is on the camera's own clock, as a photo's is.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

_FILENAME_TIME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?: at |[-_T .])?(\d\d|(?<= )\d(?=[.:]))"
    r"(?:[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?:\.\d+)?|[-_.:h](\d\d)(?!\d))(Z(?![a-zA-Z]))?"
    r"(?:\s?([AP])M(?![a-zA-Z]))?"
)
_CHAT_NAME = re.compile(r"whatsapp|signal-|viber|telegram|(photo|video)_\d{4}-|screenshot", re.IGNORECASE)
_GOPRO_NAME = re.compile(r"(G[HXLP]\d\d|GOPR)\d{4}", re.IGNORECASE)
_GOPRO_WITH_ZONE = re.compile(r"H(2[2-9]|[3-9]\d)\.")  # the firmware of the HERO11 and later
_ZONE_STEP_S = 900  # Every zone is a whole number of quarter hours from UTC.
_CLOSING_S = 3.0  # A camera may take this long to start or to close a file.


@dataclass(frozen=True)
class FilenameTime:
    moment: datetime
    has_seconds: bool


def parse_filename_time(path: Path) -> FilenameTime | None:
    for match in _FILENAME_TIME.finditer(path.stem):
        year, month, day, hour = map(int, match.groups()[:4])
        hour = hour % 12 + 12 * (match[9] == "P") if match[9] else hour
        is_utc = match[8] or path.stem[: match.start()].upper().endswith("PXL_")  # as a Pixel names its files
        with suppress(ValueError):
            minute, second = int(match[5] or match[7]), int(match[6] or 0)
            moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC if is_utc else None)
            return FilenameTime(moment, bool(match[6]))
    return None


def is_named_by_chat_app(path: Path) -> bool:
    """Such a name holds the time of sending or saving, which may be long after the picture was taken."""
    return bool(_CHAT_NAME.match(path.stem))


def read_video_start(path: Path, tags: Mapping[str, str], duration_s: float | None) -> datetime | None:
    """Return when the video starts. `tags` are those of the container and its streams.

    A file name in local time only confirms the tags, since chat apps name a video after the time of its download.
    """
    name_time = parse_filename_time(path)
    if name_time and name_time.moment.tzinfo:
        return name_time.moment
    if start := _parse_iso_time(tags.get("com.apple.quicktime.creationdate")):  # This tag survives sharing and export.
        return start
    if (stamp := _parse_iso_time(tags.get("creation_time"))) is None:
        return None
    if _GOPRO_NAME.fullmatch(path.stem) or any("GoPro" in tags.get(key, "") for key in ("handler_name", "encoder")):
        return stamp if _GOPRO_WITH_ZONE.match(tags.get("firmware", "")) else stamp.replace(tzinfo=None)
    with suppress(OverflowError):
        earlier = stamp - timedelta(seconds=duration_s or 0)
        if (
            name_time
            and name_time.has_seconds
            and _is_same_moment(name_time.moment, stamp) != _is_same_moment(name_time.moment, earlier)
        ):
            return stamp if _is_same_moment(name_time.moment, stamp) else earlier
        if any(key.startswith("com.android.") for key in tags):  # Android writes the time when it closes the file.
            return earlier
    return stamp


def _parse_iso_time(text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(text or "")
    except ValueError:
        return None


def _is_same_moment(local: datetime, stamp: datetime) -> bool:
    """Whether the two are the same moment in some time zone."""
    difference_s = (local - stamp.replace(tzinfo=None)).total_seconds()
    return abs(difference_s) < 15 * 3600 and (difference_s + _CLOSING_S) % _ZONE_STEP_S <= 2 * _CLOSING_S
