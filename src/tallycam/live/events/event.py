"""What is sent, and to whom."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol

from tallycam.live.config_schema import Camera
from tallycam.store.rows import now

EventType = Literal["camera", "lesson", "attendance", "arrival", "door", "count"]
EventBody = dict[str, Any]

DOOR_EVENT_TTL_S = 5.0


@dataclass(frozen=True)
class CameraEvent:
    topic: str  # the camera's slug and the kind
    body: EventBody  # It names nobody.
    person_id: int | None


def make_event(camera: Camera, kind: EventType, person_id: int | None = None, **facts: object) -> CameraEvent:
    at = now()
    body = {"id": str(uuid.uuid4()), "type": kind, "camera": camera.name, "time": at} | facts
    if kind == "door":
        body["expires"] = at + timedelta(seconds=DOOR_EVENT_TTL_S)
    times = {
        key: value.isoformat(timespec="milliseconds") for key, value in body.items() if isinstance(value, datetime)
    }
    return CameraEvent(f"{camera.slug}/{kind}", body | times, person_id)


class UndeliveredError(Exception):
    """`for_good` if the receiver will never take this event, though it may take others."""

    def __init__(self, reason: str, is_permanent: bool = False) -> None:
        super().__init__(reason)
        self.is_permanent = is_permanent


class EventReceiver(Protocol):
    name: str

    def open(self) -> None: ...

    def deliver(self, topic: str, body: EventBody) -> None:
        """Returns once the other side has it, or raises `UndeliveredError`."""

    def close(self) -> None: ...
