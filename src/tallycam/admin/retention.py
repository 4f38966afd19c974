"""The period after which marks are erased. There is none unless an admin sets it."""

from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select

from tallycam.attendance.policy import read_policy
from tallycam.errors import ConflictError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.progress import Progress, ignore_progress
from tallycam.store import retention
from tallycam.store.changes import changing, reading
from tallycam.store.erasure import request_scrub
from tallycam.store.leave_tables import leaves
from tallycam.store.rows import read_fact, write_fact
from tallycam.store.short_transactions import in_turns
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import lessons, log, marks, roll_calls

MIN_DAYS, MAX_DAYS = 30, 36_500  # A smaller number is more likely to be meant as months or years.
_LOG_ROWS_PER_READ, _LOG_ROWS_PER_DELETE = 100_000, 1000
_FINISHED_FOR = "retention_finished_for"  # This fact is the first kept day of the last erasure that ran to its end.


@dataclass(frozen=True)
class OldMarks:
    """What lies before the first day that a period keeps."""

    days: int | None  # None if marks are kept until their person is erased
    first_kept: date | None = None
    marks: int = 0
    lessons: int = 0
    courses: int = 0
    roll_calls: int = 0
    leave: int = 0

    def __str__(self) -> str:
        counts = {"mark": self.marks, "lesson": self.lessons, "course": self.courses, "roll call": self.roll_calls}
        mark_text, lesson_text, course_text, call_text = (f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
        leave_text = f"{self.leave:,} {'period' if self.leave == 1 else 'periods'} of leave"
        return f"{mark_text} at {lesson_text} of {course_text}, {call_text} and {leave_text}"

    @property
    def is_empty(self) -> bool:
        return not (self.lessons or self.leave)

    @property
    def preview(self) -> str:
        if self.is_empty:
            return f"Nothing is from before {self.first_kept}, so nothing is erased now."
        return f"This erases for good what is from before {self.first_kept}: {self}."


def describe_retention(days: int | None) -> str:
    return f"Marks are kept {f'for {days:,} days after their lesson' if days else 'until their person is erased'}."


def read_retention(*, site: SiteFolder = None) -> int | None:
    """The number of days for which marks are kept, if there is a limit."""
    with reading(site) as db:
        days: int | None = read_fact(db, retention.RETENTION)
        return days


def set_retention(
    days: int | None, *, anyway: bool = False, dry_run: bool = False, by: str | None = None, site: SiteFolder = None
) -> OldMarks:
    """Keep marks for this many days after their lesson, or with None for good. Returns what is too old now.

    If anything is, the period is set only with `anyway`.
    Nothing is erased yet. A running server does that within ten minutes, and so does `erase_old_marks`.
    """
    if days is not None and not MIN_DAYS <= days <= MAX_DAYS:
        raise TallycamError(f"Give the period in days, from {MIN_DAYS} to {MAX_DAYS:,}, such as 730 for two years.")
    opened = Site.open(site)
    with opened.reading() as db:
        old_marks = _count_old_marks(db, days)
    if not dry_run:
        if not (anyway or old_marks.is_empty):
            hint = Hint(web="Confirm it to go on.", python="To do that, set `anyway`.")
            raise ConflictError(Message(f"Nothing was changed. {old_marks.preview}", hint))
        with changing(opened, by) as change:
            if read_fact(change.db, retention.RETENTION) != days:
                write_fact(change.db, retention.RETENTION, days)
                change.log("setting", describe_retention(days))
    return old_marks


def _first_kept(db: Connection, days: int) -> date:
    return read_policy(db).today - timedelta(days=days)


def _count_old_marks(db: Connection, days: int | None) -> OldMarks:
    if days is None:
        return OldMarks(None)
    first_kept = _first_kept(db, days)
    old_lessons = select(func.count(), func.count(lessons.c.course_id.distinct()))
    lesson_count, course_count = db.execute(old_lessons.where(retention.is_old_lesson(first_kept))).one()
    is_old = lessons.c.day < first_kept
    is_most = 2 * lesson_count > _count(db, lessons)

    def count_old(table: Table) -> int:
        """Counting a whole table is far quicker than counting a part, so only the smaller part is counted."""
        part = _count(db, table, table.c.lesson_id.in_(select(lessons.c.id).where(~is_old if is_most else is_old)))
        return _count(db, table) - part if is_most else part

    leave_count = _count(db, leaves, leaves.c.last_day < first_kept)
    return OldMarks(days, first_kept, count_old(marks), lesson_count, course_count, count_old(roll_calls), leave_count)


def _count(db: Connection, table: Table, *conditions: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).select_from(table).where(*conditions)).scalar_one()


def erase_old_marks(site: SiteFolder = None, *, progress: Progress = ignore_progress) -> OldMarks:
    """Erase what is older than the period, in short transactions. An interrupted run is finished by the next."""
    opened = Site.open(site)
    with opened.reading() as db:
        old_marks = _count_old_marks(db, read_fact(db, retention.RETENTION))
        first_kept, finished_for = old_marks.first_kept, read_fact(db, _FINISHED_FOR)
    if first_kept is None or (old_marks.is_empty and finished_for == first_kept.isoformat()):
        return old_marks
    with opened.erasing():
        log_ids = _find_old_log_entries(opened, first_kept)
        if log_ids or not old_marks.is_empty:
            with changing(opened, "tallycam") as change:
                if not _is_in_force(change.db, old_marks):
                    return OldMarks(None)
                retention.begin_erasure(change.db, first_kept)
                change.log("retention", f"erasing what is from before {first_kept}: {old_marks}")
                lesson_ids = retention.find_old_lessons(change.db, first_kept)
            if not _erase_in_turns(opened, old_marks, lesson_ids, log_ids, progress):
                raise TallycamError("The period was changed while old marks were being erased, so that has stopped.")
        with opened.writing() as db:
            write_fact(db, _FINISHED_FOR, first_kept.isoformat())
    return old_marks


def _is_in_force(db: Connection, old_marks: OldMarks) -> bool:
    return bool(read_fact(db, retention.RETENTION) == old_marks.days)


def _find_old_log_entries(site: Site, first_kept: date) -> list[list[int]]:
    """Return their ids in small lists. The log is read in parts, since on SQLite a long read holds up writers."""
    with site.reading() as db:
        last_id = db.scalar(select(func.max(log.c.id))) or 0
    ids: list[int] = []
    for start in range(0, last_id + 1, _LOG_ROWS_PER_READ):
        in_part = log.c.id.between(start, start + _LOG_ROWS_PER_READ - 1)
        with site.reading() as db:
            ids += db.scalars(select(log.c.id).where(in_part, retention.is_old_log_entry(first_kept)))
    return [ids[start : start + _LOG_ROWS_PER_DELETE] for start in range(0, len(ids), _LOG_ROWS_PER_DELETE)]


def _erase_in_turns(
    site: Site, old_marks: OldMarks, lesson_ids: list[int], log_ids: list[list[int]], progress: Progress
) -> bool:
    """Returns False if it stopped because someone changed the period, perhaps to correct a mistake."""
    assert old_marks.first_kept
    # An id may have been given to a new entry since it was read.
    deleting = delete(log).where(retention.is_old_log_entry(old_marks.first_kept))
    items: list[int | list[int]] = [*lesson_ids, *log_ids]
    for turn in in_turns(items, "Erasing old marks", progress):
        with site.writing() as db:
            if not _is_in_force(db, old_marks):
                return False
            for item in turn:
                if isinstance(item, int):
                    retention.erase_lesson_marks(db, [item])
                else:
                    db.execute(deleting.where(log.c.id.in_(item)))
            request_scrub(db)
    return True
