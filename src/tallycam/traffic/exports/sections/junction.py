"""The junction: its peaks and their diagrams, the turning-count sheet, and each approach by class."""

from collections.abc import Sequence
from typing import NamedTuple

from tallycam.output.cells import Cell, add
from tallycam.output.document import Block, Column, Drawing, Medium, Paragraph, Row, RowKind, Section, SideBySide, Table
from tallycam.traffic.events.movements import heading_from
from tallycam.traffic.exports.diagram import draw_turning_diagram
from tallycam.traffic.exports.sections.count_sheet import MAX_PDF_QUARTERS, build_count_sheet, place_count_sheet
from tallycam.traffic.exports.sections.days import build_days_table, build_weekday_profile, spans_days
from tallycam.traffic.exports.sections.tally import Series, SurveyCells, VolumeCells, add_series, fill_series
from tallycam.traffic.exports.sections.volumes import (
    build_class_table,
    build_peaks_table,
    build_profile_section,
    chart_volumes,
    describe_coverage,
    describe_unmatched,
    drop_empty_columns,
    title_peak,
)
from tallycam.traffic.results.survey.peaks import select_highest
from tallycam.traffic.results.survey.periods import SurveyPeriod
from tallycam.traffic.results.survey.stations import Station
from tallycam.traffic.scene.scene import Leg


class _Span(NamedTuple):
    """A peak hour or the whole survey."""

    title: str
    periods: Sequence[SurveyPeriod]
    is_peak: bool
    note: str


def junction_sections(cells: SurveyCells, junction: Station) -> list[Section]:
    survey, calendar = cells.survey, cells.calendar
    peaks = select_highest(survey.peaks[junction])
    spans = [
        _Span(title_peak(survey, peak), cells.select(peak.rows), True, " ".join(peak.notes))
        for peak in peaks
        if peak.rows
    ]
    coverage = describe_coverage(survey, junction)
    spans.append(_Span("Whole survey" + " (incomplete)" * bool(coverage), [calendar.survey], False, coverage))
    approaches = _list_approaches(cells)
    movements = [
        build_peaks_table(cells, junction),
        *_draw_diagrams(cells, spans),
        _build_movements_table(cells, junction, spans),
    ]
    chart = chart_volumes(survey, junction, [(f"From {leg.name}", streams) for leg, streams in approaches.items()])
    volumes: list[Block] = [chart, build_class_table(cells, junction)]
    if spans_days(calendar):
        volumes += [build_days_table(cells, junction), *build_weekday_profile(cells, junction)]
    sheet = _build_turning_sheet(cells, junction)
    return [
        Section("Turning movements", movements, "Junction peaks"),
        *place_count_sheet(calendar, "Turning counts", "Turning counts", sheet, 1, MAX_PDF_QUARTERS),
        *(_build_approach_section(cells, junction, leg, streams) for leg, streams in approaches.items()),
        Section("Junction volumes", volumes),
        Section(
            "From leg to leg",
            [_build_matrix(cells, span, in_pcu) for span in spans for in_pcu in (False, True)],
            "Matrices",
            Medium.WORKBOOK,
        ),
        build_profile_section(cells, junction, "Junction chart"),
    ]


def _list_approaches(cells: SurveyCells) -> dict[Leg, list[int]]:
    """Return the indices of each leg's movements."""
    approaches: dict[Leg, list[int]] = {}
    for index, movement in enumerate(cells.survey.movements):
        approaches.setdefault(movement.start, []).append(index)
    return approaches


def _title_approach(leg: Leg) -> str:
    return f"From {leg.name} ({heading_from(leg)})"


def _draw_diagrams(cells: SurveyCells, spans: Sequence[_Span]) -> list[Block]:
    survey, drawings = cells.survey, []
    for span in spans[:2]:
        volumes = [cells.volume(tally, span.periods).value for tally in cells.turns]
        svg = draw_turning_diagram(survey.movements, volumes, survey.details.driving_side, span.title)
        drawings.append(Drawing(svg))
    side = f"Motor vehicles, keeping {survey.details.driving_side}. Each number is at its movement's entry."
    return [SideBySide([[drawing] for drawing in drawings]), Paragraph(side, is_caption=True)]


def _build_movements_table(cells: SurveyCells, junction: Station, spans: Sequence[_Span]) -> Table:
    def list_figures(tally: VolumeCells) -> list[Cell]:
        figures = []
        for span in spans:
            volume = cells.volume(tally, span.periods)
            figures += [volume, cells.heavy_share(tally, span.periods, volume), cells.pcu(tally, span.periods)]
            figures += [cells.peak_factor(tally, span.periods, volume)] if span.is_peak else []
        return figures

    rows = []
    for leg, streams in _list_approaches(cells).items():
        for index in streams:
            movement, tally = cells.survey.movements[index], cells.turns[index]
            if movement.turn != "U" or tally.volume[cells.calendar.survey].value:
                rows.append(Row([leg.name, junction.streams[index].name, movement.end.name, *list_figures(tally)]))
        rows.append(
            Row([leg.name, "All", heading_from(leg), *list_figures(cells.approaches[leg.name])], RowKind.SUBTOTAL)
        )
    rows.append(Row(["Junction", "All", "", *list_figures(cells.totals[junction])], RowKind.TOTAL))
    columns = [Column("From"), Column("Turn"), Column("To")]
    for span in spans:
        columns += [
            Column(name, span.title, name == "Vehicles")
            for name in ("Vehicles", "Heavy", "PCU", "PHF")[: 3 + span.is_peak]
        ]
    notes = [spans[-1].note, describe_unmatched(cells.survey)]
    return drop_empty_columns(Table("Turning volumes", columns, rows, " ".join(filter(None, notes)), 3))


def _build_turning_sheet(cells: SurveyCells, junction: Station) -> Table:
    survey, total, columns = cells.survey, cells.totals[junction], list[tuple[Column, Series]]()
    approaches = _list_approaches(cells)
    for leg, streams in approaches.items():
        for index in streams:
            movement = survey.movements[index]
            title = "U" if movement.turn == "U" else f"{movement.turn}\n{movement.end.compass}"
            columns.append((Column(title, _title_approach(leg)), cells.turns[index].volume))
        columns.append((Column("Total", _title_approach(leg), True), cells.approaches[leg.name].volume))
    for leg in approaches:
        exits = [
            tally.volume for movement, tally in zip(survey.movements, cells.turns, strict=True) if movement.end == leg
        ]
        columns.append((Column(leg.compass, "Exit totals"), add_series(exits)))
    columns += [(Column("Total", "Junction", True), total.volume), (Column("PCU", "Junction"), add_series(total.pcu))]
    note = "Motor vehicles. L is left, T through, R right and U a U-turn, each above the side by which it leaves."
    note += "".join(f" {leg.compass} is {leg.name}." for leg in approaches if leg.name != leg.compass)
    if any(survey.unmatched.totals):
        counts = zip(survey.unmatched.totals, map(any, survey.unmatched.has_count), strict=True)
        columns.append(
            (Column("Not matched"), fill_series(cells.calendar, (count if known else None for count, known in counts)))
        )
        note += " Vehicles that are not matched were not seen both to enter and to leave, and are in no total."
    return build_count_sheet(cells.calendar, junction, columns, note)


def _build_approach_section(cells: SurveyCells, junction: Station, leg: Leg, streams: Sequence[int]) -> Section:
    columns: list[tuple[Column, Series]] = []
    for index in streams:
        movement = cells.survey.movements[index]
        group = f"{junction.streams[index].name} to {movement.end.name} ({movement.code})"
        columns += cells.list_class_columns(cells.streams[junction][index], group)
    table = build_count_sheet(cells.calendar, junction.select(streams), columns)
    return Section(f"{_title_approach(leg)}, by movement and class", [table], f"From {leg.compass}", Medium.WORKBOOK)


def _build_matrix(cells: SurveyCells, span: _Span, in_pcu: bool) -> Table:
    legs, measure = list(_list_approaches(cells)), cells.pcu if in_pcu else cells.volume
    pairs = zip(cells.survey.movements, cells.turns, strict=True)
    volumes = {(movement.start, movement.end): measure(tally, span.periods) for movement, tally in pairs}
    lines = [[volumes[start, end] for end in legs] for start in legs]
    lines = [[*line, add(line)] for line in lines]
    rows = [Row([leg.name, *line]) for leg, line in zip(legs, lines, strict=True)]
    rows.append(Row(["Total", *map(add, zip(*lines, strict=True))], RowKind.TOTAL))
    columns = [Column("From"), *(Column(leg.name, "To") for leg in legs), Column("Total", is_total=True)]
    return Table(f"{span.title}: {'PCU' if in_pcu else 'motor vehicles'}", columns, rows, span.note)
