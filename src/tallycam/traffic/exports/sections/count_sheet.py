"""A table with a row for each quarter of an hour, and totals for each hour, each day and the survey."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from tallycam.output.cells import Cell, CellFormat
from tallycam.output.document import Column, Medium, Row, RowKind, Section, Table
from tallycam.traffic.exports.sections.tally import Series
from tallycam.traffic.results.survey.periods import Calendar, PeriodKind, SurveyPeriod, format_length
from tallycam.traffic.results.survey.stations import Completeness, Station
from tallycam.traffic.tracks.timeline import Timeline

# Longer sheets are in the workbook alone. The PDF has about a day, and the page about a week.
MAX_PDF_QUARTERS, _MAX_PAGE_QUARTERS, _MAX_PAGE_CELLS = 104, 770, 100_000
_ROW_KINDS = {PeriodKind.QUARTER: RowKind.BODY, PeriodKind.HOUR: RowKind.SUBTOTAL}
_ROW_LABELS = {PeriodKind.HOUR: "Hour total", PeriodKind.DAY: "Day total", PeriodKind.SURVEY: "Survey total"}
_NOTE = "Each row is the 15 minutes from its start. Shaded rows were not counted in full. An empty cell has no count."

SheetColumns = Sequence[tuple[Column, Series]]


def build_count_sheet(calendar: Calendar, station: Station, columns: SheetColumns, note: str = "") -> Table:
    rows = [
        Row(
            [
                *_label_period(period),
                *(series[period] for _, series in columns),
                describe_period(calendar, station, period),
            ],
            _ROW_KINDS.get(period.kind, RowKind.TOTAL),
            not station.is_complete(period),
        )
        for period in calendar.sheet_rows
    ]
    labels = [Column("Date" if calendar.is_dated else "Period"), Column("Start")]
    header = [*labels, *(column for column, _ in columns), Column("Notes")]
    return Table("", header, rows, f"{_NOTE} {note}".strip(), len(labels))


def place_count_sheet(
    calendar: Calendar, title: str, sheet: str, table: Table, station_count: int, max_pdf_quarters: int
) -> list[Section]:
    """The sheet is an appendix where it fits. The PDF has only its hours if it has more than `max_pdf_quarters`."""
    quarter_count, media = len(calendar.quarters), Medium.WORKBOOK
    if quarter_count <= _MAX_PAGE_QUARTERS and station_count * len(table.rows) * len(table.columns) <= _MAX_PAGE_CELLS:
        media |= Medium.PAGE
    sections = [
        Section(title, [table], sheet, media | Medium.PDF if quarter_count <= max_pdf_quarters else media, True)
    ]
    if max_pdf_quarters < quarter_count <= MAX_PDF_QUARTERS:
        rows = [
            replace(row, cells=[*_label_quarter(period), *row.cells[2:]], kind=RowKind.BODY)
            if period.kind is PeriodKind.HOUR
            else row
            for period, row in zip(calendar.sheet_rows, table.rows, strict=True)
            if period.kind is not PeriodKind.QUARTER
        ]
        note = table.note.replace("the 15 minutes", "the hour") + " The workbook has every 15 minutes."
        sections.append(Section(title, [replace(table, rows=rows, note=note)], media=Medium.PDF, is_appendix=True))
    return sections


def describe_period(calendar: Calendar, station: Station, period: SurveyPeriod) -> str:
    """Say why a period is incomplete. A quarter also names its flags, unless they hold for the whole survey."""
    notes = []
    if period.kind in (PeriodKind.QUARTER, PeriodKind.HOUR) and period.start and calendar.is_repeated(period.start):
        notes.append(f"{period.start:%Z}")
    if period.kind is PeriodKind.DAY and period.full_length != 96:
        notes.append(f"The clocks changed: {period.full_length / 4:g} hours")
    if period.kind is PeriodKind.QUARTER:
        notes += [_describe_quarter(station, period.rows[0])]
        notes += [flag for flag in station.list_doubts(period.rows) if flag not in station.lasting_doubts]
    elif station.lacks_streams:
        notes.append("Excluded in part")
    if (
        period.parts
        and not station.is_complete(period)
        and (whole := station.count_whole(period.rows)) < period.full_length
    ):
        notes.append(f"Incomplete: {whole} of {period.full_length} intervals")
    elif tolerated_s := station.sum_tolerated_s(period.rows):
        notes.append(f"Lacks {format_length(tolerated_s)}")
    return "; ".join(filter(None, notes))


def _describe_quarter(station: Station, row: int) -> str:
    grades = station.completeness[row]
    if grades.min() == Completeness.MISSING:
        return "No video"
    if grades.max() >= Completeness.EXCLUDED:
        return "Excluded" if grades.min() >= Completeness.EXCLUDED else "Excluded in part"
    if grades.max() == Completeness.UNSEEN:
        return "View lost"
    return f"Only {format_length(station.intervals[row].covered_s)}" if grades.any() else ""


def start_cell(period: SurveyPeriod) -> Cell:
    if period.start:
        return Cell(period.start, CellFormat.TIME)
    return Cell(timedelta(seconds=period.start_s), CellFormat.ELAPSED)


def moment_cell(timeline: Timeline, time_s: float) -> Cell | str:
    moment = timeline.to_datetime(time_s + 0.01)
    return Cell(moment.replace(microsecond=0), CellFormat.MOMENT) if moment else timeline.format_time(time_s)


def _label_quarter(period: SurveyPeriod) -> list[object]:
    return [Cell(period.start.date(), CellFormat.DATE) if period.start else "From start", start_cell(period)]


def _label_period(period: SurveyPeriod) -> list[object]:
    if period.kind is PeriodKind.QUARTER:
        return _label_quarter(period)
    return [
        _ROW_LABELS[period.kind],
        start_cell(period) if period.kind is PeriodKind.HOUR else Cell(None, CellFormat.TIME),
    ]
