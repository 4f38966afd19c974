"""Cameras that are plugged into this machine."""

import time
from collections.abc import Generator
from pathlib import Path

import cv2

from tallycam.errors import TallycamError
from tallycam.media.frame import Frame

_PI_SIZE = (1280, 720)
_PI_TIMEOUT_S = 5.0


def attached_cameras() -> list[str]:
    """Linux's video devices. Other systems list none, but open their cameras by number."""
    return sorted(map(str, Path("/dev").glob("video*")))


def camera_frames(camera: str) -> Generator[Frame, None, None]:
    """Pictures from a camera, given by its number or its device file, for as long as they are taken."""
    if not camera.isdecimal() and not Path(camera).exists():
        raise TallycamError(f"{camera}: there is no such camera")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(int(camera) if camera.isdecimal() else str(Path(camera).absolute()))
    started_s = time.monotonic()
    try:
        while (pixels := capture.read()[1]) is not None:
            yield Frame(pixels, time.monotonic() - started_s)
    finally:
        capture.release()
    raise TallycamError(f"Camera {camera} gives no picture. Is it plugged in, and is no other program using it?")


def picamera_frames(number: str) -> Generator[Frame, None, None]:
    """Pictures from a Raspberry Pi's own camera."""
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # The second is from a library that was built for an older NumPy.
        raise TallycamError(
            f"The Raspberry Pi camera needs the system's picamera2 ({error}). Run `sudo apt install "
            "python3-picamera2`, and make Tallycam's virtual environment with --system-site-packages."
        ) from None
    try:
        with Picamera2(int(number)) as camera:
            # What libcamera calls RGB888 lies in memory as blue, green, red.
            camera.configure(camera.create_video_configuration(main={"size": _PI_SIZE, "format": "RGB888"}))
            camera.start()
            started_s = time.monotonic()
            while True:
                yield Frame(camera.capture_array(wait=_PI_TIMEOUT_S), time.monotonic() - started_s)
    except (RuntimeError, IndexError, OSError) as error:
        raise TallycamError(
            f"The Raspberry Pi camera gives no picture ({error}). Check its cable with `rpicam-hello --list-cameras`."
        ) from None
