"""A count's road users as the gallery shows them: by class, with the least certain first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tallycam.tracking.track import ThumbnailRef
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.results.volumes import Volumes


@dataclass(frozen=True, slots=True)
class RoadUser:
    """One track, which has an event for each line that it crossed and another for its movement."""

    events: Sequence[TrafficEvent]

    @property
    def ids(self) -> list[str]:
        return [event.id for event in self.events]

    @property
    def class_name(self) -> str:
        return self.events[0].class_name

    @property
    def certainty(self) -> float:
        """Of its class, from 0 to 1. It is 1 once a person has given or confirmed the class."""
        return 1.0 if self.is_reviewed else self.events[0].certainty

    @property
    def is_reviewed(self) -> bool:
        return self.events[0].is_reviewed

    @property
    def thumbnail(self) -> ThumbnailRef | None:
        return self.events[0].thumbnail


def group_road_users(events: Iterable[TrafficEvent]) -> list[RoadUser]:
    """A track's events share its thumbnail. Any that a correction has given another class stand apart."""
    groups: dict[object, list[TrafficEvent]] = {}
    for event in events:
        groups.setdefault((event.thumbnail or event.id, event.class_name), []).append(event)
    return list(map(RoadUser, groups.values()))


def list_road_users(count: Volumes, class_name: str | None = None) -> list[RoadUser]:
    """List those that are counted, with the least certain first and those that a person has reviewed last."""
    events = [event for event in count.counted_events if class_name is None or event.class_name.lower() == class_name]
    return group_road_users(sorted(events, key=lambda event: event.certainty + 2 * event.is_reviewed))
