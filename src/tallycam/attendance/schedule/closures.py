"""Closing a campus, or the whole site, for some days. `store/closures.py` applies that to the lessons."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, true

from tallycam.attendance.people.lookup import find_campus
from tallycam.attendance.schedule.lessons import read_lessons
from tallycam.clock import Day, Period, parse_day
from tallycam.errors import NotFoundError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.output.report import Report, ReportTable
from tallycam.store.changes import Change, changing, reading
from tallycam.store.closures import BY_CLOSURE, CANCELLED_DETAIL, apply_closures, covers_lesson, lesson_campus
from tallycam.store.expected import was_held
from tallycam.store.leave_tables import closures
from tallycam.store.rows import add_row
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, lessons
from tallycam.text import clean_text, short_list

MAX_CLOSURE_DAYS = 366  # A longer range is far more likely to be a mistyped year.


@dataclass(frozen=True)
class Closure:
    number: int
    campus: str | None  # None for the whole site
    first_day: date
    last_day: date
    title: str | None
    cancelled: int  # the number of its lessons that are cancelled by a closure
    cancelled_with_marks: int  # how many of those have had their attendance taken
    still_on: int  # the number of its lessons that still count

    def __str__(self) -> str:
        days = f"on {self.first_day}" if self.first_day == self.last_day else Period(self.first_day, self.last_day)
        return f"{self.campus or 'the whole site'} {days}"


@dataclass(frozen=True)
class ClosureChange:
    closure: Closure
    lessons: int  # how many this change cancels or restores
    notices: list[str] = field(default_factory=list)


def close_campus(
    campus: str | None,
    first_day: Day,
    last_day: Day | None = None,
    *,
    title: str | None = None,
    with_marks: bool = False,
    dry_run: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
) -> ClosureChange:
    """Cancel the lessons on these days, and any that a timetable adds later. Without a `campus`, close the whole site.

    A lesson whose attendance has been taken still counts, unless `with_marks` is set. Either way it keeps its marks.
    """
    first = parse_day(first_day)
    last = parse_day(last_day or first)
    period, title = Period(first, last), clean_text(title, "title")
    if (last - first).days >= MAX_CLOSURE_DAYS:
        raise TallycamError(f"A closure {period} would last more than a year. Check the days.")
    with changing(site, by, dry_run=dry_run) as change:
        db = change.db
        key = {"campus_id": find_campus(db, campus) if campus else None, **vars(period)}
        number = db.scalar(select(closures.c.id).filter_by(**key)) or add_row(db, closures, **key)
        if title:
            db.execute(closures.update().filter_by(id=number).values(title=title))
        on_its_days = lessons.c.day.between(first, last)
        is_covered = on_its_days & exists().where(closures.c.id == number, covers_lesson()).correlate(lessons)
        entries = apply_closures(db, is_covered, even_if_held=with_marks)
        closure = _find_closure(db, number)
        change.log("closure", f"{number}: {closure}")
        change.entries += entries
        notices = _explain_remaining(db, is_covered) + (_explain_unplaced(db, on_its_days) if campus else [])
        return ClosureChange(closure, len(entries), notices)


def _explain_remaining(db: Connection, is_covered: ColumnElement[bool]) -> list[str]:
    def describe(*conditions: ColumnElement[bool]) -> str:
        return short_list(map(str, read_lessons(db, is_covered, *conditions)), 6)

    notices: list[str] = []
    is_on, by_hand = lessons.c.cancelled.is_(None), lessons.c.despite_closure.is_(True)
    if held := describe(is_on, ~by_hand):
        hint = Hint(
            cli="To cancel them too, add --with-marks.",
            web="To cancel them too, tick “Also cancel lessons that have marks”.",
            python="To cancel them too, set `with_marks`.",
        )
        notices.append(Message(f"These lessons still count, because their attendance has been taken: {held}.", hint))
    if kept := describe(is_on, by_hand):
        notices.append(
            f"These lessons are not cancelled, because someone added or restored them during a closure: {kept}."
        )
    if suspended := describe(lessons.c.cancelled == BY_CLOSURE, was_held()):
        notices.append(f"These lessons keep their marks, which count again if you reopen: {suspended}.")
    return notices


def _explain_unplaced(db: Connection, on_its_days: ColumnElement[bool]) -> list[str]:
    unplaced = read_lessons(db, on_its_days, lessons.c.cancelled.is_(None), lesson_campus().is_(None))
    codes = short_list(sorted({lesson.course for lesson in unplaced}))
    return [f"These courses have no campus, so their lessons are not cancelled: {codes}."] * bool(unplaced)


def cancel_closed_lessons(change: Change) -> list[str]:
    """Apply the closures to a timetable's new lessons before the change ends, so that its preview can tell of them."""
    change.entries += (entries := apply_closures(change.db, true()))
    days = [str(entry["lesson"]).partition(" ")[0] for entry in entries if entry["detail"] == CANCELLED_DETAIL]
    notice = f"Lessons that a closure cancels: {len(days):,}, on {short_list(sorted(set(days)))}."
    return [notice] * bool(days)


def reopen_campus(number: int, *, by: str | None = None, site: SiteFolder = None) -> ClosureChange:
    """Delete a closure. Its lessons come back with their marks, unless something else cancels them too."""
    with changing(site, by) as change:
        closure = _find_closure(change.db, number)
        change.db.execute(delete(closures).filter_by(id=number))
        change.log("closure", f"{number} taken back: {closure}")
        entries = apply_closures(change.db, lessons.c.day.between(closure.first_day, closure.last_day))
        change.entries += entries
        return ClosureChange(closure, len(entries))


def list_closures(*, limit: int | None = None, site: SiteFolder = None) -> list[Closure]:
    """The latest comes first."""
    with reading(site) as db:
        latest = select(closures.c.id).order_by(closures.c.first_day.desc(), closures.c.id.desc()).limit(limit)
        return _read_closures(db, closures.c.id.in_(latest.correlate(None)))


def _find_closure(db: Connection, number: int) -> Closure:
    if 0 < number < 2**31 and (matches := _read_closures(db, closures.c.id == number)):
        return matches[0]
    hint = Hint(cli="`tallycam campus closures` shows their numbers.", web="Reload the page.")
    raise NotFoundError(Message(f"There is no closure {number}.", hint))


def _read_closures(db: Connection, condition: ColumnElement[bool]) -> list[Closure]:
    is_closed = lessons.c.cancelled == BY_CLOSURE
    kinds = (is_closed, is_closed & was_held(), lessons.c.cancelled.is_(None))
    query = select(
        closures.c.id,
        campuses.c.code,
        *closures.c["first_day", "last_day", "title"],
        *(func.count(lessons.c.id).filter(kind) for kind in kinds),
    ).select_from(closures.outerjoin(campuses).outerjoin(lessons, covers_lesson()))
    query = query.where(condition).group_by(closures.c.id, campuses.c.code)
    return [Closure(*row) for row in db.execute(query.order_by(closures.c.first_day.desc(), closures.c.id.desc()))]


def closure_report(listed: Collection[Closure]) -> Report:
    header = ("Number", "Campus", "From", "To", "Title", "Lessons cancelled", "Of those, with marks", "Still on")
    return Report("Closures", {"Closures": ReportTable(header, [list(vars(closure).values()) for closure in listed])})
