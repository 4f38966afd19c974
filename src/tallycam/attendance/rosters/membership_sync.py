"""Updating the courses' memberships to match a roster."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from statistics import multimode

from sqlalchemy import Connection

from tallycam.attendance.people.membership import (
    Membership,
    MembershipKey,
    merge_periods,
    periods_after_joining,
    periods_after_leaving,
    read_last_held_days,
    read_memberships,
    write_memberships,
)
from tallycam.attendance.policy import read_policy
from tallycam.attendance.rosters.changes import RosterChanges
from tallycam.attendance.rosters.identities import find_possible_matches
from tallycam.attendance.rosters.roster import Roster
from tallycam.attendance.rosters.stored_rows import select_by_values
from tallycam.clock import ALWAYS, Period
from tallycam.store.changes import Change
from tallycam.store.tables import courses, memberships, people
from tallycam.text import format_with_name, short_list


class MembershipSync:
    """`course_ids` and `person_ids` give the rows' ids by the file's codes."""

    def __init__(
        self, change: Change, roster: Roster, course_ids: Mapping[str, int], person_ids: Mapping[str, int]
    ) -> None:
        self._change, self._roster, self._course_ids, self._person_ids = change, roster, course_ids, person_ids
        self._leavers = self._read_leavers()
        affected_ids = {course_ids[code] for code in roster.courses} | {course for course, _ in self._leavers}
        self._stored, self._last_held = (
            read_memberships(change.db, affected_ids),
            read_last_held_days(change.db, affected_ids),
        )
        self._today = read_policy(change.db).today
        self._updates: dict[MembershipKey, Membership] = {}

    def store(self, drop: bool | None, result: RosterChanges) -> None:
        self._drop(self._find_unlisted(self._join(result)), drop, result)
        write_memberships(self._change, self._updates)

    def _read_leavers(self) -> set[MembershipKey]:
        leavers = self._roster.leavers
        keys = {(self._course_ids[course], self._person_ids[person]) for course, person in leavers if course}
        site_leaver_ids = (self._person_ids[person] for course, person in leavers if course is None)
        rows = select_by_values(self._change.db, memberships, ("course_id", "person_id"), "person_id", site_leaver_ids)
        return keys | {(row["course_id"], row["person_id"]) for row in rows}

    def _join(self, result: RosterChanges) -> set[MembershipKey]:
        """Add or update the members. Returns the memberships that the file lists."""
        roster, listed_keys, first_member_counts, expired_labels, empty = (
            self._roster,
            set(),
            Counter[int](),
            [],
            Membership(),
        )
        courses_with_members = {course for course, _ in self._stored}
        usual_ends = self._usual_ends() if roster.terms else {}
        for (course, person), periods in roster.memberships.items():
            key = (self._course_ids[course], self._person_ids[person])
            listed_keys.add(key)
            before, last_held = self._stored.get(key, empty), self._last_held.get(key[0])
            requested = merge_periods(periods) if len(periods) > 1 else periods
            term = roster.terms.get(course, ALWAYS)
            may_inherit_end = term.last_day or (before.periods and before.periods[-1].last_day)
            if may_inherit_end and not requested[-1].last_day and (course, person) not in roster.never_ending:
                end = self._retained_end(before, last_held)
                if term.last_day and (not end or end > term.last_day or end == usual_ends[key[0]]):
                    end = term.last_day
                if end and (requested[-1].first_day or date.min) <= end:
                    requested = [*requested[:-1], Period(requested[-1].first_day, end)]
                    if end != term.last_day and end < self._today:
                        expired_labels.append(
                            f"{format_with_name(person, roster.people.get(person, {}).get('name'))} on {course}"
                        )
            new_periods = (
                requested if len(periods) > 1 else periods_after_joining(before.periods, requested[0], last_held)
            )
            new_periods = _start_no_earlier(new_periods, term.first_day) if term.first_day else new_periods
            if new_periods != before.periods or not before.listed:
                owes_back = [period for period in periods if period.first_day]
                self._updates[key] = Membership(
                    new_periods, True, owes_back, before.dropped and new_periods == before.periods
                )
            if new_periods == before.periods:
                continue
            if before.periods:
                result.changed.append((person, f"on {course} {self._updates[key]}, was {before}"))
            else:
                result.joined.append((course, person))
            if key[0] in courses_with_members:
                self._log(key, "member")
            else:
                first_member_counts[key[0]] += 1
        for course_id, count in first_member_counts.items():
            self._change.log("membership", f"its first {count} members (roster)", course_id=course_id)
        if expired_labels:
            result.notices.append(
                "Listed with no end date, but their earlier end date has passed and is kept: "
                f"{short_list(expired_labels)}. If they are back, give a start date."
            )
        return listed_keys

    def _usual_ends(self) -> dict[int, date | None]:
        """The last day that most of each course's members have. That one is the term's, and changes with it."""
        ends: dict[int, list[date | None]] = defaultdict(list)
        for (course, _), member in self._stored.items():
            ends[course].append(member.periods[-1].last_day)
        return {course: max(multimode(days), key=lambda day: day or date.max) for course, days in ends.items()}

    def _retained_end(self, member: Membership, last_held: date | None) -> date | None:
        """The last day that stays when a file gives none. Someone who was dropped and is listed again has come back."""
        end = member.periods[-1].last_day if member.periods else None
        return end if end and (not member.dropped or end > max(self._today, last_held or date.min)) else None

    def _find_unlisted(self, listed_keys: Collection[MembershipKey]) -> list[MembershipKey]:
        """Current members whom the file leaves out, except those who may be in a row with no id or no course."""
        complete_ids = {self._course_ids[code] for code in self._roster.complete_courses}
        keys = [
            key
            for key, old in self._stored.items()
            if key not in listed_keys
            and (key[0] in complete_ids or key in self._leavers)
            and (old.periods[-1].last_day or date.max) >= self._today
        ]
        if not self._roster.unidentified:
            return keys
        columns = ("id", "code", "name", "email", "username")
        rows = select_by_values(self._change.db, people, columns, "id", {person for _, person in keys})
        possible_ids = find_possible_matches(rows, self._roster.unidentified)
        return [key for key in keys if key[1] not in possible_ids]

    def _drop(self, keys: Sequence[MembershipKey], drop: bool | None, result: RosterChanges) -> None:
        kept_keys, dropped_keys = list[MembershipKey](), list[MembershipKey]()
        for key in keys:
            old = self._stored[key]
            if (remaining := periods_after_leaving(old.periods, self._last_held.get(key[0]))) == old.periods:
                continue
            if drop is False or (drop is None and not old.listed):
                kept_keys.append(key)
            else:
                dropped_keys.append(key)
                self._updates[key] = Membership(remaining, old.listed, dropped=True)
                self._log(key, "dropped; member")
        result.kept, result.dropped = (
            _keys_to_codes(self._change.db, group, result.names) for group in (kept_keys, dropped_keys)
        )

    def _log(self, key: MembershipKey, action: str) -> None:
        self._change.log("membership", f"{action} {self._updates[key]} (roster)", course_id=key[0], person_id=key[1])


def _start_no_earlier(periods: Sequence[Period], first_day: date) -> list[Period]:
    """An open start becomes the term's first day."""
    return [
        period if period.first_day or first_day not in period else Period(first_day, period.last_day)
        for period in periods
    ]


def _keys_to_codes(db: Connection, keys: list[MembershipKey], names: dict[str, str]) -> list[tuple[str, str]]:
    """Their names are added to `names`."""
    codes = {
        row["id"]: row["code"] for row in select_by_values(db, courses, ("id", "code"), "id", {key[0] for key in keys})
    }
    person_rows = {
        row["id"]: row for row in select_by_values(db, people, ("id", "code", "name"), "id", {key[1] for key in keys})
    }
    names.update({row["code"]: row["name"] for row in person_rows.values() if row["name"]})
    return [(codes[course], person_rows[person]["code"]) for course, person in keys]
