"""Plain lists of what the register holds."""

from dataclasses import asdict
from datetime import timedelta
from itertools import pairwise
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, case, exists, func, select

from tallycam.attendance.marks.review import read_evidence, read_review_queue
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.people.group_membership import current_groups, read_student_groups
from tallycam.attendance.people.lookup import by_hand_reason, find_course, find_person, has_face, read_group_names
from tallycam.attendance.people.membership import merge_periods, read_memberships
from tallycam.attendance.policy import SETTING_DESCRIPTIONS, read_policy, setting_label
from tallycam.attendance.reports.rates import MARKS_TEMPLATE, MarkCell
from tallycam.attendance.schedule.lessons import lesson_filters, read_lessons
from tallycam.clock import ALWAYS, Period, When
from tallycam.output.report import Report, ReportTable
from tallycam.store import tables
from tallycam.store.changes import reading
from tallycam.store.erasure import consent_in_force
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import (
    campuses,
    consents,
    courses,
    findings,
    lessons,
    marks,
    memberships,
    people,
    photos,
    roll_calls,
    rooms,
)

_ROSTER_HEADER = ("Id", "Name", "Campus", "From", "Until", "Marked by", "Consent until", "Away", "Groups")


def _list_report(title: str, header: tuple[str, ...], rows: list[Any], subtitle: str = "") -> Report:
    return Report(title, {title: ReportTable(header, rows)}, subtitle)


def _fetch_all(db: Connection, query: Executable) -> list[Any]:
    return list(db.execute(query))


def _count(*conditions: ColumnElement[bool]) -> ColumnElement[int]:
    return select(func.count()).where(*conditions).scalar_subquery()


def campus_list(*, site: SiteFolder = None) -> Report:
    with reading(site) as db:
        zone = func.coalesce(campuses.c.zone, f"{read_policy(db).time_zone} (the site's)")
        sizes = (_count(table.c.campus_id == campuses.c.id) for table in (people, courses, rooms))
        rows = _fetch_all(db, select(campuses.c.code, zone, *sizes).order_by(campuses.c.code))
    return _list_report("Campuses", ("Campus", "Time zone", "People", "Courses", "Rooms"), rows)


def room_list(*, site: SiteFolder = None) -> Report:
    with reading(site) as db:
        query = select(rooms.c.code, campuses.c.code, _count(lessons.c.room_id == rooms.c.id)).outerjoin(campuses)
        rows = _fetch_all(db, query.order_by(campuses.c.code.nulls_first(), rooms.c.code))
    return _list_report("Rooms", ("Room", "Campus", "Lessons"), rows)


def student_count() -> ColumnElement[int]:
    """For a query of courses: everyone who has been on it."""
    students = func.count(memberships.c.person_id.distinct())
    return select(students).where(memberships.c.course_id == courses.c.id).scalar_subquery()


def course_list(*, site: SiteFolder = None) -> Report:
    with reading(site) as db:
        sizes = (student_count(), _count(lessons.c.course_id == courses.c.id))
        query = select(courses.c.code, courses.c.title, campuses.c.code, *sizes).outerjoin(campuses)
        return _list_report(
            "Courses",
            ("Course", "Title", "Campus", "Students", "Lessons"),
            _fetch_all(db, query.order_by(courses.c.code)),
        )


def roster_list(course: str | None = None, *, reasons: bool = True, site: SiteFolder = None) -> Report:
    """A course's members with their dates, or everyone; and how each is marked.

    Why someone is marked by hand may reveal their religion or health. Without `reasons`, neither that nor their
    consent is shown, since showing only the harmless reasons would point to the others.
    """
    with reading(site) as db:
        consent_end = select(func.max(consents.c.last_day)).where(
            consents.c.person_id == people.c.id, consent_in_force()
        )
        how_marked = (by_hand_reason(), has_face(), consent_end.scalar_subquery())
        query = select(people.c.id, people.c.code, people.c.name, campuses.c.code, *how_marked)
        query = query.select_from(people.outerjoin(campuses)).order_by(people.c.code)
        periods, groups = {}, {}
        if stored_course := course and find_course(db, course):
            query = query.where(people.c.id.in_(select(memberships.c.person_id).filter_by(course_id=stored_course.id)))
            periods = {
                person: merge_periods(membership.periods)
                for (_, person), membership in read_memberships(db, [stored_course.id]).items()
            }
            names = read_group_names(db, stored_course.id)
            for (_, person), own in read_student_groups(db, [stored_course.id]).items():
                groups[person] = ", ".join(sorted(names[group] for group in current_groups(own))) or None
        rows = []
        for person_id, code, name, campus, by_hand, enrolled, consent_until in db.execute(query):
            reason = by_hand or (None if enrolled else "no photo" if consent_until else "no consent")
            marked_by = "camera" if not reason else f"hand: {reason}" if reasons else "hand"
            row = {"Id": code, "Name": name, "Campus": campus, "Marked by": marked_by, "Consent until": consent_until}
            if member_periods := periods.get(person_id):
                row |= {
                    "From": member_periods[0].first_day,
                    "Until": member_periods[-1].last_day,
                    "Away": _describe_gaps(member_periods),
                }
            rows.append(row | {"Groups": groups.get(person_id)})
    hidden = {*(() if course else ("From", "Until", "Away")), *(() if reasons else ("Consent until",))}
    hidden |= set() if groups else {"Groups"}
    header = tuple(title for title in _ROSTER_HEADER if title not in hidden)
    return _list_report(
        "Roster", header, [[row[title] for title in header] for row in rows], str(stored_course or "Everyone")
    )


def _describe_gaps(periods: list[Period]) -> str | None:
    """The days between leaving a course and coming back."""
    day = timedelta(days=1)
    gaps = [(earlier.last_day, later.first_day) for earlier, later in pairwise(periods)]
    return (
        ", ".join(
            f"{last_day + day} to {first_day - day}"
            for last_day, first_day in gaps
            if last_day and first_day and first_day - last_day > day
        )
        or None
    )


def lesson_list(course: str | None = None, period: Period = ALWAYS, *, site: SiteFolder = None) -> Report:
    with reading(site) as db:
        filters = lesson_filters(db, course, period)
        query = select(lessons.c.id, func.count(), func.count().filter(marks.c.status.in_(ATTENDED))).join(marks)
        count_rows = db.execute(query.where(*filters, marks.c.counts).group_by(lessons.c.id))
        summaries = {
            lesson_id: f"{attended} of {mark_count} attended" for lesson_id, mark_count, attended in count_rows
        }
        selected = read_lessons(db, *filters)
        has_groups = any(lesson.group for lesson in selected)
        rows = [
            [
                lesson.course,
                f"{lesson.starts_at:%a}",
                lesson.starts_at,
                f"{lesson.ends_at:%H:%M %Z}",
                lesson.room,
                lesson.title,
                "cancelled" if lesson.cancelled else summaries.get(lesson.id),
                *[lesson.group] * has_groups,
            ]
            for lesson in selected
        ]
    return _list_report(
        "Lessons", ("Course", "Day", "Starts", "Ends", "Room", "Title", "Roll", *["Group"] * has_groups), rows
    )


def roll_call_list(course: str | None = None, period: Period = ALWAYS, *, site: SiteFolder = None) -> Report:
    with reading(site) as db:
        filters = lesson_filters(db, course, period)
        by_id = {lesson.id: lesson for lesson in read_lessons(db, *filters)}
        present_count = _count(findings.c.roll_call_id == roll_calls.c.id, findings.c.outcome == "present").label(
            "seen"
        )
        has_photo = exists().where(photos.c.roll_call_id == roll_calls.c.id).label("kept")
        rows = []
        for call in db.execute(
            select(roll_calls, present_count, has_photo).join(lessons).where(*filters).order_by(roll_calls.c.id)
        ):
            lesson = by_id[call.lesson_id]
            details = [
                f"{call.taken_at.astimezone(lesson.zone):%H:%M}",
                call.kind,
                call.taken_by,
                call.seen,
                call.liveness,
            ]
            rows.append([call.id, lesson.course, lesson.starts_at, *details, "kept" if call.kept else None])
    return _list_report(
        "Roll calls", ("Number", "Course", "Lesson", "Taken", "Kind", "By", "Seen", "Liveness", "Photo"), rows
    )


def consent_list(person: str | None = None, *, site: SiteFolder = None) -> Report:
    with reading(site) as db:
        terms = consents.c["state", "given_on", "last_day", "purpose", "note", "recorded_by"]
        learning = case((consents.c.learning, "yes"), (~consents.c.learning, "no"), else_="not asked")
        query = select(
            *people.c["code", "name"], func.coalesce(consents.c.given_by, "themselves"), *terms, learning
        ).join(consents)
        query = query.where(people.c.id == find_person(db, person).id) if person else query
        rows = _fetch_all(db, query.order_by(people.c.code, consents.c.id))
    return _list_report(
        "Consents",
        ("Id", "Name", "Given by", "State", "Given on", "Until", "For", "Note", "Recorded by", "Learns from lessons"),
        rows,
    )


def review_list(
    course: str | None = None, at: When | None = None, *, pictures: bool = False, site: SiteFolder = None
) -> Report:
    """With `pictures`, a page shows each face beside the portrait that it was matched to."""
    open_site = Site.open(site)
    queue = read_review_queue(course, at, site=open_site)
    header = ["Id", "Name", "Course", "Lesson", "Mark", "Score", "Roll call"]
    rows: list[list[object]] = [
        [
            mark.person.code,
            mark.person.name,
            mark.lesson.course,
            mark.lesson.starts_at,
            MarkCell.of(mark.status),
            mark.score,
            mark.roll_call,
        ]
        for mark in queue
    ]
    if pictures:
        header = ["Seen", "Portrait", *header]
        rows = [
            [evidence.crop, evidence.portrait, *row]
            for evidence, row in zip(read_evidence(queue, site=open_site), rows, strict=True)
        ]
    return Report(
        "Reviews",
        {"Reviews": ReportTable(header, rows)},
        "Is the face that was seen this person's?",
        template=MARKS_TEMPLATE,
    )


def change_log(
    course: str | None = None, person: str | None = None, *, last: int | None = 100, site: SiteFolder = None
) -> Report:
    """The `last` changes, or all of them, oldest first."""
    log = tables.log
    with reading(site) as db:
        query = select(*log.c["at", "actor", "action"], people.c.code, courses.c.code, *log.c["lesson", "detail"])
        query = query.select_from(log.outerjoin(people).outerjoin(courses, courses.c.id == log.c.course_id))
        query = query.where(log.c.course_id == find_course(db, course).id) if course else query
        query = query.where(log.c.person_id == find_person(db, person).id) if person else query
        zone = read_policy(db).zone
        rows = [[at.astimezone(zone), *rest] for at, *rest in db.execute(query.order_by(log.c.id.desc()).limit(last))]
    return _list_report("Log", ("When", "Who", "What", "Person", "Course", "Lesson", "Detail"), rows[::-1])


def setting_list(*, site: SiteFolder = None) -> Report:
    with reading(site) as db:
        rows = [
            [setting_label(name), str(value), SETTING_DESCRIPTIONS[name]]
            for name, value in asdict(read_policy(db)).items()
        ]
    return _list_report("Settings", ("Setting", "Value", "Meaning"), rows)
