"""How attendance relates to results. The grades are read, used and not kept."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

from sqlalchemy import select

from tallycam.attendance import spreadsheets
from tallycam.attendance.clock import ALWAYS, Period
from tallycam.attendance.codes import by_loose_code, loosely, some
from tallycam.attendance.reports.rates import percent_axis
from tallycam.attendance.reports.tallies import read_tallies
from tallycam.attendance.rosters.listing import PERSON, is_filler, student_id
from tallycam.attendance.spreadsheets import Meanings, Reading, read_table
from tallycam.errors import FileError, TallycamError
from tallycam.output.report import Chart, Report, Table
from tallycam.output.tables import Share
from tallycam.store.changes import reading as reading_site
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses, people

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEANINGS: Meanings = {
    **PERSON,
    "grade": (
        "finalscore finalmark finalresult coursetotal",
        "finalgrade final",
        "grade grades mark marks score result total points percent percentage gpa exam note ocena",
    ),
}
_FEWEST = 4  # Fisher's interval needs them.
_Z_95 = statistics.NormalDist().inv_cdf(0.975)
_MOST_DOTS = 3000  # More would make the page heavy, and the chart no clearer.


def correlation(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float] | None:
    """Pearson's r and its 95% interval, or None where the sample is too small or does not vary."""
    if len(xs) < _FEWEST or len(set(xs)) == 1 or len(set(ys)) == 1:
        return None
    r = max(-1.0, min(1.0, statistics.correlation(xs, ys)))
    if abs(r) == 1:
        return r, r, r
    reach = _Z_95 / math.sqrt(len(xs) - 3)
    return r, math.tanh(math.atanh(r) - reach), math.tanh(math.atanh(r) + reach)


def grades_report(
    path: str | PathLike[str],
    course: str | None = None,
    period: Period = ALWAYS,
    *,
    reading: Reading | None = None,
    site: SiteFolder = None,
) -> Report:
    """Each student's grade against their attendance: on `course`, on the row's course, or on all of theirs."""
    with reading_site(site) as db:
        tallies = read_tallies(db, course, period)
        who = {row.code: (row.id, row.name) for row in db.execute(select(*people.c["id", "code", "name"]))}
        codes = {course_id: code.casefold() for course_id, code in db.execute(select(courses.c.id, courses.c.code))}
    starts, ends = tallies.starts, tallies.ends
    seats: dict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
    columns = (tallies.person[starts], tallies.course[starts], tallies.attended(starts, ends), ends - starts)
    for person_id, course_id, attended, total in zip(*(column.tolist() for column in columns), strict=True):
        seats[person_id][codes[course_id]] = (attended, total)
    grades, notices = _read_grades(Path(path), course, reading or Reading())
    loose, rows, unmatched = by_loose_code(who), [], []
    rates, results = list[float](), list[float]()
    for person, by_course in grades.items():
        code = person if person in who else loose.get(loosely(person), person)
        person_id, name = who.get(code, (0, None))
        # Someone with several grades is still one student, or the interval would be too narrow.
        graded = {
            its: grade for its, grade in by_course.items() if its in seats[person_id] or (not its and seats[person_id])
        }
        if not graded:
            unmatched.append(person)
            continue
        counted = [counts for its, counts in seats[person_id].items() if its in graded or "" in graded]
        rates.append(Share(sum(came for came, _ in counted) / sum(of for _, of in counted)))
        results.append(round(statistics.fmean(graded.values()), 4))
        rows.append([code, name, rates[-1], results[-1]])
    if not rows:
        raise FileError(Path(path), f"has no student with both a grade and marks; its ids are {some(grades, 5)}")
    if unmatched:
        notices.append(f"Left out, with a grade but no attendance: {some(unmatched)}")
    found = correlation(rates, results)
    if found is None:
        notices.append(f"A correlation needs at least {_FEWEST} students, who differ in both attendance and grade.")
    r, low, high = (round(value, 3) for value in found) if found else (None, None, None)

    def scatter(axes: "Axes") -> None:
        step = -(-len(rates) // _MOST_DOTS)
        axes.scatter(rates[::step], results[::step], s=28 if len(rates) < 300 else 8, alpha=0.55, linewidths=0)
        if found:
            slope, intercept = statistics.linear_regression(rates, results)
            ends = (min(rates), max(rates))
            axes.plot(ends, [intercept + slope * x for x in ends], color="C1")
        axes.set(xlabel="Attendance", ylabel="Grade")
        percent_axis(axes, "x")

    sample = "Each student's" if len(rates) <= _MOST_DOTS else "An even sample of the students:"
    return Report(
        "Attendance and results",
        {"Students": Table(("Id", "Name", "Rate", "Grade"), sorted(rows, key=lambda row: str(row[0])))},
        f"{course or 'All courses'} {period}".strip() + ". A correlation does not show that attending causes results.",
        {"Students": len(rows), "Correlation": r, "95% interval from": low, "95% interval to": high},
        notices,
        [Chart(f"{sample} grade against attendance, with the line of best fit", scatter, (9, 4))],
    )


def _read_grades(path: Path, course: str | None, reading: Reading) -> tuple[dict[str, dict[str, float]], list[str]]:
    """By person, then by course; "" where the row's course does not matter."""
    table = read_table(path, _MEANINGS, reading)
    if "grade" not in table.columns:
        raise FileError(
            path,
            f"has no column of grades; it has {some(filter(None, table.header))}. Name one with --column grade=HEADER",
        )
    named = {row.get("course", "").casefold() for _, row in table.rows()} - {""}
    grades: dict[str, dict[str, float]] = defaultdict(dict)
    ungraded = {}
    for line, row in table.rows():
        its = row.get("course", "").casefold()
        if is_filler(row) or (course and len(named) > 1 and its != course.casefold()):
            continue
        try:
            person, grade = student_id(row["id"]), _number(row["grade"])
        except TallycamError as error:
            raise table.error(line, error) from error
        if grade is None:
            ungraded[person] = row["grade"]
        elif grades[person].setdefault("" if course else its, grade) != grade:
            raise table.error(line, f"{person} has a second, different grade; keep one row for each student and course")
    if not grades:
        raise FileError(path, _no_numbers(table, set(ungraded.values()) - {""}))
    return grades, [f"Left out, with no number for a grade: {some(ungraded)}"] if ungraded else []


def _no_numbers(table: spreadsheets.Table, found: set[str]) -> str:
    header = table.header[table.columns["grade"]]
    return f"has no numbers under {header!r} for this course" + (
        f", only {some(sorted(found), 5)}; give grades as points" if found else ""
    )


def _number(text: str) -> float | None:
    """A decimal comma will do, and so will a percentage or "17/20"."""
    found = re.fullmatch(
        r"([-+]?\d{0,9}[.,]?\d{1,17}(?:[eE][-+]?0?\d)?) ?(?:%|/ ?([1-9]\d{0,8}))?",
        normalize("NFKC", text).replace("\u2212", "-"),
    )
    if not found:
        if re.fullmatch(r"\d{1,3}([., ']\d{3})+[.,]\d+", text):
            raise TallycamError(f"write the grade {text} without a thousands separator")
        return None
    return float(found[1].replace(",", ".")) * (100 / int(found[2]) if found[2] else 1)
