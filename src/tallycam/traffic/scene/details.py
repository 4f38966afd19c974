"""A survey's details: who it is for, local practice, and passenger-car units. None of them changes what is counted."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tallycam.errors import TallycamError

DEFAULT_PCU = {"car": 1.0, "van": 1.0, "bus": 2.0, "truck": 2.0, "motorcycle": 0.4, "vehicle": 1.0}
HEAVY_CLASSES = ("bus", "truck")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
TEXT_KEYS = ("project", "client", "place", "weather", "surveyor")
_MAX_TEXT, _MAX_NAMES, _MAX_PCU = 300, 200, 20
_KM_PER_MILE = 1.609344

Choice = TypeVar("Choice", bound=StrEnum)


class SpeedUnit(StrEnum):
    KMH = "km/h"
    MPH = "mph"

    @property
    def label(self) -> str:
        return self.value

    def from_kmh(self, speed_kmh: float) -> float:
        return speed_kmh / _KM_PER_MILE if self is SpeedUnit.MPH else speed_kmh


class DrivingSide(StrEnum):
    RIGHT = "right"
    LEFT = "left"


class Paper(StrEnum):
    A4 = "a4"
    LETTER = "letter"


class DayWindow(NamedTuple):
    """A part of every day, in minutes from midnight."""

    start_min: int
    end_min: int

    def __str__(self) -> str:
        return "-".join("{:02}:{:02}".format(*divmod(minutes, 60)) for minutes in self)


MORNING, EVENING = DayWindow(0, 720), DayWindow(720, 1440)


@dataclass(frozen=True)
class SurveyDetails:
    project: str = ""
    client: str = ""
    place: str = ""
    weather: str = ""
    surveyor: str = ""
    logo: str = field(default="", repr=False)  # a path in a scene file, and elsewhere a PNG in Base64
    units: SpeedUnit = SpeedUnit.KMH
    driving_side: DrivingSide = DrivingSide.RIGHT
    paper: Paper = Paper.A4
    morning: DayWindow = MORNING  # in which the peak hour is sought
    evening: DayWindow = EVENING
    weekend: tuple[str, ...] = WEEKDAYS[5:]
    heavy: tuple[str, ...] = HEAVY_CLASSES  # classes or groups, in lower case
    pcu: Mapping[str, float] = field(default_factory=dict)  # the user's factors, by class or group in lower case

    @property
    def logo_png(self) -> bytes:
        return base64.b64decode(self.logo)

    def override(self, values: Mapping[str, Any]) -> "SurveyDetails":
        """`values` are as `parse_details` takes them. Their factors are added to these."""
        fields = parse_details(values)
        fields["pcu"] = {**self.pcu, **fields.get("pcu", {})}
        return replace(self, **fields)

    def as_json(self) -> dict[str, Any]:
        """`logo` says only whether there is one."""
        lists = {"weekend": list(self.weekend), "heavy": list(self.heavy), "pcu": dict(self.pcu)}
        return {key: str(getattr(self, key)) for key in DETAIL_KEYS} | lists | {"logo": bool(self.logo)}


class DetailError(TallycamError):
    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key.replace('_', ' ').capitalize().replace('Pcu', 'PCU')}: {reason}.")
        self.key, self.reason = key, reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.key, self.reason)


def parse_details(values: Mapping[str, Any]) -> dict[str, Any]:
    """Check details as a file, a form or a program gives them, and return them as fields of `SurveyDetails`."""
    fields = {}
    for key, value in values.items():
        if key not in _PARSERS:
            raise DetailError(str(key)[:80], f"is not a detail of a survey; use {', '.join(_PARSERS)}")
        try:
            fields[key] = _PARSERS[key](value)
        except ValueError as error:
            raise DetailError(key, str(error)) from None
    return fields


def split_settings(texts: Iterable[str], example: str) -> dict[str, str]:
    """Read texts such as `truck=2.3`. The names are returned in lower case."""
    settings = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name.strip() and equals):
            raise TallycamError(f"{text[:60]!r} needs a name and a value, as in {example}.")
        settings[name.strip().lower()] = value.strip()
    return settings


def parse_detail_settings(texts: Iterable[str]) -> dict[str, Any]:
    """Read texts such as `weather=Dry` and `pcu.truck=2.3`, as the keys of a scene file would be."""
    details: dict[str, Any] = {}
    factors = {}
    for name, value in split_settings(texts, "weather=Dry").items():
        if name.startswith("pcu."):
            factors[name.removeprefix("pcu.")] = value
        else:
            details[name.replace("-", "_")] = value
    return {"pcu": factors} | details


def _parse_text(value: Any, max_length: int = _MAX_TEXT) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or len(text) > max_length:
        raise ValueError(f"must be some text, of up to {max_length} characters")
    return " ".join(text.split())


def _parse_logo(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("must be the name of a picture file")
    return value


def _parse_choice(choices: type[Choice], value: Any) -> Choice:
    text = str(value).strip().lower()
    for choice in choices:
        if text in (choice.value, choice.name.lower()):
            return choice
    raise ValueError(f"must be {' or '.join(choices)}")


def _parse_window(value: Any) -> DayWindow:
    match = re.fullmatch(r"(\d\d?):(00|15|30|45) ?[-\N{EN DASH}] ?(\d\d?):(00|15|30|45)", str(value).strip())
    window = match and DayWindow(60 * int(match[1]) + int(match[2]), 60 * int(match[3]) + int(match[4]))
    if not (window and window.start_min + 60 <= window.end_min <= 1440):
        raise ValueError("must be an hour or more of one day, in quarters of an hour, as in 07:00-10:00")
    return window


def _parse_names(value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or len(names) > _MAX_NAMES:
        raise ValueError("must be a list of names")
    return tuple(filter(None, (_parse_text(name).lower() for name in names)))


def _parse_weekend(value: Any) -> tuple[str, ...]:
    names = _parse_names(value)
    days = {name: day for day in WEEKDAYS for name in (day.lower(), day[:3].lower())}
    if not set(names) <= set(days):
        raise ValueError("must be days of the week, such as Friday and Saturday")
    return tuple(day for day in WEEKDAYS if day in map(days.get, names))


def _parse_pcu(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping) or len(value) > _MAX_NAMES:
        raise ValueError("must give a factor for each class, such as 2.3 for truck")
    factors = {}
    for name, factor in value.items():
        class_name = _parse_text(name).lower()
        if class_name in ("bicycle", "person"):
            raise ValueError(f"{class_name} has no factor, since pedestrians and cyclists are reported apart")
        if not re.fullmatch(r"\d*\.?\d+", str(factor).strip()) or not 0 < float(factor) <= _MAX_PCU:
            raise ValueError(f"the factor of {class_name} must be a number above 0 and up to {_MAX_PCU}, such as 2.3")
        factors[class_name] = float(factor)
    return factors


_PARSERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(TEXT_KEYS, _parse_text),
    "logo": _parse_logo,
    "units": partial(_parse_choice, SpeedUnit),
    "driving_side": partial(_parse_choice, DrivingSide),
    "paper": partial(_parse_choice, Paper),
    "morning": _parse_window,
    "evening": _parse_window,
    "weekend": _parse_weekend,
    "heavy": _parse_names,
    "pcu": _parse_pcu,
}
DETAIL_KEYS = tuple(_PARSERS)
