"""Testing a camera."""

import queue
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.live.config import File, read_config
from tallycam.live.config_schema import Camera
from tallycam.live.status import preview_jpeg
from tallycam.media.addresses import Address
from tallycam.media.frame import Frame, scaled
from tallycam.media.streams import parcels, upright
from tallycam.output import pictures
from tallycam.store.site import SiteFolder
from tallycam.store.templates import as_jpeg, from_jpeg

_JPEG_QUALITY = 85
_ANY_WIDTH_PX = 100_000


@dataclass(frozen=True)
class Probe:
    width: int
    height: int
    jpeg: bytes  # one upright frame at full size, on which lines can be drawn


def probe(camera: Camera | str, timeout_s: float = 10.0) -> Probe:
    """One frame from a camera or a bare address, or within `timeout_s` a `TallycamError` that holds no password.

    A USB or Pi camera serves one program at a time: while it is watched, ask `status.preview_jpeg` instead.
    """
    address, rotate = (Address.parse(camera), 0) if isinstance(camera, str) else (camera.address(), camera.rotate)
    answers: queue.SimpleQueue[Probe | Exception] = queue.SimpleQueue()
    deadline_s = time.monotonic() + timeout_s

    def look() -> None:
        try:
            with closing(parcels(address, timeout_s)) as arriving:
                timely = takewhile(lambda parcel: parcel.arrived_s < deadline_s + 1, arriving)
                from_key = dropwhile(lambda parcel: not parcel.is_key, timely)
                frame = upright(next(frame for parcel in from_key for frame in parcel.decode(0)), rotate)
                found = Probe(frame.bounds.width, frame.bounds.height, snapshot(frame, frame.bounds.width))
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


def probe_named(
    name: str, timeout_s: float = 10.0, out: Path | None = None, file: File = None, *, site: SiteFolder = None
) -> Probe:
    """A camera by its name or address. One that is being watched is not connected to again. `out` gets the frame."""
    if out:
        pictures.check_format(out)
    camera = read_config(file, site=site).cameras.get(name)
    if camera and (jpeg := preview_jpeg(name, width_px=_ANY_WIDTH_PX, site=site)):
        height, width = from_jpeg(jpeg).shape[:2]
        found = Probe(width, height, jpeg)
    else:
        found = probe(camera or name, timeout_s)
    if out:
        pictures.save(from_jpeg(found.jpeg), out)
    return found


def snapshot(frame: Frame, width_px: int) -> bytes:
    return as_jpeg(scaled(frame.pixels, min(1.0, width_px / frame.bounds.width)), _JPEG_QUALITY)
