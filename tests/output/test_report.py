import json
from datetime import UTC, datetime

import pytest

from tallycam import FileError
from tallycam.output.report import Report, ReportTable
from tallycam.output.tables import Share, format_csv

REPORT = Report(
    "Title", {"Main": ReportTable(["Name", "Rate", "At"], [["=王", Share(2 / 3), datetime(2027, 3, 1, 9, tzinfo=UTC)]])}
)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@x", " =1", "\t=1"])
def test_csv_cells_are_never_formulas(text):
    assert format_csv([[text, -1]]) == f"'{text},-1\n"


def test_no_formula_starts_where_excel_splits_at_semicolons():
    assert format_csv([["Ada;=1+1", "low; late", -1]]) == "Ada;'=1+1,low; late,-1\n"


def test_the_names_ending_chooses_the_format(tmp_path):
    for name in ("a.csv", "a.json", "a.HTML"):
        REPORT.write(tmp_path / name)
    assert (tmp_path / "a.csv").read_text("utf-8") == "\ufeffName,Rate,At\n'=王,0.6667,2027-03-01 09:00\n"
    assert json.loads((tmp_path / "a.json").read_text())["tables"]["Main"] == [
        {"Name": "=王", "Rate": 0.6667, "At": "2027-03-01T09:00:00+00:00"}
    ]
    assert "67%" in (tmp_path / "a.HTML").read_text("utf-8")
    with pytest.raises(FileError, match="must end in"):
        REPORT.write(tmp_path / "a.pdf")
