"""The speeds of the motor vehicles at a line, in the survey's unit."""

from collections.abc import Iterable

import numpy as np

from tallycam.boxes import Floats
from tallycam.traffic.results.survey.stations import Station
from tallycam.traffic.results.volumes import SpeedSummary
from tallycam.traffic.scene.details import SpeedUnit

_BIN_WIDTHS = {SpeedUnit.KMH: 10, SpeedUnit.MPH: 5}
_MAX_BINS = 16


class StationSpeeds:
    """It leaves out the vehicles whose speed was not measured, and the quarters that have no count."""

    def __init__(self, station: Station, unit: SpeedUnit) -> None:
        self.unit, self._streams = unit, list[Floats]()
        for index, stream in enumerate(station.streams):
            measured = (event for event in stream.events if event.is_motorised and event.speed_kmh is not None)
            pairs = sorted(
                (station.intervals.row_at(event.time_s), unit.from_kmh(event.speed_kmh or 0)) for event in measured
            )
            rows_and_speeds = np.array(pairs, float).reshape(-1, 2)
            self._streams.append(rows_and_speeds[station.has_count[rows_and_speeds[:, 0].astype(int), index]].T.copy())

    def __bool__(self) -> bool:
        return any(stream.size for stream in self._streams)

    def select(self, rows: range, streams: Iterable[int] | None = None) -> Floats:
        chosen = self._streams if streams is None else [self._streams[index] for index in streams]
        return np.concatenate([speeds[slice(*at.searchsorted((rows.start, rows.stop)))] for at, speeds in chosen])

    def summarise(self, rows: range, streams: Iterable[int] | None = None) -> SpeedSummary:
        return SpeedSummary.of(self.select(rows, streams))

    def list_bins(self) -> list[tuple[int, int | None]]:
        """Each bin holds its lower speed and not its upper. The last is open if any speed lies beyond it."""
        width, fastest = _BIN_WIDTHS[self.unit], max(speeds.max(initial=0) for _, speeds in self._streams)
        lows = [width * number for number in range(min(int(fastest // width) + 1, _MAX_BINS))]
        return [(low, None if low == lows[-1] and fastest >= low + width else low + width) for low in lows]

    def count_by_bin(self, rows: range, streams: Iterable[int] | None = None) -> list[int]:
        edges = [*(low for low, _ in self.list_bins()), np.inf]
        return list(np.histogram(self.select(rows, streams), edges)[0].tolist())
