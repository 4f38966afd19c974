from datetime import date, timedelta
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam import FileError, Period
from tallycam.attendance.people.courses import leave_course
from tallycam.attendance.reports.campuses import campus_comparison
from tallycam.attendance.reports.grades import correlation, grades_report
from tallycam.attendance.reports.mark_arrays import ABSENT, MarkArrays
from tallycam.attendance.reports.student import student_history
from tallycam.attendance.schedule.lessons import add_lesson

TERM = {
    "a": "PPPPPPPPPP",
    "b": "APAPAPPAPP",  # low
    "c": "PPPPPPPAAA",  # all three
    "d": "PPPPPPAPAP",  # falling
    "e": "PPP??RRRRR",
    "f": "PPPPPPPPAP",
}


@pytest.fixture
def term(register):
    rows = [f"{code},{'North' if code in 'abc' else 'South'}" for code in TERM]
    tallycam.import_roster(register.file("\n".join(["id,campus", *rows])), course="C")
    for week in range(10):
        having = ["".join(code for code, marks in TERM.items() if marks[week] == letter) for letter in "PR?"]
        register.call(f"{date(2021, 3, 1) + timedelta(weeks=week)}T09:00", *having)
    return register


def test_the_grid_and_a_history(term):
    assert term.grid() == TERM
    assert [row[-1] for row in tallycam.term_grid("C").table.rows] == [1, 0.6, 0.7, 0.8, 1, 0.9]
    assert tallycam.term_grid("C", Period.parse("2021-03-08", "2021-03-15")).table.header[2:4] == (
        "2021-03-08",
        "2021-03-15",
    )
    assert student_history("b").tables["Courses"].rows == [["C", 6, 0, 4, 0, 0.6]]


def test_each_risk_has_its_reason(term):
    assert {row[0]: row[-1] for row in tallycam.at_risk().table.rows} == {
        "b": "attended 6 of 10, under 75%",
        "c": "attended 7 of 10, under 75%; absent from the last 3 lessons; down from 100% to 25% in the last 4 lessons",
        "d": "down from 100% to 50% in the last 4 lessons",
        "e": "unconfirmed: if absent from the lessons that are still unmarked or in review, attended 3 of 8, "
        "under 75%; absent from the last 5 lessons; down from 75% to 0% in the last 4 lessons",
    }
    leave_course("C", "c")
    tallycam.mark("C", "2021-04-12", "excused", "d")
    assert [row[0] for row in tallycam.at_risk().table.rows] == ["e", "b"]


def test_nobody_is_at_risk_on_a_course_that_is_long_over(register):
    for person, course, days_ago in (("a", "OLD", 200), ("b", "PAUSED", 200), ("c", "RECENT", 30), ("d", "NOW", 2)):
        register.course(person, course)
        for earlier in (2, 1, 0):
            register.call(f"{date.today() - timedelta(days_ago + earlier)}T09:00", course=course)
    add_lesson("PAUSED", f"{date.today() + timedelta(9)}T09:00")

    def listed(*asked):
        return "".join(row[0] for row in tallycam.at_risk(*asked).table.rows)

    assert listed() == "bcd" and "1 finished" in tallycam.at_risk().subtitle
    assert campus_comparison().table.rows[0][-1] == 3
    assert listed("OLD") == "a" and listed(None, Period(date.today() - timedelta(300), None)) == "abcd"
    assert listed(None, Period(None, date.today() - timedelta(100))) == "ab"


def test_campuses(term):
    assert campus_comparison().table.rows == [["North", 3, 23, 0, 7, 23 / 30, 2], ["South", 3, 20, 0, 3, 20 / 23, 1]]


def test_reports_of_an_empty_course(register):
    register.course("a")
    for report in (tallycam.term_grid("C"), tallycam.at_risk(), campus_comparison(), student_history("a")):
        assert "<h1>" in report.as_html() and report.as_csv()


def test_grades(term):
    path = term.file("Results\nStudent ID;Final score\na;91,5\nb;55\nc;60%\nd;15/20\ne;-\nf;80\nz;70", "grades.csv")
    report = grades_report(path, "C")
    expected = np.corrcoef([1, 0.6, 0.7, 0.8, 0.9], [91.5, 55, 60, 75, 80])[0, 1]
    assert (report.figures["Students"], report.figures["Correlation"]) == (5, round(expected, 3))
    assert [notice[-3:] for notice in report.notices] == [": e", ": z"]
    for text, cause in {
        "id,grade\na,B+": "as points",
        "id,x\na,1": "no column of grades",
        "id,grade\na,1\na,2": "second",
    }.items():
        with pytest.raises(FileError, match=cause):
            grades_report(term.file(text, "grades.csv"))


def test_a_student_is_counted_once_however_the_grades_spell_their_id(term):
    report = grades_report(term.file("id,grade\na,1\nA,2\nB,3\n0b,4", "grades.csv"))
    assert report.table.rows == [["a", None, 1, 1], ["b", None, 0.6, 3]]


def test_the_interval_holds_the_true_correlation_nineteen_times_in_twenty():
    samples = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], (1000, 20))
    intervals = [correlation(*sample.T.tolist())[1:] for sample in samples]
    assert 0.93 < np.mean([low < 0.5 < high for low, high in intervals]) < 0.97
    assert correlation([1, 1, 1, 1], [1, 2, 3, 4]) is correlation([1, 2, 3], [1, 2, 3]) is None


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), max_size=5))
def test_tallies_agree_with_counting_one_by_one(seats):
    people = np.repeat(np.arange(len(seats)), [len(seat) for seat in seats]).astype(np.int64)
    tallies = MarkArrays(
        np.ones_like(people), people, people, np.array([status for seat in seats for status in seat], np.int64)
    )
    assert tallies.attended(tallies.starts, tallies.ends).tolist() == [len(seat) - seat.count(ABSENT) for seat in seats]
    last_runs = [next((len(list(run)) * (status == ABSENT) for status, run in groupby(seat[::-1]))) for seat in seats]
    assert tallies.trailing_absences().tolist() == last_runs
