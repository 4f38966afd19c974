"""The workbook, the PDF and the page of made-up surveys."""

import re
import statistics
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import openpyxl
import pytest

from tallycam.output.charts import Chart
from tallycam.output.document import Medium, Table
from tallycam.output.document_page import render_document_page
from tallycam.output.document_pdf import write_document_pdf
from tallycam.output.document_workbook import write_document_workbook
from tallycam.traffic.exports.sections.data import list_data_sheets
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagPlace, FlagSpans
from tallycam.traffic.results.tables import intervals_table
from tests.support.surveys import ROAD, cross, make_count, make_document, make_scene, random_traffic

NAMES = {"N": "中山北路", "NE": "شارع الملك", "E": '=1+1 "#panic()" <b>', "S": "O'Hara\x01 Road", "W": "@west"}
FUNCTIONS = {
    "SUM": lambda *areas: sum(numbers(areas)),
    "MAX": lambda *areas: max(numbers(areas)),
    "AVERAGE": lambda *areas: statistics.fmean(numbers(areas)),
    "SUMPRODUCT": lambda left, right: sum((a or 0) * b for a, b in zip(left, right, strict=True)),
    "IF": lambda test, then, otherwise: then if test else otherwise,
}


def numbers(areas):
    return [value for area in areas for value in (area if isinstance(area, list) else [area]) if value is not None]


def calculator(book):
    """Work out a cell from the workbook's plain values alone. It knows only the functions that we write."""

    def area(sheet, cells):
        if ":" not in cells:
            return calculate(sheet, cells)
        return [calculate(sheet, cell.coordinate) for row in book[sheet][cells] for cell in row]

    @cache
    def calculate(sheet, coordinate):
        cell = book[sheet][coordinate]
        if cell.data_type != "f":
            return cell.value
        reference = r"(?:'([^']+)'!)?([A-Z]+\d+(?::[A-Z]+\d+)?)"
        code = re.sub(reference, lambda match: f"area({match[1] or sheet!r}, {match[2]!r})", cell.value[1:])
        return eval(code.replace("=", "=="), FUNCTIONS | {"area": area})

    return calculate


@pytest.fixture(scope="module")
def junction():
    scene = make_scene(NAMES, [ROAD], client="=cmd()", units="mph")
    spans = [FlagSpans(Flag.EXCLUDED, FlagPlace(leg="@west"), [(900, 1800)])]
    return make_count(scene, random_traffic(scene, 2.5, per_hour=200), [(0, 7000), (8100, 9000)], flag_spans=spans)


@pytest.mark.slow
def test_formulas_carry_their_values_and_follow_the_factors(junction, tmp_path):
    write_document_workbook(path := tmp_path / "study.xlsx", make_document(junction))
    book, cached = openpyxl.load_workbook(path), openpyxl.load_workbook(path, data_only=True)
    formulas = [
        (sheet.title, cell.coordinate) for sheet in book for row in sheet for cell in row if cell.data_type == "f"
    ]
    calculate = calculator(book)
    assert len(formulas) > 2000
    assert [calculate(*at) for at in formulas] == pytest.approx([cached[name][cell].value for name, cell in formulas])

    sheet = book["Turning counts"]
    total, pcu = [cell.column_letter for cell in sheet[5] if cell.value in ("Total", "PCU")][-2:]
    last = next(cell.row for cell in sheet["A"] if cell.value == "Survey total")
    movements = [event for event in junction.counted_events if event.is_movement and event.is_motorised]
    assert calculate(sheet.title, f"{total}{last}") == len(movements)
    assert sheet.freeze_panes == "C6" and sheet["B6"].value == datetime(2027, 5, 4, 7)
    for cell in book["PCU factors"][5][1:6]:
        cell.value = 3
    assert calculator(book)(sheet.title, f"{pcu}{last}") == 3 * len(movements)
    assert len(book["Junction chart"]._charts) == 1
    texts = {cell.value for sheet in book for row in sheet for cell in row if cell.data_type == "s"}
    assert {"=cmd()", NAMES["E"], NAMES["N"]} <= texts


def test_a_sheet_marks_what_was_not_counted_and_never_writes_zero_for_it(junction):
    (table,) = next(part.blocks for part in make_document(junction).sections if part.title == "Turning counts")
    rows = {(str(row.cells[0]) == "Hour total", str(row.cells[1])): row for row in table.rows}
    notes = {start: row.cells[-1] for (is_hour, start), row in rows.items() if row.is_incomplete and not is_hour}
    assert notes == {
        "07:15": "Excluded in part",
        "08:45": "Only 11 min 40 s",
        "09:00": "No video",
        "": "Incomplete: 7 of 10 intervals",
    }
    assert all(row.is_incomplete for (is_hour, _), row in rows.items() if is_hour)
    assert {cell.value for cell in rows[False, "09:00"].cells[2:-1]} == {None}
    west = [
        cell.value
        for column, cell in zip(table.columns, rows[False, "07:15"].cells, strict=True)
        if "@west" in column.group
    ]
    assert set(west) == {None}


@pytest.mark.slow
def test_names_stay_text_in_the_page_and_the_pdf(junction, tmp_path):
    document = make_document(junction)
    page = render_document_page(document)
    assert "<b>" not in page and NAMES["N"] in page and NAMES["NE"] in page
    write_document_pdf(path := tmp_path / "report.pdf", document)  # The name with `#panic()` would stop it if run.
    assert 3 <= len(re.findall(rb"/Type /Page\b", path.read_bytes())) <= 12


def test_means_use_only_whole_days_and_hours(tmp_path):
    volumes = [1] * 96 + [2] * 96 + [9] * 96 + [4] * 96  # from Thursday to Sunday
    scene, covered_s = make_scene(lines=[ROAD], weekend="fri,sat"), [(0, 180_000), (183_600, 345_600)]
    sections = make_document(make_count(scene, cross(volumes), covered_s, "2027-05-06")).sections_for(Medium.PDF)
    tables = {block.title: block for section in sections for block in section.blocks if isinstance(block, Table)}
    means = {row.cells[0]: row.cells[3].value for row in tables["Daily totals"].rows[4:]}
    assert means == {"Mean working day": 240, "Mean weekend day": 192, "Mean of all days": 224}
    profile = tables["Motor vehicles in each hour, by day of the week"].rows
    assert [[cell.value for cell in row.cells[1:]] for row in profile[1:3]] == [
        [4, 8, 36, 16, 10],
        [4, 8, None, 16, 10],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("start", [None, "2027-05-04T23:59:50", "2027-10-31T00:59"])
@pytest.mark.parametrize(("length_s", "is_excluded"), [(20, False), (20, True), (8000, False), (8000, True)])
def test_every_kind_of_survey_can_be_written(start, length_s, is_excluded, tmp_path):
    scene = make_scene({"N": "north", "S": "south"}, [ROAD])
    spans = [FlagSpans(Flag.EXCLUDED, WHOLE_PICTURE, [(-900, 9000)])] * is_excluded
    count = make_count(scene, random_traffic(scene, 3, per_hour=100), [(0, length_s)], start, flag_spans=spans)
    document, changes_clocks = make_document(count), start == "2027-10-31T00:59" and length_s > 3660
    assert ("Morning peak" in render_document_page(document)) <= bool(start)
    write_document_pdf(tmp_path / "report.pdf", document)
    sheets = list_data_sheets(count, {"intervals": intervals_table(count)}, changes_clocks)
    write_document_workbook(tmp_path / "study.xlsx", document, sheets)
    header, first, *rest = openpyxl.load_workbook(tmp_path / "study.xlsx", read_only=True)["Intervals"].values
    assert isinstance(first[0], datetime if start else timedelta)
    if changes_clocks:
        assert (header[-1], first[-1], rest[-1][-1]) == ("utc_offset", "+0100", "+0000")


def test_a_short_survey_is_charted_by_its_own_intervals():
    count = replace(make_count(make_scene(lines=[ROAD]), cross([90]), [(0, 70)], None), interval_s=20)
    (chart,) = (block for part in make_document(count).sections for block in part.blocks if isinstance(block, Chart))
    assert list(chart.x_axis.ticks.values()) == ["0:00:00", "0:00:20", "0:00:40", "0:01:00"]
    assert chart.series[0].y == [2, 2, 2, 1]
