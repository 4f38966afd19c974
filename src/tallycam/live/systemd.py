"""Running as a service."""

import os
import socket
import sys
from contextlib import suppress
from importlib import resources
from pathlib import Path

from tallycam import settings
from tallycam.live.config import ConfigFile, config_path

_FOLDERS = ("TALLYCAM_ASSETS", "TALLYCAM_CACHE")


def render_unit(file: ConfigFile = None, *, site: Path | None = None) -> str:
    """Return a systemd unit that runs this installation's `watch`, as this user and on this site."""
    # The service has a working directory of its own.
    variables = {
        name: str(Path(folder).expanduser().absolute()) for name in _FOLDERS if (folder := os.environ.get(name))
    }
    variables |= {"TALLYCAM_OFFLINE": "1"} if settings.is_offline() else {}
    variables["TALLYCAM_SITE"] = str((site or settings.default_site_folder()).absolute())
    program, cameras = (
        _quote(str(Path(path).absolute())).replace("$", "$$") for path in (sys.executable, config_path(file, site))
    )
    return (
        resources.files(__package__)
        .joinpath("tallycam-watch.service")
        .read_text()
        .format(
            user=settings.login_name(),
            environment=" ".join(_quote(f"{name}={value}") for name, value in variables.items()),
            tallycam=f"{program} -m tallycam",
            cameras=cameras,
        )
    )


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%") + '"'


def notify(state: str) -> None:
    """Send a state to systemd, if it started this process."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), f"\0{address[1:]}" if address.startswith("@") else address)
