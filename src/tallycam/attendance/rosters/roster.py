"""The contents of a roster file, whatever its format."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tallycam.attendance.rosters.student_status import StatusQuestion
from tallycam.clock import ALWAYS, Period
from tallycam.errors import TallycamError
from tallycam.tabular.skipped import SkippedRow

MAX_PERIODS = 500  # of one person on one course; a year with a row for each day has fewer
Details = dict[str, str]  # only those that the file states; a campus is given by its code


@dataclass
class Roster:
    """Everything is named by its id or code."""

    people: dict[str, Details] = field(default_factory=dict)
    courses: dict[str, Details] = field(default_factory=dict)
    campuses: dict[str, Details] = field(default_factory=dict)
    memberships: dict[tuple[str, str], list[Period]] = field(
        default_factory=lambda: defaultdict(list)
    )  # course, person
    # By course and person: the names of all their groups. Where the file says nothing of groups, there is no entry.
    groups: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    group_periods: dict[tuple[str, str, str], list[Period]] = field(default_factory=dict)  # of the rows with a group
    ids_are_emails: bool = False
    complete_courses: set[str] = field(default_factory=set)  # the courses whose every member it lists
    leavers: set[tuple[str | None, str]] = field(default_factory=set)  # A course of None stands for all of theirs.
    never_ending: set[tuple[str, str]] = field(default_factory=set)  # memberships whose end is stated, as 9999-12-31
    terms: dict[str, Period] = field(default_factory=dict)  # by course: its members' dates where they have none
    unidentified: list[Details] = field(default_factory=list)  # people with no id or no course, who must not be dropped
    skipped: list[SkippedRow] = field(default_factory=list)
    questions: list[StatusQuestion] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def add_membership(self, course: str, person: str, period: Period, *, never_ends: bool = False) -> None:
        if never_ends:
            self.never_ending.add((course, person))
        if period not in (periods := self.memberships[course, person]):
            if len(periods) == MAX_PERIODS:
                raise TallycamError(f"{person} is on {course} for more than {MAX_PERIODS} different periods")
            periods.append(period)

    def add_groups(self, course: str, person: str, names: Collection[str], period: Period) -> None:
        self.groups.setdefault((course, person), set()).update(names)
        for name in names if period != ALWAYS else ():
            self.group_periods.setdefault((course, person, name), []).append(period)

    def rename_people(self, new_ids: Mapping[str, str]) -> None:
        """People who end up with the same id become one."""
        people, memberships, never_ending = self.people, self.memberships, self.never_ending
        self.people, self.memberships, self.never_ending = {}, defaultdict(list), set()
        for code, details in people.items():
            new_code = new_ids.get(code, code)
            self.people[new_code] = details | self.people.get(new_code, {})
        for (course, code), periods in memberships.items():
            for period in periods:
                self.add_membership(course, new_ids.get(code, code), period, never_ends=(course, code) in never_ending)
        groups, self.groups = self.groups, {}
        for (course, code), names in groups.items():
            self.add_groups(course, new_ids.get(code, code), names, ALWAYS)
        self.group_periods = {
            (course, new_ids.get(code, code), name): periods
            for (course, code, name), periods in self.group_periods.items()
        }
        for partial_row in self.unidentified:
            if partial_row.get("code") in new_ids:
                partial_row["code"] = new_ids[partial_row["code"]]
