"""OneRoster 1.1 and 1.2, in bulk or as a delta. Passwords and demographics are never read."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from pathlib import Path, PurePosixPath

from tallycam.attendance.clock import Period
from tallycam.attendance.codes import clean_code, clean_text, some
from tallycam.attendance.rosters.days import read_days
from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.spreadsheets import Reading, Table, read_table, squeezed
from tallycam.attendance.uploads import check_archive, read_bytes
from tallycam.errors import FileError, TallycamError, blaming

_COLUMNS = {
    "manifest": "value",
    "orgs": "name",
    "classes": "title classCode schoolSourcedId",
    "users": "givenName familyName identifier username email role orgSourcedIds primaryOrgSourcedId",
    "roles": "userSourcedId role roleType orgSourcedId",
    "enrollments": "classSourcedId userSourcedId role beginDate endDate",
}
_ROLES = {"", "student", "teacher", "administrator", "proctor", "aide", "guardian", "parent", "relative"}
_role = lru_cache(squeezed)
Row = dict[str, str]


@dataclass(frozen=True)
class Known:
    """The site's codes by sourcedId, for a delta that refers to what an earlier file brought."""

    people: Mapping[str, str]
    courses: Mapping[str, str]
    campuses: Mapping[str, str]


def oneroster_files(path: Path) -> dict[str, tuple[Path, bytes]] | None:
    """The set's files by name, or None if this is no folder and no zip of CSV files."""
    wanted = {f"{name}.csv": name for name in _COLUMNS}
    if path.is_dir():
        with blaming(path, "read"):
            files = {
                wanted[one.name.lower()]: (one, read_bytes(one))
                for one in path.iterdir()
                if one.name.lower() in wanted and one.stat().st_size
            }
    elif path.suffix.lower() == ".zip":
        try:
            archive = zipfile.ZipFile(io.BytesIO(read_bytes(path)))
            check_archive(path, archive)
            members = [
                (wanted[key], name)
                for name in archive.namelist()
                if (key := PurePosixPath(name).name.lower()) in wanted
            ]
            if len(members) > len(dict(members)):
                raise FileError(path, "holds several OneRoster sets; import one at a time")
            files = {key: (path / name, content) for key, name in members if (content := archive.read(name))}
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError) as error:
            raise FileError(path, f"is not a zip file that can be read ({error})") from error
    else:
        return None
    if not files.keys() & {"users", "enrollments", "classes"}:
        raise FileError(path, "is not a OneRoster set: it has no users.csv, classes.csv or enrollments.csv")
    return files


def read_oneroster(
    files: Mapping[str, tuple[Path, bytes]], known: Known, course: str | None, reading: Reading
) -> Roster:
    tables = {}
    for name, (path, content) in files.items():
        meanings = {column: (column.lower(),) for column in [*_COLUMNS[name].split(), "status"]}
        meanings["id"] = ("propertyname" if name == "manifest" else "sourcedid",)
        tables[name] = read_table(path, meanings, Reading(encoding=reading.encoding), content)
    roster = _Reader(tables, known, reading).read()
    return roster if course is None else _only(roster, course, next(iter(files.values()))[0].parent)


class _Reader:
    def __init__(self, tables: Mapping[str, Table], known: Known, reading: Reading) -> None:
        self._tables, self._reading, self._roster = tables, reading, Roster()
        self._people, self._courses, self._campuses = dict(known.people), dict(known.courses), dict(known.campuses)
        self._users: dict[str, Row] = {}  # those not yet known to be students
        self._left, self._closed = set[str](), set[str]()  # users and courses to be deleted
        self._at: tuple[str, int] = ("", 0)

    def read(self) -> Roster:
        try:
            self._read_orgs()
            self._read_classes()
            self._read_users()
            self._read_enrollments()
        except FileError:
            raise
        except TallycamError as error:
            raise self._tables[self._at[0]].error(self._at[1], error) from error
        return self._roster

    def _rows(self, name: str) -> Iterator[tuple[Row, bool]]:
        """Each row, and whether it is to be deleted."""
        blank = dict.fromkeys([*_COLUMNS[name].split(), "status"], "")
        for line, row in self._tables[name].rows() if name in self._tables else ():
            self._at = (name, line)
            yield blank | row, row.get("status", "").casefold() in {"tobedeleted", "inactive"}

    def _records(self, name: str) -> Iterator[tuple[Row, bool]]:
        """As `_rows`, for a file whose rows others refer to. A row that is merely repeated comes once."""
        seen: dict[str, int] = {}
        for row, deleted in self._rows(name):
            source, content = clean_code(row["id"], "sourcedId"), hash(tuple(row.values()))
            if source not in seen:
                seen[source] = content
                yield row, deleted
            elif seen[source] != content:
                raise TallycamError(f"an earlier line has the sourcedId {source} too, and says something else")

    def _codes(self, name: str, column: str, known: Mapping[str, str]) -> dict[str, str]:
        """A code for each sourcedId: the column's where that is its own, else the sourcedId."""
        said = {row["id"]: row[column] for row, deleted in self._records(name) if not deleted}
        uses = Counter(said.values()) + Counter(code for source, code in known.items() if source not in said)
        uses.update([source for source, code in said.items() if not code or uses[code] > 1])
        # A course keeps its code when a later term's class comes with the same one.
        return {
            source: code if code and (uses[code] == 1 or known.get(source) == code) else known.get(source, source)
            for source, code in said.items()
        }

    def _read_orgs(self) -> None:
        self._campuses |= self._codes("orgs", "name", self._campuses)
        for row, deleted in self._rows("orgs"):
            if not deleted:
                self._roster.campuses[clean_code(self._campuses[row["id"]], "campus")] = {"source_id": row["id"]}

    def _read_classes(self) -> None:
        self._courses |= self._codes("classes", "classCode", self._courses)
        for row, deleted in self._rows("classes"):
            if not deleted:
                details = {"title": row["title"], "campus": self._campuses.get(row["schoolSourcedId"], "")}
                self._roster.courses[clean_code(self._courses[row["id"]], "course")] = _stated(details, row)
            elif row["id"] in self._courses:
                self._roster.courses.setdefault(self._courses[row["id"]], {})
                self._roster.whole.add(self._courses[row["id"]])
        self._closed = set(self._roster.whole)

    def _read_users(self) -> None:
        roles = sorted(
            (row for row, deleted in self._rows("roles") if not deleted and _is_student(row)),
            key=lambda row: row["roleType"].casefold() == "primary",
        )
        schools = {row["userSourcedId"]: row["orgSourcedId"] for row in roles}
        for row, deleted in self._records("users"):
            if deleted:
                self._left.add(row["id"])
                self._roster.leavers |= {(None, self._people[row["id"]])} if row["id"] in self._people else set()
                continue
            school = schools.get(row["id"]) or row["primaryOrgSourcedId"] or row["orgSourcedIds"].split(",")[0].strip()
            self._users[row["id"]] = row | {"campus": self._campuses.get(school, "")}
            if _is_student(row) or row["id"] in schools or row["id"] in self._people:
                self._student(row["id"])

    def _student(self, source: str) -> str:
        if (row := self._users.pop(source, None)) is not None:
            code = clean_code(row["identifier"] or self._people.get(source, source))
            if code in self._roster.people:
                raise TallycamError(
                    f"users {self._roster.people[code]['source_id']} and {source} have the same identifier, {code}"
                )
            name = f"{row['givenName']} {row['familyName']}"
            details = {"name": name, "email": row["email"], "username": row["username"], "campus": row["campus"]}
            self._people[source], self._roster.people[code] = code, _stated(details, row)
        if source not in self._people:
            raise TallycamError(f"the user {source!r} is neither in users.csv nor on this site")
        return self._people[source]

    def _read_enrollments(self) -> None:
        if (table := self._tables.get("enrollments")) is None:
            return
        if missing := {"classSourcedId", "userSourcedId"} - table.columns.keys():
            raise FileError(table.path, f"has no column {min(missing)}")
        days = read_days(table, ("beginDate", "endDate"), self._reading.day_first)
        deletions, roles = False, Counter[str]()
        for row, deleted in self._rows("enrollments"):
            course, user = self._courses.get(row["classSourcedId"]), row["userSourcedId"]
            deletions |= deleted
            roles[row["role"]] += 1
            if _role(row["role"]) not in {"", "student"} or user in self._left or course in self._closed:
                continue
            if deleted:
                if not (row["classSourcedId"] and user):
                    raise TallycamError("an enrollment to be deleted must name its class and its user")
                self._roster.leavers |= {(course, self._people[user])} if course and user in self._people else set()
            elif course is None:
                raise TallycamError(f"the class {row['classSourcedId']!r} is neither in classes.csv nor on this site")
            else:
                self._roster.courses.setdefault(course, {})
                first, end = days[row["beginDate"]], days[row["endDate"]]  # The end is the first day away.
                if first is None or first != end:
                    self._roster.seat(course, self._student(user), Period(first, end and end - timedelta(days=1)))
        if odd := {role: count for role, count in roles.items() if _role(role) not in _ROLES}:
            self._roster.notices.append(
                f"Passed over {sum(odd.values())} enrollments with unknown roles: {some(odd, 5)}"
            )
        if not self._is_delta(deletions):
            self._roster.whole |= self._roster.courses.keys()

    def _is_delta(self, deletions: bool) -> bool:
        modes = {row["id"].casefold(): row["value"].casefold() for row, _ in self._rows("manifest")}
        if mode := modes.get("file.enrollments"):
            return mode != "bulk"
        # A bulk file leaves every status blank, and a delta none.
        return deletions or all(row["status"] for row, _ in self._rows("enrollments"))


def _is_student(row: Row) -> bool:
    return _role(row["role"]) == "student"


def _stated(details: Details, row: Row) -> Details:
    cleaned = {key: clean_text(text, key) for key, text in details.items()}
    return {key: text for key, text in cleaned.items() if text} | {"source_id": row["id"]}


def _only(roster: Roster, course: str, path: Path) -> Roster:
    code = next((code for code, details in roster.courses.items() if course in {code, details.get("source_id")}), None)
    if code is None:
        raise FileError(path, f"has no class {course!r}; it has {some(roster.courses)}")
    roster.courses, roster.whole = {code: roster.courses[code]}, roster.whole & {code}
    roster.seats = {seat: periods for seat, periods in roster.seats.items() if seat[0] == code}
    roster.leavers = {(code, person) for its, person in roster.leavers if its in {code, None}}
    named = {person for _, person in (*roster.seats, *roster.leavers)}
    roster.people = {person: details for person, details in roster.people.items() if person in named}
    return roster
