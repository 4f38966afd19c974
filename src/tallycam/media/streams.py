"""One connection to a live camera. Receiving is separate from decoding, so that it never falls behind."""

import math
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import av
import cv2

from tallycam.boxes import Pixels, Region
from tallycam.errors import TallycamError
from tallycam.media.addresses import CameraAddress
from tallycam.media.decoded_frame import DecodedFrame, FrameConverter
from tallycam.media.frame import Frame
from tallycam.media.local_camera import read_camera_frames, read_picamera_frames
from tallycam.media.tls import explain_certificate_error, tls_options
from tallycam.media.video import MAX_FRAME_PIXELS
from tallycam.messages import Message

_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
# Probing the stream would only delay its first frames. A proxy would see the camera's password.
_OPTIONS = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0", "http_proxy": "none"}
_KIND_OPTIONS = {
    "rtsp": {
        "protocol_whitelist": "tcp,tls,rtp,udp",
        "rtsp_transport": "tcp+udp",  # UDP loses packets, so it is only for a camera that refuses TCP.
        "rtsp_flags": "prefer_tcp",
        "buffer_size": str(2**22),  # A key frame comes over UDP in one burst.
        "allowed_media_types": "video",
    },
    "http": {"protocol_whitelist": "tcp,tls,http,https", "format_whitelist": "mpjpeg,mjpeg"},
}
_SKIPS_FROM_S = 0.06  # Frames that no other depends on usually come singly, so leaving them out makes gaps this long.
# Frames may arrive late by the first value before the clock drifts to follow. Beyond the second, it is reset.
_JITTER_S, _JUMP_S = 0.5, 6.0


@dataclass(frozen=True)
class CameraPacket:
    """One frame as it was received. All times are those of `time.monotonic`."""

    arrived_s: float
    is_key: bool  # Decoding can start here.
    is_independent: bool  # No later frame needs it.
    decode: Callable[[float], list[Frame]]  # It takes the gap in seconds that may be left between frames.


def receive_packets(address: CameraAddress, timeout_s: float) -> Generator[CameraPacket, None, None]:
    """Yield packets until the connection fails with a `TallycamError`, whose text holds no password."""
    if address.kind in _KIND_OPTIONS:
        yield from _receive_from_network(address, timeout_s)
    read = read_camera_frames if address.kind == "usb" else read_picamera_frames
    with closing(read(address.target, address.sizes)) as frames:
        for frame in frames:
            frame.time_s = time.monotonic()
            yield CameraPacket(frame.time_s, True, True, partial(lambda ready, _: [ready], frame))


def rotate_frame(frame: Frame, rotate: int) -> Frame:
    return _RotatedFrame(frame, rotate) if rotate else frame


def _receive_from_network(address: CameraAddress, timeout_s: float) -> Generator[CameraPacket, None, None]:
    options, last_packet_s = _OPTIONS | _KIND_OPTIONS[address.kind] | tls_options(address, timeout_s), time.monotonic()
    is_open = False
    try:
        with av.open(address.target, container_options=options, timeout=timeout_s, metadata_errors="ignore") as source:
            stream, is_open = next(iter(source.streams.video), None), True
            if stream is None or stream.codec_context is None:
                raise TallycamError(f"{address} sends no video that can be decoded.")
            decoder = _StreamDecoder(stream, has_times=address.kind == "rtsp")
            is_independent = stream.codec_context.name == "mjpeg"
            for packet in source.demux(stream):
                if packet.size:
                    last_packet_s = time.monotonic()
                    decode = partial(decoder.decode, packet, last_packet_s)
                    yield CameraPacket(last_packet_s, is_independent or packet.is_keyframe, is_independent, decode)
        reason = "ended its stream"
    except (av.FFmpegError, OSError) as error:
        reason = _describe_error(error, address)
    if time.monotonic() - last_packet_s >= timeout_s:  # FFmpeg reports that as any of several errors.
        reason = f"sent no picture within {timeout_s:g} s"
    elif not is_open:
        reason = explain_certificate_error(address, timeout_s) or reason
    raise TallycamError(Message(f"{address} ", reason, "."))


def _describe_error(error: av.FFmpegError | OSError, address: CameraAddress) -> str:
    """Describe the error in our own words, since FFmpeg's text holds the whole address with its password."""
    match error:
        case av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
            return "refused the username or password"
        case av.HTTPNotFoundError():
            return "has no stream at that path"
        case ConnectionRefusedError():
            return "refused the connection; check the port, and that the camera is on"
        case av.InvalidDataError() | av.error.ArgumentError():
            return f"does not answer with {'an RTSP' if address.kind == 'rtsp' else 'an MJPEG'} stream"
    return f"gives no picture: {error.strerror}"


class _StreamDecoder:
    """It has a codec of its own, which outlives the connection and works on another thread."""

    def __init__(self, stream: av.VideoStream, has_times: bool) -> None:
        self._codec: Any = av.CodecContext.create(stream.codec_context.name, "r")
        self._codec.extradata, self._codec.thread_count = stream.codec_context.extradata, 1
        self._codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        self._tick_s = float(stream.time_base) if has_times and stream.time_base else None
        self._clock = ArrivalClock()
        self._converter: FrameConverter | None = None

    def decode(self, packet: Any, arrived_s: float, skip_s: float) -> list[Frame]:
        self._codec.skip_frame = "NONREF" if skip_s >= _SKIPS_FROM_S else "DEFAULT"
        try:
            pictures = self._codec.decode(packet)
        except av.FFmpegError:
            return []
        frames: list[Frame] = []
        for picture in pictures:
            self._converter = self._converter or FrameConverter(
                picture, self._codec.name, self._codec.sample_aspect_ratio
            )
            stamp_s = picture.pts * self._tick_s if self._tick_s and picture.pts is not None else None
            frames.append(DecodedFrame(picture, self._clock.read(stamp_s, arrived_s), self._converter))
        return frames


class ArrivalClock:
    """Maps a camera's timestamps to our clock. They space frames correctly, but may start anywhere, drift or jump."""

    def __init__(self) -> None:
        self._offset_s = 0.0
        self._stamp_s = math.inf
        self._time_s = -math.inf

    def read(self, stamp_s: float | None, arrived_s: float) -> float:
        time_s = arrived_s
        if stamp_s is not None:
            late_s, step_s = arrived_s - stamp_s - self._offset_s, stamp_s - self._stamp_s
            if step_s <= 0 or not 0 <= late_s < _JUMP_S:
                self._offset_s += late_s
            # The offset moves slowly, since frames that a network delayed come in a burst and catch up.
            elif late_s > _JITTER_S:
                self._offset_s += min(late_s - _JITTER_S, step_s / 4)
            self._stamp_s, time_s = stamp_s, stamp_s + self._offset_s
        self._time_s = max(time_s, self._time_s + 1e-4)
        return self._time_s


class _RotatedFrame(Frame):
    """Rotates its pixels only when they are needed."""

    def __init__(self, frame: Frame, rotate: int) -> None:
        self._frame, self._rotation, self.time_s = frame, _ROTATIONS[rotate], frame.time_s
        self.bounds = frame.bounds if rotate == 180 else Region(0, 0, frame.bounds.height, frame.bounds.width)

    @cached_property
    def pixels(self) -> Pixels:  # type: ignore[override]
        return cv2.rotate(self._frame.pixels, self._rotation)

    @cached_property
    def grey(self) -> Pixels:
        return cv2.rotate(self._frame.grey, self._rotation)
