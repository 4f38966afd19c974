"""The registrar's overview: lessons that are over, but whose register was not taken or not finished."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, case, func, select

from tallycam.attendance.marks.unfinished import UnfinishedRegister, read_unfinished
from tallycam.attendance.people.lookup import find_campus
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import in_period, lesson_filters
from tallycam.clock import ALWAYS, Period
from tallycam.errors import TallycamError
from tallycam.output.report import Report, ReportTable
from tallycam.store.changes import reading
from tallycam.store.closures import lesson_campus
from tallycam.store.expected import has_unmarked_member, was_held
from tallycam.store.group_tables import course_groups
from tallycam.store.retention import read_erased_before
from tallycam.store.rows import now
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses, lessons
from tallycam.store.web_tables import accounts, teaching

DEFAULT_DAYS = 14
NO_TEACHER = "(no teacher)"


@dataclass(frozen=True)
class OpenRegister:
    lesson_id: int
    course: str
    group: str | None
    starts_at: datetime
    teachers: list[str]
    unfinished: UnfinishedRegister | None  # None if it was not taken

    @property
    def state(self) -> str:
        return "unfinished" if self.unfinished else "not taken"


@dataclass(frozen=True)
class RegisterTotals:
    not_taken: int
    unfinished: int
    lessons: int  # all that are over, including those that are finished


@dataclass(frozen=True)
class RegisterOverview:
    period: Period
    totals: RegisterTotals
    by_day: dict[date, RegisterTotals]  # the latest first
    by_teacher: dict[str, RegisterTotals]  # those with open registers, and the one with the most first
    registers: list[OpenRegister]  # the latest first


def read_open_registers(
    period: Period = ALWAYS,
    *,
    course: str | None = None,
    teacher: str | None = None,
    campus: str | None = None,
    site: SiteFolder = None,
) -> RegisterOverview:
    """Without a first day, it covers two weeks. A lesson counts for each account that teaches its course."""
    with reading(site) as db:
        today = read_policy(db).today
        first_day = period.first_day or min(period.last_day or today, today) - timedelta(days=DEFAULT_DAYS - 1)
        conditions = [
            *lesson_filters(db, course, Period(first_day, period.last_day)),
            in_period(lessons.c.day, Period(read_erased_before(db), None)),
            lessons.c.cancelled.is_(None),
            lessons.c.ends_at <= now(),
            *([_taught_by(db, teacher)] if teacher else []),
            *([lesson_campus() == find_campus(db, campus)] if campus else []),
        ]
        teachers = _read_teachers(db, conditions)
        registers = _read_registers(db, conditions, teachers)
        query = select(lessons.c.day, lessons.c.course_id, func.count()).where(*conditions)
        lesson_counts = db.execute(query.group_by(lessons.c.day, lessons.c.course_id)).all()
    by_day, by_teacher = defaultdict[date, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    for day, course_id, count in lesson_counts:
        for counts in (by_day[day], *(by_teacher[name] for name in teachers.get(course_id, [NO_TEACHER]))):
            counts["lessons"] += count
    for register in registers:
        for counts in (by_day[register.starts_at.date()], *(by_teacher[name] for name in register.teachers)):
            counts[register.state] += 1
    open_counts = {name: counts["not taken"] + counts["unfinished"] for name, counts in by_teacher.items()}
    names = sorted(filter(open_counts.get, open_counts), key=lambda name: (-open_counts[name], name))
    return RegisterOverview(
        Period(first_day, period.last_day or max(today, first_day)),
        _totals(sum(by_day.values(), Counter())),
        {day: _totals(by_day[day]) for day in sorted(by_day, reverse=True)},
        {name: _totals(by_teacher[name]) for name in names},
        registers,
    )


def _totals(counts: Counter[str]) -> RegisterTotals:
    return RegisterTotals(counts["not taken"], counts["unfinished"], counts["lessons"])


def _taught_by(db: Connection, teacher: str) -> ColumnElement[bool]:
    if teacher == NO_TEACHER:
        return lessons.c.course_id.not_in(select(teaching.c.course_id))
    query = select(accounts.c.id).where(func.lower(accounts.c.name) == func.lower(teacher.strip()))
    if (account_id := db.scalar(query.order_by(accounts.c.name != teacher))) is None:
        raise TallycamError(f"There is no account called {teacher!r}.")
    return lessons.c.course_id.in_(select(teaching.c.course_id).filter_by(account_id=account_id))


def _read_teachers(db: Connection, conditions: list[ColumnElement[bool]]) -> dict[int, list[str]]:
    query = select(teaching.c.course_id, accounts.c.name).join_from(teaching, accounts).order_by(accounts.c.name)
    by_course = defaultdict(list)
    for course_id, name in db.execute(
        query.where(teaching.c.course_id.in_(select(lessons.c.course_id).where(*conditions)))
    ):
        by_course[course_id].append(name)
    return dict(by_course)


def _read_registers(
    db: Connection, conditions: list[ColumnElement[bool]], teachers: dict[int, list[str]]
) -> list[OpenRegister]:
    """A lesson at which nobody is expected, or at which everyone is excused, needs no register."""
    unfinished = read_unfinished(db, *conditions)
    columns = (*lessons.c["id", "course_id", "starts_at", "zone"], courses.c.code, course_groups.c.name)
    # With AND in place of CASE, SQLite would go through the members of every lesson.
    is_not_taken = case((was_held(), False), else_=has_unmarked_member()).label("is_not_taken")
    query = select(*columns, is_not_taken).where(*conditions)
    query = query.select_from(lessons.join(courses).outerjoin(course_groups, course_groups.c.id == lessons.c.group_id))
    return [
        OpenRegister(
            lesson_id=row.id,
            course=row.code,
            group=row.name,
            starts_at=row.starts_at.astimezone(ZoneInfo(row.zone)),
            teachers=teachers.get(row.course_id, [NO_TEACHER]),
            unfinished=unfinished.get(row.id),
        )
        for row in db.execute(query.order_by(lessons.c.day.desc(), lessons.c.starts_at, courses.c.code))
        if row.is_not_taken or row.id in unfinished
    ]


def register_report(overview: RegisterOverview) -> Report:
    count_header = ("Not taken", "Unfinished", "Lessons")
    rows = [
        [
            *(register.starts_at, register.course, register.group, ", ".join(register.teachers), register.state),
            *(vars(register.unfinished).values() if register.unfinished else (None, None)),
        ]
        for register in overview.registers
    ]
    by_day, by_teacher = (
        [[key, *vars(totals).values()] for key, totals in groups.items()]
        for groups in (overview.by_day, overview.by_teacher)
    )
    tables = {
        "Registers": ReportTable(("Lesson", "Course", "Group", "Teachers", "State", "Unmarked", "To review"), rows),
        "By day": ReportTable(("Day", *count_header), by_day),
        "By teacher": ReportTable(("Teacher", *count_header), by_teacher),
    }
    figures = dict(zip(count_header, vars(overview.totals).values(), strict=True))
    return Report("Open registers", tables, f"Lessons {overview.period}", figures)
