"""Merging two records' groups and visits, and undoing that."""

from collections import defaultdict

from sqlalchemy import select, update

from tallycam.attendance.people.group_membership import (
    GroupMover,
    StudentGroups,
    StudentKey,
    current_groups,
    group_kind,
    read_student_groups,
    write_student_groups,
)
from tallycam.attendance.people.lookup import Person, read_group_names
from tallycam.attendance.people.membership import Membership, merge_periods
from tallycam.attendance.people.merge_record import MergeRecord, PersonRecord
from tallycam.clock import Period
from tallycam.store.changes import Change
from tallycam.store.group_tables import course_groups, group_members, visits


def merge_groups(change: Change, record: MergeRecord, source: Person, target: Person) -> None:
    """The target gets the source's groups. Of two parallel groups, they stay in their own from now on."""
    db = change.db
    answered = select(visits.c.lesson_id).filter_by(person_id=target.id)
    moved = update(visits).filter_by(person_id=source.id).where(visits.c.lesson_id.not_in(answered))
    record.visits_handed_over = set(db.scalars(moved.values(person_id=target.id).returning(visits.c.lesson_id)))
    course_query = select(course_groups.c.course_id).join(group_members).where(group_members.c.person_id == source.id)
    course_ids = set(db.scalars(course_query))
    mover, stored, updates = GroupMover(db, course_ids), read_student_groups(db, course_ids, target.id), {}
    for (course, _), theirs in read_student_groups(db, course_ids, source.id).items():
        own, names = stored[course, target.id], read_group_names(db, course)
        own_kinds = {group_kind(names[group]) for group in current_groups(own)}
        parallel = [group for group in current_groups(theirs) if group_kind(names[group]) in own_kinds]
        merged = updates[course, target.id] = StudentGroups()
        for group, member in (theirs | mover.plan(course, theirs, [], parallel)).items():
            before = own.get(group, Membership())
            merged[group] = Membership(merge_periods(before.periods + member.periods), before.listed or member.listed)
            record.merged_groups[group] = merged[group].periods
    write_student_groups(change, updates)


def restore_groups(change: Change, record: MergeRecord, source: Person, target: Person) -> None:
    """A group that the target has joined or left since the merge stays as it is for them."""
    db = change.db
    handed_over = update(visits).filter_by(person_id=target.id).where(visits.c.lesson_id.in_(record.visits_handed_over))
    db.execute(handed_over.values(person_id=source.id))
    groups = db.execute(select(course_groups).where(course_groups.c.id.in_(record.merged_groups))).all()
    current = read_student_groups(db, {group.course_id for group in groups}, target.id)
    updates = defaultdict[StudentKey, StudentGroups](dict)
    for group in groups:
        updates[group.course_id, source.id][group.id] = _membership_before(record.duplicate, group.id)
        if current[group.course_id, target.id].get(group.id, Membership()).periods == record.merged_groups[group.id]:
            updates[group.course_id, target.id][group.id] = _membership_before(record.kept, group.id)
    write_student_groups(change, updates)


def _membership_before(person: PersonRecord, group_id: int) -> Membership:
    rows = [row for row in person.parse_rows(group_members) if row["group_id"] == group_id]
    return Membership([Period(row["first_day"], row["last_day"]) for row in rows], any(row["listed"] for row in rows))
