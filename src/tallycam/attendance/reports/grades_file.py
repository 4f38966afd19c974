"""Grades as teachers and gradebooks write them."""

import re
from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

from tallycam.attendance.codes import some
from tallycam.attendance.rosters.listing import PERSON, is_filler, student_id
from tallycam.attendance.spreadsheets import Meanings, Reading, Table, read_table
from tallycam.errors import FileError, TallycamError

_MEANINGS: Meanings = {
    **PERSON,
    "grade": (
        "finalscore finalmark finalresult coursetotal",
        "finalgrade final",
        "grade grades mark marks score result total points percent percentage gpa exam note ocena",
    ),
}


def read_grades(path: Path, course: str | None, reading: Reading) -> tuple[dict[str, dict[str, float]], list[str]]:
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


def _no_numbers(table: Table, found: set[str]) -> str:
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
