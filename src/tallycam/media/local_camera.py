"""Cameras that are plugged into this machine."""

import time
from collections.abc import Generator, Sequence
from pathlib import Path

import cv2

from tallycam.errors import TallycamError
from tallycam.media.addresses import DRIVER_DEFAULT_SIZE, FULL_HD, HD, FrameSize
from tallycam.media.frame import Frame
from tallycam.messages import Hint, Message

_PI_TIMEOUT_S = 5.0


def list_local_cameras() -> list[str]:
    """Linux's video devices. Other systems list none, but open their cameras by number."""
    return sorted(map(str, Path("/dev").glob("video*")))


def read_camera_frames(camera: str, sizes: Sequence[FrameSize | None] = ()) -> Generator[Frame, None, None]:
    """Yield frames from a camera, given by its number or its device file, for as long as the caller takes them.

    Each of `sizes` is requested in turn until one gives a picture. The camera uses the nearest size that it has.
    """
    if not camera.isdecimal() and not Path(camera).exists():
        raise TallycamError(f"{camera}: there is no such camera")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    # Cameras that share a USB bus may have room for small pictures only.
    for size in sizes or (FULL_HD, DRIVER_DEFAULT_SIZE):
        capture = cv2.VideoCapture(int(camera) if camera.isdecimal() else str(Path(camera).absolute()))
        started_s, has_worked = time.monotonic(), False
        try:
            if size:
                # Uncompressed, USB 2 carries only a few large frames a second. A camera without MJPEG ignores this.
                capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
                capture.set(cv2.CAP_PROP_FRAME_WIDTH, size.width)
                capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size.height)
            while (pixels := capture.read()[1]) is not None:
                has_worked = True
                yield Frame(pixels, time.monotonic() - started_s)
        finally:
            capture.release()
        if has_worked:
            break
    raise TallycamError(
        f"Camera {camera} gives no picture. Is it plugged in, and is no other program using it?"
        + " If it shares its USB bus, give it a smaller size." * bool(size and not has_worked)
    )


def read_picamera_frames(number: str, sizes: Sequence[FrameSize | None] = ()) -> Generator[Frame, None, None]:
    """Pictures from a Raspberry Pi's own camera."""
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # The second is from a library that was built for an older NumPy.
        raise TallycamError(
            Message(
                f"The Raspberry Pi camera needs the system's picamera2 ({error}).",
                Hint(
                    cli="Run `sudo apt install python3-picamera2`, and make Tallycam's virtual environment "
                    "with --system-site-packages.",
                    web="Ask whoever runs the server to install it.",
                ),
            )
        ) from None
    try:
        with Picamera2(int(number)) as camera:
            # What libcamera calls RGB888 lies in memory as blue, green, red.
            size = next(filter(None, sizes), HD)
            camera.configure(camera.create_video_configuration(main={"size": tuple(size), "format": "RGB888"}))
            camera.start()
            started_s = time.monotonic()
            while True:
                yield Frame(camera.capture_array(wait=_PI_TIMEOUT_S), time.monotonic() - started_s)
    except (RuntimeError, IndexError, OSError) as error:
        raise TallycamError(
            Message(
                f"The Raspberry Pi camera gives no picture ({error}). Check its cable.",
                Hint(cli="`rpicam-hello --list-cameras` lists the cameras that are connected."),
            )
        ) from None
