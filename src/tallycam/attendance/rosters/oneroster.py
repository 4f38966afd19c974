"""OneRoster 1.1 and 1.2, in bulk or as a delta. Passwords and demographics are never read."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path, PurePosixPath

from tallycam.attendance.rosters.dates import parse_date_columns
from tallycam.attendance.rosters.roster import Details, Roster
from tallycam.attendance.rosters.rows import OTHER_COURSE, RowCells, full_name
from tallycam.attendance.rosters.student_status import StudentFilter
from tallycam.clock import Period
from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.input_files import check_archive, read_bytes
from tallycam.tabular.header import normalise_header
from tallycam.tabular.skipped import SkippedRow
from tallycam.tabular.table import InputTable, Reading, read_table
from tallycam.text import clean_code, clean_text, code_key, format_with_name, short_list

_COLUMNS = {
    "manifest": "value",
    "orgs": "name",
    "academicsessions": "title startDate endDate",
    "classes": "title classCode schoolSourcedId termSourcedIds",
    "users": "givenName familyName identifier username email role orgSourcedIds primaryOrgSourcedId",
    "roles": "userSourcedId role roleType orgSourcedId",
    "enrollments": "classSourcedId userSourcedId role beginDate endDate",
}
_role = lru_cache(normalise_header)
_DELETED = {"tobedeleted", "inactive"}
_MARKED_DELETED = "the row is marked as deleted"


@dataclass(frozen=True)
class StoredCodes:
    """The site's codes by sourcedId, for a delta that refers to what an earlier file brought."""

    people: Mapping[str, str]
    courses: Mapping[str, str]
    campuses: Mapping[str, str]


def read_oneroster_files(path: Path) -> dict[str, tuple[Path, bytes]] | None:
    """The set's files by name, or None if this is no folder and no zip of CSV files."""
    names_by_file = {f"{name}.csv": name for name in _COLUMNS}
    if path.is_dir():
        with file_errors(path, "read"):
            files = {
                names_by_file[file.name.lower()]: (file, read_bytes(file))
                for file in path.iterdir()
                if file.name.lower() in names_by_file and file.stat().st_size
            }
    elif path.suffix.lower() == ".zip":
        try:
            archive = zipfile.ZipFile(io.BytesIO(read_bytes(path)))
            check_archive(path, archive)
            members = [
                (names_by_file[key], name)
                for name in archive.namelist()
                if (key := PurePosixPath(name).name.lower()) in names_by_file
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
    files: Mapping[str, tuple[Path, bytes]], stored: StoredCodes, course: str | None, reading: Reading
) -> Roster:
    tables = {}
    for name, (path, content) in files.items():
        aliases = {column: (column.lower(),) for column in [*_COLUMNS[name].split(), "status"]}
        aliases["id"] = ("propertyname" if name == "manifest" else "sourcedid",)
        tables[name] = read_table(path, aliases, Reading(encoding=reading.encoding), content)
    reader = _OneRosterReader(tables, stored, reading)
    roster = reader.read(course)
    if course is None:
        return roster
    if reader.selected_course is None or reader.selected_course not in roster.courses:
        raise FileError(
            next(iter(files.values()))[0].parent, f"has no class {course!r}; it has {short_list(roster.courses)}"
        )
    return _filter_to_course(roster, reader.selected_course)


class _OneRosterReader:
    def __init__(self, tables: Mapping[str, InputTable], stored: StoredCodes, reading: Reading) -> None:
        self._tables, self._reading, self._roster = tables, reading, Roster()
        self._people, self._courses, self._campuses = dict(stored.people), dict(stored.courses), dict(stored.campuses)
        self._student_filter = StudentFilter(reading)
        self._users: dict[str, tuple[RowCells, int]] = {}  # users not yet known to be students, each with its line
        self._labels: dict[str, str] = {}  # each user's name and id
        self._deleted_users, self._deleted_courses = set[str](), set[str]()  # users and courses to be deleted
        self._position: tuple[str, int] = ("", 0)
        self.selected_course: str | None = None  # the code of the one class that is wanted

    def read(self, course: str | None) -> Roster:
        try:
            self._read_orgs()
            self._read_classes()
            if course:
                self.selected_course = self._find_class(course)
            self._read_users()
            self._read_enrollments()
        except FileError:
            raise
        except TallycamError as error:
            raise self._tables[self._position[0]].error(self._position[1], error.message) from error
        for source, (_, line) in self._users.items():
            self._roster.skipped.append(
                SkippedRow(self._labels[source], "the user is not a student", line, "users.csv")
            )
        for table in self._tables.values():
            self._roster.skipped += [replace(row, file=table.path.name) for row in table.skipped]
        self._roster.questions = self._student_filter.questions
        return self._roster

    def _find_class(self, course: str) -> str | None:
        if course in self._roster.courses or course in self._courses:
            return course if course in self._roster.courses else self._courses[course]
        matches = [code for code in self._courses.values() if code_key(code) == code_key(course)]
        return matches[0] if len(matches) == 1 else None

    def _skip(self, what: str, reason: str) -> None:
        self._roster.skipped.append(
            SkippedRow(what, reason, self._position[1], self._tables[self._position[0]].path.name)
        )

    def _rows(self, name: str) -> Iterator[tuple[RowCells, bool]]:
        """Each row, and whether it is to be deleted."""
        blank = dict.fromkeys([*_COLUMNS[name].split(), "status"], "")
        for line, row in self._tables[name].rows() if name in self._tables else ():
            self._position = (name, line)
            yield blank | row, row.get("status", "").casefold() in _DELETED

    def _records(self, name: str) -> Iterator[tuple[RowCells, bool]]:
        """Like `_rows`, for a file whose rows others refer to. An exact duplicate is yielded once."""
        row_hashes: dict[str, int] = {}
        for row, deleted in self._rows(name):
            source, content = clean_code(row["id"], "sourcedId"), hash(tuple(row.values()))
            if source not in row_hashes:
                row_hashes[source] = content
                yield row, deleted
            elif row_hashes[source] != content:
                raise TallycamError(f"an earlier line has the sourcedId {source} too, and says something else")

    def _read_orgs(self) -> None:
        names = {row["id"]: row["name"] for row, deleted in self._records("orgs") if not deleted}
        self._campuses |= _assign_codes(names, self._campuses)
        for row, deleted in self._rows("orgs"):
            if not deleted:
                self._roster.campuses[clean_code(self._campuses[row["id"]], "campus")] = {"source_id": row["id"]}

    def _read_terms(self) -> dict[str, tuple[str, Period]]:
        """Each academic session's title and days."""
        if (table := self._tables.get("academicsessions")) is None:
            return {}
        days = parse_date_columns(table, ("startDate", "endDate"), self._reading.day_first)
        return {
            row["id"]: (row["title"], Period(days[row["startDate"]], days[row["endDate"]]))
            for row, deleted in self._records("academicsessions")
            if not deleted
        }

    def _read_classes(self) -> None:
        sessions, class_codes, terms = self._read_terms(), {}, {}
        for row, deleted in self._records("classes"):
            if not deleted:
                class_codes[row["id"]] = row["classCode"]
                term_ids = map(str.strip, row["termSourcedIds"].split(","))
                terms[row["id"]] = [sessions[source] for source in term_ids if source in sessions]
        self._courses |= _assign_class_codes(class_codes, terms, self._courses)
        for row, deleted in self._rows("classes"):
            if not deleted:
                code = clean_code(self._courses[row["id"]], "course")
                details = {"title": row["title"], "campus": self._campuses.get(row["schoolSourcedId"], "")}
                self._roster.courses[code] = _clean_details(details, row)
                if spans := [span for _, span in terms[row["id"]]]:
                    first = min((span.first_day for span in spans), key=lambda day: day or date.min)
                    last = max((span.last_day for span in spans), key=lambda day: day or date.max)
                    self._roster.terms[code] = Period(first, last)
            elif row["id"] in self._courses:
                self._roster.courses.setdefault(self._courses[row["id"]], {})
                self._roster.complete_courses.add(self._courses[row["id"]])
            else:
                self._skip(row["title"] or row["id"], _MARKED_DELETED)
        self._deleted_courses = set(self._roster.complete_courses)

    def _read_users(self) -> None:
        roles = sorted(
            (row for row, deleted in self._rows("roles") if not deleted and _is_student(row)),
            key=lambda row: row["roleType"].casefold() == "primary",
        )
        schools = {row["userSourcedId"]: row["orgSourcedId"] for row in roles}
        for row, deleted in self._records("users"):
            source, name = row["id"], full_name(row["givenName"], row["familyName"])
            self._labels[source] = format_with_name(row["identifier"] or self._people.get(source, source), name)
            if deleted:
                self._deleted_users.add(source)
                if source in self._people:
                    self._roster.leavers.add((None, self._people[source]))
                else:
                    self._skip(self._labels[source], _MARKED_DELETED)
                continue
            school = schools.get(source) or row["primaryOrgSourcedId"] or row["orgSourcedIds"].split(",")[0].strip()
            self._users[source] = (row | {"name": name, "campus": self._campuses.get(school, "")}, self._position[1])
            if _is_student(row) or source in schools or source in self._people:
                self._add_student(source)

    def _add_student(self, source: str) -> str:
        if source in self._users:
            row, _ = self._users.pop(source)
            code = clean_code(row["identifier"] or self._people.get(source, source))
            if code in self._roster.people:
                raise TallycamError(
                    f"users {self._roster.people[code]['source_id']} and {source} have the same identifier, {code}"
                )
            details = {key: row[key] for key in ("name", "email", "username", "campus")}
            self._people[source], self._roster.people[code] = code, _clean_details(details, row)
        if source not in self._people:
            raise TallycamError(f"the user {source!r} is neither in users.csv nor on this site")
        return self._people[source]

    def _read_enrollments(self) -> None:
        if (table := self._tables.get("enrollments")) is None:
            return
        if missing := {"classSourcedId", "userSourcedId"} - table.columns.keys():
            raise FileError(table.path, f"has no column {min(missing)}")
        days = parse_date_columns(table, ("beginDate", "endDate"), self._reading.day_first)
        has_deletions = False
        for row, deleted in self._rows("enrollments"):
            has_deletions |= deleted
            course, user = self._courses.get(row["classSourcedId"]), row["userSourcedId"]
            label = self._labels.get(user) or self._people.get(user, user)
            if reason := self._skip_reason(row, course, label, deleted) or self._enrol(row, course, deleted, days):
                self._skip(f"{label} on {course or row['classSourcedId']}", reason)
        if not self._is_delta(has_deletions):
            self._roster.complete_courses |= self._roster.courses.keys()

    def _skip_reason(self, row: RowCells, course: str | None, label: str, deleted: bool) -> str | None:
        if self.selected_course and course and course != self.selected_course:
            return OTHER_COURSE
        if row["userSourcedId"] in self._deleted_users or course in self._deleted_courses:
            return "the user or the class is marked as deleted"
        return self._student_filter.skip_reason(row["role"], "" if deleted else row["status"], {"id": label})

    def _enrol(self, row: RowCells, course: str | None, deleted: bool, days: Mapping[str, date | None]) -> str | None:
        """Returns why the row changes nothing, if it does not."""
        user = row["userSourcedId"]
        if deleted:
            if not (row["classSourcedId"] and user):
                raise TallycamError("an enrollment to be deleted must name its class and its user")
            if not (course and user in self._people):
                return _MARKED_DELETED
            self._roster.leavers.add((course, self._people[user]))
            return None
        if course is None:
            raise TallycamError(f"the class {row['classSourcedId']!r} is neither in classes.csv nor on this site")
        self._roster.courses.setdefault(course, {})
        first, end = days[row["beginDate"]], days[row["endDate"]]  # The end is the first day away.
        if first and first == end:
            return "the enrollment ends on the day when it begins"
        period = Period(first, end and end - timedelta(days=1))
        self._roster.add_membership(
            course, self._add_student(user), period, never_ends=bool(row["endDate"]) and not end
        )
        return None

    def _is_delta(self, has_deletions: bool) -> bool:
        modes = {row["id"].casefold(): row["value"].casefold() for row, _ in self._rows("manifest")}
        if mode := modes.get("file.enrollments"):
            return mode != "bulk"
        # A bulk file leaves every status blank, and a delta none.
        return has_deletions or all(row["status"] for row, _ in self._rows("enrollments"))


def _assign_codes(file_codes: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    """A code for each sourcedId: the one that the file gives it where that is its own, else the sourcedId."""
    code_counts = Counter(file_codes.values()) + Counter(
        code for source, code in stored.items() if source not in file_codes
    )
    code_counts.update([source for source, code in file_codes.items() if not code or code_counts[code] > 1])
    # A course keeps its code when a later term's class comes with the same one.
    return {
        source: code if code and (code_counts[code] == 1 or stored.get(source) == code) else stored.get(source, source)
        for source, code in file_codes.items()
    }


def _assign_class_codes(
    file_codes: Mapping[str, str], terms: Mapping[str, Sequence[tuple[str, Period]]], stored: Mapping[str, str]
) -> dict[str, str]:
    """Classes of several terms that share a code are distinguished by the terms' titles."""
    plain_codes, preferred = _assign_codes(file_codes, stored), {}
    for source, code in file_codes.items():
        with_term = " ".join([code, *(title for title, _ in terms[source] if title)])
        if code and stored.get(source, "").startswith(f"{code} ") and (with_term in {code, stored[source]}):
            preferred[source] = stored[source]  # The code is kept when the other term's class is no longer in the file.
        else:
            preferred[source] = with_term if code and plain_codes[source] != code else code
    return _assign_codes(preferred, stored)


def _is_student(row: RowCells) -> bool:
    return _role(row["role"]) == "student"


def _clean_details(details: Details, row: RowCells) -> Details:
    cleaned = {key: clean_text(text, key) for key, text in details.items()}
    return {key: text for key, text in cleaned.items() if text} | {"source_id": row["id"]}


def _filter_to_course(roster: Roster, code: str) -> Roster:
    roster.courses = {code: roster.courses[code]}
    roster.complete_courses &= {code}
    roster.memberships = {key: periods for key, periods in roster.memberships.items() if key[0] == code}
    roster.leavers = {(code, person) for course, person in roster.leavers if course in {code, None}}
    member_codes = {person for _, person in (*roster.memberships, *roster.leavers)}
    roster.people = {person: details for person, details in roster.people.items() if person in member_codes}
    return roster
