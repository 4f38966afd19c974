"""The two links to a register on another machine: through `tallycam serve`, or directly to its database."""

import hashlib
import json
import ssl
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Protocol, Self
from urllib.parse import urlsplit

from pydantic import ValidationError
from sqlalchemy import select

from tallycam.attendance.people.places import find_room
from tallycam.errors import DatabaseUnavailableError, FileError, TallycamError, file_errors
from tallycam.files import write_private
from tallycam.live.campus.lease import Lease, LeaseRequest, LeaseScope, build_lease
from tallycam.live.campus.receive import receive_sighting
from tallycam.live.config_schema import Camera
from tallycam.live.sightings import Sighting
from tallycam.messages import Hint, Message
from tallycam.store.site import Site
from tallycam.store.tables import people

CAMPUS_FOLDER = ".campus"  # This folder is in the site. Backups skip it, because a copy would outlast the lease.
LINK_FILE = f"{CAMPUS_FOLDER}/link.json"
_TIMEOUT_S = 20.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REFUSAL_STATUSES = (400, 409, 413, 422, 500)  # Any other status is not caused by the content of the request.


class BoxRevokedError(TallycamError):
    """The register does not know the box's token."""


class SightingRefusedError(TallycamError):
    """The register was reached, but it refused the request or failed to process it."""


class RegisterLink(Protocol):
    def lease(self, held_digest: str) -> Lease: ...

    def send(self, sighting: Sighting) -> None:
        """Return once the register has stored the sighting."""


@dataclass(frozen=True)
class DatabaseLink:
    """A direct link to the site's database, which leases what these cameras need."""

    site: Site
    cameras: Collection[Camera]

    def lease(self, held_digest: str) -> Lease:
        allowed_codes = {code for camera in self.cameras for code in camera.allow}
        door_room_ids, watched = set[int](), set[int]()
        with self.site.reading() as db:
            for camera in self.cameras:
                with suppress(TallycamError):  # The camera itself says that its room is unknown.
                    if camera.room:
                        (door_room_ids if camera.role == "door" else watched).add(
                            find_room(db, camera.room, camera.campus)
                        )
            person_ids = list(db.scalars(select(people.c.id).where(people.c.code.in_(allowed_codes))))
            scope = LeaseScope(
                room_ids=[*watched | door_room_ids], door_room_ids=(*door_room_ids - watched,), person_ids=person_ids
            )
            return build_lease(db, self.site.vault, scope, held_digest)

    def send(self, sighting: Sighting) -> None:
        try:
            receive_sighting(self.site, sighting)
        except DatabaseUnavailableError:
            raise
        except TallycamError as error:
            raise SightingRefusedError(error.message) from error
        except Exception as error:  # Its text could contain a row of the register.
            raise SightingRefusedError(f"A fault in Tallycam itself ({type(error).__name__}).") from error


@dataclass(frozen=True)
class ServerLink:
    """A link through `tallycam serve`, which follows no redirect.

    With a `fingerprint`, it trusts only the certificate that has that SHA-256 digest.
    """

    url: str
    token: str = field(repr=False)
    fingerprint: str | None = None
    cameras: Collection[Camera] = ()  # Only the box's room cameras need the faces of a roster.
    set_aside: int = 0  # the number of sightings set aside, which `box list` shows

    def __post_init__(self) -> None:
        if not (self.token.isascii() and self.token.isprintable() and self.token):
            raise TallycamError(
                Message(
                    "That is not a box's token.",
                    Hint(cli="Copy the one that `tallycam box add` printed on the server."),
                )
            )
        with suppress(ValueError):
            url = urlsplit(self.url)
            is_private = url.scheme == "https" or (url.scheme == "http" and url.hostname in _LOOPBACK)
            if is_private and url.hostname and url.port != 0 and not url.username and url.path in ("", "/"):
                return
        raise TallycamError(
            Message(
                "Give the server's address, such as https://register:8000.", Hint(cli="`tallycam serve` prints it.")
            )
        )

    @classmethod
    def load(cls, folder: Path, cameras: Collection[Camera], set_aside: int) -> Self:
        with file_errors(path := folder / LINK_FILE, "read"):
            try:
                return cls(**json.loads(path.read_bytes()), cameras=cameras, set_aside=set_aside)
            except (ValueError, TypeError, AttributeError):
                raise FileError(path, Message("is damaged.", Hint(cli="Run `tallycam box join` again"))) from None

    def save(self, folder: Path) -> None:
        settings = {"url": self.url, "token": self.token, "fingerprint": self.fingerprint}
        write_private(folder / LINK_FILE, json.dumps(settings).encode())

    def lease(self, held_digest: str) -> Lease:
        watched = [(camera.room, camera.campus) for camera in self.cameras if camera.room and camera.role == "room"]
        request = LeaseRequest(digest=held_digest, watched=watched, set_aside=self.set_aside)
        try:
            return Lease.model_validate_json(self._post("lease", request.model_dump_json()))
        except ValidationError:
            raise TallycamError(f"{self.url} sent no lease that this version of Tallycam can read.") from None

    def send(self, sighting: Sighting) -> None:
        # A "200 OK" from some other server must not count as a receipt.
        if str(sighting.id).encode() not in self._post("sightings", sighting.model_dump_json()):
            raise TallycamError(f"{self.url} gave no receipt.")

    def _post(self, endpoint: str, content: str) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with closing(self._connection()) as connection:
                connection.connect()
                self._check_fingerprint(connection)
                connection.request("POST", f"/api/box/{endpoint}", content.encode(), headers)
                response = connection.getresponse()
                body = response.read()
        except ssl.SSLCertVerificationError as error:
            hint = Hint(
                cli="If it is the site's own, join with --fingerprint and the SHA-256 that `tallycam serve` prints."
            )
            raise TallycamError(
                Message(f"{self.url} has a certificate that is not trusted: {error.verify_message}.", hint)
            ) from None
        except (OSError, HTTPException, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or "no answer"
            raise TallycamError(f"{self.url} cannot be reached: {reason}.") from None
        if response.status == HTTPStatus.UNAUTHORIZED:
            raise BoxRevokedError(f"{self.url} does not know this box's token.")
        if response.status != HTTPStatus.OK:
            error_class = SightingRefusedError if response.status in _REFUSAL_STATUSES else TallycamError
            raise error_class(f"{self.url} answered {response.status}: {_parse_error_detail(body) or response.reason}")
        return body

    def _connection(self) -> HTTPConnection:
        url = urlsplit(self.url)
        if url.scheme == "http":
            return HTTPConnection(url.netloc, timeout=_TIMEOUT_S)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.fingerprint:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        else:
            context.load_default_certs()
        return HTTPSConnection(url.netloc, timeout=_TIMEOUT_S, context=context)

    def _check_fingerprint(self, connection: HTTPConnection) -> None:
        if self.fingerprint and isinstance(connection.sock, ssl.SSLSocket):
            fingerprint = hashlib.sha256(connection.sock.getpeercert(binary_form=True) or b"").hexdigest()
            if fingerprint != self.fingerprint.strip(" .").replace(":", "").lower():
                hint = Hint(cli="If `tallycam serve` now prints another, join again with that.")
                raise TallycamError(Message(f"{self.url} has a certificate with another fingerprint.", hint))


def _parse_error_detail(body: bytes) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(body)["detail"])[:300]
    return ""
