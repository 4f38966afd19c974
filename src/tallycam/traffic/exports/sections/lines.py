"""A line: its peaks, classes, days and speeds, and its count sheet."""

import numpy as np

from tallycam.output.cells import Cell, CellFormat, add, share
from tallycam.output.charts import Chart, ChartAxis, ChartSeries, SeriesStyle
from tallycam.output.document import Block, Column, Medium, Paragraph, Row, RowKind, Section, SheetChart, Table
from tallycam.traffic.exports.sections.count_sheet import build_count_sheet, place_count_sheet
from tallycam.traffic.exports.sections.days import build_days_table, build_weekday_profile, spans_days
from tallycam.traffic.exports.sections.tally import SurveyCells, add_series, fill_columns
from tallycam.traffic.exports.sections.volumes import (
    build_class_table,
    build_peaks_table,
    build_profile_section,
    chart_volumes,
    describe_coverage,
)
from tallycam.traffic.results.survey.speeds import StationSpeeds
from tallycam.traffic.results.survey.stations import Station

_BOTH = "Both directions"
_MAX_PDF_QUARTERS = 26  # The PDF gives a longer survey by the hour.


def line_sections(cells: SurveyCells, line: Station, number: int) -> list[Section]:
    """Sheets are named by number, so that no name of the user's is in a formula."""
    survey, calendar, sheet = cells.survey, cells.calendar, f"Line {number}"
    if not line.has_count.any():
        return [
            Section(f"Traffic at {name_line(line)}", [Paragraph("It is excluded throughout, and has no count.")], sheet)
        ]
    if not any(line.totals) and any(survey.crossings[line].totals):  # It is drawn for pedestrians or cyclists.
        return []
    chart = chart_volumes(survey, line, [(stream.name, [index]) for index, stream in enumerate(line.streams)])
    blocks: list[Block] = [build_peaks_table(cells, line), build_class_table(cells, line), chart]
    if spans_days(calendar):
        blocks += [build_days_table(cells, line), *build_weekday_profile(cells, line)]
    title = name_line(line)
    sections = [Section(f"Traffic at {title}", blocks, sheet)]
    if speeds := survey.speeds.get(line):
        sections.append(Section(f"Speeds at {title}", _build_speed_blocks(cells, line, speeds), f"{sheet} speeds"))
        sections.append(
            Section(
                f"Speeds at {title}, by interval",
                [_build_speed_sheet(cells, line, speeds)],
                f"{sheet} speed counts",
                Medium.WORKBOOK,
            )
        )
    table = _build_line_sheet(cells, line)
    sections += place_count_sheet(
        calendar, f"Counts at {title}", f"{sheet} counts", table, len(survey.lines), _MAX_PDF_QUARTERS
    )
    return [*sections, build_profile_section(cells, line, f"{sheet} chart")]


def name_line(line: Station) -> str:
    """A line that was given no name is known by its coordinates."""
    return line.name if any(map(str.isalpha, line.name)) else f"line {line.name}"


def _build_line_sheet(cells: SurveyCells, line: Station) -> Table:
    columns = [
        column for name, tally in cells.list_parts(line).items() for column in cells.list_class_columns(tally, name)
    ]
    total = cells.totals[line]
    columns += [(Column("Total", _BOTH, True), total.volume), (Column("PCU", _BOTH), add_series(total.pcu))]
    note = "Motor vehicles."
    if speeds := cells.survey.speeds.get(line):
        summaries = {period: speeds.summarise(period.rows) for period in cells.calendar.sheet_rows}
        for index, title in enumerate(("Mean", "85%")):
            series = {period: Cell(summary[index], CellFormat.TENTHS) for period, summary in summaries.items()}
            columns.append((Column(title, speeds.unit.label), series))
        note += " 85% is the 85th percentile speed."
    return build_count_sheet(cells.calendar, line, columns, note)


def _title_bins(speeds: StationSpeeds) -> list[str]:
    return [f"{low}+" if high is None else f"{low}\N{EN DASH}{high}" for low, high in speeds.list_bins()]


def _build_speed_blocks(cells: SurveyCells, line: Station, speeds: StationSpeeds) -> list[Block]:
    whole, unit, names = cells.calendar.survey.rows, speeds.unit.label, [stream.name for stream in line.streams]
    counts = [speeds.count_by_bin(whole, [index]) for index in range(len(names))]
    lines = [[Cell(count) for count in bin_counts] for bin_counts in zip(*counts, strict=True)]
    lines = [[*bin_cells, add(bin_cells)] for bin_cells in lines]
    totals, titles = [add(column) for column in zip(*lines, strict=True)], _title_bins(speeds)
    rows = [
        Row([title, *bin_cells, share(bin_cells[-1:], totals[-1])])
        for title, bin_cells in zip(titles, lines, strict=True)
    ]
    rows.append(Row(["Vehicles measured", *totals, Cell(None)], RowKind.TOTAL))
    summaries = [*(speeds.summarise(whole, [index]) for index in range(len(names))), speeds.summarise(whole)]
    for title, figures in zip(("Mean", "85th percentile"), zip(*summaries, strict=True), strict=True):
        rows.append(
            Row(
                [f"{title} ({unit})", *(Cell(speed, CellFormat.TENTHS) for speed in figures), Cell(None)],
                RowKind.SUBTOTAL,
            )
        )
    columns = [Column(f"Speed ({unit})"), *map(Column, names), Column(_BOTH, is_total=True), Column("Share")]
    note = f"Speeds were measured for {totals[-1].value:,} of the {sum(line.totals):,} motor vehicles. "
    note += f"A range holds its lower speed and not its upper. {describe_coverage(cells.survey, line)}".strip()
    title, x = "Motor vehicles by speed", range(len(titles))
    series = [ChartSeries(SeriesStyle.COLUMNS, x, volumes, name) for name, volumes in zip(names, counts, strict=True)]
    x_axis = ChartAxis(unit, (-0.5, len(titles) - 0.5), {float(index): text for index, text in enumerate(titles)})
    return [
        Table("", columns, rows, note, chart=SheetChart(f"{title} ({unit})", range(1, len(names) + 1), "Vehicles")),
        Chart(title, series, x_axis, ChartAxis("vehicles", is_count=True), size_pt=(648, 140)),
    ]


def _build_speed_sheet(cells: SurveyCells, line: Station, speeds: StationSpeeds) -> Table:
    periods, columns = cells.calendar.sheet_rows, []
    for index, stream in enumerate(line.streams):
        group = f"{stream.name} ({speeds.unit.label})"
        counts = [speeds.count_by_bin(quarter.rows, [index]) for quarter in cells.calendar.quarters]
        bins = fill_columns(cells.calendar, np.array(counts), line.has_count[:, index])
        columns += [(Column(title, group), series) for title, series in zip(_title_bins(speeds), bins, strict=True)]
        columns.append((Column("Measured", group, True), add_series(bins)))
        summaries = [speeds.summarise(period.rows, [index]) for period in periods]
        for title, figures in zip(("Mean", "85th percentile"), zip(*summaries, strict=True), strict=True):
            series = {period: Cell(speed, CellFormat.TENTHS) for period, speed in zip(periods, figures, strict=True)}
            columns.append((Column(title, group), series))
    return build_count_sheet(cells.calendar, line, columns, "Motor vehicles whose speed was measured.")
