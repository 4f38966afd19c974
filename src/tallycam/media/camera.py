"""Cameras that are plugged into this machine."""

from pathlib import Path

import cv2

from tallycam.errors import TallycamError
from tallycam.media.frame import Frame


def attached_cameras() -> list[str]:
    """Linux's video devices. Other systems list none, but open their cameras by number."""
    return sorted(map(str, Path("/dev").glob("video*")))


def snapshot(camera: str) -> Frame:
    """One picture from a camera, given by its number or its device file."""
    if not camera.isdecimal() and not Path(camera).exists():
        raise TallycamError(f"{camera}: there is no such camera")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(int(camera) if camera.isdecimal() else str(Path(camera).absolute()))
    try:
        got_one, pixels = capture.read()
    finally:
        capture.release()
    if not got_one:
        raise TallycamError(f"{camera}: gave no picture; is another program using it, and may you open it?")
    return Frame(pixels)
