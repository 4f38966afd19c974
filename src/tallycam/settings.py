"""Defaults that users can change, and everything that Tallycam reads from the environment."""

import getpass
import os
from pathlib import Path

import platformdirs

CAMERAS_FILE = "cameras.toml"  # in the site's folder
DEFAULT_DEVICE = "CPU"
# A lower rate names fewer strangers and misses more people. `benchmarks/faces.py` measures both.
STRANGER_RATE = 0.0025


def _read_folder(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser() if value else None


def default_site_folder() -> Path:
    return _read_folder("TALLYCAM_SITE") or platformdirs.user_data_path("tallycam") / "site"


def database_url() -> str:
    """Empty if it is not set."""
    return os.environ.get("TALLYCAM_DATABASE_URL", "").strip()


def assets_folder() -> Path | None:
    return _read_folder("TALLYCAM_ASSETS")


def cache_folder() -> Path:
    return _read_folder("TALLYCAM_CACHE") or platformdirs.user_cache_path("tallycam")


def hub_address() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def download_timeout_s() -> int:
    """How long a server may stay silent. A mirror that first fetches the file itself may need longer."""
    text = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    return int(text) if text.isdecimal() and int(text) else 20


def hub_cache_folder() -> Path:
    """The folder that Hugging Face's own tools use, so that a model that they have is not downloaded again."""
    home = _read_folder("HF_HOME") or (_read_folder("XDG_CACHE_HOME") or Path.home() / ".cache") / "huggingface"
    return _read_folder("HF_HUB_CACHE") or home / "hub"


def is_offline() -> bool:
    return os.environ.get("TALLYCAM_OFFLINE", "").lower() not in {"", "0", "false", "no", "off"}


def login_name() -> str:
    """Who is acting, for the logs, when nobody is named."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
