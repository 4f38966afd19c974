"""A count's junction and lines as stations, with motor vehicles apart from pedestrians and cyclists."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.crosswalks import name_direction
from tallycam.traffic.events.movements import TURNS
from tallycam.traffic.flags import FlagPlace
from tallycam.traffic.results.survey.peaks import Peak, find_peaks
from tallycam.traffic.results.survey.periods import Calendar
from tallycam.traffic.results.survey.speeds import StationSpeeds
from tallycam.traffic.results.survey.stations import Station, Stream
from tallycam.traffic.results.survey.vehicle_classes import CYCLISTS, PEDESTRIANS, SurveyClass, list_vehicle_classes
from tallycam.traffic.results.volumes import Movement, Volumes
from tallycam.traffic.scene.scene import COMPASS, Leg, Line

_MAX_UNCLASSIFIED_SHARE = 0.1  # With more vehicles of no known class, a heavy share would mislead.


class Survey:
    def __init__(self, count: Volumes) -> None:
        self.count, self.details = count, count.scene.details
        self.calendar = Calendar(count.quarters, count.footage.timeline)
        self._events = count.counted_events
        motor_counts = Counter(event.class_name for event in self._events if event.is_motorised)
        self.classes = list_vehicle_classes(count.scene, motor_counts)
        self.unclassified_share = motor_counts["vehicle"] / max(1, motor_counts.total())
        self.lines = [self._make_station(line.name, self._list_directions(line)) for line in count.scene.lines]
        streams = [
            Stream(
                f"{TURNS[movement.turn][0].upper()}{TURNS[movement.turn][1:]}", movement.flow.events, movement.places
            )
            for movement in self.movements
        ]
        self.junction = self._make_station("Junction", streams) if streams else None

    @property
    def stations(self) -> list[Station]:
        return [self.junction, *self.lines] if self.junction else self.lines

    @property
    def has_heavy_share(self) -> bool:
        return self.unclassified_share <= _MAX_UNCLASSIFIED_SHARE

    @cached_property
    def movements(self) -> list[Movement]:
        """The junction's streams: approaches clockwise from the north, each from its leftmost turn to its U-turn."""

        def order(movement: Movement) -> tuple[int, int]:
            start, end = COMPASS.index(movement.start.compass), COMPASS.index(movement.end.compass)
            return start, (end - start - 1) % len(COMPASS)

        return sorted(self.count.movements, key=order)

    @cached_property
    def peaks(self) -> dict[Station, list[Peak]]:
        return {station: find_peaks(station, self.calendar, self.details) for station in self.stations}

    @cached_property
    def speeds(self) -> dict[Station, StationSpeeds]:
        return {line: speeds for line in self.lines if (speeds := StationSpeeds(line, self.details.units))}

    @cached_property
    def unmatched(self) -> Station:
        """The motor vehicles at the junction that were not seen both to enter and to leave. They are in no total."""
        events = [event for event in self._events if not (event.line or event.is_movement)]
        streams = [
            Stream(
                leg.name,
                [event for event in events if leg.name in (event.from_leg, event.to_leg)],
                [FlagPlace(leg=leg.name)],
            )
            for leg in self.count.scene.legs
        ]
        return self._make_station("Not matched", streams)

    @cached_property
    def crossings(self) -> dict[Station, Station]:
        """The pedestrians and cyclists at each line."""
        return {line: self._make_station(line.name, line.streams, (PEDESTRIANS, CYCLISTS)) for line in self.lines}

    @cached_property
    def crosswalks(self) -> Station:
        """The pedestrians and cyclists who cross each leg of the junction, by direction."""
        passes = self.count.raw.crosswalk_passes
        streams = [
            Stream(
                name_direction(leg, direction),
                [event for event in passes if (event.from_leg, event.direction) == (leg.name, direction)],
                [FlagPlace(leg=leg.name)],
            )
            for leg in self._legs
            for direction in DIRECTIONS
        ]
        return self._make_station("Crossings", streams, (PEDESTRIANS, CYCLISTS))

    @cached_property
    def road_cyclists(self) -> Station:
        """The cyclists who ride from one leg to another. What seems a U-turn is someone who wobbles along a gate."""
        streams = [
            Stream(
                f"{TURNS[movement.turn].capitalize()} to {movement.end.compass}", movement.flow.events, movement.places
            )
            for movement in self.movements
            if movement.turn != "U"
        ]
        return self._make_station("Cyclists on the road", streams, (CYCLISTS,))

    def list_unmotorised(self, station: Station) -> list[Station]:
        return [self.crosswalks, self.road_cyclists] if station is self.junction else [self.crossings[station]]

    @property
    def _legs(self) -> list[Leg]:
        return list(dict.fromkeys(movement.start for movement in self.movements))

    def _list_directions(self, line: Line) -> list[Stream]:
        return [
            Stream(line.direction_name(direction), self.count.flow(line, direction).events, [FlagPlace(line.name)])
            for direction in DIRECTIONS
        ]

    def _make_station(self, name: str, streams: Sequence[Stream], classes: Sequence[SurveyClass] = ()) -> Station:
        return Station(name, streams, classes or self.classes, self.count.quarters)
