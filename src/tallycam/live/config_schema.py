"""The schema of the cameras' file."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from tallycam.errors import TallycamError
from tallycam.media.addresses import DRIVER_DEFAULT_SIZE, FULL_HD, HD, ULTRA_HD, CameraAddress, FrameSize
from tallycam.messages import Message, Term

CameraRole = Literal["room", "door", "traffic"]
# Pins use BCM numbering. Converting to text first stops `true` from being read as pin 1.
Pin = Annotated[int, BeforeValidator(str), Field(ge=0, le=53)]
NonEmptyText = Annotated[str, Field(min_length=1, max_length=2000)]
SecretText = Annotated[str | None, Field(repr=False, max_length=2000)]

MAX_CAMERAS = 200
MAX_ALLOWED = 20_000
# What the web app's form calls each key, where that is not simply the key's name.
_FORM_LABELS = {
    "role": "Job",
    "source": "Address",
    "rotate": "Turn the picture",
    "allow": "Who may enter",
    "relay_pin": "Relay's GPIO pin",
    "relay_active_low": "The relay switches on a low level",
    "sensor_pin": "Infrared sensor's pin",
    "unlock_s": "Seconds unlocked",
}
ROLE_KEYS: dict[CameraRole, tuple[str, ...]] = {
    "room": ("room", "campus"),
    "door": (
        *("allow", "room", "campus", "relay_pin", "relay_active_low", "unlock_s"),
        *("sensor_pin", "max_failures", "lockout_s"),
    ),
    "traffic": ("lines", "scene", "detector"),
}

# What a USB camera is asked for. A room's faces are small, a door's are large and must be answered quickly, and lines
# are in pixels, so a traffic camera keeps the size at which they were drawn: `parse_camera` writes that down.
_USB_SIZES: dict[CameraRole, tuple[FrameSize | None, ...]] = {
    "room": (ULTRA_HD, FULL_HD, DRIVER_DEFAULT_SIZE),
    "door": (HD, DRIVER_DEFAULT_SIZE),
    "traffic": (DRIVER_DEFAULT_SIZE,),
}


class _ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Camera(_ConfigSection):
    """A camera's settings, built by `parse_camera`. Display `shown_source`, never `source` or `password`."""

    name: str
    role: CameraRole
    source: NonEmptyText = Field(repr=False)
    username: SecretText = None
    password: SecretText = None
    certificate: NonEmptyText | None = None  # a PEM file: the camera's own, or its authority's
    rotate: int = 0  # degrees clockwise, to bring the picture upright
    size: NonEmptyText | None = None  # WIDTHxHEIGHT, for a USB or Pi camera

    room: NonEmptyText | None = None  # the room whose lessons it marks
    campus: NonEmptyText | None = None

    allow: tuple[NonEmptyText, ...] = Field(default=(), max_length=MAX_ALLOWED)  # the only ids that a door admits
    relay_pin: Pin | None = None
    relay_active_low: bool = False
    unlock_s: float = Field(default=3.0, ge=0.05, le=30)
    sensor_pin: Pin | None = None  # an infrared sensor; without one, motion in the picture wakes the door
    max_failures: int = Field(default=5, ge=1, le=20)
    lockout_s: float = Field(default=300.0, ge=1, le=86_400)

    lines: tuple[NonEmptyText, ...] = ()  # each as for `count --line`
    scene: NonEmptyText | None = None  # a scene file, from the folder of the cameras' file
    detector: NonEmptyText | None = None

    def address(self) -> CameraAddress:
        """Return the address to connect to. Raises if the certificate cannot be used."""
        address = CameraAddress.parse(
            self.source, self.username, self.password, Path(self.certificate) if self.certificate else None
        )
        if self.size:
            return replace(address, sizes=(FrameSize.parse(self.size),))
        return replace(address, sizes=_USB_SIZES[self.role]) if address.kind == "usb" else address

    @property
    def shown_source(self) -> str:
        """The address without its login or query, for pages and logs."""
        return CameraAddress.parse(self.source).redacted

    @property
    def slug(self) -> str:
        """The name in a form that is safe in an MQTT topic or a file name."""
        plain = re.sub(r"[^a-z0-9_-]+", "-", self.name.lower()).strip("-")
        return plain if plain == self.name else f"{plain}-{hashlib.sha256(self.name.encode()).hexdigest()[:6]}"

    @model_validator(mode="after")
    def _check(self) -> Self:
        from tallycam.traffic.scene.scene import Line

        if not (0 < len(self.name) <= 60 and self.name.isprintable() and self.name == self.name.strip()):
            raise ValueError("a name has 1 to 60 characters, and no space at either end")
        if self.rotate not in (0, 90, 180, 270):
            raise ValueError(Message(_term("rotate"), " must be 0, 90, 180 or 270"))
        other_roles_keys = {key for keys in ROLE_KEYS.values() for key in keys}.difference(ROLE_KEYS[self.role])
        if misplaced := sorted(other_roles_keys & self.model_dump(exclude_defaults=True).keys()):
            raise ValueError(Message(_term(misplaced[0]), f" does not apply to a {self.role} camera"))
        if self.role == "room" and not self.room:
            raise ValueError("a room camera needs a room")
        if self.role == "door" and "allow" not in self.model_fields_set:
            raise ValueError(Message("a door needs ", _term("allow"), ", the ids of those whom it admits"))
        if self.role == "traffic" and not (self.lines or self.scene):
            raise ValueError("a traffic camera needs lines or a scene")
        if self.relay_pin is not None and self.relay_pin == self.sensor_pin:
            raise ValueError(Message(_term("relay_pin"), " and ", _term("sensor_pin"), " must differ"))
        try:
            kind = CameraAddress.parse(self.source).kind
            if self.size and FrameSize.parse(self.size) and kind not in ("usb", "picamera"):
                raise ValueError("size is for a USB or Pi camera; set a network camera's on its own page")
            list(map(Line.parse, self.lines))
        except TallycamError as error:
            raise ValueError(error.message) from None
        return self


class WebhookConfig(_ConfigSection):
    url: NonEmptyText = Field(repr=False)
    secret: str = Field(repr=False, min_length=16)

    @model_validator(mode="after")
    def _check(self) -> Self:
        with suppress(ValueError):
            parts = urlsplit(self.url)
            if re.fullmatch(r"https?://[!-~]+", self.url) and parts.hostname and parts.port != 0 and not parts.username:
                return self
        raise ValueError("url must be an http:// or https:// address in plain ASCII, with no login in it")


class MqttConfig(_ConfigSection):
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int | None = Field(default=None, ge=1, le=65_535)  # 1883, or 8883 with TLS
    username: SecretText = None
    password: SecretText = None
    tls: bool = False
    ca_file: NonEmptyText | None = None
    topic: str = Field(default="tallycam", pattern=r"^[\w-]+(/[\w-]+)*$")
    home_assistant: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.password and not self.username:
            raise ValueError("a password needs a username")
        try:
            self.host.encode("idna")  # This error would otherwise end the MQTT client's thread.
        except UnicodeError:
            raise ValueError("host is not a valid host name or address") from None
        return self


class EventsConfig(_ConfigSection):
    names: bool = False  # whether events may name people


class HealthConfig(_ConfigSection):
    host: NonEmptyText = "127.0.0.1"
    port: int = Field(default=9310, ge=0, le=65_535)  # 0 picks any free port


class WatchConfig(_ConfigSection):
    cameras: dict[str, Camera] = Field(default_factory=dict, max_length=MAX_CAMERAS)
    webhook: WebhookConfig | None = None
    mqtt: MqttConfig | None = None
    events: EventsConfig = EventsConfig()
    health: HealthConfig = HealthConfig()

    @model_validator(mode="after")
    def _check(self) -> Self:
        pins = [
            pin for camera in self.cameras.values() for pin in (camera.relay_pin, camera.sensor_pin) if pin is not None
        ]
        if repeated_pins := [pin for pin in pins if pins.count(pin) > 1]:
            raise ValueError(f"two cameras use pin {repeated_pins[0]}")
        return self


SectionT = TypeVar("SectionT", bound=_ConfigSection)


def validate_section(model: type[SectionT], values: Mapping[str, Any]) -> SectionT:
    """Validate a section. An error names the key but never its value, which may be a password."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first_problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    cause = first_problem.get("ctx", {}).get("error")
    reason = cause.args[0] if isinstance(cause, ValueError) else first_problem["msg"]
    if first_problem["type"] == "extra_forbidden":
        keys = [
            key
            for table in _ConfigSection.__subclasses__()
            for key in table.model_fields
            if key != first_problem["loc"][-1]
        ]
        similar_keys = get_close_matches(str(first_problem["loc"][-1]).lower(), keys, 1)
        reason = Message("unknown key; is it ", _term(similar_keys[0]), "?") if similar_keys else "unknown key"
    reason = {"missing": "is missing", "tuple_type": "must be a list, in square brackets"}.get(
        first_problem["type"], reason
    )
    if not first_problem["loc"]:
        raise TallycamError(reason)
    names = [str(name) for name in first_problem["loc"] if isinstance(name, str)]
    place = Term(".".join(map(str, first_problem["loc"])), " of ".join(_term(name).web for name in reversed(names)))
    raise TallycamError(Message(place, ": ", reason))


def _term(key: str) -> Term:
    return Term(key, f"“{_FORM_LABELS.get(key, key.replace('_', ' ').capitalize())}”")
