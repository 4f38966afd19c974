from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pytest

from tallycam.errors import FileError
from tallycam.output.tables import Share
from tallycam.output.workbook import write_workbook


def test_text_stays_text(tmp_path):
    names = ["=1+1", "+44", "-x", "@home", "007", "{=A1}", "https://example.org", "王芳", "<r><t>x</t></r>"]
    write_workbook(tmp_path / "a.xlsx", {"People": [["Name"], *([name] for name in names)]})
    cells = [row[0] for row in openpyxl.load_workbook(tmp_path / "a.xlsx")["People"].iter_rows(min_row=2)]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(name, "s", None) for name in names]


def test_numbers_and_times_keep_their_types(tmp_path):
    row = [3, np.int64(4), 0.5, Share(0.25), date(2027, 3, 1), datetime(2027, 3, 1, 9, tzinfo=UTC), None, np.nan, "x"]
    write_workbook(tmp_path / "a.xlsx", {"Sheet": [list("abcdefghi"), row]})
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    expected = [3, 4, 0.5, 0.25, datetime(2027, 3, 1), datetime(2027, 3, 1, 9), None, None, "x"]
    assert [cell.value for cell in cells] == expected
    assert cells[3].number_format == "0%"


def test_any_sheet_name_will_do(tmp_path):
    write_workbook(tmp_path / "a.xlsx", {name: [["a"]] for name in ["N/S", "n:s", "", "x" * 40, "x" * 41]})
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").sheetnames == [
        "N S",
        "n s 2",
        "Sheet",
        "x" * 31,
        "x" * 29 + " 2",
    ]


def test_a_failure_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a.xlsx").write_text("earlier")
    with pytest.raises(FileError, match="more rows or columns"):
        write_workbook(tmp_path / "a.xlsx", {"Wide": [[0] * 20_000]})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.xlsx", "earlier")]
