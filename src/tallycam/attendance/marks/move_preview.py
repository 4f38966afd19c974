"""Where a roll call would move to, and whose marks would be lost by the move."""

from dataclasses import dataclass

from sqlalchemy import select

from tallycam.attendance.marks.roll_call_edits import find_roll_call
from tallycam.attendance.people.lookup import Person, find_course, read_members
from tallycam.attendance.schedule.lessons import Lesson, find_only_lesson, lesson_label, of_course
from tallycam.clock import When, parse_when, to_zone
from tallycam.store.changes import reading
from tallycam.store.site import SiteFolder
from tallycam.store.tables import findings, people


@dataclass(frozen=True)
class MovePreview:
    source: Lesson
    target: str
    is_new_lesson: bool
    lost: list[Person]  # They were seen, but are not on the other roster. Moving back does not bring them back.


def preview_move(
    number: int, at: When | None, course: str, group: str | None = None, *, site: SiteFolder = None
) -> MovePreview:
    with reading(site) as db:
        source, taken_at = find_roll_call(db, number)
        target_course, when = find_course(db, course), taken_at if at is None else parse_when(at)
        target = find_only_lesson(db, of_course(db, target_course, group), when)
        start = target.starts_at if target else to_zone(when, target_course.zone)
        roster = read_members(db, target_course.id, start.date())
        query = select(*people.c["id", "code", "name"]).join(findings).order_by(people.c.code)
        query = query.where(findings.c.roll_call_id == number, findings.c.outcome.in_(("present", "review")))
        lost = [Person(*row) for row in db.execute(query) if row.code not in roster]
    label = target.label if target else lesson_label(start, group)
    return MovePreview(source, f"{target_course.code} at {label}", target is None, lost)
