"""A lesson's sheet, and a course's grid for the term."""

from collections import Counter, defaultdict

from sqlalchemy import select

from tallycam.attendance.marks.sheet import Mark, sheet
from tallycam.attendance.marks.unfinished import UnfinishedRegister, read_unfinished
from tallycam.attendance.people.lookup import find_course, find_group_id
from tallycam.attendance.reports.rates import (
    COUNT_HEADER,
    MARKS_TEMPLATE,
    MarkCell,
    chart_rates_by_day,
    count_statuses,
    undecided_notices,
)
from tallycam.attendance.schedule.lessons import in_period, lesson_filters, read_lessons
from tallycam.clock import ALWAYS, Period, When
from tallycam.output.report import Report, ReportTable
from tallycam.store.changes import reading
from tallycam.store.group_tables import group_members
from tallycam.store.site import SiteFolder
from tallycam.store.tables import lessons, marks, memberships, people
from tallycam.text import short_list

MARK_HEADER = ("Mark", "Seen at", "Score", "Decided by", "Note")
_LETTERS = {"present": "P", "late": "L", "absent": "A", "excused": "E", "review": "R", "by_hand": "?"}
_LEGEND = (
    "P present, L late, A absent, E excused, R in review, ? to be marked by hand. Blank: not expected, or no mark."
)


def mark_cells(mark: Mark) -> list[object]:
    source = "check-in by code" if mark.is_code_check_in else "camera"
    camera = None if mark.status == "by_hand" else f"{source}, roll call {mark.roll_call}"
    review_note = "perhaps seen later" if mark.queued and mark.status == "absent" else None
    visit_note = "a visit to another group, which does not count by itself" if mark.is_visit else None
    seen_time = mark.seen_at and f"{mark.seen_at:%H:%M}"
    return [
        MarkCell.of(mark.status),
        seen_time,
        mark.score,
        "leave" if mark.on_leave else mark.decided_by or camera,
        "; ".join(filter(None, [mark.note, review_note, visit_note, mark.evidence])) or None,
    ]


def lesson_sheet(course: str, at: When, *, group: str | None = None, site: SiteFolder = None) -> Report:
    register = sheet(course, at, group=group, site=site)
    lesson, statuses = register.lesson, [mark.status for mark in register.marks.values()]
    rows = [[code, mark.person.name, *mark_cells(mark)] for code, mark in register.marks.items()]
    subtitle_parts = (f"{lesson.starts_at:%A %H:%M} to {lesson.ends_at:%H:%M %Z}", lesson.room, lesson.title)
    unfinished = UnfinishedRegister(len(register.unmarked), sum(mark.queued for mark in register.marks.values()))
    notes = [f"This register is unfinished: {unfinished}.", *register.advice] if str(unfinished) else []
    return Report(
        str(lesson),
        {"Sheet": ReportTable(("Id", "Name", *MARK_HEADER), rows)},
        " · ".join(filter(None, subtitle_parts)),
        dict(zip(COUNT_HEADER, count_statuses(statuses), strict=True)),
        ["This lesson was cancelled, and does not count in attendance rates."]
        if lesson.cancelled
        else notes + undecided_notices(statuses),
        template=MARKS_TEMPLATE,
    )


def term_grid(course: str, period: Period = ALWAYS, *, group: str | None = None, site: SiteFolder = None) -> Report:
    """A row for each person, and a column for each lesson that has marks and was not cancelled.

    With a `group`, it has those who have been in that group, with all their lessons of the course.
    """
    with reading(site) as db:
        stored_course, filters = (
            find_course(db, course),
            [*lesson_filters(db, course, period), lessons.c.cancelled.is_(None)],
        )
        query = select(*marks.c["lesson_id", "person_id", "status"]).join(lessons).where(*filters, marks.c.counts)
        group_id = find_group_id(db, stored_course, group)
        in_group = select(group_members.c.person_id).filter_by(group_id=group_id)
        query = query.where(marks.c.person_id.in_(in_group)) if group else query
        by_lesson: dict[int, dict[int, str]] = defaultdict(dict)
        for lesson_id, person_id, status in db.execute(query):
            by_lesson[lesson_id][person_id] = status
        marked_lessons = [lesson for lesson in read_lessons(db, *filters) if lesson.id in by_lesson]
        unfinished = read_unfinished(db, *filters)
        ends_after_start = memberships.c.last_day.is_(None) | in_period(
            memberships.c.last_day, Period(period.first_day)
        )
        starts_before_end = memberships.c.first_day.is_(None) | in_period(
            memberships.c.first_day, Period(None, period.last_day)
        )
        member_ids = (
            select(memberships.c.person_id)
            .filter_by(course_id=stored_course.id)
            .where(ends_after_start, starts_before_end, *([memberships.c.person_id.in_(in_group)] if group else []))
        )
        roster = db.execute(
            select(*people.c["id", "code", "name"]).where(people.c.id.in_(member_ids)).order_by(people.c.code)
        ).all()
    cells = {status: MarkCell.of(status, letter) for status, letter in _LETTERS.items()}
    columns, rows = [by_lesson[lesson.id] for lesson in marked_lessons], []
    for person_id, code, name in roster:
        statuses = [column.get(person_id, "") for column in columns]
        rows.append([code, name, *map(cells.get, statuses), *count_statuses(statuses)])
    per_day = Counter(lesson.day for lesson in marked_lessons)
    titles = [lesson.label if lesson.group or per_day[lesson.day] > 1 else str(lesson.day) for lesson in marked_lessons]
    narrow_header = [
        ["", "", *(f"{lesson.day:%m}" for lesson in marked_lessons), *[""] * len(COUNT_HEADER)],
        ["Id", "Name", *(f"{lesson.day:%d}" for lesson in marked_lessons), *COUNT_HEADER],
    ]
    if any(lesson.group for lesson in marked_lessons):  # The last word is what tells parallel groups apart.
        short_names = ((lesson.group or "").rpartition(" ")[2][:3] for lesson in marked_lessons)
        narrow_header.insert(0, ["", "", *short_names, *[""] * len(COUNT_HEADER)])
    unfinished_labels = [
        f"{lesson.label} ({unfinished[lesson.id]})" for lesson in marked_lessons if lesson.id in unfinished
    ]
    all_statuses = [status for column in columns for status in column.values()]
    rates = [
        (lesson.day, count_statuses(column.values())[-1])
        for lesson, column in zip(marked_lessons, columns, strict=True)
    ]
    return Report(
        f"{stored_course} ({group})" if group else str(stored_course),
        {"Grid": ReportTable(("Id", "Name", *titles, *COUNT_HEADER), rows, narrow_header)},
        f"Attendance from {marked_lessons[0].day} to {marked_lessons[-1].day}. {_LEGEND}"
        if marked_lessons
        else f"No roll has been taken {period}".strip() + ".",
        {"Students": len(rows), "Lessons": len(marked_lessons), "Rate": count_statuses(all_statuses)[-1]},
        [f"Unfinished registers: {short_list(unfinished_labels, 10)}."] * bool(unfinished_labels)
        + undecided_notices(all_statuses),
        [chart_rates_by_day("Attendance at each lesson", {"": rates}, height_pt=160)] if marked_lessons else [],
        MARKS_TEMPLATE,
    )
