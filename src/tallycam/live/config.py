"""The TOML file that lists the cameras and where their events go. It holds passwords, so only its owner may read it."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w
from filelock import FileLock

from tallycam import settings
from tallycam.edits import ExpectedFields, check_unchanged
from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.files import write_private
from tallycam.live.config_schema import Camera, WatchConfig, validate_section
from tallycam.media.addresses import FULL_HD, CameraAddress, FrameSize
from tallycam.messages import Hint, Message

if TYPE_CHECKING:
    from tallycam.store.site import SiteFolder

ConfigFile = str | os.PathLike[str] | None

MAX_BYTES = 2**20


def parse_camera(values: Mapping[str, Any]) -> Camera:
    """Build a camera from the values in a form or a file. An empty value counts as missing."""
    camera = validate_section(Camera, {key: value for key, value in values.items() if value not in (None, "", [], ())})
    return with_default_size(camera, FULL_HD)  # as `camera test` shows it


def with_default_size(camera: Camera, size: FrameSize) -> Camera:
    """Give a USB traffic camera that has no size the size of the picture on which its lines were drawn."""
    if camera.role == "traffic" and not camera.size and CameraAddress.parse(camera.source).kind == "usb":
        return camera.model_copy(update={"size": str(size)})
    return camera


def config_path(file: ConfigFile = None, site: "SiteFolder" = None) -> Path:
    """Return `file`, or else the site's cameras.toml."""
    if file is not None:
        return Path(file)
    folder = (
        Path(site) if isinstance(site, str | os.PathLike) else site.folder if site else settings.default_site_folder()
    )
    return folder / settings.CAMERAS_FILE


def read_config(file: ConfigFile = None, *, site: "SiteFolder" = None) -> WatchConfig:
    """A site without the file has no cameras; a `file` that was named must exist."""
    path = config_path(file, site)
    if file is None and not path.exists():
        return WatchConfig()
    config = _parse_config(_read(path), path)
    _make_private(path)
    return config


def list_cameras(file: ConfigFile = None, *, site: "SiteFolder" = None) -> list[Camera]:
    return list(read_config(file, site=site).cameras.values())


def find_camera(name: str, file: ConfigFile = None, *, site: "SiteFolder" = None) -> Camera:
    return _get_camera(read_config(file, site=site), name)


def add_camera(camera: Camera, file: ConfigFile = None, *, site: "SiteFolder" = None) -> None:
    """Append the camera to the file and keep the file's comments. A running `watch` starts it within seconds."""
    camera.address()
    path = config_path(file, site)
    with _editing(path) as (text, config):
        if camera.name in config.cameras:
            raise TallycamError(f"There is already a camera called {camera.name}.")
        table = {camera.name: camera.model_dump(mode="json", exclude_defaults=True, exclude={"name"})}
        values = tomllib.loads(text)
        values["cameras"] = values.get("cameras", {}) | table
        _write(path, f"{text.rstrip()}\n\n{tomli_w.dumps({'cameras': table})}".lstrip(), values)


def change_camera(
    name: str,
    changes: Mapping[str, Any],
    file: ConfigFile = None,
    *,
    expected: ExpectedFields = None,
    site: "SiteFolder" = None,
) -> list[str]:
    """An empty value puts a key back to its default. Returns the keys that now differ."""
    if fixed_keys := sorted({"name", "role"} & changes.keys()):
        raise TallycamError(
            f"A camera's {fixed_keys[0]} cannot be changed, since its records go by it. Add another camera."
        )
    path = config_path(file, site)
    with _editing(path) as (text, config):
        public_values = _get_camera(config, name).model_dump(exclude={"source", "username", "password"})
        check_unchanged(name, expected, public_values)
        old_source = _get_camera(config, name).source
        values = tomllib.loads(text)
        before = values["cameras"][name]
        # A stored login is never shown, so it must not be sent to another address either.
        has_new_source = changes.get("source", before["source"]) != before["source"]
        old_values = {
            key: value for key, value in before.items() if not (has_new_source and key in ("username", "password"))
        }
        new_values = {key: value for key, value in {**old_values, **changes}.items() if value not in (None, "")}
        camera = validate_section(Camera, new_values | {"name": name})
        if "size" in before or CameraAddress.parse(old_source).kind != "usb":
            camera = with_default_size(camera, FULL_HD)
        after = camera.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
        if camera.role == "door":
            after["allow"] = list(camera.allow)  # A door must have this key, even for nobody.
        values["cameras"][name], old_table = after, {"cameras": {name: before}}
        new_section = f"{tomli_w.dumps({'cameras': {name: after}})}\n"
        sections = (
            new_section + _trailing_comments(section) if _try_parse_toml(section) == old_table else section
            for section in _split_sections(text)
        )
        _write(path, "".join(sections), values)
    return [key for key in before | after if before.get(key) != after.get(key)]


def remove_camera(name: str, file: ConfigFile = None, *, site: "SiteFolder" = None) -> None:
    """Remove the camera from the file. Its counts and marks are kept."""
    path = config_path(file, site)
    with _editing(path) as (text, config):
        _get_camera(config, name)
        values = tomllib.loads(text)
        table = {"cameras": {name: values["cameras"].pop(name)}}
        _write(
            path,
            "".join(
                _trailing_comments(section) if _try_parse_toml(section) == table else section
                for section in _split_sections(text)
            ),
            values,
        )


def remove_from_doors(person: str, file: ConfigFile = None, *, site: "SiteFolder" = None) -> list[str]:
    """Remove an id from every door's list, so that its next holder is not admitted.

    Returns the names of those doors.
    """
    path = config_path(file, site)
    if not path.exists():
        return []
    with _editing(path) as (text, config):
        values, doors = tomllib.loads(text), [camera for camera in config.cameras.values() if person in camera.allow]
        for door in doors:
            values["cameras"][door.name]["allow"] = [code for code in door.allow if code != person]
        if doors:
            _write(path, re.sub(rf"""(["']){re.escape(person)}\1[ \t]*,?[ \t]*(#.*)?""", "", text), values)
    return [door.name for door in doors]


def restrict_to_later_config(path: Path, later_text: str) -> dict[str, list[str]]:
    """Leave on each door only the ids that a later version of the file also has. Returns the removed ids by door.

    Every section other than the cameras, such as where events go and whether they name people, is taken from the later
    version.
    """
    later, later_values = _parse_config(later_text, path), tomllib.loads(later_text)
    with _editing(path) as (text, config):
        before, removed_ids = tomllib.loads(text), {}
        values = later_values | {"cameras": tomllib.loads(text).get("cameras", {})}
        for name, door in config.cameras.items():
            allowed = set(later.cameras[name].allow if name in later.cameras else ())
            if codes := [code for code in door.allow if code not in allowed]:
                values["cameras"][name]["allow"] = [code for code in door.allow if code in allowed]
                removed_ids[name] = codes
        if values != {"cameras": {}} | before:
            _write(path, later_text, values)
    return removed_ids


def _split_sections(text: str) -> list[str]:
    return re.split(r"(?m)^(?=[ \t]*\[)", text)


def _trailing_comments(section: str) -> str:
    """Return the comments at the end of a section, which describe the next one."""
    lines = takewhile(lambda line: line.lstrip().startswith("#"), reversed(section.splitlines(keepends=True)))
    return "".join(reversed(list(lines)))


def _get_camera(config: WatchConfig, name: str) -> Camera:
    if name not in config.cameras:
        raise TallycamError(
            Message(
                f"There is no camera called {name!r}.",
                Hint(cli="`tallycam camera list` shows them.", web="Reload the page."),
            )
        )
    return config.cameras[name]


@contextmanager
def _editing(path: Path) -> Iterator[tuple[str, WatchConfig]]:
    with file_errors(path, "written"):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            text = _read(path) if path.exists() else ""
            yield text, _parse_config(text, path)
    _update_erasure_lists(path.parent)


def _update_erasure_lists(folder: Path) -> None:
    """Open the site, which updates the erasure lists beside its backups. If that fails, its next use updates them."""
    from tallycam.store.backups.erasure_lists import has_backups
    from tallycam.store.site import Site

    if has_backups(folder):
        with suppress(TallycamError):
            Site(folder)


def _try_parse_toml(text: str) -> dict[str, Any] | None:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text)
    return None


def _write(path: Path, edited: str, values: dict[str, Any]) -> None:
    """Write the `edited` text if it parses to exactly these `values`. Otherwise generate the file from the values."""
    parsed = _try_parse_toml(edited)
    text = edited if parsed is not None and {"cameras": {}} | parsed == values else tomli_w.dumps(values)
    _parse_config(text, path)
    _make_private(path)
    write_private(path, text.encode())


def _make_private(path: Path) -> None:
    with suppress(OSError):  # One that belongs to another user, or is mounted read-only, stays as it was set.
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)


def _read(path: Path) -> str:
    with file_errors(path, "read"):
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise FileError(path, "cannot be a cameras' file: it is not an ordinary file, or is over 1 MiB")
        try:
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise FileError(path, "is not UTF-8 text; save it as UTF-8") from None


def _parse_config(text: str, path: Path) -> WatchConfig:
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not valid TOML: {error}") from None
    cameras = values.get("cameras", {})
    if not isinstance(cameras, dict) or not all(isinstance(camera, dict) for camera in cameras.values()):
        raise FileError(
            path,
            Message(
                "holds a camera with no name",
                Hint(cli="Under cameras, put each under a heading with its name, such as [cameras.gate]"),
            ),
        )
    for camera in cameras.values():
        if isinstance(camera.get("certificate"), str):
            camera["certificate"] = str(path.parent / camera["certificate"])
    try:
        return validate_section(
            WatchConfig, values | {"cameras": {name: table | {"name": name} for name, table in cameras.items()}}
        )
    except TallycamError as error:
        raise FileError(path, error.message) from None
