"""Updating the courses' groups to match a roster."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from sqlalchemy import exists, select

from tallycam.attendance.people.group_membership import (
    GroupMover,
    StudentGroups,
    current_groups,
    group_kind,
    read_student_groups,
    write_student_groups,
)
from tallycam.attendance.people.groups import add_group_row, describe_group_changes
from tallycam.attendance.people.lookup import match_group
from tallycam.attendance.people.membership import Membership, merge_periods
from tallycam.attendance.rosters.changes import RosterChanges
from tallycam.attendance.rosters.roster import Roster
from tallycam.store.changes import Change
from tallycam.store.group_tables import course_groups, group_members
from tallycam.store.rows import in_chunks
from tallycam.store.tables import courses, lessons
from tallycam.text import short_list


class GroupSync:
    """`course_ids` and `person_ids` give the rows' ids by the file's codes."""

    def __init__(
        self, change: Change, roster: Roster, course_ids: Mapping[str, int], person_ids: Mapping[str, int]
    ) -> None:
        self._change, self._roster, self._course_ids, self._person_ids = change, roster, course_ids, person_ids
        affected_ids = {course_ids[course] for course, _ in roster.groups}
        self._names = defaultdict[int, dict[int, str]](dict)  # by course, then by group
        for chunk in in_chunks(affected_ids):
            for row in change.db.execute(select(course_groups).where(course_groups.c.course_id.in_(chunk))):
                self._names[row.course_id][row.id] = row.name
        self._stored, self._mover = read_student_groups(change.db, affected_ids), GroupMover(change.db, affected_ids)
        self._new_groups = dict[int, str]()  # each as its name and its course's code
        self._group_id = cache(self._ensure_group)

    def store(self, result: RosterChanges) -> None:
        wanted = {
            (course, person): {self._group_id(course, name): name for name in sorted(names)}
            for (course, person), names in self._roster.groups.items()
        }
        in_file = {group for groups in wanted.values() for group in groups}
        updates, first_member_counts = {}, Counter[int]()
        for (course, person), groups in wanted.items():
            key = course_id, person_id = self._course_ids[course], self._person_ids[person]
            before = self._stored.get(key, {})
            if not (changed := self._plan(course, person, before, groups, in_file)):
                continue
            updates[key] = changed
            if not before and self._new_groups.keys() >= changed.keys():
                first_member_counts.update(changed.keys())
            elif description := describe_group_changes(before, changed, self._names[course_id]):
                result.changed.append((person, f"on {course} {description}"))
                self._change.log("group", f"{description} (roster)", course_id=course_id, person_id=person_id)
        if self._new_groups:
            result.added["groups"] = [
                label + (f" ({count:,} student{'s' * (count != 1)})" if (count := first_member_counts[group]) else "")
                for group, label in self._new_groups.items()
            ]
        write_student_groups(self._change, updates)
        if updates and (empty_groups := self._find_empty_groups()):
            result.notices.append(
                f"These groups have lessons to come, but no students: {short_list(empty_groups)}. If the roster calls "
                "one by another name, rename it first, or give its lessons to the new group."
            )

    def _find_empty_groups(self) -> list[str]:
        db, labels = self._change.db, []
        is_member = group_members.c.group_id == course_groups.c.id
        has_members = exists().where(
            is_member, group_members.c.last_day.is_(None) | (group_members.c.last_day >= self._change.at.date())
        )
        has_lessons = exists().where(
            lessons.c.course_id == course_groups.c.course_id,
            lessons.c.group_id == course_groups.c.id,
            lessons.c.starts_at > self._change.at,
            lessons.c.cancelled.is_(None),
        )
        query = select(course_groups.c.name, courses.c.code).join(courses).where(~has_members, has_lessons)
        for chunk in in_chunks(self._names):
            labels += [f"{name} of {code}" for name, code in db.execute(query.where(courses.c.id.in_(chunk)))]
        return sorted(labels)

    def _ensure_group(self, course: str, name: str) -> int:
        names = self._names[self._course_ids[course]]
        if (group_id := match_group(names, name)) is None:
            group_id = add_group_row(self._change, self._course_ids[course], name)
            names[group_id], self._new_groups[group_id] = name, f"{name} of {course}"
        return group_id

    def _plan(
        self, course: str, person: str, before: StudentGroups, wanted: Mapping[int, str], in_file: set[int]
    ) -> StudentGroups:
        course_id = self._course_ids[course]
        dated = {}
        if len(self._roster.memberships.get((course, person), ())) > 1:  # The rows give each group's own dates.
            dated = {
                group: merge_periods(periods)
                for group, name in wanted.items()
                if (periods := self._roster.group_periods.get((course, person, name)))
            }
        leaving = self._find_groups_to_leave(self._names[course_id], before, wanted, in_file)
        changed = self._mover.plan(course_id, before, [group for group in wanted if group not in dated], leaving)
        changed |= {group: Membership(periods, True, periods) for group, periods in dated.items()}
        changed |= {group: replace(changed.get(group) or before[group], listed=True) for group in wanted}
        return {
            group: member
            for group, member in changed.items()
            if group not in before or (member.periods, member.listed) != (before[group].periods, before[group].listed)
        }

    def _find_groups_to_leave(
        self, names: Mapping[int, str], before: StudentGroups, wanted: Mapping[int, str], in_file: set[int]
    ) -> list[int]:
        """A file of labs says nothing of seminars, and a blank cell does not undo what was done by hand."""
        current = current_groups(before)
        others = {group: group_kind(names[group]) for group in sorted(current - wanted.keys())}
        leaving = [group for group in others if group in in_file and (wanted or before[group].listed)]
        # A group that the file does not name is left only for a parallel one that replaces no other. Names of one
        # word, such as Red and Choir, are too little to show that a new group is parallel.
        joined_kinds = {
            group_kind(name)
            for group, name in wanted.items()
            if group not in current and (group_kind(name) or group not in self._new_groups or not _is_word(name))
        } - {others[group] for group in leaving}
        return leaving + [
            group for group, kind in others.items() if kind in joined_kinds and (kind or before[group].listed)
        ]


def _is_word(name: str) -> bool:
    return name.isalpha() and len(name) > 1
