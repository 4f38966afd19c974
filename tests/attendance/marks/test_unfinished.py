import pytest

import tallycam
from tallycam.attendance.schedule.lessons import add_lesson
from tests.support.databases import only_sqlite
from tests.support.findings import photo


@pytest.fixture(autouse=True)
def _course(register):
    register.course("abcd")


def test_the_sheet_the_grid_and_the_exports_say_that_a_register_is_unfinished(register):
    photo("09:00", "a", review="b")
    register.call("2021-03-02T09:00", "abc")
    add_lesson("C", "2021-03-03T09:00")
    tallycam.mark("C", "2021-03-03", "late", "a")
    add_lesson("C", "2021-03-04T09:00")
    tallycam.mark("C", "2021-03-04", "excused", "a")
    assert tallycam.term_grid("C").notices[0] == (
        "Unfinished registers: 2021-03-01 09:00 (2 unmarked and 1 to review), 2021-03-03 09:00 (3 unmarked)."
    )
    export = tallycam.export_moodle("C", "2021-03-01")
    assert "is unfinished" in export.notices[0] and ",A" not in "".join(export.files.values())
    assert tallycam.export_moodle("C", "2021-03-02").notices == []


def test_undecided_marks_do_not_keep_anyone_off_the_risk_report(register):
    register.call("2021-03-01T09:00", "abc")
    register.call("2021-03-02T09:00", "abc", review="d")
    photo("09:00", "a", day="2021-03-03", by_hand="c")
    report = tallycam.at_risk("C")
    reasons = {row[0]: row[-1] for row in report.table.rows}
    assert reasons.keys() == {"b", "d"} and all(reason.startswith("unconfirmed") for reason in reasons.values())
    assert "absent from the last 3 lessons" in reasons["d"] and "Unfinished registers: 2" in report.notices[0]


@only_sqlite
def test_the_sheets_report_gives_an_absences_evidence(command):
    photo("09:00", "abc")
    assert "nearest score 1.3" in command("report", "sheet", "--course", "C", "--at", "2021-03-01", "--json").out
