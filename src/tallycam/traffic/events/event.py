"""What is counted."""

from dataclasses import dataclass

from tallycam.traffic.scene.scene import UNMOTORISED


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
    correction: str = ""  # "added", "removed" or "changed"
    notes: tuple[str, ...] = ()  # of its corrections

    @property
    def is_movement(self) -> bool:
        return bool(self.from_leg and self.to_leg)

    @property
    def is_motorised(self) -> bool:
        return self.class_name not in UNMOTORISED


@dataclass(frozen=True, slots=True)
class ZoneVisit:
    """One road user's time in one zone."""

    zone: str
    start_s: float
    end_s: float
