"""The cameras and where their events go: one TOML file, which holds passwords and so is its owner's alone."""

import hashlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

import tomli_w
from filelock import FileLock
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from tallycam import settings
from tallycam.errors import FileError, TallycamError, blaming
from tallycam.files import replacing
from tallycam.media.addresses import Address

if TYPE_CHECKING:
    from tallycam.store.site import SiteFolder

Role = Literal["room", "door", "traffic"]
File = str | os.PathLike[str] | None
Pin = Annotated[int, BeforeValidator(str), Field(ge=0, le=53)]  # BCM numbering. As text, `true` is no pin 1.
Words = Annotated[str, Field(min_length=1, max_length=2000)]
Secret = Annotated[str | None, Field(repr=False, max_length=2000)]

MAX_BYTES = 2**20
MAX_CAMERAS = 200
ROLE_KEYS: dict[Role, tuple[str, ...]] = {
    "room": ("room", "campus"),
    "door": (
        *("allow", "room", "campus", "relay_pin", "relay_active_low", "unlock_s"),
        *("sensor_pin", "max_failures", "lockout_s"),
    ),
    "traffic": ("lines", "scene", "detector"),
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Camera(_Table):
    """Make one with `parse_camera`. Show `shown_source`; never `source` or `password`."""

    name: str
    role: Role
    source: Words = Field(repr=False)
    username: Secret = None
    password: Secret = None
    rotate: int = 0  # degrees clockwise, to bring the picture upright

    room: Words | None = None  # whose lessons it marks
    campus: Words | None = None

    allow: tuple[Words, ...] = ()  # the ids of the only people whom a door admits
    relay_pin: Pin | None = None
    relay_active_low: bool = False
    unlock_s: float = Field(default=3.0, ge=0.05, le=30)
    sensor_pin: Pin | None = None  # an infrared sensor; without one, motion in the picture wakes the door
    max_failures: int = Field(default=5, ge=1, le=20)
    lockout_s: float = Field(default=300.0, ge=1, le=86_400)

    lines: tuple[Words, ...] = ()  # each as for `count --line`
    scene: Words | None = None  # a scene file, from the folder of the cameras' file
    detector: Words | None = None

    @property
    def address(self) -> Address:
        return Address.parse(self.source, self.username, self.password)

    @property
    def shown_source(self) -> str:
        """The address without its login or query, for pages and logs."""
        return self.address.shown

    @property
    def slug(self) -> str:
        """The name as it is safe in a topic or a file's name."""
        plain = re.sub(r"[^a-z0-9_-]+", "-", self.name.lower()).strip("-")
        return plain if plain == self.name else f"{plain}-{hashlib.sha256(self.name.encode()).hexdigest()[:6]}"

    @model_validator(mode="after")
    def _check(self) -> Self:
        from tallycam.traffic.scene import Line

        if not (0 < len(self.name) <= 60 and self.name.isprintable() and self.name == self.name.strip()):
            raise ValueError("a name has 1 to 60 characters, and no space at either end")
        if self.rotate not in (0, 90, 180, 270):
            raise ValueError("rotate must be 0, 90, 180 or 270")
        foreign = {key for keys in ROLE_KEYS.values() for key in keys}.difference(ROLE_KEYS[self.role])
        if misplaced := sorted(foreign & self.model_dump(exclude_defaults=True).keys()):
            raise ValueError(f"{misplaced[0]} means nothing to a {self.role} camera")
        if self.role == "room" and not self.room:
            raise ValueError("a room camera needs a room")
        if self.role == "door" and "allow" not in self.model_fields_set:
            raise ValueError("a door needs allow, the ids of those whom it admits")
        if self.role == "traffic" and not (self.lines or self.scene):
            raise ValueError("a traffic camera needs lines or a scene")
        if self.relay_pin is not None and self.relay_pin == self.sensor_pin:
            raise ValueError("relay_pin and sensor_pin must differ")
        try:
            Address.parse(self.source)
            list(map(Line.parse, self.lines))
        except TallycamError as error:
            raise ValueError(str(error)) from None
        return self


class Webhook(_Table):
    url: Words = Field(repr=False)
    secret: str = Field(repr=False, min_length=16)

    @model_validator(mode="after")
    def _check(self) -> Self:
        with suppress(ValueError):
            parts = urlsplit(self.url)
            if re.fullmatch(r"https?://[!-~]+", self.url) and parts.hostname and parts.port != 0 and not parts.username:
                return self
        raise ValueError("url must be an http:// or https:// address in plain ASCII, with no login in it")


class Mqtt(_Table):
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int | None = Field(default=None, ge=1, le=65_535)  # 1883, or 8883 with TLS
    username: Secret = None
    password: Secret = None
    tls: bool = False
    ca_file: Words | None = None
    topic: str = Field(default="tallycam", pattern=r"^[\w-]+(/[\w-]+)*$")
    home_assistant: bool = True


class Events(_Table):
    names: bool = False  # whether events may say who


class Health(_Table):
    host: Words = "127.0.0.1"
    port: int = Field(default=9310, ge=0, le=65_535)  # 0 for any that is free


class Config(_Table):
    cameras: dict[str, Camera] = Field(default_factory=dict, max_length=MAX_CAMERAS)
    webhook: Webhook | None = None
    mqtt: Mqtt | None = None
    events: Events = Events()
    health: Health = Health()

    @model_validator(mode="after")
    def _check(self) -> Self:
        pins = [pin for one in self.cameras.values() for pin in (one.relay_pin, one.sensor_pin) if pin is not None]
        if twice := [pin for pin in pins if pins.count(pin) > 1]:
            raise ValueError(f"two cameras use pin {twice[0]}")
        return self


Model = TypeVar("Model", bound=_Table)


def parse_camera(values: Mapping[str, Any]) -> Camera:
    """From the keys of `Camera`, as a form or a file gives them. An empty value counts as not given."""
    return _validated(Camera, {key: value for key, value in values.items() if value not in (None, "", [], ())})


def config_path(file: File = None, site: "SiteFolder" = None) -> Path:
    """`file`, or else the site's cameras.toml."""
    if file is not None:
        return Path(file)
    folder = Path(site) if isinstance(site, str | os.PathLike) else site.folder if site else settings.site_folder()
    return folder / "cameras.toml"


def read_config(file: File = None, *, site: "SiteFolder" = None) -> Config:
    """A site without the file has no cameras; a `file` that was named must exist."""
    path = config_path(file, site)
    if file is None and not path.exists():
        return Config()
    config = _parsed(_read(path), path)
    _make_private(path)
    return config


def list_cameras(file: File = None, *, site: "SiteFolder" = None) -> list[Camera]:
    return list(read_config(file, site=site).cameras.values())


def find_camera(name: str, file: File = None, *, site: "SiteFolder" = None) -> Camera:
    return _named(read_config(file, site=site), name)


def add_camera(camera: Camera, file: File = None, *, site: "SiteFolder" = None) -> None:
    """Append it to the file, whose comments stay. A running `watch` takes it up within seconds."""
    path = config_path(file, site)
    with _editing(path) as (text, config):
        if camera.name in config.cameras:
            raise TallycamError(f"There is already a camera called {camera.name}.")
        table = {camera.name: camera.model_dump(mode="json", exclude_defaults=True, exclude={"name"})}
        values = tomllib.loads(text)
        values["cameras"] = values.get("cameras", {}) | table
        _write(path, f"{text.rstrip()}\n\n{tomli_w.dumps({'cameras': table})}".lstrip(), values)


def remove_camera(name: str, file: File = None, *, site: "SiteFolder" = None) -> None:
    """What it has counted and marked stays."""
    path = config_path(file, site)
    with _editing(path) as (text, config):
        _named(config, name)
        values = tomllib.loads(text)
        table = {"cameras": {name: values["cameras"].pop(name)}}
        sections = re.split(r"(?m)^(?=[ \t]*\[)", text)
        _write(path, "".join(_last_comments(one) if _loaded(one) == table else one for one in sections), values)


def disallow(person: str, file: File = None, *, site: "SiteFolder" = None) -> list[str]:
    """Take an id off every door's list, so that nobody who is given it later inherits that. Returns those doors."""
    path = config_path(file, site)
    if not path.exists():
        return []
    with _editing(path) as (text, config):
        values, doors = tomllib.loads(text), [one for one in config.cameras.values() if person in one.allow]
        for door in doors:
            values["cameras"][door.name]["allow"] = [code for code in door.allow if code != person]
        if doors:
            _write(path, re.sub(rf"""(["']){re.escape(person)}\1[ \t]*,?[ \t]*(#.*)?""", "", text), values)
    return [door.name for door in doors]


def _last_comments(section: str) -> str:
    """These are about the next section."""
    lines = takewhile(lambda line: line.lstrip().startswith("#"), reversed(section.splitlines(keepends=True)))
    return "".join(reversed(list(lines)))


def _named(config: Config, name: str) -> Camera:
    if name not in config.cameras:
        raise TallycamError(f"There is no camera called {name!r}. `tallycam camera list` shows them.")
    return config.cameras[name]


@contextmanager
def _editing(path: Path) -> Iterator[tuple[str, Config]]:
    with blaming(path, "written"):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            text = _read(path) if path.exists() else ""
            yield text, _parsed(text, path)


def _loaded(text: str) -> dict[str, Any] | None:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text)
    return None


def _write(path: Path, edited: str, values: dict[str, Any]) -> None:
    """The `edited` text if it means just these `values`; a file laid out in some rarer way is written afresh."""
    meant = _loaded(edited)
    text = edited if meant is not None and {"cameras": {}} | meant == values else tomli_w.dumps(values)
    _parsed(text, path)
    _make_private(path)
    with replacing(path) as draft:
        draft.touch(0o600)
        draft.write_text(text, "utf-8")


def _make_private(path: Path) -> None:
    with suppress(OSError):  # One that belongs to another user, or is mounted read-only, stays as it was set.
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)


def _read(path: Path) -> str:
    with blaming(path, "read"):
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise FileError(path, "is no file of up to 1 MiB, so it is no list of cameras")
        try:
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise FileError(path, "is not UTF-8 text; save it as UTF-8") from None


def _parsed(text: str, path: Path) -> Config:
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not valid TOML: {error}") from None
    cameras = values.get("cameras", {})
    if not isinstance(cameras, dict) or not all(isinstance(one, dict) for one in cameras.values()):
        raise FileError(path, "cameras: put each under a heading with its name, such as [cameras.gate]")
    try:
        return _validated(Config, values | {"cameras": {name: one | {"name": name} for name, one in cameras.items()}})
    except TallycamError as error:
        raise FileError(path, str(error)) from None


def _validated(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Each complaint names its key and never its value, which may be a password."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
    place, reason = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        keys = [key for table in _Table.__subclasses__() for key in table.model_fields if key != fault["loc"][-1]]
        near = get_close_matches(str(fault["loc"][-1]).lower(), keys, 1)
        reason = "unknown key" + (f"; is it {near[0]}?" if near else "")
    reason = {"missing": "is missing", "tuple_type": "must be a list, in square brackets"}.get(fault["type"], reason)
    raise TallycamError(f"{place}: {reason}" if place else reason)
