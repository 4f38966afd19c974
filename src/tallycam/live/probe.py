"""Testing a camera."""

import queue
import threading
from contextlib import closing
from dataclasses import dataclass

from tallycam.errors import TallycamError
from tallycam.live.config import Camera
from tallycam.media.addresses import Address
from tallycam.media.frame import Frame, scaled
from tallycam.media.streams import live_frames
from tallycam.store.templates import as_jpeg

_JPEG_QUALITY = 85


@dataclass(frozen=True)
class Probe:
    width: int
    height: int
    jpeg: bytes  # one upright frame at full size, on which lines can be drawn


def probe(camera: Camera | str, timeout_s: float = 10.0) -> Probe:
    """One frame from a camera or a bare address, or within `timeout_s` a `TallycamError` that holds no password.

    A USB or Pi camera serves one program at a time: while it is watched, ask `status.preview_jpeg` instead.
    """
    address, rotate = (Address.parse(camera), 0) if isinstance(camera, str) else (camera.address, camera.rotate)
    answers: queue.SimpleQueue[Probe | Exception] = queue.SimpleQueue()

    def look() -> None:
        try:
            with closing(live_frames(address, timeout_s, rotate)) as frames:
                frame = next(frames)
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


def snapshot(frame: Frame, width_px: int) -> bytes:
    return as_jpeg(scaled(frame.pixels, min(1.0, width_px / frame.bounds.width)), _JPEG_QUALITY)
