"""Parsing a live camera's address, and showing it without its password."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self
from urllib.parse import quote, urlsplit

from tallycam.errors import FileError, TallycamError, file_errors

ConnectionKind = Literal["rtsp", "http", "usb", "picamera"]

_SCHEMES: dict[str, ConnectionKind] = {"rtsp": "rtsp", "rtsps": "rtsp", "http": "http", "https": "http"}
_ADDRESS_HINT = "Write rtsp://HOST/PATH, http://HOST/PATH, usb:0, /dev/video0 or picamera."


class FrameSize(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*([1-9][0-9]{1,3})\s*[x\N{MULTIPLICATION SIGN}]\s*([1-9][0-9]{1,3})\s*", text.lower())
        if not match:
            raise TallycamError("Write a size as WIDTHxHEIGHT in pixels, such as 1280x720.")
        return cls(int(match[1]), int(match[2]))


HD, FULL_HD, ULTRA_HD = FrameSize(1280, 720), FrameSize(1920, 1080), FrameSize(3840, 2160)
DRIVER_DEFAULT_SIZE = None  # what OpenCV asks for by itself: 640 x 480 on Linux


@dataclass(frozen=True)
class CameraAddress:
    """Printing an address, or a message about one, never shows a password."""

    kind: ConnectionKind
    target: str = field(repr=False)  # what the reader opens
    redacted: str
    certificate: Path | None = None  # the camera's own or its authority's, in place of the system's authorities
    # The sizes to request from a camera on this machine, in order of preference.
    sizes: tuple[FrameSize | None, ...] = ()

    def __str__(self) -> str:
        return self.redacted

    @classmethod
    def parse(
        cls, text: str, username: str | None = None, password: str | None = None, certificate: Path | None = None
    ) -> Self:
        text = text.strip()
        if match := re.fullmatch(r"picamera(?::([0-9]))?", text, re.IGNORECASE):
            return cls("picamera", match[1] or "0", text)
        if match := re.fullmatch(r"(?:usb:)?([0-9]{1,3}|/dev/video[0-9]+|/dev/v4l/by-[a-z]+/[^/]+)", text):
            return cls("usb", match[1], text)
        scheme, _, rest = text.partition("://")
        if (scheme := scheme.lower()) not in _SCHEMES or not rest.isprintable():
            raise TallycamError(f"That is not a camera address. {_ADDRESS_HINT}")
        authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
        tail = rest.removeprefix(authority)
        if "@" in tail:
            raise TallycamError(
                "It is unclear where the password in that address ends. Give the username and password apart from "
                "the address, or write @ / ? # as %40 %2F %3F %23."
            )
        login, _, host = authority.rpartition("@")
        try:
            parts = urlsplit(f"//{host}")
            usable = parts.hostname and parts.port != 0 and " " not in host
        except ValueError:
            usable = False
        if not usable:
            raise TallycamError(f"That camera address has no usable host and port. {_ADDRESS_HINT}")
        if username or password:
            login = f"{quote(username or '', safe='')}:{quote(password or '', safe='')}"
        # Many cameras take their password in the query, and some in the path.
        path = re.sub(r"([=?#]).*", r"\1...", tail)
        target = f"{scheme}://{login}{'@' * bool(login)}{host}{tail}"
        return cls(
            _SCHEMES[scheme], target, f"{scheme}://{host}{path}", certificate and _check_certificate(certificate)
        )


def _check_certificate(certificate: Path) -> Path:
    with file_errors(certificate, "read"):
        try:
            ssl.create_default_context(cafile=certificate)
        except ssl.SSLError:
            raise FileError(certificate, "is not a PEM certificate, which starts with -----BEGIN CERTIFICATE") from None
    return certificate.absolute()
