"""Finding or adding the lessons that a grid's columns stand for."""

from datetime import datetime
from pathlib import Path

from tallycam.attendance.mark_sheets.grid import GridColumn
from tallycam.attendance.people.lookup import Course, read_group_names
from tallycam.attendance.schedule.lessons import DEFAULT_LESSON_MINUTES, Lesson, insert_lesson, read_lessons
from tallycam.clock import to_date, to_zone
from tallycam.errors import FileError
from tallycam.store.changes import Change
from tallycam.store.tables import lessons
from tallycam.text import code_key


class LessonFinder:
    def __init__(self, change: Change, course: Course, path: Path, is_moodle: bool) -> None:
        self._change, self._course, self._path, self._is_moodle = change, course, path, is_moodle
        self._stored = read_lessons(change.db, lessons.c.course_id == course.id)
        self._group_ids = {
            code_key(name): group_id for group_id, name in read_group_names(change.db, course.id).items()
        }
        self.added: list[Lesson] = []

    def find_or_add(self, column: GridColumn) -> list[Lesson]:
        """The lessons that the column may mean. Where several groups meet, each student's group decides."""
        group_id, when = self._find_group_id(column), column.when
        fitting = [lesson for lesson in self._stored if lesson.day == to_date(when)]
        if group_id is not None:
            fitting = [lesson for lesson in fitting if lesson.group_id == group_id]
        if isinstance(when, datetime):
            offsets = {
                lesson: abs(lesson.starts_at - to_zone(when, lesson.zone)) for lesson in fitting if lesson.is_near(when)
            }
            fitting = [lesson for lesson, offset in offsets.items() if offset == min(offsets.values())]
        if fitting:
            return [lesson for lesson in fitting if not lesson.cancelled] or fitting
        return [self.ensure(to_zone(when, self._course.zone), group_id)]

    def ensure(self, start: datetime, group_id: int | None) -> Lesson:
        """Add the lesson, unless another column or another import has just done so."""
        for lesson in (*self._stored, *self.added):
            if (lesson.starts_at, lesson.group_id) == (start, group_id):
                return lesson
        change, course = self._change, self._course
        self.added.append(insert_lesson(change, course, start, course.zone, DEFAULT_LESSON_MINUTES, group_id=group_id))
        return self.added[-1]

    def _find_group_id(self, column: GridColumn) -> int | None:
        """A description may follow the group's name, so the longest name that fits is taken."""
        words = column.group_text.split()
        for count in range(len(words), 0, -1):
            if group_id := self._group_ids.get(code_key(" ".join(words[:count]))):
                return group_id
        if words and self._is_moodle and column.has_blanks:
            raise FileError(
                self._path,
                f"the column {column.header[:80]!r} is for a group that {self._course.code} does not have. "
                "Import the roster with its groups first",
            )
        return None
