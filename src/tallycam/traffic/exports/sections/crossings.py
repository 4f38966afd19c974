"""Pedestrians and cyclists, at each line and at the junction. They are in no total of vehicles."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tallycam.output.document import Column, Medium, Paragraph, Row, RowKind, Section, Table
from tallycam.traffic.exports.sections.count_sheet import build_count_sheet, place_count_sheet
from tallycam.traffic.exports.sections.lines import name_line
from tallycam.traffic.exports.sections.tally import Series, SurveyCells, add_series, fill_columns
from tallycam.traffic.exports.sections.volumes import describe_coverage, title_peak
from tallycam.traffic.results.survey.peaks import select_highest
from tallycam.traffic.results.survey.stations import Station
from tallycam.traffic.results.survey.survey import Survey

_TITLE = "Pedestrians and cyclists"
_MAX_PDF_QUARTERS = 26
_AT_LEGS = "They are counted as they pass the middle of a leg, near its gate."


class _Subject(NamedTuple):
    """One table of totals, and its count sheet."""

    users: Station
    vehicles: Station  # whose peak hours are used
    title: str
    sheet: str
    note: str = ""
    leg_title: str = ""  # the word before a leg's name, if the streams belong to legs


def crossing_sections(cells: SurveyCells) -> list[Section]:
    survey, tables, sheets = cells.survey, [], []
    for subject in _list_subjects(survey):
        users = subject.users
        if any(users.totals):
            streams = [
                fill_columns(cells.calendar, users.volumes[:, index], users.has_count[:, index])
                for index in range(len(users.streams))
            ]
            totals = [add_series(columns) for columns in zip(*streams, strict=True)]
            tables.append(_build_totals(cells, subject, streams, totals))
            table = build_count_sheet(cells.calendar, users, _list_columns(subject, streams, totals), subject.note)
            sheets += place_count_sheet(
                cells.calendar, subject.title, subject.sheet, table, len(survey.stations), _MAX_PDF_QUARTERS
            )
    if not tables:
        were_sought = survey.has_heavy_share and bool(survey.stations)
        return [Section(_TITLE, [Paragraph("None were counted.")] * were_sought, media=Medium.READING)]
    return [Section(_TITLE, tables), *sheets]


def _list_subjects(survey: Survey) -> Iterator[_Subject]:
    if junction := survey.junction:
        yield _Subject(survey.crosswalks, junction, f"{_TITLE} who cross each leg", "Crossings", _AT_LEGS, "Across")
        yield _Subject(survey.road_cyclists, junction, "Cyclists on the road", "Cyclists on the road", "", "From")
    for number, (line, users) in enumerate(survey.crossings.items(), 1):
        yield _Subject(users, junction or line, f"{_TITLE} at {name_line(line)}", f"Line {number} walk and cycle")


def _list_columns(
    subject: _Subject, streams: Sequence[Sequence[Series]], totals: Sequence[Series]
) -> list[tuple[Column, Series]]:
    """A line has a group of columns for each class, and the junction one for each leg."""
    users = subject.users
    if not subject.leg_title:
        return [
            (Column(name, kind.name, series is totals), series[index])
            for index, kind in enumerate(users.classes)
            for name, series in zip(
                [*(stream.name for stream in users.streams), "Total"], [*streams, totals], strict=True
            )
        ]
    columns = [
        (
            Column(
                f"{kind.name}\n" * (len(users.classes) > 1) + stream.name, f"{subject.leg_title} {stream.places[0].leg}"
            ),
            series,
        )
        for stream, by_class in zip(users.streams, streams, strict=True)
        for kind, series in zip(users.classes, by_class, strict=True)
    ]
    return columns + [
        (Column(kind.name, "Total", True), series) for kind, series in zip(users.classes, totals, strict=True)
    ]


def _build_totals(
    cells: SurveyCells, subject: _Subject, streams: Sequence[Sequence[Series]], totals: Sequence[Series]
) -> Table:
    survey, users = cells.survey, subject.users
    spans = {
        title_peak(survey, peak): cells.select(peak.rows)
        for peak in select_highest(survey.peaks[subject.vehicles])
        if peak.rows and users.count_whole(peak.rows) == len(peak.rows)
    }
    spans["Whole survey"] = [cells.calendar.survey]

    def make_row(leg: str, name: str, by_class: Sequence[Series], kind: RowKind = RowKind.BODY) -> Row:
        figures = (cells.add_over([series], periods) for periods in spans.values() for series in by_class)
        return Row([*[leg] * bool(subject.leg_title), name, *figures], kind)

    rows = [
        make_row(stream.places[0].leg, stream.name, by_class)
        for stream, by_class in zip(users.streams, streams, strict=True)
    ]
    rows.append(make_row("All legs", "Total", totals, RowKind.TOTAL))
    labels = [*[Column(subject.leg_title)] * bool(subject.leg_title), Column("Direction")]
    columns = [*labels, *(Column(kind.name, span) for span in spans for kind in users.classes)]
    notes = ["The peak hours are those of motor vehicles." * (len(spans) > 1), subject.note]
    note = " ".join(filter(None, [*notes, describe_coverage(survey, users)]))
    return Table(subject.title, columns, rows, note, len(labels))
