"""Making one person of two records."""

from sqlalchemy import Connection, Table, delete, func, select, update

from tallycam.attendance.marks.record import is_better, refresh_marks
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.people.membership import Membership, merge_periods, read_memberships, write_memberships
from tallycam.attendance.people.merge_preview import check_same_person, find_merge_pair
from tallycam.attendance.people.merge_record import REASSIGNED_TABLES, record_before_merge
from tallycam.attendance.people.merge_undo import MERGED_WITH
from tallycam.attendance.schedule.lessons import read_lessons
from tallycam.store.changes import Change, changing
from tallycam.store.erasure import end_consent, supersede_consents
from tallycam.store.rows import add_row
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import (
    consents,
    crops,
    findings,
    learned,
    lessons,
    marks,
    memberships,
    merges,
    people,
)

_STATUS_RANKING = ("by_hand", "absent", "review", "excused", "late", "present")


def merge_people(
    duplicate: str, into: str, *, anyway: bool = False, by: str | None = None, site: SiteFolder = None
) -> None:
    """Make one person of two records. `into` keeps its id and details; for each lesson, the better mark stands.

    Records that seem to be two people are merged only with `anyway`. `unmerge_person` takes it back.
    """
    opened = Site.open(site)
    with changing(opened, by) as change:
        db = change.db
        other, kept = find_merge_pair(db, duplicate, into)
        if not anyway:
            check_same_person(db, other, kept)
        record = record_before_merge(change, other.id, kept.id)
        marked = read_lessons(db, lessons.c.id.in_(select(marks.c.lesson_id).filter_by(person_id=other.id)))
        tags = db.scalar(select(people.c.tags).filter_by(id=other.id))
        db.execute(update(people).filter_by(id=kept.id).values(tags=people.c.tags + f" {tags}"))
        record.marks_handed_over = _merge_evidence(db, other, kept)
        _merge_consents(change, other, kept)
        _merge_memberships(change, other, kept)
        for lesson in marked:
            refresh_marks(change, lesson, [kept.id], "merged")
        for table in REASSIGNED_TABLES:
            db.execute(update(table).filter_by(person_id=other.id).values(person_id=kept.id))
        add_row(db, merges, person_id=kept.id, code=other.code, record=record.model_dump(mode="json"))
        _merge_details(db, other, kept)
        change.log("person", f"{MERGED_WITH}{other}", person_id=kept.id)
    opened.purge_expired()


def _merge_evidence(db: Connection, other: Person, kept: Person) -> set[int]:
    """Returns the lessons at which the duplicate had the better mark."""

    def hand_over(table: Table, **row: int) -> None:
        db.execute(delete(table).filter_by(person_id=kept.id, **row))
        db.execute(update(table).filter_by(person_id=other.id, **row).values(person_id=kept.id))

    outcomes = {row.roll_call_id: row.outcome for row in db.execute(select(findings).filter_by(person_id=kept.id))}
    for row in db.execute(select(findings).filter_by(person_id=other.id)).all():
        if row.roll_call_id not in outcomes or is_better(row.outcome, outcomes[row.roll_call_id]):
            hand_over(findings, roll_call_id=row.roll_call_id)
            hand_over(crops, roll_call_id=row.roll_call_id)
    statuses = {row.lesson_id: row.status for row in db.execute(select(marks).filter_by(person_id=kept.id))}
    better = {
        row.lesson_id
        for row in db.execute(select(marks).filter_by(person_id=other.id))
        if row.lesson_id not in statuses
        or _STATUS_RANKING.index(row.status) > _STATUS_RANKING.index(statuses[row.lesson_id])
    }
    for lesson_id in better:
        hand_over(marks, lesson_id=lesson_id)
    return better


def _merge_consents(change: Change, other: Person, kept: Person) -> None:
    """The person's last word, under either id, holds for all their faces."""
    db = change.db
    db.execute(update(consents).filter_by(person_id=other.id).values(person_id=kept.id))
    db.execute(delete(learned))
    theirs = db.execute(select(consents).filter_by(person_id=kept.id).order_by(consents.c.id)).all()
    active = [row for row in theirs if row.state == "active"]
    refusals = [row.ended_at for row in theirs if row.state == "withdrawn"]
    if refusals and max(refusals) > (active or theirs)[-1].recorded_at:
        end_consent(db, kept.id, "withdrawn", max(refusals))
    elif active:
        if any(row.learning is False for row in active):  # The other record may have said yes merely by default.
            db.execute(update(consents).filter_by(id=active[-1].id).values(learning=False))
        supersede_consents(change.db, kept.id, active[-1].id, change.at)


def _merge_memberships(change: Change, other: Person, kept: Person) -> None:
    course_ids = change.db.scalars(select(memberships.c.course_id).filter_by(person_id=other.id)).all()
    own, merged = read_memberships(change.db, course_ids, kept.id), {}
    for (course_id, _), extra in read_memberships(change.db, course_ids, other.id).items():
        before = own.get((course_id, kept.id), Membership())
        merged[course_id, kept.id] = Membership(
            merge_periods(before.periods + extra.periods), before.listed or extra.listed
        )
    write_memberships(change, merged)


def _merge_details(db: Connection, other: Person, kept: Person) -> None:
    extra = db.execute(delete(people).filter_by(id=other.id).returning(people)).mappings().one()
    blanks = ("name", "email", "username", "campus_id", "source_id", "canvas_id", "by_hand", "twins")
    db.execute(update(people).filter_by(id=kept.id).values({n: func.coalesce(people.c[n], extra[n]) for n in blanks}))
    if extra["twins"] and db.scalar(select(func.count()).where(people.c.twins == extra["twins"])) == 1:
        db.execute(update(people).filter_by(twins=extra["twins"]).values(twins=None))  # They were their own twin.
