"""What a roster file says, whatever its format."""

from collections import defaultdict
from dataclasses import dataclass, field

from tallycam.attendance.clock import Period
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
    notices: list[str] = field(default_factory=list)

    def seat(self, course: str, person: str, period: Period) -> None:
        if period not in (periods := self.seats[course, person]):
            if len(periods) == MAX_STAYS:
                raise TallycamError(f"{person} is on {course} for more than {MAX_STAYS} different periods")
            periods.append(period)
