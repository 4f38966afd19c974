"""Merging two records of one person. The source is merged into the target, which keeps its id."""

from sqlalchemy import Connection, Table, delete, func, select, update

from tallycam.attendance.marks.record import is_better, refresh_marks
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.people.membership import Membership, merge_periods, read_memberships, write_memberships
from tallycam.attendance.people.merge_groups import merge_groups
from tallycam.attendance.people.merge_preview import check_same_person, find_merge_pair
from tallycam.attendance.people.merge_record import REASSIGNED_TABLES, record_before_merge
from tallycam.attendance.people.merge_undo import MERGED_WITH
from tallycam.attendance.schedule.lessons import read_lessons
from tallycam.store.changes import Change, changing
from tallycam.store.erasure import end_consent, supersede_consents
from tallycam.store.expected import OWN_STATUS
from tallycam.store.rows import add_row
from tallycam.store.site import Site, SiteFolder
from tallycam.store.student_tables import student_tokens
from tallycam.store.student_tokens import revoke_student_tokens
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
    """Merge two records. `into` keeps its id and details, and gets the better mark for each lesson.

    Records that seem to be two people are merged only with `anyway`. `unmerge_person` undoes the merge.
    """
    open_site = Site.open(site)
    with changing(open_site, by) as change:
        db = change.db
        source, target = find_merge_pair(db, duplicate, into)
        if not anyway:
            check_same_person(db, source, target)
        record = record_before_merge(change, source.id, target.id)
        marked_lessons = read_lessons(db, lessons.c.id.in_(select(marks.c.lesson_id).filter_by(person_id=source.id)))
        tags = db.scalar(select(people.c.tags).filter_by(id=source.id))
        db.execute(update(people).filter_by(id=target.id).values(tags=people.c.tags + f" {tags}"))
        record.marks_handed_over = _merge_evidence(db, source, target)
        _merge_consents(change, source, target)
        _merge_memberships(change, source, target)
        merge_groups(change, record, source, target)
        for lesson in marked_lessons:
            refresh_marks(change, lesson, [target.id], "merged")
        for table in REASSIGNED_TABLES:
            db.execute(update(table).filter_by(person_id=source.id).values(person_id=target.id))
        add_row(db, merges, person_id=target.id, code=source.code, record=record.model_dump(mode="json"))
        revoke_student_tokens(db, student_tokens.c.person_id == source.id)
        _merge_details(db, source, target)
        change.log("person", f"{MERGED_WITH}{source}", person_id=target.id)
    open_site.purge_expired()


def _merge_evidence(db: Connection, source: Person, target: Person) -> set[int]:
    """Returns the lessons at which the duplicate had the better mark."""

    def reassign(table: Table, **row: int) -> None:
        db.execute(delete(table).filter_by(person_id=target.id, **row))
        db.execute(update(table).filter_by(person_id=source.id, **row).values(person_id=target.id))

    outcomes = {row.roll_call_id: row.outcome for row in db.execute(select(findings).filter_by(person_id=target.id))}
    for row in db.execute(select(findings).filter_by(person_id=source.id)).all():
        if row.roll_call_id not in outcomes or is_better(row.outcome, outcomes[row.roll_call_id]):
            reassign(findings, roll_call_id=row.roll_call_id)
            reassign(crops, roll_call_id=row.roll_call_id)
    own_marks = select(marks.c.lesson_id, OWN_STATUS.label("status"))
    statuses = {row.lesson_id: row.status for row in db.execute(own_marks.filter_by(person_id=target.id))}
    better_lesson_ids = {
        row.lesson_id
        for row in db.execute(own_marks.filter_by(person_id=source.id))
        if row.lesson_id not in statuses
        or _STATUS_RANKING.index(row.status) > _STATUS_RANKING.index(statuses[row.lesson_id])
    }
    for lesson_id in better_lesson_ids:
        reassign(marks, lesson_id=lesson_id)
    return better_lesson_ids


def _merge_consents(change: Change, source: Person, target: Person) -> None:
    """The latest consent or withdrawal, under either id, applies to all of the person's face data."""
    db = change.db
    db.execute(update(consents).filter_by(person_id=source.id).values(person_id=target.id))
    db.execute(delete(learned))
    consent_rows = db.execute(select(consents).filter_by(person_id=target.id).order_by(consents.c.id)).all()
    active = [row for row in consent_rows if row.state == "active"]
    refusals = [row.ended_at for row in consent_rows if row.state == "withdrawn"]
    if refusals and max(refusals) > (active or consent_rows)[-1].recorded_at:
        end_consent(db, target.id, "withdrawn", max(refusals))
    elif active:
        if any(row.learning is False for row in active):  # The other record may have said yes merely by default.
            db.execute(update(consents).filter_by(id=active[-1].id).values(learning=False))
        supersede_consents(change.db, target.id, active[-1].id, change.at)


def _merge_memberships(change: Change, source: Person, target: Person) -> None:
    course_ids = change.db.scalars(select(memberships.c.course_id).filter_by(person_id=source.id)).all()
    target_memberships, updates = read_memberships(change.db, course_ids, target.id), {}
    for (course_id, _), source_membership in read_memberships(change.db, course_ids, source.id).items():
        before = target_memberships.get((course_id, target.id), Membership())
        updates[course_id, target.id] = Membership(
            merge_periods(before.periods + source_membership.periods), before.listed or source_membership.listed
        )
    write_memberships(change, updates)


def _merge_details(db: Connection, source: Person, target: Person) -> None:
    source_row = db.execute(delete(people).filter_by(id=source.id).returning(people)).mappings().one()
    columns = ("name", "email", "username", "campus_id", "source_id", "canvas_id", "by_hand", "twins")
    db.execute(
        update(people)
        .filter_by(id=target.id)
        .values({name: func.coalesce(people.c[name], source_row[name]) for name in columns})
    )
    if source_row["twins"] and db.scalar(select(func.count()).where(people.c.twins == source_row["twins"])) == 1:
        db.execute(
            update(people).filter_by(twins=source_row["twins"]).values(twins=None)
        )  # Their only twin was the duplicate.
