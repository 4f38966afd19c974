"""A roster in one CSV or XLSX table."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

from tallycam.attendance.clock import Period
from tallycam.attendance.codes import clean_code, clean_text, some
from tallycam.attendance.rosters.days import read_days
from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.spreadsheets import Meanings, Reading, Table, read_table, squeezed
from tallycam.errors import FileError, TallycamError

PERSON: Meanings = {
    "id": (
        "studentid studentnumber studentno studentnr studentnum studentidnumber studentcode studentref idnumber sisid "
        "sisuserid matriculationnumber matricno matricnumber registrationnumber regno rollnumber rollno pupilid "
        "enrolmentnumber enrollmentnumber admissionnumber admissionno candidatenumber learnerid orgdefinedid "
        "matrikelnummer matrikelnr numeralbumu nralbumu numeroetudiant matricula studentnummer 学号 학번 学籍番号",
        "id idno identifier personid sid",
        "userid",
    ),
    "name": ("name fullname studentname displayname names nomcomplet 姓名 이름 氏名", "student"),
    "course": (
        "course courses coursecode coursecodes courseid modulecode classcode unitcode",
        "module modules class classes",
    ),
}
_MEANINGS: Meanings = {
    **PERSON,
    "given": ("firstname firstnames givenname givennames forename forenames first given vorname imie prenom",),
    "family": ("lastname familyname surname last family nachname nazwisko nom",),
    "email": ("email emailaddress mail studentemail",),
    "username": ("username login loginid sisloginid netid",),
    "campus": ("campus campusname campuscode",),
    "title": ("coursetitle coursename moduletitle modulename",),
    "course-campus": ("coursecampus teachingcampus",),
    "start": ("startdate start from joined joindate begindate begin firstday since enrolledon",),
    "end": ("enddate end until to left leavedate lastday dropdate withdrawaldate",),
    "role": ("role roles",),
    "status": ("status enrolmentstatus enrollmentstatus",),
}
_DETAILS = ("id", "name", "given", "family", "email", "username", "campus")
_STAFF = re.compile(
    r"(?i)teach|instruct|lectur|professor|tutor|assistant|\bta\b|admin|staff|manager|observer|parent|guardian"
)
_GONE = {"dropped", "withdrawn", "inactive", "deleted", "tobedeleted", "unenrolled", "cancelled", "left", "waitlisted"}


def read_listing(path: Path, course: str | None, reading: Reading) -> Roster:
    """With a `course`, the file is its whole roster. Without, a course column says who takes what."""
    table = read_table(path, _MEANINGS, reading)
    days, roster = read_days(table, ("start", "end"), reading.day_first), Roster()
    courses_in = _course_reader(table, course, roster.notices)
    passed_over = Counter[str]()
    seen: dict[str, int] = {}
    read: dict[tuple[str | None, ...], str] = {}  # A student's details come again for each of their courses.
    period = cache(lambda start, end: Period(days[start], days[end]))
    for line, row in table.rows():
        if _STAFF.search(role := row.get("role", "")) and "student" not in role.casefold():
            passed_over["are staff"] += 1
            continue
        if is_filler(row):
            continue
        try:
            codes = courses_in(row.get("course", ""))
            for code in codes:
                roster.courses[code] = roster.courses.get(code) or _course_details(row, codes)
            if row.get("status", "").casefold() in _GONE:
                passed_over["have left, by their status"] += 1
            elif codes or not course:
                if (details := tuple(map(row.get, _DETAILS))) not in read:
                    read[details] = _add_person(roster, row, line, seen)
                for code in codes:
                    roster.seat(code, read[details], period(row.get("start", ""), row.get("end", "")))
        except TallycamError as error:
            raise table.error(line, error) from error
    if not roster.people:
        raise FileError(path, "lists no student")
    roster.whole = set(roster.courses)
    spellings: dict[str, str] = {}
    for stated in (*roster.people.values(), *roster.courses.values()):
        if campus := stated.get("campus"):
            stated["campus"] = spellings.setdefault(campus.casefold(), campus)
    roster.campuses = {campus: {} for campus in spellings.values()}
    roster.notices += [f"Passed over {count} rows of people who {why}." for why, count in passed_over.items()]
    return roster


def is_filler(row: dict[str, str]) -> bool:
    """A row about nobody, such as a group's heading or the second line of a Canvas gradebook."""
    name = (row.get(meaning, "") for meaning in ("name", "given", "family", "email"))
    return not row["id"] and "".join(name).casefold() in {"", "points possible", "student, test", "test student"}


def student_id(text: str) -> str:
    if not text:
        raise TallycamError("this person has no id")
    if re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", text):
        raise TallycamError(f"a spreadsheet has rounded the id to {text}; export it again with the ids as text")
    return clean_code(text.removesuffix(".0") if re.fullmatch(r"\d+\.0", text) else text)


def _add_person(roster: Roster, row: dict[str, str], line: int, seen: dict[str, int]) -> str:
    person = student_id(row["id"])
    # Beside a first name alone, "Name" is the family name.
    parts = (row.get("given"), row.get("family", row.get("name"))) if "given" in row else ()
    name = " ".join(filter(None, parts)) or row.get("name") or row.get("family")
    if "family" not in row and row.get("given") and row.get("name", "").startswith(f"{row['given']} "):
        name = row["name"]
    details = roster.people.setdefault(person, {})
    for key, text in (
        ("name", name),
        ("email", row.get("email")),
        ("username", row.get("username")),
        ("campus", row.get("campus")),
    ):
        if text and text != details.get(key):
            text = clean_code(text, key) if key == "campus" else clean_text(text, key) or ""
            if details.setdefault(key, text).casefold() != text.casefold() and key != "campus":
                raise TallycamError(
                    f"{person} has the {key} {text!r} here, but {details[key]!r} on line {seen[person]}"
                )
    seen.setdefault(person, line)
    return person


def _course_details(row: dict[str, str], codes: tuple[str, ...]) -> Details:
    details = {"campus": clean_code(row["course-campus"], "campus")} if row.get("course-campus") else {}
    if len(codes) == 1 and (title := clean_text(row.get("title"), "title")):
        details["title"] = title
    return details


def _course_reader(table: Table, course: str | None, notices: list[str]) -> Callable[[str], tuple[str, ...]]:
    """From a cell of the course column to the courses that count: all it names, or the one asked for."""
    column = table.columns.get("course")
    plural = column is not None and squeezed(table.header[column]).endswith(("ses", "les", "codes"))
    spellings: dict[str, str] = {}

    @cache
    def named(cell: str) -> tuple[str, ...]:
        parts = re.split("[;|,]" if plural else "[;|]", cell)
        codes = (clean_code(part, "course") for part in parts if part.strip())
        return tuple(spellings.setdefault(code.casefold(), code) for code in codes)

    if course is None:
        return named
    cells = set() if column is None else {cells[column] for _, cells in table.lines} - {""}
    ours = {cell for cell in cells if course.casefold() in map(str.casefold, named(cell))}
    if not ours and len(cells) > 1:
        raise FileError(
            table.path,
            f"has no row for {course}; its courses are {some(sorted(cells))}. "
            f"To put everyone on {course} all the same, add --column course=",
        )
    if cells and not ours:
        notices.append(f"The file calls its course {min(cells)!r}; everyone in it was taken for {course}.")
    # Where the file has one course, a blank cell is that one too.
    return lambda cell: (course,) if cell in ours or len(cells) <= 1 else ()
