"""How attendance relates to results. The grades are read, used and not kept."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from sqlalchemy import Connection

from tallycam.attendance.people.lookup import find_row_id
from tallycam.attendance.reports.grades_file import GradesFile, read_grades
from tallycam.attendance.reports.mark_arrays import read_mark_arrays
from tallycam.attendance.rosters.identities import have_different_names, match_canvas_ids
from tallycam.attendance.rosters.stored_rows import StoredRow, select_by_loose_code, select_by_values
from tallycam.clock import ALWAYS, Period
from tallycam.errors import FileError
from tallycam.messages import Hint, Message
from tallycam.output.charts import (
    Chart,
    ChartAxis,
    ChartSeries,
    SeriesStyle,
    percent_axis,
)
from tallycam.output.report import Report, ReportTable
from tallycam.output.tables import Share
from tallycam.store.changes import reading as reading_site
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses, people
from tallycam.tabular.skipped import group_by_reason
from tallycam.tabular.table import ABOVE_HEADER, REPEATED_HEADER, Reading
from tallycam.text import clean_code, code_key, format_with_name, index_by_loose_code, loose_id, short_list

_MIN_STUDENTS = 4  # Fisher's interval needs at least four.
_MAX_STUDENTS_TO_FILTER = 2000  # For more students, it is faster to read everyone's marks.
_MAX_NAMES_IN_NOTICE = 100  # in one notice
_Z_95 = statistics.NormalDist().inv_cdf(0.975)
_MAX_CHART_POINTS = 3000  # More would make the page heavy, and the chart no clearer.


def correlation(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float] | None:
    """Pearson's r and its 95% interval, or None where the sample is too small or does not vary."""
    if len(xs) < _MIN_STUDENTS or len(set(xs)) == 1 or len(set(ys)) == 1:
        return None
    r = max(-1.0, min(1.0, statistics.correlation(xs, ys)))
    if abs(r) == 1:
        return r, r, r
    half_width = _Z_95 / math.sqrt(len(xs) - 3)
    return r, math.tanh(math.atanh(r) - half_width), math.tanh(math.atanh(r) + half_width)


def _skipped_notices(file: GradesFile) -> list[str]:
    reasons = group_by_reason(row for row in file.skipped if row.reason not in {ABOVE_HEADER, REPEATED_HEADER})
    notices = [
        f"Left out, because {reason}: {short_list(rows, _MAX_NAMES_IN_NOTICE)}" for reason, rows in reasons.items()
    ]
    ungraded = [format_with_name(person, file.people[person]["name"]) for person in file.ungraded]
    return [f"Left out, with no number for a grade: {short_list(ungraded, _MAX_NAMES_IN_NOTICE)}"] * bool(
        ungraded
    ) + notices


def _check_course_name(db: Connection, path: Path, file_course: str, course: str) -> str:
    if find_row_id(db, courses, clean_code(file_course, "course")) not in {None, find_row_id(db, courses, course)}:
        raise FileError(
            path,
            Message(
                f"holds the grades of {file_course}, not of {course}.",
                Hint(
                    cli="To use them anyway, add --column course=",
                    web="To use them anyway, write “course=” in the field “Column” under Options",
                ),
            ),
        )
    return f"The file calls its course {file_course!r}; its grades were used for {course}."


def _match_students(db: Connection, file: GradesFile) -> dict[str, StoredRow]:
    """The site's people, by the file's ids. Nobody is matched twice: 7 and 007 are not both 007."""
    canvas_only = {code: details for code, details in file.people.items() if details["canvas_id"] == code}
    aliases = match_canvas_ids(db, canvas_only)
    codes = {person: aliases.get(person, person) for person in file.values}
    stored_people = select_by_loose_code(db, people, ("id", "code", "name"), set(codes.values()))
    by_loose_id, students = index_by_loose_code(stored_people.keys() - set(codes.values())), {}
    for person, code in codes.items():
        is_exact = code in stored_people and (person in aliases or person not in canvas_only)
        row = stored_people.get(code) or stored_people.get(by_loose_id.pop(loose_id(code), ""))
        if row and (is_exact or not have_different_names(row, file.people[person])):
            students[person] = row
    return students


def grades_report(
    path: str | PathLike[str],
    course: str | None = None,
    period: Period = ALWAYS,
    *,
    reading: Reading | None = None,
    site: SiteFolder = None,
) -> Report:
    """Each student's grade against their attendance: on `course`, on the row's course, or on all of theirs."""
    file = read_grades(Path(path), course, reading or Reading())
    grades, notices = file.values, _skipped_notices(file)
    with reading_site(site) as db:
        if course and file.other_course:
            notices.append(_check_course_name(db, Path(path), file.other_course, course))
        students = _match_students(db, file)
        person_filter = (
            [row["id"] for row in students.values()]
            if not course and len(students) <= _MAX_STUDENTS_TO_FILTER
            else None
        )
        arrays = read_mark_arrays(db, course, period, person_filter)
        course_rows = select_by_values(db, courses, ("id", "code"), "id", set(arrays.course[arrays.starts].tolist()))
    codes = {row["id"]: code_key(row["code"]) for row in course_rows}
    starts, ends = arrays.starts, arrays.ends
    attendance: dict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
    columns = (arrays.person[starts], arrays.course[starts], arrays.attended(starts, ends), ends - starts)
    for person_id, course_id, attended, total in zip(*(column.tolist() for column in columns), strict=True):
        attendance[person_id][codes[course_id]] = (attended, total)
    rows, unmatched = [], []
    rates, results = list[float](), list[float]()
    for person, by_course in grades.items():
        person_id = students[person]["id"] if person in students else 0
        # Someone with several grades is still one student, or the interval would be too narrow.
        course_grades = {
            course_key: grade
            for course_key, grade in by_course.items()
            if course_key in attendance[person_id] or (not course_key and attendance[person_id])
        }
        if not course_grades:
            unmatched.append(format_with_name(person, file.people[person]["name"]))
            continue
        course_counts = [
            counts
            for course_key, counts in attendance[person_id].items()
            if course_key in course_grades or "" in course_grades
        ]
        rates.append(
            Share(
                sum(attended_count for attended_count, _ in course_counts)
                / sum(lesson_count for _, lesson_count in course_counts)
            )
        )
        results.append(round(statistics.fmean(course_grades.values()), 4))
        rows.append([students[person]["code"], students[person]["name"], rates[-1], results[-1]])
    if not rows:
        raise FileError(Path(path), f"has no student with both a grade and marks; its ids are {short_list(grades, 5)}")
    if unmatched:
        notices.append(f"Left out, with a grade but no attendance: {short_list(unmatched, _MAX_NAMES_IN_NOTICE)}")
    fit = correlation(rates, results)
    if fit is None:
        notices.append(
            f"A correlation needs at least {_MIN_STUDENTS} students, who differ in both attendance and grade."
        )
    r, low, high = (round(value, 3) for value in fit) if fit else (None, None, None)

    return Report(
        "Attendance and results",
        {"Students": ReportTable(("Id", "Name", "Rate", "Grade"), sorted(rows, key=lambda row: str(row[0])))},
        f"{course or 'All courses'} {period}".strip() + ". A correlation does not show that attending causes results.",
        {"Students": len(rows), "Correlation": r, "95% interval from": low, "95% interval to": high},
        notices,
        [_chart_grades(rates, results, with_fit=fit is not None)],
    )


def _chart_grades(rates: Sequence[float], grades: Sequence[float], with_fit: bool) -> Chart:
    step = max(-(-len(rates) // _MAX_CHART_POINTS), 1)
    series = [ChartSeries(SeriesStyle.SCATTER, rates[::step], grades[::step])]
    if with_fit:
        slope, intercept = statistics.linear_regression(rates, grades)
        ends = (min(rates), max(rates))
        series.append(ChartSeries(SeriesStyle.LINE, ends, [intercept + slope * rate for rate in ends]))
    sample = "Each student's" if step == 1 else "An even sample of the students:"
    description = f"{sample} grade against attendance, with the line of best fit"
    return Chart(description, series, percent_axis("Attendance"), ChartAxis("Grade"), size_pt=(648, 288))
