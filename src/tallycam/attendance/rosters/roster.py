"""What a roster file says, whatever its format."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from tallycam.attendance.clock import Period
from tallycam.attendance.rosters.standing import Question
from tallycam.attendance.skipped import Skipped
from tallycam.errors import TallycamError

MAX_STAYS = 500  # of one person on one course; a year with a row for each day has fewer
Details = dict[str, str]  # only those that the file states; a campus is given by its code


@dataclass
class Roster:
    """Everything is named by its id or code."""

    people: dict[str, Details] = field(default_factory=dict)
    courses: dict[str, Details] = field(default_factory=dict)
    campuses: dict[str, Details] = field(default_factory=dict)
    seats: dict[tuple[str, str], list[Period]] = field(default_factory=lambda: defaultdict(list))  # course, person
    whole: set[str] = field(default_factory=set)  # the courses whose every member it lists
    leavers: set[tuple[str | None, str]] = field(default_factory=set)  # A course of None stands for all of theirs.
    never_ending: set[tuple[str, str]] = field(default_factory=set)  # seats whose end is stated, as 9999-12-31
    terms: dict[str, Period] = field(default_factory=dict)  # by course: its members' dates where they have none
    unplaced: list[Details] = field(default_factory=list)  # people with no id or no course, who must not be dropped
    skipped: list[Skipped] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def seat(self, course: str, person: str, period: Period, *, never_ends: bool = False) -> None:
        if never_ends:
            self.never_ending.add((course, person))
        if period not in (periods := self.seats[course, person]):
            if len(periods) == MAX_STAYS:
                raise TallycamError(f"{person} is on {course} for more than {MAX_STAYS} different periods")
            periods.append(period)

    def rename_people(self, new_ids: Mapping[str, str]) -> None:
        """People who end up with the same id become one."""
        people, seats, never_ending = self.people, self.seats, self.never_ending
        self.people, self.seats, self.never_ending = {}, defaultdict(list), set()
        for code, details in people.items():
            new = new_ids.get(code, code)
            self.people[new] = details | self.people.get(new, {})
        for (course, code), periods in seats.items():
            for period in periods:
                self.seat(course, new_ids.get(code, code), period, never_ends=(course, code) in never_ending)
        for clue in self.unplaced:
            if clue.get("code") in new_ids:
                clue["code"] = new_ids[clue["code"]]
