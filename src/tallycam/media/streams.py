"""One connection to a live camera of any kind: upright frames until it fails."""

from collections.abc import Generator
from contextlib import closing

import av
import cv2

from tallycam.errors import TallycamError
from tallycam.media.addresses import Address
from tallycam.media.camera import camera_frames, picamera_frames
from tallycam.media.frame import Frame
from tallycam.media.video import _Clock, _Converter, _VideoFrame

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def live_frames(address: Address, timeout_s: float, rotate: int = 0) -> Generator[Frame, None, None]:
    """Times are seconds from the first frame. It ends only with a `TallycamError`, which holds no password."""
    if address.kind in ("usb", "picamera"):
        frames = (camera_frames if address.kind == "usb" else picamera_frames)(address.target)
    else:
        frames = _network_frames(address, timeout_s)
    with closing(frames):
        for frame in frames:
            yield Frame(cv2.rotate(frame.pixels, _TURNS[rotate]), frame.time_s) if rotate else frame


def _network_frames(address: Address, timeout_s: float) -> Generator[Frame, None, None]:
    options = {"protocol_whitelist": "tcp,tls,rtsp,rtsps,rtp,http,https", "rtsp_transport": "tcp"}
    try:
        with av.open(address.target, options=options, timeout=timeout_s) as container:
            clock, converter = _Clock(0.04, True), None
            for picture in container.decode(video=0):
                converter = converter or _Converter(picture, "")
                yield _VideoFrame(picture, clock.read(picture), converter)
    except av.FFmpegError as error:
        raise TallycamError(f"{address} gives no picture: {error.strerror}.") from None
    raise TallycamError(f"{address} ended its stream.")
