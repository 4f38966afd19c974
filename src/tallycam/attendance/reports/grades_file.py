"""Reading a file of grades from a teacher or a gradebook."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from tallycam.attendance.rosters.roster import Details
from tallycam.attendance.rosters.rows import (
    NO_COURSE,
    NO_ID,
    OTHER_COURSE,
    PERSON_COLUMNS,
    CourseColumn,
    RowCells,
    describe_row,
    iter_person_rows,
    may_lack_id,
    parse_student_id,
    row_name,
)
from tallycam.errors import FileError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.tabular.header import ColumnAliases
from tallycam.tabular.skipped import SkippedRow
from tallycam.tabular.table import InputTable, Reading, read_table
from tallycam.text import code_key, loose_id, short_list

_COLUMN_ALIASES: ColumnAliases = {
    **PERSON_COLUMNS,
    "grade": (
        "finalscore finalmark finalresult coursetotal",
        "finalgrade final",
        "grade grades mark marks score result total points percent percentage gpa exam note ocena",
    ),
}


@dataclass
class GradesFile:
    # By person, then by the course's `code_key`; "" where the row's course does not matter.
    values: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    people: dict[str, Details] = field(default_factory=dict)
    ungraded: dict[str, str] = field(default_factory=dict)  # by person: the text that is in place of a number
    skipped: list[SkippedRow] = field(default_factory=list)
    other_course: str | None = None  # the file's only course, if it is not the one asked for


def read_grades(path: Path, course: str | None, reading: Reading) -> GradesFile:
    table = read_table(path, _COLUMN_ALIASES, reading)
    if "grade" not in table.columns:
        raise FileError(
            path,
            Message(
                f"has no column of grades; it has {short_list(filter(None, table.header))}.",
                Hint(
                    cli="Name one with --column grade=HEADER",
                    web="To name one, write “grade=HEADER” in the field “Column” under Options",
                ),
            ),
        )
    column = CourseColumn(table, course)
    grades = GradesFile(other_course=column.other_name)
    spellings: dict[tuple[str, str], str] = {}

    def read_row(row: RowCells) -> str | None:
        cell = row.get("course", "")
        if course and cell and not column.courses_in(cell):
            return OTHER_COURSE
        if not cell and column.is_used and not column.courses_in(cell):
            return NO_COURSE
        if not row["id"] and may_lack_id(table, row):
            return NO_ID
        person, grade = parse_student_id(row["id"], row_name(row)), _parse_grade(row["grade"])
        if name := row_name(row):  # 417 and 00417 are one person if they have one name.
            person = spellings.setdefault((loose_id(person), name.casefold()), person)
        grades.people[person] = {"name": name, **{key: row.get(key, "") for key in ("username", "canvas_id")}}
        if grade is None:
            grades.ungraded[person] = row["grade"]
        elif grades.values[person].setdefault("" if course else code_key(cell), grade) != grade:
            raise TallycamError(f"{person} has a second, different grade; keep one row for each student and course")
        return None

    for line, row in iter_person_rows(table, grades.skipped, fill_down=reading.fill_down):
        try:
            if reason := read_row(row):
                grades.skipped.append(SkippedRow(describe_row(row), reason, line))
        except TallycamError as error:
            raise table.error(line, error.message) from error
    if not grades.values:
        raise FileError(path, _no_numbers_message(table, set(grades.ungraded.values()) - {""}))
    return grades


def _no_numbers_message(table: InputTable, texts: set[str]) -> str:
    header = table.header[table.columns["grade"]]
    return f"has no numbers under {header!r} for this course" + (
        f", only {short_list(sorted(texts), 5)}; give grades as points" if texts else ""
    )


def _parse_grade(text: str) -> float | None:
    """Accepts a decimal comma, a percentage, and a fraction such as "17/20"."""
    match = re.fullmatch(
        r"([-+]?\d{0,9}[.,]?\d{1,17}(?:[eE][-+]?0?\d)?) ?(?:%|/ ?([1-9]\d{0,8}))?",
        normalize("NFKC", text).replace("\u2212", "-"),
    )
    if not match:
        if re.fullmatch(r"\d{1,3}([., ']\d{3})+[.,]\d+", text):
            raise TallycamError(f"write the grade {text} without a thousands separator")
        return None
    return float(match[1].replace(",", ".")) * (100 / int(match[2]) if match[2] else 1)
