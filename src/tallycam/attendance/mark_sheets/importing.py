"""Importing a sheet of past marks. All of it is checked before any mark is written."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path

from sqlalchemy import Connection

from tallycam.attendance.import_preview import check_preview, preview_digest
from tallycam.attendance.mark_sheets.assignment import assign_marks
from tallycam.attendance.mark_sheets.grid import GridColumn, read_grid
from tallycam.attendance.mark_sheets.lessons import LessonFinder
from tallycam.attendance.mark_sheets.students import match_students
from tallycam.attendance.mark_sheets.writing import NewMarks, compare_marks, read_stored_marks, write_marks
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.people.expected import read_expected_ids
from tallycam.attendance.people.lookup import Course, Person, find_course
from tallycam.attendance.people.membership import read_memberships, write_memberships
from tallycam.attendance.policy import read_settings
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.clock import Period, to_date, to_zone
from tallycam.errors import FileError
from tallycam.input_files import read_bytes
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing
from tallycam.store.database import PAUSE_S
from tallycam.store.retention import check_not_erased
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.tabular.skipped import SkippedRow
from tallycam.tabular.table import Reading
from tallycam.text import short_list

_MAX_MARKS = 200_000  # That is a year of a course of a thousand students.
_MARKS_PER_TRANSACTION = 10_000  # Other writers wait under a second for so many.


@dataclass
class MarkSheetChanges:
    """What an import did, or would do."""

    students: int = 0
    imported: dict[str, int] = field(default_factory=dict)  # how many marks of each status are new or changed
    unchanged: int = 0
    lessons: list[str] = field(default_factory=list)  # those of the register that the file has marks for
    new_lessons: list[str] = field(default_factory=list)
    backdated: list[str] = field(default_factory=list)  # students who are now on the course from an earlier day
    replaced: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # marks in the register that differ from the file's
    skipped: list[SkippedRow] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    preview: str = ""  # Pass it as `expect`, and the import does this or nothing.


@dataclass(frozen=True)
class _Trial:
    """What a short transaction found out before it was rolled back. The marks are then checked without the lock."""

    columns: list[tuple[GridColumn, list[Lesson]]]  # each with the lessons that it may mean
    expected_ids: dict[Lesson, set[int]]
    new_lessons: set[Lesson]  # These no longer exist.


def import_mark_sheet(
    file: str | PathLike[str],
    *,
    course: str,
    replace: bool = False,
    meanings: Mapping[str, str] | None = None,
    reading: Reading | None = None,
    dry_run: bool = False,
    expect: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> MarkSheetChanges:
    """Import past marks from a grid of students and days, or from the export of Moodle's attendance plugin.

    A mark that was made here is kept unless `replace` is set. `meanings` gives the status of other texts than P, L, E
    and A, as in {"X": "absent"}. Imported marks cause no messages. A large import that is interrupted keeps the lessons
    that it has finished, and importing the file again completes it.
    """
    path, opened = Path(file), Site.open(site)
    content, acronyms = read_bytes(path), read_settings(site=opened).moodle_acronyms
    grid = read_grid(path, content, reading or Reading(), meanings or {}, acronyms)
    if sum(len(column.marks) for column in grid.columns) > _MAX_MARKS:
        raise FileError(path, f"holds more than {_MAX_MARKS:,} marks; split it")
    with opened.reading() as db:
        stored_course = find_course(db, course)
        students, unmatched, notices = match_students(db, stored_course, grid, path)
        columns = [column for column in grid.columns if column.marks.keys() & students]
        _check_days(db, stored_course, columns, path)
    with changing(opened, by, dry_run=True) as change:
        backdated = _backdate_memberships(change, stored_course, columns, students)
        trial = _try_lessons(change, LessonFinder(change, stored_course, path, grid.is_moodle), columns)
    result = MarkSheetChanges(len(students), backdated=backdated, skipped=grid.skipped + unmatched, notices=notices)
    by_lesson = assign_marks(trial.columns, trial.expected_ids, students, path, result.skipped)
    to_write, unmarked_count = _compare_with_register(opened, by_lesson, trial, replace, result)
    result.notices += _describe_leftovers(result, len(unmatched), unmarked_count, grid.ignored_headers)
    result.preview = preview_digest(asdict(result), [content])
    check_preview(expect, result.preview)
    for number, part in enumerate([] if dry_run else _split_into_transactions(to_write)):
        time.sleep(PAUSE_S if number else 0)
        with changing(opened, by) as change:
            if backdated and not number:
                _backdate_memberships(change, stored_course, columns, students)
            finder = LessonFinder(change, stored_course, path, grid.is_moodle)
            for lesson in part:
                is_new = lesson in trial.new_lessons
                stored_lesson = finder.ensure(lesson.starts_at, lesson.group_id) if is_new else lesson
                write_marks(change, stored_lesson, to_write[lesson], replace)
    return result


def _try_lessons(change: Change, finder: LessonFinder, columns: list[GridColumn]) -> _Trial:
    candidates = [(column, finder.find_or_add(column)) for column in columns]
    lessons = {lesson for _, fitting in candidates for lesson in fitting}
    expected_ids = {lesson: read_expected_ids(change.db, lesson) for lesson in lessons}
    return _Trial(candidates, expected_ids, set(finder.added))


def _check_days(db: Connection, course: Course, columns: list[GridColumn], path: Path) -> None:
    today = to_zone(now(), course.zone).date()
    for column in columns:
        check_not_erased(db, to_date(column.when))
        if to_date(column.when) > today and any(status != "excused" for status, _ in column.marks.values()):
            reason = f"{to_date(column.when):%d %B %Y} is in the future. Check its year, and the order of day and month"
            raise FileError(path, f"has marks under {column.header[:80]!r}, but {reason}")


def _backdate_memberships(
    change: Change, course: Course, columns: list[GridColumn], students: Mapping[int, Person]
) -> list[str]:
    """Someone who attended before their first day was on the course from their first mark. Absences do not show it."""
    stored, updates, descriptions = read_memberships(change.db, [course.id]), {}, []
    for line, person in students.items():
        membership = stored.get((course.id, person.id))
        if not (membership and (first_period := membership.periods[0]).first_day):
            continue
        earlier = [
            (day, column.marks[line][0])
            for column in columns
            if (day := to_date(column.when)) < first_period.first_day and line in column.marks
        ]
        if any(status in ATTENDED for _, status in earlier):
            membership.periods[0] = Period(min(earlier)[0], first_period.last_day)
            updates[course.id, person.id] = membership
            change.log("membership", f"member {membership}", person_id=person.id, course_id=course.id)
            descriptions.append(f"{person}: from {min(earlier)[0]}, not {first_period.first_day}")
    write_memberships(change, updates)
    return descriptions


def _compare_with_register(
    site: Site, by_lesson: Mapping[Lesson, NewMarks], trial: _Trial, replace: bool, result: MarkSheetChanges
) -> tuple[dict[Lesson, NewMarks], int]:
    """Fill in the result. Returns the marks to write, and how many of these lessons' marks will still be missing."""
    to_write, counts, unmarked_count = {}, Counter[str](), 0
    for lesson, new in by_lesson.items():
        with site.reading() as db:  # On SQLite, one long read would hold up writers too.
            stored = {} if lesson in trial.new_lessons else read_stored_marks(db, lesson)
        comparison = compare_marks(lesson, new, stored, replace)
        if comparison.to_write:
            to_write[lesson] = comparison.to_write
        counts.update(status for status, _ in comparison.to_write.values())
        result.unchanged += comparison.unchanged
        result.replaced += comparison.replaced
        result.kept += comparison.kept
        (result.new_lessons if lesson in trial.new_lessons else result.lessons).append(lesson.label)
        marked_ids = {person.id for person in new} | {key for key, row in stored.items() if row.status != "by_hand"}
        unmarked_count += len(trial.expected_ids[lesson] - marked_ids)
    result.imported = dict(counts)
    return to_write, unmarked_count


def _split_into_transactions(to_write: Mapping[Lesson, NewMarks]) -> list[list[Lesson]]:
    parts, count = [list[Lesson]()], 0
    for lesson, new in to_write.items():
        if count and count + len(new) > _MARKS_PER_TRANSACTION:
            parts.append([])
            count = 0
        parts[-1].append(lesson)
        count += len(new)
    return parts


def _describe_leftovers(
    result: MarkSheetChanges, unmatched_count: int, unmarked_count: int, ignored_headers: list[str]
) -> list[str]:
    notices: list[str] = []
    if unmatched_count:
        notices.append(f"Rows that are left out, because they fit nobody on the course: {unmatched_count:,}.")
    if result.kept:
        hint = Hint(cli="--replace takes the file's.", python="`replace=True` takes the file's.")
        notices.append(Message(f"Marks that were made here and differ from the file's: {len(result.kept):,}.", hint))
    if unmarked_count:
        notices.append(
            f"Marks that the file lacks: {unmarked_count:,}. They stay unmarked, and do not count in attendance rates."
        )
    if result.new_lessons:
        notices.append(
            f"Lessons that are added, because the course has none at those times: {len(result.new_lessons):,}. "
            "If it has a timetable, it is best to enter that first."
        )
    if ignored_headers:
        notices.append(f"Columns that are not read: {short_list(ignored_headers)}.")
    return notices
