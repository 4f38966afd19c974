"""Bringing the courses' members into line with a roster."""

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
        touched = {course_ids[code] for code in roster.courses} | {course for course, _ in self._leavers}
        self._known, self._last_held = read_memberships(change.db, touched), read_last_held_days(change.db, touched)
        self._today = read_policy(change.db).today
        self._changed: dict[MembershipKey, Membership] = {}

    def store(self, drop: bool | None, result: RosterChanges) -> None:
        self._drop(self._find_unlisted(self._join(result)), drop, result)
        write_memberships(self._change, self._changed)

    def _read_leavers(self) -> set[MembershipKey]:
        leavers = self._roster.leavers
        seats = {(self._course_ids[course], self._person_ids[person]) for course, person in leavers if course}
        everywhere = (self._person_ids[person] for course, person in leavers if course is None)
        theirs = select_by_values(self._change.db, memberships, ("course_id", "person_id"), "person_id", everywhere)
        return seats | {(row["course_id"], row["person_id"]) for row in theirs}

    def _join(self, result: RosterChanges) -> set[MembershipKey]:
        """Returns the seats that the file lists."""
        roster, listed, founders, ended, nothing = self._roster, set(), Counter[int](), [], Membership()
        begun = {course for course, _ in self._known}
        usual_ends = self._usual_ends() if roster.terms else {}
        for (course, person), periods in roster.memberships.items():
            seat = (self._course_ids[course], self._person_ids[person])
            listed.add(seat)
            before, last_held = self._known.get(seat, nothing), self._last_held.get(seat[0])
            wanted = merge_periods(periods) if len(periods) > 1 else periods
            term = roster.terms.get(course, ALWAYS)
            may_inherit_end = term.last_day or (before.periods and before.periods[-1].last_day)
            if may_inherit_end and not wanted[-1].last_day and (course, person) not in roster.never_ending:
                end = self._retained_end(before, last_held)
                if term.last_day and (not end or end > term.last_day or end == usual_ends[seat[0]]):
                    end = term.last_day
                if end and (wanted[-1].first_day or date.min) <= end:
                    wanted = [*wanted[:-1], Period(wanted[-1].first_day, end)]
                    if end != term.last_day and end < self._today:
                        ended.append(
                            f"{format_with_name(person, roster.people.get(person, {}).get('name'))} on {course}"
                        )
            stays = wanted if len(periods) > 1 else periods_after_joining(before.periods, wanted[0], last_held)
            stays = _start_no_earlier(stays, term.first_day) if term.first_day else stays
            if stays != before.periods or not before.listed:
                owes_back = [period for period in periods if period.first_day]
                self._changed[seat] = Membership(stays, True, owes_back, before.dropped and stays == before.periods)
            if stays == before.periods:
                continue
            if before.periods:
                result.changed.append((person, f"on {course} {self._changed[seat]}, was {before}"))
            else:
                result.joined.append((course, person))
            if seat[0] in begun:
                self._log(seat, "member")
            else:
                founders[seat[0]] += 1
        for course_id, count in founders.items():
            self._change.log("membership", f"its first {count} members (roster)", course_id=course_id)
        if ended:
            result.notices.append(
                f"Listed with no end date, but their earlier end date has passed and is kept: {short_list(ended)}. "
                "If they are back, give a start date."
            )
        return listed

    def _usual_ends(self) -> dict[int, date | None]:
        """The last day that most of each course's members have. That one is the term's, and changes with it."""
        ends: dict[int, list[date | None]] = defaultdict(list)
        for (course, _), member in self._known.items():
            ends[course].append(member.periods[-1].last_day)
        return {course: max(multimode(days), key=lambda day: day or date.max) for course, days in ends.items()}

    def _retained_end(self, member: Membership, last_held: date | None) -> date | None:
        """The last day that stays when a file gives none. Someone who was dropped and is listed again has come back."""
        end = member.periods[-1].last_day if member.periods else None
        return end if end and (not member.dropped or end > max(self._today, last_held or date.min)) else None

    def _find_unlisted(self, listed: Collection[MembershipKey]) -> list[MembershipKey]:
        """Current members whom the file leaves out, but for those who may be in a row that could not be placed."""
        whole = {self._course_ids[code] for code in self._roster.complete_courses}
        seats = [
            seat
            for seat, old in self._known.items()
            if seat not in listed
            and (seat[0] in whole or seat in self._leavers)
            and (old.periods[-1].last_day or date.max) >= self._today
        ]
        if not self._roster.unidentified:
            return seats
        columns = ("id", "code", "name", "email", "username")
        rows = select_by_values(self._change.db, people, columns, "id", {person for _, person in seats})
        spared = find_possible_matches(rows, self._roster.unidentified)
        return [seat for seat in seats if seat[1] not in spared]

    def _drop(self, seats: Sequence[MembershipKey], drop: bool | None, result: RosterChanges) -> None:
        kept, dropped = list[MembershipKey](), list[MembershipKey]()
        for seat in seats:
            old = self._known[seat]
            if (stays := periods_after_leaving(old.periods, self._last_held.get(seat[0]))) == old.periods:
                continue
            if drop is False or (drop is None and not old.listed):
                kept.append(seat)
            else:
                dropped.append(seat)
                self._changed[seat] = Membership(stays, old.listed, dropped=True)
                self._log(seat, "dropped; member")
        result.kept, result.dropped = (_keys_to_codes(self._change.db, its, result.names) for its in (kept, dropped))

    def _log(self, seat: MembershipKey, words: str) -> None:
        self._change.log("membership", f"{words} {self._changed[seat]} (roster)", course_id=seat[0], person_id=seat[1])


def _start_no_earlier(stays: Sequence[Period], first_day: date) -> list[Period]:
    """An open start becomes the term's first day."""
    return [stay if stay.first_day or first_day not in stay else Period(first_day, stay.last_day) for stay in stays]


def _keys_to_codes(db: Connection, seats: list[MembershipKey], names: dict[str, str]) -> list[tuple[str, str]]:
    """Their names are added to `names`."""
    codes = {
        row["id"]: row["code"]
        for row in select_by_values(db, courses, ("id", "code"), "id", {seat[0] for seat in seats})
    }
    who = {
        row["id"]: row
        for row in select_by_values(db, people, ("id", "code", "name"), "id", {seat[1] for seat in seats})
    }
    names.update({row["code"]: row["name"] for row in who.values() if row["name"]})
    return [(codes[course], who[person]["code"]) for course, person in seats]
