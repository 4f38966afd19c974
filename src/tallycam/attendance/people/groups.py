"""A course's groups, and changing them and their members by hand."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, delete, func, select, update

from tallycam.attendance.people.group_membership import (
    GroupMover,
    StudentGroups,
    current_groups,
    group_kind,
    read_student_groups,
    write_student_groups,
)
from tallycam.attendance.people.lookup import (
    Codes,
    Course,
    Person,
    find_course,
    find_group_id,
    match_group,
    read_group_names,
    read_members,
)
from tallycam.attendance.people.membership import Membership
from tallycam.clock import Day, parse_optional_day
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing, reading
from tallycam.store.group_tables import course_groups, group_members
from tallycam.store.rows import add_row
from tallycam.store.site import SiteFolder
from tallycam.store.tables import lessons, memberships, people
from tallycam.text import clean_code


@dataclass(frozen=True)
class GroupMember:
    person: Person
    since: date | None


@dataclass(frozen=True)
class Group:
    name: str
    members: list[GroupMember]  # those who have not left
    lessons: int


@dataclass(frozen=True)
class CourseGroups:
    groups: list[Group]
    ungrouped: list[Person]


def list_groups(course: str, *, site: SiteFolder = None) -> CourseGroups:
    """A course's groups with their members, and the students who are in none."""
    with reading(site) as db:
        course_id = find_course(db, course).id
        names, stored = read_group_names(db, course_id), read_student_groups(db, [course_id])
        students = read_members(db, course_id, None).values()
        counts = select(lessons.c.group_id, func.count()).filter_by(course_id=course_id).group_by(lessons.c.group_id)
        lesson_counts = {row[0]: row[1] for row in db.execute(counts)}
    groups = {group_id: Group(name, [], lesson_counts.get(group_id, 0)) for group_id, name in names.items()}
    ungrouped = []
    for student in students:
        person, own = Person(student.id, student.code, student.name), stored[course_id, student.id]
        ungrouped += [] if current_groups(own) else [person]
        for group_id in current_groups(own):
            groups[group_id].members.append(GroupMember(person, own[group_id].periods[-1].first_day))
    return CourseGroups(list(groups.values()), ungrouped)


def list_group_names(course: str, *, site: SiteFolder = None) -> list[str]:
    with reading(site) as db:
        return list(read_group_names(db, find_course(db, course).id).values())


def ensure_group(change: Change, course: Course, name: str) -> int:
    return match_group(read_group_names(change.db, course.id), name) or add_group_row(change, course.id, name)


def add_group_row(change: Change, course_id: int, name: str) -> int:
    name = clean_code(name, "group")
    change.log("group", f"{name} added", course_id=course_id)
    return add_row(change.db, course_groups, course_id=course_id, name=name)


def resolve_timetable_group(change: Change, course: Course, name: str | None, notices: list[str]) -> int | None:
    """A timetable may come before the roster. Once students are in groups, an unknown name is a mistake."""
    db = change.db
    has_members = select(group_members.c.id).join(course_groups).where(course_groups.c.course_id == course.id)
    if not name or match_group(read_group_names(db, course.id), name) or db.scalar(has_members.limit(1)):
        return find_group_id(db, course, name)
    notices.append(f"{course.code} has a new group, {name}. Nobody is expected at its lessons until it has members.")
    return add_group_row(change, course.id, name)


def add_to_group(
    course: str,
    group: str,
    people: Codes = (),
    *,
    first_day: Day | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> None:
    """Put members of a course in a group, which is made if it is new. They stay in their other groups.

    Without a `first_day`, the group's lessons that have been held do not count for them.
    """
    with changing(site, by) as change:
        stored_course = find_course(change.db, course)
        students = find_students(change.db, stored_course, people)
        change_groups(change, stored_course, students, ensure_group(change, stored_course, group), None, first_day)


def move_to_group(
    course: str,
    group: str,
    people: Codes,
    *,
    out_of: str | None = None,
    first_day: Day | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> None:
    """Move people to a group, `out_of` another or else out of their group of the same kind. Their marks stay."""
    with changing(site, by) as change:
        db, stored_course = change.db, find_course(change.db, course)
        target, source = _find_group(db, stored_course, group), find_group_id(db, stored_course, out_of)
        for student in find_students(db, stored_course, people):
            leaving = source or _find_parallel_group(db, stored_course, student, target)
            change_groups(change, stored_course, [student], target, None if leaving == target else leaving, first_day)


def remove_from_group(
    course: str,
    group: str,
    people: Codes,
    *,
    first_day: Day | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> None:
    """Take people out of a group from `first_day`, or after its latest lesson. Their marks stay."""
    with changing(site, by) as change:
        db, stored_course = change.db, find_course(change.db, course)
        students = find_students(db, stored_course, people)
        change_groups(change, stored_course, students, None, _find_group(db, stored_course, group), first_day)


def change_groups(
    change: Change,
    course: Course,
    students: Collection[Person],
    joining: int | None,
    leaving: int | None,
    first_day: Day | None,
) -> None:
    db, day = change.db, parse_optional_day(first_day)
    names, stored = read_group_names(db, course.id), read_student_groups(db, [course.id])
    mover, updates = GroupMover(db, [course.id]), {}
    for student in students:
        own = stored[course.id, student.id]
        if leaving and leaving not in own:
            raise TallycamError(f"{student} is not in {names[leaving]}.")
        changed = mover.plan(course.id, own, [joining] if joining else [], [leaving] if leaving else [], day)
        if description := describe_group_changes(own, changed, names):
            change.log("group", description, person_id=student.id, course_id=course.id)
        updates[course.id, student.id] = changed
    write_student_groups(change, updates)


def describe_group_changes(before: StudentGroups, changed: StudentGroups, names: dict[int, str]) -> str:
    def describe(name: str, member: Membership) -> str:
        periods = ", ".join(filter(None, map(str, member.periods)))
        return f"in {name} {periods}".strip() if member.periods else f"not in {name}"

    return "; ".join(
        describe(names[group], member)
        for group, member in changed.items()
        if member.periods != before.get(group, Membership()).periods
    )


def rename_group(course: str, group: str, new_name: str, *, by: str | None = None, site: SiteFolder = None) -> None:
    with changing(site, by) as change:
        db, stored_course = change.db, find_course(change.db, course)
        group_id, names = _find_group(db, stored_course, group), read_group_names(db, stored_course.id)
        if match_group(names, name := clean_code(new_name, "group")) not in {None, group_id}:
            raise TallycamError(f"{stored_course.code} already has a group {name}. Choose another name.")
        db.execute(update(course_groups).filter_by(id=group_id).values(name=name))
        change.log("group", f"name: {names[group_id]} -> {name}", course_id=stored_course.id)


def delete_group(course: str, group: str, *, by: str | None = None, site: SiteFolder = None) -> None:
    """Only a group with no lessons can be deleted. Its members stay on the course."""
    with changing(site, by) as change:
        db, stored_course = change.db, find_course(change.db, course)
        group_id = _find_group(db, stored_course, group)
        if count := db.scalar(
            select(func.count()).select_from(lessons).filter_by(course_id=stored_course.id, group_id=group_id)
        ):
            raise TallycamError(
                f"{group} was not deleted, because it has lessons ({count:,}). Delete them, or give them to another "
                "group, first."
            )
        db.execute(delete(course_groups).filter_by(id=group_id))
        change.log("group", f"{group} deleted", course_id=stored_course.id)


def find_students(db: Connection, course: Course, codes: Codes) -> list[Person]:
    """The error does not reveal whether someone outside the course has the id."""
    query = select(*people.c["id", "code", "name"]).join(memberships).where(memberships.c.course_id == course.id)
    students = {row.code: Person(*row) for row in db.execute(query)}
    wanted = dict.fromkeys(map(clean_code, [codes] if isinstance(codes, str) else codes))
    if unknown := next((code for code in wanted if code not in students), None):
        raise TallycamError(f"Nobody with the id {unknown!r} is on {course.code}. Put them on the course first.")
    return [students[code] for code in wanted]


def _find_group(db: Connection, course: Course, name: str) -> int:
    group_id = find_group_id(db, course, clean_code(name, "group"))
    assert group_id is not None
    return group_id


def _find_parallel_group(db: Connection, course: Course, student: Person, target: int) -> int | None:
    """The group that a move to `target` takes the student out of."""
    names = read_group_names(db, course.id)
    others = current_groups(read_student_groups(db, [course.id], student.id)[course.id, student.id]) - {target}
    alike = [group for group in others if group_kind(names[group]) == group_kind(names[target])]
    if others and len(alike) != 1:
        raise TallycamError(
            Message(
                f"{student} is in {' and '.join(sorted(names[group] for group in others))}. Say which they leave.",
                Hint(
                    cli="Add --out-of GROUP, or use `group add` to keep them all.",
                    python="Give `out_of`, or call `add_to_group` to keep them all.",
                ),
            )
        )
    return alike[0] if alike else None
