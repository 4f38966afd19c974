"""Pedestrians and cyclists, at each line and at the junction's legs. They are in no total of vehicles."""

from tallycam.output.document import Column, Medium, Paragraph, Row, RowKind, Section, Table
from tallycam.traffic.exports.sections.count_sheet import build_count_sheet, place_count_sheet
from tallycam.traffic.exports.sections.lines import name_line
from tallycam.traffic.exports.sections.tally import Series, SurveyCells, add_series, fill_columns
from tallycam.traffic.exports.sections.volumes import describe_coverage, title_peak
from tallycam.traffic.results.survey.peaks import select_highest
from tallycam.traffic.results.survey.stations import Station

_TITLE = "Pedestrians and cyclists"
_MAX_PDF_QUARTERS = 26
_AT_LEGS = "They are counted by the leg on which they enter the junction. Those who only cross a leg are left out."


def crossing_sections(cells: SurveyCells) -> list[Section]:
    survey, tables, sheets = cells.survey, [], []
    for station, crossing in survey.crossings.items():
        if any(crossing.totals):
            is_junction = station is survey.junction
            title = "Junction" if is_junction else name_line(station)
            sheet = "Junction" if is_junction else f"Line {survey.lines.index(station) + 1}"
            streams = [
                fill_columns(cells.calendar, crossing.volumes[:, index], crossing.has_count[:, index])
                for index in range(len(crossing.streams))
            ]
            streams.append([add_series(columns) for columns in zip(*streams, strict=True)])
            tables.append(_build_totals(cells, station, title, streams))
            names = [*(stream.name for stream in crossing.streams), "Total"]
            columns = [
                (Column(name, users.name, row == len(names) - 1), streams[row][index])
                for index, users in enumerate(crossing.classes)
                for row, name in enumerate(names)
            ]
            table = build_count_sheet(cells.calendar, crossing, columns, _AT_LEGS * is_junction)
            sheets += place_count_sheet(
                cells.calendar,
                f"{_TITLE} at {'the junction' if is_junction else title}",
                f"{sheet} walk and cycle",
                table,
                len(survey.stations),
                _MAX_PDF_QUARTERS,
            )
    if not tables:
        return [
            Section(
                _TITLE,
                [Paragraph("None were counted.")] * (survey.has_heavy_share and bool(survey.stations)),
                media=Medium.READING,
            )
        ]
    return [Section(_TITLE, tables), *sheets]


def _build_totals(cells: SurveyCells, station: Station, title: str, streams: list[list[Series]]) -> Table:
    """The peak hours are those of the junction's vehicles or, with no junction, of the line's own."""
    survey, crossing = cells.survey, cells.survey.crossings[station]
    peaks = select_highest(survey.peaks[survey.junction or station])
    spans = {
        title_peak(survey, peak): cells.select(peak.rows)
        for peak in peaks
        if peak.rows and crossing.count_whole(peak.rows) == len(peak.rows)
    }
    spans["Whole survey"] = [cells.calendar.survey]
    rows = [
        Row([name, *(cells.add_over([column], periods) for periods in spans.values() for column in columns)], kind)
        for (name, kind), columns in zip(
            [*((stream.name, RowKind.BODY) for stream in crossing.streams), ("Total", RowKind.TOTAL)],
            streams,
            strict=True,
        )
    ]
    columns = [Column("Direction"), *(Column(users.name, span) for span in spans for users in crossing.classes)]
    notes = ["The peak hours are those of motor vehicles."] * (len(spans) > 1) + [_AT_LEGS] * (
        station is survey.junction
    )
    return Table(title, columns, rows, " ".join([*notes, describe_coverage(survey, crossing)]).strip())
