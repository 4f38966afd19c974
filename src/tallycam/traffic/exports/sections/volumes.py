"""What the junction and the lines both have: peak hours, totals by class, and volumes over time."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from tallycam.output.cells import Cell, CellFormat, add, link, share
from tallycam.output.charts import (
    LIGHT_GREY,
    LIGHT_ORANGE,
    Chart,
    ChartAxis,
    ChartBand,
    ChartSeries,
    SeriesStyle,
    find_index_ranges,
)
from tallycam.output.document import Block, Column, Medium, Paragraph, Row, RowKind, Section, SheetChart, Table
from tallycam.traffic.events.intervals import QUARTER_S
from tallycam.traffic.exports.sections.count_sheet import describe_period, start_cell
from tallycam.traffic.exports.sections.tally import SurveyCells, VolumeCells
from tallycam.traffic.results.survey.peaks import Peak, PeakKind
from tallycam.traffic.results.survey.periods import SurveyPeriod, format_length
from tallycam.traffic.results.survey.stations import Station
from tallycam.traffic.results.survey.survey import Survey

PEAK_TITLES = {PeakKind.MORNING: "Morning peak", PeakKind.EVENING: "Evening peak", PeakKind.BUSIEST: "Busiest hour"}
_MAX_TICKS, _MAX_COLUMNS = 12, 120  # More columns than this are drawn as lines.
_FEW_QUARTERS = 4  # So short a survey is charted by the count's own interval.
_MAX_CHARTED_QUARTERS = 200  # The workbook charts a longer survey by the hour.


def title_peak(survey: Survey, peak: Peak) -> str:
    """The date is given if the survey has several."""
    day = f"{peak.day:%a} {peak.day.day} {peak.day:%b} " if peak.day and len(survey.calendar.days) > 1 else ""
    return (
        f"{PEAK_TITLES[peak.kind]}, {day}{survey.calendar.format_rows(peak.rows)}"
        if peak.rows
        else PEAK_TITLES[peak.kind]
    )


def build_peaks_table(cells: SurveyCells, station: Station) -> Block:
    survey, total, rows = cells.survey, cells.totals[station], []
    if not survey.peaks[station]:
        return Paragraph("There is no peak hour, since the survey has no four quarters of an hour in a row.")
    directions = {} if station is survey.junction else cells.list_parts(station)
    for peak in survey.peaks[station]:
        figures: list[object] = ["None", *(Cell(None) for _ in range(len(directions) + 4))]
        if peak.rows:
            quarters = cells.select(peak.rows)
            volume = cells.volume(total, quarters)
            figures = [
                survey.calendar.format_rows(peak.rows),
                *(cells.volume(tally, quarters) for tally in directions.values()),
                *(volume, cells.peak_factor(total, quarters, volume), cells.heavy_share(total, quarters, volume)),
                cells.pcu(total, quarters),
            ]
        day = [Cell(peak.day, CellFormat.DATE)] if peak.day else []
        rows.append(
            Row(
                [
                    *day,
                    PEAK_TITLES[peak.kind],
                    survey.calendar.format_rows(peak.searched),
                    *figures,
                    " ".join(peak.notes),
                ],
                is_incomplete=not peak.is_certain,
            )
        )
    columns = [
        *map(Column, ["Date"] * survey.calendar.is_dated + ["Peak", "Sought within", "Hour", *directions]),
        Column("Vehicles", is_total=True),
    ]
    return drop_empty_columns(Table("Peak hours", [*columns, *map(Column, ("PHF", "Heavy", "PCU", "Notes"))], rows))


def drop_empty_columns(table: Table) -> Table:
    """Leave out the notes if there are none, and the heavy share if it is not known."""
    is_kept = [
        column.title not in ("Notes", "Heavy") or any(str(row.cells[index]) for row in table.rows)
        for index, column in enumerate(table.columns)
    ]
    rows = [replace(row, cells=list(compress(row.cells, is_kept))) for row in table.rows]
    return replace(table, columns=list(compress(table.columns, is_kept)), rows=rows)


def build_class_table(cells: SurveyCells, station: Station) -> Table:
    whole, classes = [cells.calendar.survey], cells.survey.classes

    def list_figures(tally: VolumeCells) -> list[Cell]:
        volume = cells.volume(tally, whole)
        by_class = (cells.add_over(columns, whole) for columns in zip(*tally.by_class, strict=True))
        return [*by_class, volume, cells.heavy_share(tally, whole, volume), cells.pcu(tally, whole)]

    rows = [Row([name, *list_figures(tally)]) for name, tally in cells.list_parts(station).items()]
    totals = list_figures(cells.totals[station])
    shares = [share([cell], totals[len(classes)]) for cell in totals[: len(classes)]]
    rows.append(Row(["Total", *totals], RowKind.TOTAL, not station.is_complete(whole[0])))
    rows.append(Row(["Share", *shares, Cell(None), Cell(None), Cell(None)]))
    columns = [
        Column("Approach" if station is cells.survey.junction else "Direction"),
        *(Column(vehicles.name) for vehicles in classes),
    ]
    columns += [Column("Vehicles", is_total=True), Column("Heavy"), Column("PCU")]
    note = describe_coverage(cells.survey, station)
    return drop_empty_columns(Table("Motor vehicles by class, whole survey", columns, rows, note))


def describe_coverage(survey: Survey, station: Station) -> str:
    """Say what a total for the whole survey leaves out, if anything."""
    if station.is_complete(survey.calendar.survey):
        return ""
    gaps, count = station.find_gaps(survey.calendar.survey.rows), len(station.intervals)
    notes = [f"Not counted in full: {len(gaps):,} of the {count:,} intervals of 15 minutes."] if gaps else []
    notes += ["Some traffic is excluded throughout."] * station.lacks_streams
    return " ".join([*notes, "The totals hold only what was counted, and nothing is estimated."])


def describe_unmatched(survey: Survey) -> str:
    if not (survey.junction and (unmatched := sum(survey.unmatched.totals))):
        return ""
    share = unmatched / (unmatched + sum(survey.junction.totals))
    return f"Vehicles that were not seen both to enter and to leave are in no total: {unmatched:,} ({share:.1%})."


def describe_short_gaps(survey: Survey, station: Station) -> str:
    rows = survey.calendar.survey.rows
    if not (gaps_s := [gap_s for row in rows if (gap_s := station.sum_tolerated_s(range(row, row + 1)))]):
        return ""
    return (
        f"The video has short gaps in {len(gaps_s):,} of the {len(rows):,} intervals of 15 minutes: "
        f"{format_length(sum(gaps_s))} in all, and at most {format_length(max(gaps_s))} in one. Those intervals are "
        "used as they were counted, and are not scaled up."
    )


def chart_volumes(survey: Survey, station: Station, parts: Sequence[tuple[str, Sequence[int]]]) -> Chart:
    """Each part is a name and the indices of its streams. Gaps are drawn to scale."""
    count, length_s = survey.count, QUARTER_S
    if len(station.intervals) <= _FEW_QUARTERS and count.interval_s < QUARTER_S:
        station, length_s = replace(station, intervals=count.intervals), count.interval_s
    first_s = station.intervals[0].start_s
    slots = [round((interval.start_s - first_s) / length_s) for interval in station.intervals]
    # Every slot that follows the end of a run is drawn too, as a break in the lines.
    x = sorted({*slots, *(slot + 1 for slot in slots[:-1])})
    positions, slot_count, series = np.searchsorted(x, slots), slots[-1] + 1, []
    style = SeriesStyle.STEPS if slot_count * len(parts) > _MAX_COLUMNS else SeriesStyle.COLUMNS
    for name, streams in parts:
        volumes = np.full(len(x), np.nan)
        has_count = station.has_count[:, streams].any(axis=1)
        volumes[positions] = np.where(has_count, station.volumes[:, streams].sum(axis=(1, 2)), np.nan)
        series.append(ChartSeries(style, x, volumes.tolist(), name))
    is_blank, is_doubted = np.ones(slot_count, bool), np.zeros(slot_count, bool)
    is_blank[slots] = ~station.has_count.any(axis=1)
    is_doubted[slots] = [
        not whole or bool(station.list_doubts(range(row, row + 1))) for row, whole in enumerate(station.is_whole)
    ]
    bands = [
        ChartBand(find_index_ranges((is_doubted & ~is_blank).tolist()), LIGHT_ORANGE, "incomplete or flagged"),
        ChartBand(find_index_ranges(is_blank.tolist()), LIGHT_GREY, "no count"),
    ]
    margin = 0.5 + max(0, 6 - slot_count) / 2  # A few columns would otherwise be very wide.
    time_axis = ChartAxis(
        limits=(-margin, slot_count - 1 + margin), ticks=_place_ticks(survey, first_s, length_s, slot_count)
    )
    title = f"Motor vehicles in each {format_length(length_s)}"
    return Chart(title, series, time_axis, ChartAxis("vehicles", is_count=True), bands, (648, 170))


def _place_ticks(survey: Survey, first_s: float, length_s: float, slot_count: int) -> dict[float, str]:
    """A label stands at the start of its interval, at a round time of day where the intervals allow."""
    calendar, step = survey.calendar, math.ceil(slot_count / _MAX_TICKS)
    if length_s == QUARTER_S:
        step = next((size for size in (1, 2, 4, 8, 12, 24, 48) if size >= step), 96 * math.ceil(step / 96))
    ticks, last_day, slot = {}, None, 0
    while slot < slot_count:
        time_s = first_s + slot * length_s
        moment = calendar.local_time(time_s)
        if moment and length_s == QUARTER_S and (4 * moment.hour + moment.minute // 15) % min(step, 96):
            slot += 1
            continue
        label = calendar.format_clock(time_s) + f":{round(moment.second if moment else time_s % 60):02}" * bool(
            length_s % 60
        )
        if moment and len(calendar.days) > 1 and moment.date() != last_day:
            label, last_day = f"{label}\n{moment:%a} {moment.day} {moment:%b}", moment.date()
        ticks[slot - 0.5] = label
        slot += step - 4 * (step > 12 and bool(moment))  # After the clocks go forward, the next round time comes early.
    return ticks


def build_profile_section(cells: SurveyCells, station: Station, sheet: str) -> Section:
    """The workbook's own chart needs rows with no totals between them."""
    calendar, parts = cells.calendar, cells.list_parts(station)
    is_hourly = len(calendar.quarters) > _MAX_CHARTED_QUARTERS
    periods, length = (calendar.hours, "hour") if is_hourly else (calendar.quarters, "15 minutes")
    rows = []
    for period in periods:
        volumes = [link(tally.volume[period]) for tally in parts.values()]
        notes = describe_period(calendar, station, period)
        rows.append(
            Row(
                [_label_start(cells, period), *volumes, add(volumes), notes],
                is_incomplete=not station.is_complete(period),
            )
        )
    columns = [Column("Start"), *map(Column, parts), Column("Total", is_total=True), Column("Notes")]
    chart = SheetChart(
        f"Motor vehicles in each {length}", range(1, len(parts) + 1), "Vehicles", len(rows) * len(parts) > _MAX_COLUMNS
    )
    return Section(
        f"Volumes over time: {station.name}", [Table("", columns, rows, chart=chart)], sheet, Medium.WORKBOOK
    )


def _label_start(cells: SurveyCells, period: SurveyPeriod) -> Cell:
    if period.start and len(cells.calendar.days) > 1:
        return Cell(period.start, CellFormat.DAY_AND_TIME)
    return start_cell(period)
