"""The things that are counted: crossings, turning movements and zone visits."""

from dataclasses import dataclass
from enum import StrEnum

from tallycam.tracking.track import ThumbnailRef
from tallycam.traffic.scene.scene import UNMOTORISED


class EventChange(StrEnum):
    """What a correction did to an event."""

    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"


@dataclass(slots=True)
class TrafficEvent:
    """One road user crossing one line or, where `line` is empty, passing through the junction."""

    time_s: float
    class_name: str
    bottom_centre: tuple[float, float]  # where it then stood, in the scene's pixels
    line: str = ""
    direction: str = ""
    position: float = 0.5  # along the line, from 0 to 1
    lane: str = ""
    speed_kmh: float | None = None
    from_leg: str = ""  # Either leg is empty for a track that was not seen to use one.
    to_leg: str = ""
    id: str = ""
    correction: str = ""  # an `EventChange`, or empty
    notes: tuple[str, ...] = ()  # of its corrections
    certainty: float = 1.0  # of its track's class
    thumbnail: ThumbnailRef | None = None
    is_reviewed: bool = False  # A person has given or confirmed its class.

    @property
    def is_movement(self) -> bool:
        return bool(self.from_leg and self.to_leg)

    @property
    def is_removed(self) -> bool:
        return self.correction == EventChange.REMOVED

    @property
    def is_motorised(self) -> bool:
        return self.class_name not in UNMOTORISED


@dataclass(frozen=True, slots=True)
class ZoneVisit:
    """One road user's time in one zone."""

    zone: str
    start_s: float
    end_s: float
