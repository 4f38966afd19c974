"""Testing a camera."""

import queue
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.live.config import ConfigFile, read_config
from tallycam.live.config_schema import Camera
from tallycam.live.status import fetch_preview
from tallycam.media.addresses import CameraAddress
from tallycam.media.frame import Frame, rescale
from tallycam.media.streams import receive_packets, rotate_frame
from tallycam.output import pictures
from tallycam.store.site import SiteFolder
from tallycam.store.templates import decode_jpeg, encode_jpeg

_JPEG_QUALITY = 85
_ANY_WIDTH_PX = 100_000


@dataclass(frozen=True)
class CameraSnapshot:
    width: int
    height: int
    jpeg: bytes  # one upright frame at full size, on which lines can be drawn


def probe_camera(camera: Camera | str, timeout_s: float = 10.0) -> CameraSnapshot:
    """One frame from a camera or a bare address, or within `timeout_s` a `TallycamError` that holds no password.

    A USB or Pi camera serves one program at a time: while it is watched, ask `status.preview_jpeg` instead.
    """
    address, rotate = (CameraAddress.parse(camera), 0) if isinstance(camera, str) else (camera.address(), camera.rotate)
    answers: queue.SimpleQueue[CameraSnapshot | Exception] = queue.SimpleQueue()
    deadline_s = time.monotonic() + timeout_s

    def look() -> None:
        try:
            with closing(receive_packets(address, timeout_s)) as arriving:
                timely = takewhile(lambda parcel: parcel.arrived_s < deadline_s + 1, arriving)
                from_key = dropwhile(lambda parcel: not parcel.is_key, timely)
                frame = rotate_frame(next(frame for parcel in from_key for frame in parcel.decode(0)), rotate)
                found = CameraSnapshot(
                    frame.bounds.width, frame.bounds.height, encode_preview(frame, frame.bounds.width)
                )
            answers.put(found)
        except Exception as error:
            answers.put(error)

    # A name lookup or a driver can hang past any timeout of its own.
    threading.Thread(target=look, daemon=True).start()
    try:
        answer = answers.get(timeout=timeout_s)
    except queue.Empty:
        raise TallycamError(f"{address} sent no picture within {timeout_s:g} s.") from None
    if isinstance(answer, Exception):
        raise answer
    return answer


def probe_by_name(
    name: str, timeout_s: float = 10.0, out: Path | None = None, file: ConfigFile = None, *, site: SiteFolder = None
) -> CameraSnapshot:
    """A camera by its name or address. One that is being watched is not connected to again. `out` gets the frame."""
    if out:
        pictures.check_picture_format(out)
    camera = read_config(file, site=site).cameras.get(name)
    if camera and (jpeg := fetch_preview(name, width_px=_ANY_WIDTH_PX, site=site)):
        height, width = decode_jpeg(jpeg).shape[:2]
        found = CameraSnapshot(width, height, jpeg)
    else:
        found = probe_camera(camera or name, timeout_s)
    if out:
        pictures.save_picture(decode_jpeg(found.jpeg), out)
    return found


def encode_preview(frame: Frame, width_px: int) -> bytes:
    return encode_jpeg(rescale(frame.pixels, min(1.0, width_px / frame.bounds.width)), _JPEG_QUALITY)
