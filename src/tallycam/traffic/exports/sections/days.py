"""A survey of several days: daily totals, and the profile of each day of the week. Means use whole periods only."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import time

from tallycam.output.cells import Cell, CellFormat, average
from tallycam.output.charts import Chart, ChartAxis, ChartSeries, SeriesStyle
from tallycam.output.document import Block, Column, Row, RowKind, SheetChart, Table
from tallycam.traffic.exports.sections.count_sheet import describe_period
from tallycam.traffic.exports.sections.tally import SurveyCells
from tallycam.traffic.exports.sections.volumes import drop_empty_columns
from tallycam.traffic.results.survey.periods import Calendar, SurveyPeriod
from tallycam.traffic.results.survey.stations import Station
from tallycam.traffic.scene.details import WEEKDAYS


def spans_days(calendar: Calendar) -> bool:
    """A survey that only runs a few minutes past midnight is one day's."""
    return sum(len(day.parts) > 1 for day in calendar.days) > 1


def build_days_table(cells: SurveyCells, station: Station) -> Table:
    survey, total, speeds = cells.survey, cells.totals[station], cells.survey.speeds.get(station)
    parts, rows, whole_days = cells.list_parts(station), [], dict[SurveyPeriod, list[Cell]]()
    for day in survey.calendar.days:
        volumes = [cells.volume(tally, [day]) for tally in (*parts.values(), total)]
        figures = [cells.heavy_share(total, [day], volumes[-1]), cells.pcu(total, [day])]
        figures += [Cell(speed, CellFormat.TENTHS) for speed in (speeds.summarise(day.rows) if speeds else ())]
        notes = "; ".join(
            filter(None, [describe_period(survey.calendar, station, day), *station.list_doubts(day.rows)])
        )
        date_cell = Cell(day.start and day.start.date(), CellFormat.DATE)
        rows.append(Row([date_cell, *volumes, *figures, notes], is_incomplete=not station.is_complete(day)))
        if station.is_complete(day):
            whole_days[day] = volumes
    columns = [Column("Date"), *map(Column, parts), Column("Vehicles", is_total=True), Column("Heavy"), Column("PCU")]
    columns += [Column(f"{name} ({speeds.unit.label})") for name in ("Mean", "85th percentile") if speeds]
    weekend = [day for day in whole_days if _name_weekday(day) in survey.details.weekend]
    working = [day for day in whole_days if day not in weekend]
    for title, days in (
        ("Mean working day", working),
        ("Mean weekend day", weekend),
        ("Mean of all days", working and weekend and list(whole_days)),
    ):
        if days:
            means = [average(column) for column in zip(*(whole_days[day] for day in days), strict=True)]
            blanks = (Cell(None) for _ in range(len(columns) - len(means) - 1))
            rows.append(
                Row([title, *means, *blanks, f"Of {len(days)} whole day{'s' * (len(days) > 1)}"], RowKind.TOTAL)
            )
    note = ""
    if len(whole_days) < len(survey.calendar.days):
        note = "A shaded day was not counted in full. Its figures hold only what was counted, and are in no mean."
    return drop_empty_columns(Table("Daily totals", [*columns, Column("Notes")], rows, note))


def build_weekday_profile(cells: SurveyCells, station: Station) -> list[Block]:
    hours: dict[tuple[int, str], list[Cell]] = defaultdict(list)
    for hour in cells.calendar.hours:
        if hour.start and station.is_complete(hour):
            hours[hour.start.hour, _name_weekday(hour)].append(cells.totals[station].volume[hour])
    if not hours:
        return []
    weekdays = [name for name in WEEKDAYS if any(name == weekday for _, weekday in hours)]
    working = [name for name in weekdays if name not in cells.survey.details.weekend]
    groups: dict[str, Sequence[str]] = {name: [name] for name in weekdays}
    groups |= {"Working days": working} if len(working) > 1 else {}
    clock_hours = range(min(hour for hour, _ in hours), max(hour for hour, _ in hours) + 1)
    means = {
        title: [average(cell for name in names for cell in hours.get((hour, name), ())) for hour in clock_hours]
        for title, names in groups.items()
    }
    rows = [
        Row([Cell(time(hour), CellFormat.TIME), *row]) for hour, *row in zip(clock_hours, *means.values(), strict=True)
    ]
    columns = [Column("Hour from"), *(Column(title, is_total=title not in weekdays) for title in groups)]
    title = "Motor vehicles in each hour, by day of the week"
    note = "Each figure is the mean of the hours that were counted in full. A cell is empty where there was none."
    series = [
        ChartSeries(
            SeriesStyle.LINE_WITH_MARKERS,
            clock_hours,
            [math.nan if cell.value is None else cell.value for cell in means[name]],
            name,
        )
        for name in weekdays
    ]
    ticks = {float(hour): f"{hour:02}:00" for hour in clock_hours[:: 1 + len(clock_hours) // 13]}
    return [
        Table(title, columns, rows, note, chart=SheetChart(title, range(1, len(weekdays) + 1), "Vehicles", True)),
        Chart(title, series, ChartAxis(ticks=ticks), ChartAxis("vehicles", is_count=True), size_pt=(648, 170)),
    ]


def _name_weekday(period: SurveyPeriod) -> str:
    return WEEKDAYS[period.start.weekday()] if period.start else ""
