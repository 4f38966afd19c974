"""Merging two records' groups and visits, and undoing that."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta

from sqlalchemy import Connection, delete, select, update

from tallycam.attendance.people.group_membership import (
    StudentGroups,
    StudentKey,
    current_groups,
    group_kind,
    read_student_groups,
    write_student_groups,
)
from tallycam.attendance.people.lookup import Person, read_group_names
from tallycam.attendance.people.membership import Membership, merge_periods, periods_after_leaving
from tallycam.attendance.people.merge_record import MergeRecord, PersonRecord
from tallycam.clock import Period
from tallycam.store.changes import Change
from tallycam.store.group_tables import course_groups, group_members, visits
from tallycam.store.rows import add_rows
from tallycam.store.tables import marks, memberships


def merge_groups(change: Change, record: MergeRecord, source: Person, target: Person) -> None:
    """The target gets the source's groups. Of two parallel groups, the source's counts only until their own begins."""
    db = change.db
    answered = select(visits.c.lesson_id).filter_by(person_id=target.id)
    moved = update(visits).filter_by(person_id=source.id).where(visits.c.lesson_id.not_in(answered))
    record.visits_handed_over = set(db.scalars(moved.values(person_id=target.id).returning(visits.c.lesson_id)))
    course_query = select(course_groups.c.course_id).join(group_members).where(group_members.c.person_id == source.id)
    course_ids = set(db.scalars(course_query))
    stored, updates = read_student_groups(db, course_ids, target.id), {}
    for (course, _), theirs in read_student_groups(db, course_ids, source.id).items():
        rows = (row for row in record.kept.parse_rows(memberships) if row["course_id"] == course)
        joined_on = min((row["first_day"] or date.min for row in rows), default=date.min)
        merged = _combine_groups(stored[course, target.id], theirs, read_group_names(db, course), joined_on)
        record.merged_groups |= {group: member.periods for group, member in merged.items()}
        updates[course, target.id] = merged
    write_student_groups(change, updates)


def _combine_groups(own: StudentGroups, theirs: StudentGroups, names: dict[int, str], joined_on: date) -> StudentGroups:
    """Nobody is left in two parallel groups at once, since they would be absent from one of them every week."""
    merged = StudentGroups()
    for group, member in theirs.items():
        periods, before = member.periods, own.get(group, Membership())
        for parallel in current_groups(own) - theirs.keys():
            if group_kind(names[parallel]) == group_kind(names[group]):
                *earlier, latest = own[parallel].periods
                start = max(latest.first_day or date.min, joined_on)
                periods = periods_after_leaving(periods, start - timedelta(days=1)) if start > date.min else []
                merged[parallel] = replace(own[parallel], periods=[*earlier, Period(start) if periods else latest])
        merged[group] = Membership(merge_periods(before.periods + periods), before.listed or member.listed)
    return merged


def restore_groups(change: Change, record: MergeRecord, source: Person, target: Person) -> None:
    """A group that the target has joined or left since the merge stays as it is for them."""
    db = change.db
    db.execute(delete(visits).filter_by(person_id=target.id).where(visits.c.lesson_id.in_(record.visits_handed_over)))
    groups = db.execute(select(course_groups).where(course_groups.c.id.in_(record.merged_groups))).all()
    current = read_student_groups(db, {group.course_id for group in groups}, target.id)
    updates = defaultdict[StudentKey, StudentGroups](dict)
    for group in groups:
        updates[group.course_id, source.id][group.id] = _membership_before(record.duplicate, group.id)
        if current[group.course_id, target.id].get(group.id, Membership()).periods == record.merged_groups[group.id]:
            updates[group.course_id, target.id][group.id] = _membership_before(record.kept, group.id)
    write_student_groups(change, updates)


def restore_visits(db: Connection, record: MergeRecord, source: Person) -> None:
    """Call this once the source has their marks again."""
    marked = {None, *db.scalars(select(marks.c.lesson_id).filter_by(person_id=source.id))}
    rows = (row for row in record.duplicate.parse_rows(visits) if {row["lesson_id"], row["own_lesson_id"]} <= marked)
    add_rows(db, visits, [row | {"person_id": source.id} for row in rows])


def _membership_before(person: PersonRecord, group_id: int) -> Membership:
    rows = [row for row in person.parse_rows(group_members) if row["group_id"] == group_id]
    return Membership([Period(row["first_day"], row["last_day"]) for row in rows], any(row["listed"] for row in rows))
