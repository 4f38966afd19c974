"""Finding the member of the course whom each row of a grid is about."""

from collections import defaultdict
from pathlib import Path

from sqlalchemy import Connection, select

from tallycam.attendance.mark_sheets.grid import Grid, GridStudent
from tallycam.attendance.people.lookup import Course, Person
from tallycam.attendance.people.names import name_words
from tallycam.errors import FileError
from tallycam.messages import Hint, Message
from tallycam.store.tables import memberships, people
from tallycam.tabular.skipped import SkippedRow
from tallycam.text import format_with_name, loose_id, short_list

NOT_ON_COURSE = "the person is not on the course"
_SEVERAL = "the row fits several people"
_MOODLE_ID = "Moodle's own Student ID does not show who this is; export with the ID number or the email address"


def match_students(
    db: Connection, course: Course, grid: Grid, path: Path
) -> tuple[dict[int, Person], list[SkippedRow], list[str]]:
    """Each line's person, the rows that fit nobody, and notices. Nobody is added, or found by their name alone."""
    members = _MemberIndex(db, course)
    by_line, lines, skipped, renamed = dict[int, Person](), dict[Person, int](), [], []
    for student in grid.students:
        found = members.find(student, grid.has_moodle_ids)
        if len(found) != 1:
            has_only_moodle_id = grid.has_moodle_ids and not (student.email or student.username)
            reason = _SEVERAL if found else _MOODLE_ID if has_only_moodle_id else NOT_ON_COURSE
            who = format_with_name(student.id or student.email or student.username or "no id", student.name)
            skipped.append(SkippedRow(who, reason, student.line))
            continue
        (person,) = found
        if lines.setdefault(person, student.line) != student.line:
            raise FileError(path, f"lines {lines[person]} and {student.line} are both about {person}. Keep one")
        by_line[student.line] = person
        if student.name and person.name and not set(name_words(student.name)) & set(name_words(person.name)):
            renamed.append(f"{student.name} is {person} here")
    if not by_line:
        cause = f" ({skipped[0]}: {skipped[0].reason})" if skipped else ""
        hint = Hint(cli="Import the course's roster first", web="Import the course's roster first")
        raise FileError(path, Message(f"lists nobody who is on {course.code}{cause}.", hint))
    return by_line, skipped, [f"Check these ids, whose names differ: {short_list(renamed)}."] * bool(renamed)


class _MemberIndex:
    def __init__(self, db: Connection, course: Course) -> None:
        self._people: dict[tuple[str, str], set[Person]] = defaultdict(set)
        is_member = people.c.id.in_(select(memberships.c.person_id).filter_by(course_id=course.id))
        for row in db.execute(select(*people.c["id", "code", "name", "email", "username"]).where(is_member)):
            keys = {"id": row.code, "loose": loose_id(row.code), "email": row.email, "username": row.username}
            for kind, key in keys.items():
                if key:
                    self._people[kind, key if kind == "id" else key.casefold()].add(Person(row.id, row.code, row.name))

    def find(self, student: GridStudent, is_moodle_id: bool) -> set[Person]:
        code = student.id.removesuffix(".0")
        by_id = self._get("id", code) or self._get("loose", loose_id(code))
        if code and not is_moodle_id:
            return by_id
        email, username = student.email.casefold(), student.username.casefold()
        by_login = self._get("email", email) | self._get("username", username)
        words = sorted(name_words(student.name))
        return (
            by_login
            or self._get("id", student.email) | self._get("id", student.username)
            or {person for person in by_id if words and sorted(name_words(person.name or "")) == words}
        )

    def _get(self, kind: str, key: str) -> set[Person]:
        return self._people.get((kind, key), set())
