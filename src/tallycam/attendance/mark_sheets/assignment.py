"""Deciding which lesson each mark of a grid belongs to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from tallycam.attendance.mark_sheets.grid import GridColumn
from tallycam.attendance.mark_sheets.writing import NewMarks
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.clock import to_date
from tallycam.errors import FileError
from tallycam.tabular.skipped import SkippedRow
from tallycam.text import short_list


def assign_marks(
    columns: Sequence[tuple[GridColumn, list[Lesson]]],
    expected_ids: Mapping[Lesson, set[int]],
    students: Mapping[int, Person],
    path: Path,
    skipped: list[SkippedRow],
) -> dict[Lesson, NewMarks]:
    """Give each mark to the one lesson that its column may mean and that expects its student. Earliest first."""
    by_lesson: dict[Lesson, NewMarks] = defaultdict(dict)
    for column, lessons in columns:
        if lessons[0].cancelled:
            skipped.append(SkippedRow(column.header, "the lesson is cancelled"))
            continue
        candidates = {lesson: expected_ids[lesson] for lesson in lessons}
        for line in sorted(column.marks.keys() & students):
            person, new_mark = students[line], column.marks[line]
            theirs = [lesson for lesson, roster in candidates.items() if person.id in roster]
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
    return dict(sorted(by_lesson.items(), key=lambda item: item[0].starts_at))
