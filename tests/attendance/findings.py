"""Photos given by what they show, so that no camera is needed."""

from datetime import UTC, datetime

from tallycam.attendance.absence import PhotoQuality
from tallycam.attendance.judging import record_search
from tallycam.attendance.lessons import lesson_to_mark
from tallycam.attendance.lookup import find_course, members
from tallycam.attendance.register import Call, Finding, open_roll_call
from tallycam.store.changes import changing

DAY = "2021-03-01"


def photo(time, present, review="", *, day=DAY, by_hand="", course="C", **quality):
    """Record a photo that shows these one-letter ids. Returns the roll call's number."""
    when = datetime.fromisoformat(f"{day}T{time}").replace(tzinfo=UTC)
    with changing(None, "teacher") as change:
        lesson, found = lesson_to_mark(change, find_course(change.db, course), when), {}
        for code, member in members(change.db, lesson.course_id, lesson.day).items():
            if code in present + review:
                found[member.id] = Finding("present" if code in present else "review", 5.0, when)
            else:
                found[member.id] = Finding("by_hand") if code in by_hand else Finding("absent", 1.3)
        number = open_roll_call(change, lesson, Call(when))
        record_search(change, lesson, number, found, PhotoQuality(len(present + review), 0, 50, 0.3, 200, **quality))
    return number
