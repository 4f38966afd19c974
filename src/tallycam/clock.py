"""Times, days and time zones as users write them."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from sqlalchemy import ColumnElement, and_, true

from tallycam.errors import TallycamError
from tallycam.store.rows import now

When = datetime | date | str  # Without a zone, a time is on the clock of the place where the lesson is held.
Day = date | str
VALID_YEARS = range(1971, 2200)


def parse_when(text: When) -> datetime | date:
    """A time, or a day alone."""
    if text == "now":
        return now()
    try:
        when = text if isinstance(text, date) else _from_iso(text.strip())
    except ValueError:
        when = date.min
    if when.year not in VALID_YEARS:
        raise TallycamError(f"{str(text)!r} is not a time. Write it as 2027-03-01T09:00 or 2027-03-01T09:00+01:00.")
    return when


def _from_iso(text: str) -> date:
    return date.fromisoformat(text) if len(text) <= len("2027-03-01") else datetime.fromisoformat(text)


def parse_day(text: Day) -> date:
    try:
        return to_date(parse_when(text))
    except TallycamError:
        raise TallycamError(f"{str(text)!r} is not a day. Write it as 2027-03-01.") from None


def parse_optional_day(text: Day | None) -> date | None:
    return None if text is None else parse_day(text)


def to_date(when: date) -> date:
    return when.date() if isinstance(when, datetime) else when


def parse_zone(name: str) -> ZoneInfo:
    known = {zone.casefold(): zone for zone in available_timezones() - {"localtime"}}
    if name.casefold() not in known:
        raise TallycamError(f"There is no time zone called {name!r}. Write one such as Europe/Warsaw.")
    return ZoneInfo(known[name.casefold()])


def to_zone(when: date, zone: ZoneInfo) -> datetime:
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def end_of_day(day: date, zone: ZoneInfo) -> datetime:
    return to_zone(day + timedelta(days=1), zone)


@dataclass(frozen=True)
class Period:
    """Both days are included, and None is an open end."""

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

    def holds(self, day: ColumnElement[date]) -> ColumnElement[bool]:
        return and_(
            day >= self.first_day if self.first_day else true(), day <= self.last_day if self.last_day else true()
        )


ALWAYS = Period()
