"""Photos given by what they show, so that no camera is needed."""

from datetime import UTC, datetime

from tallycam.attendance.marks.absence import PhotoQuality
from tallycam.attendance.marks.record import PersonFinding, RollCallInfo, open_roll_call
from tallycam.attendance.marks.verdicts import record_findings
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import find_course
from tallycam.attendance.schedule.lessons import find_or_add_lesson
from tallycam.store.changes import changing

DAY = "2021-03-01"


def photo(time, present, review="", *, day=DAY, by_hand="", course="C", **quality):
    """Record a photo that shows these one-letter ids. Returns the roll call's number."""
    when = datetime.fromisoformat(f"{day}T{time}").replace(tzinfo=UTC)
    with changing(None, "teacher") as change:
        lesson, found = find_or_add_lesson(change, find_course(change.db, course), when), {}
        for code, member in read_expected(change.db, lesson).items():
            if code in present + review:
                found[member.id] = PersonFinding("present" if code in present else "review", 5.0, when)
            else:
                found[member.id] = PersonFinding("by_hand") if code in by_hand else PersonFinding("absent", 1.3)
        number = open_roll_call(change, lesson, RollCallInfo(when))
        record_findings(change, lesson, number, found, PhotoQuality(len(present + review), 0, 50, 0.3, 200, **quality))
    return number
