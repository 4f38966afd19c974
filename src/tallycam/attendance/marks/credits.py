"""The credit for a visit to another group's lesson. It is a mark by hand at the student's own lesson."""

from sqlalchemy import delete, exists, select, update

from tallycam.attendance.marks.manual import set_marks
from tallycam.attendance.marks.record import refresh_marks
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.schedule.lessons import Lesson, lesson_by_id
from tallycam.store.changes import Change
from tallycam.store.group_tables import visits
from tallycam.store.rows import add_rows
from tallycam.store.tables import lessons, marks

_DECISION_COLUMNS = ("status", "without_leave", "decided_by", "note", "settled", "imported")


def write_credit(change: Change, visited: Lesson, person: Person, own: Lesson, status: str) -> None:
    db = change.db
    # The visit is now a person's decision, and stays if its roll call is undone.
    db.execute(update(marks).filter_by(lesson_id=visited.id, person_id=person.id).values(decided_by=change.by))
    decision = select(*marks.c[_DECISION_COLUMNS]).filter_by(lesson_id=own.id, person_id=person.id)
    replaced = db.execute(decision.where(marks.c.decided_by.is_not(None))).first()
    row = {"lesson_id": visited.id, "person_id": person.id, "own_lesson_id": own.id}
    add_rows(db, visits, [row | {"replaced": replaced and replaced._asdict()}])
    set_marks(change, own, [person], status, f"attended {visited.label} instead", in_advance=True)


def withdraw_answer(change: Change, visited: Lesson, person_id: int) -> bool:
    """Forget the answer about a visit, and take its credit back. Returns whether there was an answer."""
    db = change.db
    visit = db.execute(delete(visits).filter_by(lesson_id=visited.id, person_id=person_id).returning(visits)).first()
    if visit and visit.own_lesson_id:
        own = lesson_by_id(db, visit.own_lesson_id)
        # A mark that a teacher has since changed to something else stays.
        credit = update(marks).filter_by(lesson_id=own.id, person_id=person_id).where(marks.c.status.in_(ATTENDED))
        db.execute(credit.values(visit.replaced or {"decided_by": None, "note": None, "settled": False}))
        own.log(change, "mark", f"credit for {visited.label} taken back", person_id)
        refresh_marks(change, own, [person_id], "credit taken back")
    return visit is not None


def withdraw_outdated_credits(change: Change, course_id: int) -> None:
    """After a change of group, a visited lesson may count by itself, or the credited lesson may count no longer."""
    their_marks = exists().where(marks.c.person_id == visits.c.person_id)
    visit_counts = their_marks.where(marks.c.lesson_id == visits.c.lesson_id, marks.c.counts)
    credit_is_lost = their_marks.where(marks.c.lesson_id == visits.c.own_lesson_id, ~marks.c.counts)
    query = select(visits).join(lessons, lessons.c.id == visits.c.lesson_id).where(lessons.c.course_id == course_id)
    for visit in change.db.execute(query.where(visit_counts | credit_is_lost)).all():
        withdraw_answer(change, lesson_by_id(change.db, visit.lesson_id), visit.person_id)
