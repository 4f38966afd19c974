"""A survey's figures as cells. Only the counts by quarter, stream and class are typed in: the rest are formulas."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tallycam.output.cells import Cell, CellFormat, add, add_weighted, link, share
from tallycam.output.document import Column
from tallycam.traffic.results.survey.periods import QUARTERS_PER_HOUR, Calendar, SurveyPeriod
from tallycam.traffic.results.survey.stations import Station
from tallycam.traffic.results.survey.survey import Survey

# A column of a count sheet: a cell for each quarter, and for each total of an hour, a day or the survey.
Series = Mapping[SurveyPeriod, Cell]


def fill_series(calendar: Calendar, counts: Iterable[int | None]) -> Series:
    cells = dict(zip(calendar.quarters, map(Cell, counts), strict=True))
    for period in calendar.sheet_rows:
        if period.parts:
            cells[period] = add(cells[part] for part in period.parts)
    return cells


def fill_columns(calendar: Calendar, counts: NDArray[np.int_], has_count: NDArray[np.bool_]) -> list[Series]:
    """Both arrays have a row for each quarter."""
    return [fill_series(calendar, column) for column in np.where(has_count, counts.T, np.array(None)).tolist()]


def add_series(columns: Sequence[Series]) -> Series:
    return {period: add(column[period] for column in columns) for period in columns[0]}


def link_series(column: Series) -> Series:
    return {period: link(cell) for period, cell in column.items()}


@dataclass(frozen=True, eq=False)
class VolumeCells:
    """The motor vehicles of one or more streams."""

    volume: Series
    by_class: Sequence[Sequence[Series]]  # for each stream
    pcu: Sequence[Series]  # for each stream

    @classmethod
    def join(cls, tallies: Sequence["VolumeCells"]) -> "VolumeCells":
        return cls(
            add_series([tally.volume for tally in tallies]),
            [classes for tally in tallies for classes in tally.by_class],
            [pcu for tally in tallies for pcu in tally.pcu],
        )


class SurveyCells:
    """The cells that the report's tables share, and the measures that are calculated from them."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.calendar = survey, survey.calendar
        self.factors = [Cell(vehicles.pcu, CellFormat.HUNDREDTHS, is_input=True) for vehicles in survey.classes]
        self.streams = {
            station: [self._tally_stream(station, index) for index in range(len(station.streams))]
            for station in survey.stations
        }

    @cached_property
    def turns(self) -> list[VolumeCells]:
        """The junction's movements as the turning sheet has them, linked to the sheets of their approaches."""
        streams = self.streams[self.survey.junction] if self.survey.junction else []
        return [VolumeCells(link_series(tally.volume), tally.by_class, tally.pcu) for tally in streams]

    @cached_property
    def approaches(self) -> dict[str, VolumeCells]:
        """By the leg's name."""
        runs = itertools.groupby(zip(self.survey.movements, self.turns, strict=True), lambda pair: pair[0].start.name)
        return {name: VolumeCells.join([tally for _, tally in run]) for name, run in runs}

    @cached_property
    def totals(self) -> dict[Station, VolumeCells]:
        return {station: VolumeCells.join(list(self.list_parts(station).values())) for station in self.survey.stations}

    def list_parts(self, station: Station) -> dict[str, VolumeCells]:
        """Return the junction's approaches or a line's directions, by their titles."""
        if station is self.survey.junction:
            return {f"From {name}": tally for name, tally in self.approaches.items()}
        return {stream.name: tally for stream, tally in zip(station.streams, self.streams[station], strict=True)}

    def list_class_columns(self, stream: VolumeCells, group: str) -> list[tuple[Column, Series]]:
        """Return the columns of one stream in a count sheet."""
        classes = zip(self.survey.classes, stream.by_class[0], strict=True)
        columns = [(Column(vehicles.name, group), series) for vehicles, series in classes]
        return [*columns, (Column("Total", group, is_total=True), stream.volume), (Column("PCU", group), stream.pcu[0])]

    def select(self, rows: range) -> list[SurveyPeriod]:
        return self.calendar.quarters[rows.start : rows.stop]

    def volume(self, tally: VolumeCells, periods: Sequence[SurveyPeriod]) -> Cell:
        return self.add_over([tally.volume], periods)

    def pcu(self, tally: VolumeCells, periods: Sequence[SurveyPeriod]) -> Cell:
        return self.add_over(tally.pcu, periods)

    def heavy_share(self, tally: VolumeCells, periods: Sequence[SurveyPeriod], volume: Cell) -> Cell:
        if not self.survey.has_heavy_share:
            return Cell(None)
        is_heavy = [vehicles.is_heavy for vehicles in self.survey.classes]
        columns = [column for classes in tally.by_class for column in itertools.compress(classes, is_heavy)]
        return share(self._list_cells(columns, periods), volume)

    def peak_factor(self, tally: VolumeCells, quarters: Sequence[SurveyPeriod], volume: Cell) -> Cell:
        if not volume.value:
            return Cell(None)
        cells = self._list_cells([tally.volume], quarters)
        factor = volume.value / (QUARTERS_PER_HOUR * max(cell.value or 0 for cell in cells))
        return Cell(factor, CellFormat.HUNDREDTHS, "IF({0}=0,0,{0}/(4*MAX({1})))", [[volume], cells])

    def add_over(self, columns: Sequence[Series], periods: Sequence[SurveyPeriod]) -> Cell:
        return add(self._list_cells(columns, periods))

    def _list_cells(self, columns: Sequence[Series], periods: Sequence[SurveyPeriod]) -> list[Cell]:
        # A survey's only hour or day has no row of its own.
        rows = [period if period in columns[0] else self.calendar.survey for period in periods] if columns else []
        return [column[period] for column in columns for period in rows]

    def _tally_stream(self, station: Station, stream: int) -> VolumeCells:
        classes = fill_columns(self.calendar, station.volumes[:, stream], station.has_count[:, stream])
        pcu = {period: add_weighted([column[period] for column in classes], self.factors) for period in classes[0]}
        return VolumeCells(add_series(classes), [classes], [pcu])
