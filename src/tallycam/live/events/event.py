"""What is sent, and to whom."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol

from tallycam.live.config_schema import Camera
from tallycam.store.rows import now

Kind = Literal["camera", "lesson", "attendance", "arrival", "door", "count"]
Body = dict[str, Any]

DOOR_LIFE_S = 5.0


@dataclass(frozen=True)
class Event:
    topic: str  # the camera's slug and the kind
    body: Body  # It names nobody.
    person_id: int | None


def event(camera: Camera, kind: Kind, person_id: int | None = None, **facts: object) -> Event:
    at = now()
    body = {"id": str(uuid.uuid4()), "type": kind, "camera": camera.name, "time": at} | facts
    if kind == "door":
        body["expires"] = at + timedelta(seconds=DOOR_LIFE_S)
    times = {
        key: value.isoformat(timespec="milliseconds") for key, value in body.items() if isinstance(value, datetime)
    }
    return Event(f"{camera.slug}/{kind}", body | times, person_id)


class UndeliveredError(Exception):
    """`for_good` if the receiver will never take this event, though it may take others."""

    def __init__(self, reason: str, for_good: bool = False) -> None:
        super().__init__(reason)
        self.for_good = for_good


class Receiver(Protocol):
    name: str

    def open(self) -> None: ...

    def deliver(self, topic: str, body: Body) -> None:
        """Returns once the other side has it, or raises `UndeliveredError`."""

    def close(self) -> None: ...
