"""The events that cameras send, and the protocol of their receivers."""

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
    topic: str  # the camera's slug and the event's type
    body: EventBody  # It holds no name or id of a person.
    person_id: int | None


def make_event(camera: Camera, event_type: EventType, person_id: int | None = None, **fields: object) -> CameraEvent:
    at = now()
    body = {"id": str(uuid.uuid4()), "type": event_type, "camera": camera.name, "time": at} | fields
    if event_type == "door":
        body["expires"] = at + timedelta(seconds=DOOR_EVENT_TTL_S)
    times = {
        key: value.isoformat(timespec="milliseconds") for key, value in body.items() if isinstance(value, datetime)
    }
    return CameraEvent(f"{camera.slug}/{event_type}", body | times, person_id)


class UndeliveredError(Exception):
    """An event was not delivered. `is_permanent` means that the receiver will never accept this event."""

    def __init__(self, reason: str, is_permanent: bool = False) -> None:
        super().__init__(reason)
        self.is_permanent = is_permanent


class EventReceiver(Protocol):
    name: str

    def open(self) -> None: ...

    def deliver(self, topic: str, body: EventBody) -> None:
        """Return once the receiver has accepted the event, or raise `UndeliveredError`."""

    def close(self) -> None: ...
