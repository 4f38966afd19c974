"""Cameras that are plugged into this machine."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2

from tallycam.errors import TallycamError
from tallycam.media.frame import Frame


def attached_cameras() -> list[str]:
    """Linux's video devices. Other systems list none, but open their cameras by number."""
    return sorted(map(str, Path("/dev").glob("video*")))


def camera_frames(camera: str) -> Iterator[Frame]:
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
