"""Importing a sheet of past marks, whole or not at all."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import cache
from os import PathLike
from pathlib import Path

from sqlalchemy import select

from tallycam.attendance.import_preview import check_preview, preview_digest
from tallycam.attendance.mark_sheets.grid import GridColumn, read_grid
from tallycam.attendance.mark_sheets.lessons import LessonFinder
from tallycam.attendance.mark_sheets.students import match_students
from tallycam.attendance.marks.record import refresh_marks
from tallycam.attendance.marks.rules import ATTENDED, describe_status, describe_status_change
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import Course, Person, find_course
from tallycam.attendance.people.membership import read_memberships, write_memberships
from tallycam.attendance.policy import read_settings
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.clock import Period, to_date, to_zone
from tallycam.errors import FileError
from tallycam.input_files import read_bytes
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing
from tallycam.store.rows import add_rows, update_rows
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import marks
from tallycam.tabular.skipped import SkippedRow
from tallycam.tabular.table import Reading
from tallycam.text import MAX_TEXT_LENGTH, clean_text, short_list

_MAX_MARKS = 200_000  # That is a year of a course of a thousand students.
_NewMarks = dict[Person, tuple[str, str]]  # each one's status and remark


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
    and A, as in {"X": "absent"}. Imported marks cause no messages.
    """
    path, opened = Path(file), Site.open(site)
    content, acronyms = read_bytes(path), read_settings(site=opened).moodle_acronyms
    grid = read_grid(path, content, reading or Reading(), meanings or {}, acronyms)
    if sum(len(column.marks) for column in grid.columns) > _MAX_MARKS:
        raise FileError(path, f"holds more than {_MAX_MARKS:,} marks; split it")
    with changing(opened, by, dry_run=dry_run) as change:
        stored_course = find_course(change.db, course)
        students, unmatched, notices = match_students(change.db, stored_course, grid, path)
        result = MarkSheetChanges(len(students), skipped=grid.skipped + unmatched, notices=notices)
        columns = [column for column in grid.columns if column.marks.keys() & students]
        _check_days(change, stored_course, columns, path)
        result.backdated = _backdate_memberships(change, stored_course, columns, students)
        finder = LessonFinder(change, stored_course, path, grid.is_moodle)
        by_lesson, unmarked_count = _assign_marks(change, finder, columns, students, path, result.skipped), 0
        for lesson in sorted(by_lesson, key=lambda lesson: lesson.starts_at):
            unmarked_count += _write_marks(change, lesson, by_lesson[lesson], replace, result)
            (result.new_lessons if lesson in finder.added.values() else result.lessons).append(lesson.label)
        finder.remove_unused(by_lesson.keys())
        result.notices += _describe_leftovers(result, len(unmatched), unmarked_count, grid.ignored_headers)
        result.preview = preview_digest(asdict(result), [content])
        check_preview(expect, result.preview)
    return result


def _check_days(change: Change, course: Course, columns: list[GridColumn], path: Path) -> None:
    today = to_zone(change.at, course.zone).date()
    for column in columns:
        if to_date(column.when) > today and any(status != "excused" for status, _ in column.marks.values()):
            reason = f"{to_date(column.when):%d %B %Y} is in the future. Check its year, and the order of day and month"
            raise FileError(path, f"has marks under {column.header[:80]!r}, but {reason}")


def _backdate_memberships(
    change: Change, course: Course, columns: list[GridColumn], students: Mapping[int, Person]
) -> list[str]:
    """Someone who attended before their first day was on the course from their first mark. Absences do not show it."""
    stored, updates, descriptions = read_memberships(change.db, [course.id]), {}, []
    for line, person in students.items():
        membership = stored[course.id, person.id]
        first_period = membership.periods[0]
        earlier = [
            (day, column.marks[line][0])
            for column in columns
            if (day := to_date(column.when)) < (first_period.first_day or date.min) and line in column.marks
        ]
        if any(status in ATTENDED for _, status in earlier):
            membership.periods[0] = Period(min(earlier)[0], first_period.last_day)
            updates[course.id, person.id] = membership
            change.log("membership", f"member {membership}", person_id=person.id, course_id=course.id)
            descriptions.append(f"{person}: from {min(earlier)[0]}, not {first_period.first_day}")
    write_memberships(change, updates)
    return descriptions


def _assign_marks(
    change: Change,
    finder: LessonFinder,
    columns: list[GridColumn],
    students: Mapping[int, Person],
    path: Path,
    skipped: list[SkippedRow],
) -> dict[Lesson, _NewMarks]:
    """Give each mark to the one lesson that its column may mean and that expects its student."""
    read_roster = cache(lambda lesson: read_expected(change.db, lesson))
    by_lesson: dict[Lesson, _NewMarks] = defaultdict(dict)
    for column in columns:
        candidates = finder.find_or_add(column)
        if candidates[0].cancelled:
            skipped.append(SkippedRow(column.header, "the lesson is cancelled"))
            continue
        rosters = {lesson: read_roster(lesson) for lesson in candidates}
        for line in sorted(column.marks.keys() & students):
            person, new_mark = students[line], column.marks[line]
            theirs = [lesson for lesson, roster in rosters.items() if person.code in roster]
            if not theirs:
                reason = "the person was not on the course, or not in the lesson's group, on that day"
                skipped.append(SkippedRow(f"{person}, {new_mark[0]} on {to_date(column.when)}", reason, line))
            elif len(theirs) > 1:
                labels = short_list(lesson.label for lesson in theirs)
                advice = "Write the time, or the group, into its header"
                raise FileError(path, f"the column {column.header[:80]!r} could be any of {labels}. {advice}")
            elif by_lesson[theirs[0]].setdefault(person, new_mark)[0] != new_mark[0]:
                advice = "If they are two lessons, write each one's time into its header, or add the other lesson first"
                raise FileError(path, f"line {line}: two columns give different marks for {theirs[0]}. {advice}")
    return by_lesson


def _write_marks(change: Change, lesson: Lesson, new: _NewMarks, replace: bool, result: MarkSheetChanges) -> int:
    """Returns how many of the lesson's students are still unmarked."""
    db, added, updated = change.db, list[dict[str, object]](), list[dict[str, object]]()
    stored = {row.person_id: row for row in db.execute(select(marks).filter_by(lesson_id=lesson.id))}
    counts, written_ids = Counter(result.imported), []
    for person, (status, remark) in new.items():
        old = stored.get(person.id)
        old_status = old and (old.without_leave or old.status)
        if old_status == status:
            result.unchanged += 1
            continue
        if old and old_status != "by_hand":
            difference = f"{person}, {lesson.label}: {describe_status(old.status)} here, {status} in the file"
            is_replaced = replace or old.imported
            (result.replaced if is_replaced else result.kept).append(difference)
            if not is_replaced:
                continue
        note = clean_text(remark[:MAX_TEXT_LENGTH], "remark") or (old and old.note)
        decision = {"status": status, "decided_by": change.by, "imported": True, "settled": False, "queued": False}
        row = {"lesson_id": lesson.id, "person_id": person.id, "note": note, "without_leave": None}
        (updated if old else added).append(row | decision)
        lesson.log(
            change, "mark", f"{describe_status_change(old.status if old else None, status)} (imported)", person.id
        )
        counts[status] += 1
        written_ids.append(person.id)
    add_rows(db, marks, added)
    update_rows(db, marks, updated)
    if written_ids:
        refresh_marks(change, lesson, written_ids, "imported")
    result.imported = dict(counts)
    marked_ids = {person.id for person in new} | {key for key, row in stored.items() if row.status != "by_hand"}
    return sum(member.id not in marked_ids for member in read_expected(db, lesson).values())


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
        notices.append(f"Marks that the file lacks: {unmarked_count:,}. They stay unmarked, and count neither way.")
    if result.new_lessons:
        notices.append(
            f"Lessons that are added, because the course has none at those times: {len(result.new_lessons):,}. "
            "If it has a timetable, it is best to enter that first."
        )
    if ignored_headers:
        notices.append(f"Columns that are not read: {short_list(ignored_headers)}.")
    return notices
