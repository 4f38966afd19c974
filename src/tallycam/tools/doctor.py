"""`doctor`: checking the processor, the clock, the models, the site and a camera."""

import os
import platform
import struct
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from tallycam import settings
from tallycam.errors import TallycamError
from tallycam.faces.align import CROP_PX
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.media.frame import Frame
from tallycam.media.local_camera import list_local_cameras, read_camera_frames, read_picamera_frames
from tallycam.media.wall_clock import check_clock, monotonic_to_datetime
from tallycam.messages import Hint, Message
from tallycam.nets import assets
from tallycam.nets.runtime import describe_devices
from tallycam.objects.methods import DEFAULT_MODELS, DETECTORS
from tallycam.store.site import Site

CheckState = Literal["ok", "note", "fault"]
CheckOutcome = tuple[CheckState, str]

_BATTERY_CLOCK = Path("/dev/rtc0")


@dataclass(frozen=True)
class DoctorCheck:
    check: str
    state: CheckState
    detail: str


def run_checks(device: str, camera: str | None, *, site: Path | None = None) -> list[DoctorCheck]:
    picture, crop = Frame(np.zeros((256, 416, 3), np.uint8)), np.zeros((1, CROP_PX, CROP_PX, 3), np.uint8)
    checks: dict[str, Callable[[], CheckOutcome]] = {
        "processor": _check_processor,
        "system": _check_system,
        "clock": _check_system_clock,
        "assets": _check_assets,
    }
    for name in FACE_DETECTORS.preference:
        checks[name] = partial(
            _check_model, name, lambda name: partial(FACE_DETECTORS.make(name, device).detect, picture)
        )
    for name in RECOGNISERS.preference:
        checks[name] = partial(_check_model, name, lambda name: partial(RECOGNISERS.make(name, device).templates, crop))
    for name in DEFAULT_MODELS:
        checks[name] = partial(_check_model, name, lambda name: partial(DETECTORS.make(name, device).detect, picture))
    checks |= {
        "site": partial(_check_site, site or settings.default_site_folder()),
        "camera": partial(_check_camera, camera),
    }
    return [DoctorCheck(name, *_run_check(check)) for name, check in checks.items()]


def _run_check(check: Callable[[], CheckOutcome]) -> CheckOutcome:
    try:
        return check()
    except TallycamError as error:
        return "fault", error.message


def _check_processor() -> CheckOutcome:
    devices = "; ".join(f"{device}: {description}" for device, description in describe_devices().items())
    return "ok", f"{platform.machine()}, {os.cpu_count()} cores; {devices}"


def _check_system() -> CheckOutcome:
    # Raspberry Pi OS runs 32-bit programs on a 64-bit kernel, so the kernel's own name for the machine misleads.
    if (bits := 8 * struct.calcsize("P")) < 64:
        return "fault", f"this is a {bits}-bit system, on which the models cannot run; install a 64-bit one"
    return "ok", f"{bits}-bit {platform.system()}, Python {platform.python_version()}"


def _check_system_clock() -> CheckOutcome:
    check_clock()
    now = f"{monotonic_to_datetime(time.monotonic()).astimezone():%Y-%m-%d %H:%M %Z}"
    if _is_synchronised() is False:
        # A board with no clock of its own starts from the time at which it was last switched off.
        state: CheckState = "note" if _BATTERY_CLOCK.exists() else "fault"
        return state, Message(
            f"it says {now}, but no time server has set it", Hint(cli="Run `sudo timedatectl set-ntp true`")
        )
    return "ok", now


def _is_synchronised() -> bool | None:
    """None where there is no systemd to ask."""
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
        output = subprocess.run(command, capture_output=True, text=True, timeout=3).stdout
        return {"yes": True, "no": False}.get(output.strip())
    return None


def _check_assets() -> CheckOutcome:
    folder, cache = settings.assets_folder(), settings.cache_folder()
    if folder and not folder.is_dir():
        return "fault", f"TALLYCAM_ASSETS names {folder}, which is not a folder"
    places = f"{folder}, then {cache}" if folder else cache
    return "ok", f"looked for in {places}; downloads are {'off' if settings.is_offline() else 'allowed'}"


def _check_model(name: str, load: Callable[[str], Callable[[], object]]) -> CheckOutcome:
    if not all(map(assets.locate, assets.find_assets(name))):
        return "note", Message("not here yet", Hint(cli=f"`tallycam models pull {name}` downloads it"))
    run = load(name)
    run()
    start_s = time.perf_counter()
    run()
    return "ok", f"runs in {(time.perf_counter() - start_s) * 1000:.0f} ms"


def _check_site(folder: Path) -> CheckOutcome:
    if not folder.exists():
        return "note", f"{folder} will be made on first use"
    if damage := Site(folder).database.find_damage():
        return "fault", f"{folder}: the database is damaged ({damage})"
    return ("ok", str(folder)) if os.access(folder, os.W_OK) else ("note", f"{folder} is read-only")


def _check_camera(camera: str | None) -> CheckOutcome:
    camera = camera or next(iter(list_local_cameras()), None)
    if camera is None:
        return "note", Message("none found; photos and video files need none.", Hint(cli="Name one with --camera"))
    with closing(read_picamera_frames("0") if camera == "picamera" else read_camera_frames(camera)) as frames:
        frame = next(frames)
    size = f"{camera}: {frame.bounds.width} x {frame.bounds.height}"
    return ("note", f"{size}, but the picture is black") if frame.grey.max() < 16 else ("ok", size)
