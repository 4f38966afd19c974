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
    """Fetch one frame from a camera or an address, or raise within `timeout_s` an error that holds no password.

    A USB or Pi camera serves one program at a time, so use `status.fetch_preview` while it is being watched.
    """
    address, rotate = (CameraAddress.parse(camera), 0) if isinstance(camera, str) else (camera.address(), camera.rotate)
    results: queue.SimpleQueue[CameraSnapshot | Exception] = queue.SimpleQueue()
    deadline_s = time.monotonic() + timeout_s

    def fetch_frame() -> None:
        try:
            with closing(receive_packets(address, timeout_s)) as packets:
                before_deadline = takewhile(lambda packet: packet.arrived_s < deadline_s + 1, packets)
                from_keyframe = dropwhile(lambda packet: not packet.is_key, before_deadline)
                frame = rotate_frame(next(frame for packet in from_keyframe for frame in packet.decode(0)), rotate)
                snapshot = CameraSnapshot(
                    frame.bounds.width, frame.bounds.height, encode_preview(frame, frame.bounds.width)
                )
            results.put(snapshot)
        except Exception as error:
            results.put(error)

    # A name lookup or a driver can hang past any timeout of its own.
    threading.Thread(target=fetch_frame, daemon=True).start()
    try:
        result = results.get(timeout=timeout_s)
    except queue.Empty:
        raise TallycamError(f"{address} sent no picture within {timeout_s:g} s.") from None
    if isinstance(result, Exception):
        raise result
    return result


def probe_by_name(
    name: str, timeout_s: float = 10.0, out: Path | None = None, file: ConfigFile = None, *, site: SiteFolder = None
) -> CameraSnapshot:
    """Fetch a frame by a camera's name or address, and save it to `out`. A watched camera is not connected to again."""
    if out:
        pictures.check_picture_format(out)
    camera = read_config(file, site=site).cameras.get(name)
    if camera and (jpeg := fetch_preview(name, width_px=_ANY_WIDTH_PX, site=site)):
        height, width = decode_jpeg(jpeg).shape[:2]
        snapshot = CameraSnapshot(width, height, jpeg)
    else:
        snapshot = probe_camera(camera or name, timeout_s)
    if out:
        pictures.save_picture(decode_jpeg(snapshot.jpeg), out)
    return snapshot


def encode_preview(frame: Frame, width_px: int) -> bytes:
    return encode_jpeg(rescale(frame.pixels, min(1.0, width_px / frame.bounds.width)), _JPEG_QUALITY)
