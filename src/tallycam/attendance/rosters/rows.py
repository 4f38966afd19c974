"""Reading the person and the course from a row of a roster or a file of grades."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from tallycam.errors import FileError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.tabular.header import ColumnAliases, normalise_header
from tallycam.tabular.skipped import SkippedRow, row_text
from tallycam.tabular.table import InputTable
from tallycam.text import clean_code, code_key, format_with_name, short_list

PERSON_COLUMNS: ColumnAliases = {
    "id": (
        "studentid studentnumber studentno studentnr studentnum studentidnumber studentcode studentref idnumber sisid "
        "sisuserid matriculationnumber matricno matricnumber registrationnumber regno rollnumber rollno pupilid "
        "enrolmentnumber enrollmentnumber admissionnumber admissionno candidatenumber learnerid orgdefinedid "
        "matrikelnummer matrikelnr numeralbumu nralbumu numeroetudiant matricula studentnummer 学号 학번 学籍番号",
        "id idno identifier personid sid",
        "userid",
    ),
    "name": ("name fullname studentname displayname names nomcomplet 姓名 이름 氏名", "student"),
    "given": ("firstname firstnames givenname givennames forename forenames first given vorname imie prenom 名",),
    "family": ("lastname familyname surname last family nachname nazwisko nom 姓",),
    "email": ("email emailaddress mail studentemail",),
    "username": ("username login loginid sisloginid netid",),
    "course": (
        "course courses coursecode coursecodes courseid modulecode classcode unitcode",
        "module modules class classes",
    ),
}
OTHER_COURSE = "the row is for another course"
NO_COURSE = "the course cell is blank"
NO_ID = "the person has no id"
RowCells = dict[str, str]
_HAN_OR_HANGUL = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f\uac00-\ud7af"
_EAST_ASIAN = re.compile(f"[{_HAN_OR_HANGUL}\u3040-\u30ff]+")
_NO_VALUE = re.compile(r"(?i)#?N/A|#[A-Z/0]+[!?]")  # as a spreadsheet's failed formula leaves it
_TEST_STUDENT = {"student, test", "test student"}


def full_name(given: str, family: str) -> str:
    """In Chinese, Japanese and Korean script the family name comes first."""
    if _EAST_ASIAN.fullmatch(family + given):
        return family + given if re.search(f"[{_HAN_OR_HANGUL}]", family) else f"{family} {given}".strip()
    return f"{given} {family}".strip()


def row_name(row: RowCells) -> str:
    name, given = row.get("name", ""), row.get("given")
    if not given:
        return (row.get("family") or name) if "given" in row else (name or row.get("family", ""))
    if "family" not in row and name.startswith(f"{given} "):
        return name
    return full_name(given, row.get("family", name))  # Beside a first name alone, "Name" is the family name.


def describe_row(row: RowCells) -> str:
    return (
        format_with_name(row["id"], row_name(row))
        if row["id"]
        else row_name(row) or row.get("email") or row_text(row.values())
    )


def parse_student_id(text: str, name: str = "") -> str:
    if not text or _NO_VALUE.fullmatch(text):
        raise TallycamError(f"this person has no id{f': {name[:80]}' if name else ''}. Add it, or delete the row")
    if re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", text):
        raise TallycamError(f"a spreadsheet has rounded the id to {text}; export it again with the ids as text")
    return clean_code(text.removesuffix(".0") if re.fullmatch(r"\d+\.0", text) else text)


def canvas_id_column(table: InputTable) -> int | None:
    """In a Canvas gradebook, the column of Canvas's own ids, which are not the school's."""
    headers = list(map(normalise_header, table.header))
    has_assignment = any(re.search(r"\(\d+\)$", header) for header in table.header)
    has_points = any(row.what.casefold().startswith("points possible") for row in table.skipped)
    is_gradebook = "section" in headers and (has_points or (has_assignment and "student" in headers))
    is_canvas = is_gradebook or {"sisloginid", "sisuserid"} & set(headers)
    return headers.index("id") if is_canvas and "id" in headers else None


def iter_person_rows(
    table: InputTable, skipped: list[SkippedRow], *, fill_down: bool
) -> Iterator[tuple[int, RowCells]]:
    """The rows that are about someone, perhaps with no id. The others are added to `skipped`."""
    canvas_column, course_above = canvas_id_column(table), ""
    skipped += table.skipped
    for (line, row), (_, cells) in zip(table.rows(), table.lines, strict=True):
        if fill_down:
            row["course"] = course_above = row.get("course") or course_above
        if canvas_column is not None:
            row["canvas_id"] = cells[canvas_column]
        if (canvas_column is not None or not row["id"]) and _is_test_student(row):
            skipped.append(SkippedRow(describe_row(row), "this is Canvas's test student", line))
        elif row["id"] or row_name(row) or row.get("email") or row.get("username"):
            yield line, row
        else:
            skipped.append(SkippedRow(row_text(cells), "the row names nobody", line))


def _is_test_student(row: RowCells) -> bool:
    """Its name is in the teacher's language, but its login is always a SHA-1 hash, and it has no SIS id."""
    has_hash = re.fullmatch(r"[0-9a-f]{40}", row.get("username", ""))
    return row["id"] in {"", row.get("canvas_id")} and bool(row_name(row).casefold() in _TEST_STUDENT or has_hash)


def may_lack_id(table: InputTable, row: RowCells) -> bool:
    """An LMS lists everyone who has an account, and its teachers often have no student's id."""
    id_header = normalise_header(table.header[table.columns["id"]])
    return id_header in {"idnumber", "sisuserid"} or bool(row.get("email") or row.get("username"))


class CourseColumn:
    """Reads a cell of the course column as all the courses that it names, or as the one that was asked for."""

    def __init__(self, table: InputTable, course: str | None) -> None:
        column, self._course = table.columns.get("course"), course
        self._plural = column is not None and normalise_header(table.header[column]).endswith(("ses", "les", "codes"))
        self._spellings: dict[str, str] = {}
        self.courses_in: Callable[[str], tuple[str, ...]] = cache(self._courses_in)
        self.other_name: str | None = None  # The file has one course, and calls it this instead.
        cells = set() if column is None else {cells[column] for _, cells in table.lines} - {""}
        self.is_used, self._is_single = bool(cells), len(set(map(code_key, cells))) <= 1
        if course and cells and not any(self._names_course(cell, course) for cell in cells):
            if not self._is_single:
                raise FileError(
                    table.path,
                    Message(
                        f"has no row for {course}; its courses are {short_list(sorted(cells))}.",
                        Hint(
                            cli=f"To take every row for {course} anyway, add --column course=",
                            web=f"To take every row for {course} anyway, write “course=” in the field “Column” "
                            "under Options",
                            python=f"To take every row for {course} anyway, give `reading` an empty name for the "
                            "column `course`",
                        ),
                    ),
                )
            self.other_name = min(cells)

    def _courses_in(self, cell: str) -> tuple[str, ...]:
        if self._course is None:
            return tuple(self._spellings.setdefault(code_key(code), code) for code in self._split(cell))
        # Where the file has one course, a blank cell is that one too.
        return (self._course,) if self._is_single or self._names_course(cell, self._course) else ()

    def _names_course(self, cell: str, course: str) -> bool:
        return code_key(course) in map(code_key, self._split(cell))

    def _split(self, cell: str) -> list[str]:
        parts = re.split("[;|,]" if self._plural else "[;|]", cell)
        return [clean_code(part, "course") for part in parts if part.strip()]
