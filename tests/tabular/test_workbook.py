"""The files in `workbooks/` were saved by LibreOffice 7.4. Each has a title, a merged cell and a hidden sheet.

In `zeros.*`, the id 7 has the number format 000 and the score 0.85 has the format 0%.
"""

import io
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tallycam import FileError, Reading
from tallycam.tabular.table import read_table

WORKBOOKS = Path(__file__).parent / "workbooks"
ALIASES = {"id": ["studentid id"]}


def read_lines(name, content=None, **reading):
    return read_table(WORKBOOKS / name, ALIASES, Reading(**reading), content).lines


def to_bytes(book):
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "score", "merged_cell"),
    [("zeros.xlsx", "85%", "ART"), ("zeros.ods", "85%", ""), ("roster.xls", "0.85", "ART")],
)
def test_each_format_gives_the_cells_as_shown(name, score, merged_cell):
    assert read_lines(name) == [
        (4, ["ART", "007", "Zoë Abara", "2027-03-01", score]),
        (5, [merged_cell, "012", "Ben Berg", "", "60"]),
        (6, ["LAW", "345", "王芳", "", "#N/A"]),
    ]
    assert read_lines(name, sheet="Old") == [(2, ["99"])]
    with pytest.raises(FileError, match="has no sheet 'New'; it has List, Old"):
        read_lines(name, sheet="New")


def test_an_xls_file_is_refused_if_its_ids_could_lose_their_zeros():
    with pytest.raises(FileError, match=r"leading zeros.*save it as XLSX"):
        read_lines("zeros.xls")


def test_a_table_may_begin_anywhere_on_its_sheet():
    book = openpyxl.Workbook()
    book.create_sheet("Empty", 0)
    for cell, value in {"C3": "id", "D3": "course", "C4": 0, "D4": "ART", "C5": 1e16}.items():
        book["Sheet"][cell] = value
    book["Sheet"].merge_cells("D4:D5")
    assert read_lines("a.xlsx", to_bytes(book)) == [(4, ["", "", "0", "ART"]), (5, ["", "", "1.000000E+16", "ART"])]


def test_a_distant_cell_is_refused_only_if_it_holds_something():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "id", "a"
    book.active["CV900000"].number_format = "000"
    assert read_lines("a.xlsx", to_bytes(book)) == [(2, ["a"])]
    book.active["CV900000"] = "x"
    with pytest.raises(FileError, match="more than 40,000,000 cells"):
        read_lines("a.xlsx", to_bytes(book))


def test_a_duration_that_is_out_of_range_is_an_error_about_the_file():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "id", 1e12
    book.active["A2"].number_format = "[h]:mm"
    with pytest.raises(FileError, match="not a workbook that can be read"):
        read_lines("a.xlsx", to_bytes(book))


@settings(max_examples=20)
@given(st.integers(0, 10**14), st.integers(1, 12))
def test_a_number_format_pads_numbers_and_formulas_but_not_text(number, digits):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet, padded = book.add_worksheet(), book.add_format({"num_format": "0" * digits})
        sheet.write_column(0, 0, ["id", number, None, "7"], padded)
        sheet.write_formula(4, 0, "=A2", padded, number)
    shown = str(number).zfill(digits)
    assert read_lines("a.xlsx", content.getvalue()) == [(2, [shown]), (4, ["7"]), (5, [shown])]
