"""Parsing the times, days and time zones that users write."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from tallycam.errors import TallycamError

When = datetime | date | str  # A time without a zone is local to the place where the lesson is held.
Day = date | str
VALID_YEARS = range(1971, 2200)


def parse_when(text: When) -> datetime | date:
    """A time, "now", or a day alone."""
    when = datetime.now(UTC) if text == "now" else _parse_iso(text)
    if when.year not in VALID_YEARS:
        raise _invalid_time(text)
    return when


def parse_datetime(text: datetime | str, zone: tzinfo) -> datetime:
    """A time that is in `zone` unless it states its own offset. A day alone means its midnight."""
    when = _parse_iso(text)
    return when if isinstance(when, datetime) and when.tzinfo else to_zone(when, zone)


def _parse_iso(text: When) -> datetime | date:
    if isinstance(text, date):
        return text
    iso = text.strip()
    try:
        return date.fromisoformat(iso) if len(iso) <= len("2027-03-01") else datetime.fromisoformat(iso)
    except ValueError:
        raise _invalid_time(text) from None


def _invalid_time(text: When) -> TallycamError:
    return TallycamError(f"{str(text)!r} is not a time. Write it as 2027-03-01T09:00 or 2027-03-01T09:00+01:00.")


def parse_day(text: Day) -> date:
    try:
        return to_date(parse_when(text))
    except TallycamError:
        raise TallycamError(f"{str(text)!r} is not a day. Write it as 2027-03-01.") from None


def parse_optional_day(text: Day | None) -> date | None:
    return None if text is None else parse_day(text)


def parse_time_of_day(text: time | str) -> time:
    try:
        return text if isinstance(text, time) else datetime.strptime(text.strip(), "%H:%M").time()
    except ValueError:
        raise TallycamError(f"{text!r} is not a time of day. Write it as 09:00 or 14:30.") from None


def parse_zone(name: str) -> ZoneInfo:
    """An IANA time zone, written in any letter case."""
    if name.casefold() != "localtime":  # It would mean another zone on another machine.
        with suppress(LookupError, ValueError, OSError):
            return ZoneInfo(_zone_keys().get(name.casefold(), name))
    raise TallycamError(f"There is no time zone called {name!r}. Write one such as Europe/Warsaw.")


@cache
def _zone_keys() -> dict[str, str]:
    return {key.casefold(): key for key in available_timezones()}


def parse_zone_or_local(name: str | None) -> tzinfo:
    """Without a name, this machine's time zone. Its key is "local" if the machine does not name it."""
    if name is None or name == "local":
        import tzlocal

        return tzlocal.get_localzone()
    return parse_zone(name)


def local_zone_name() -> str:
    """The IANA name of this machine's time zone."""
    import tzlocal

    # A container often names no zone, and then runs on UTC.
    with warnings.catch_warnings(action="ignore"), suppress(LookupError, ValueError):
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC").key
    return "UTC"


def to_date(when: date) -> date:
    return when.date() if isinstance(when, datetime) else when


def to_zone(when: date, zone: tzinfo) -> datetime:
    """The same moment in `zone`. A time without a zone is taken to be in it, and a day alone means its midnight."""
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def end_of_day(day: date, zone: ZoneInfo) -> datetime:
    return to_zone(day + timedelta(days=1), zone)


@dataclass(frozen=True)
class Period:
    """A range of days. Both days are included, and None is an open end."""

    first_day: date | None = None
    last_day: date | None = None

    def __post_init__(self) -> None:
        if self.first_day and self.last_day and self.last_day < self.first_day:
            raise TallycamError(f"The last day, {self.last_day}, lies before the first, {self.first_day}.")

    @classmethod
    def parse(cls, first_day: Day | None, last_day: Day | None) -> "Period":
        return cls(parse_optional_day(first_day), parse_optional_day(last_day))

    def __contains__(self, day: date) -> bool:
        return (self.first_day or date.min) <= day <= (self.last_day or date.max)

    def __str__(self) -> str:
        since = f"from {self.first_day}" if self.first_day else ""
        return f"{since} until {self.last_day}".strip() if self.last_day else since


ALWAYS = Period()
