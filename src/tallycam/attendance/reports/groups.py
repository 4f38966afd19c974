"""Lists of a course's groups and visits, and of one person's."""

from sqlalchemy import Connection, select

from tallycam.attendance.marks.visits import Visit, list_visits
from tallycam.attendance.people.groups import list_groups
from tallycam.attendance.schedule.lessons import lesson_by_id
from tallycam.output.report import Report, ReportTable
from tallycam.store.group_tables import course_groups, group_members, visits
from tallycam.store.site import SiteFolder
from tallycam.store.tables import courses
from tallycam.text import short_list


def group_list(course: str, *, site: SiteFolder = None) -> Report:
    listing = list_groups(course, site=site)
    rows = [
        [group.name, len(group.members), group.lessons, ", ".join(member.person.code for member in group.members)]
        for group in listing.groups
    ]
    notices = [f"In no group: {short_list(map(str, listing.ungrouped), 50)}."] * bool(rows and listing.ungrouped)
    return Report("Groups", {"Groups": ReportTable(("Group", "Students", "Lessons", "Ids"), rows)}, course, {}, notices)


def visit_list(course: str, *, site: SiteFolder = None) -> Report:
    def describe(visit: Visit) -> list[object]:
        own = visit.credited_to or visit.suggested
        state = "credited" if visit.credited_to else "open"
        return [
            visit.person.code,
            visit.person.name,
            visit.lesson.starts_at,
            visit.lesson.group,
            state,
            own and own.label,
        ]

    rows = list(map(describe, list_visits(course, site=site)))
    return Report(
        "Visits", {"Visits": ReportTable(("Id", "Name", "Lesson", "Group", "State", "Instead of"), rows)}, course
    )


def read_person_group_tables(db: Connection, person_id: int) -> dict[str, ReportTable]:
    """For the copy of a person's data."""
    query = select(courses.c.code, course_groups.c.name, *group_members.c["first_day", "last_day"])
    query = query.select_from(group_members.join(course_groups).join(courses)).order_by(
        courses.c.code, group_members.c.id
    )
    visit_rows = [
        [str(lesson_by_id(db, row.lesson_id)), row.own_lesson_id and lesson_by_id(db, row.own_lesson_id).label]
        for row in db.execute(select(visits).filter_by(person_id=person_id).order_by(visits.c.lesson_id)).all()
    ]
    group_rows = db.execute(query.where(group_members.c.person_id == person_id)).all()
    return {
        "Groups": ReportTable(("Course", "Group", "From", "Until"), group_rows),
        "Visits to other groups": ReportTable(("Lesson", "Credited to"), visit_rows),
    }
