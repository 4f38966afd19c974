"""Undoing a merge of two people. Changes made after the merge stay with the target, the record that kept its id."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from sqlalchemy import Connection, delete, select, update

from tallycam.attendance.enrolment.purposes import ConsentPurpose
from tallycam.attendance.marks.record import refresh_marks
from tallycam.attendance.people.lookup import Person, find_ignoring_case, find_person
from tallycam.attendance.people.membership import (
    Membership,
    MembershipKey,
    merge_periods,
    read_memberships,
    write_memberships,
)
from tallycam.attendance.people.merge_groups import restore_groups, restore_visits
from tallycam.attendance.people.merge_record import (
    REASSIGNED_TABLES,
    MergeRecord,
    RecordRow,
    read_person_rows,
    read_portrait_digests,
)
from tallycam.attendance.schedule.lessons import read_lessons
from tallycam.clock import Period
from tallycam.errors import TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.erasure import end_consent
from tallycam.store.rows import add_row, add_rows, in_chunks, update_rows
from tallycam.store.site import Site, SiteFolder
from tallycam.store.student_tables import student_tokens
from tallycam.store.student_tokens import revoke_student_tokens
from tallycam.store.tables import (
    consents,
    courses,
    crops,
    exported,
    findings,
    learned,
    lesson_templates,
    lessons,
    log,
    marks,
    memberships,
    merges,
    people,
    roll_calls,
    templates,
)
from tallycam.text import clean_code, short_list

MERGED_WITH = "merged with "  # The log entry of a merge begins with this.


@dataclass(frozen=True)
class UnmergeResult:
    duplicate: Person
    kept: Person
    notices: list[str]


def last_merged_into(db: Connection, person_id: int) -> str | None:
    """The id whose merge can be undone next."""
    code: str | None = db.scalar(select(merges.c.code).filter_by(person_id=person_id).order_by(merges.c.id.desc()))
    return code


def unmerge_person(duplicate: str, *, by: str | None = None, site: SiteFolder = None) -> UnmergeResult:
    """Bring back the record that had the id `duplicate` when it was merged into another."""
    open_site = Site.open(site)
    with changing(open_site, by) as change:
        db = change.db
        record, target = _pop_merge_record(db, clean_code(duplicate))
        source = _restore_details(change, record, target)
        for table in REASSIGNED_TABLES:
            for chunk in in_chunks(record.duplicate.ids.get(table.name, ())):
                statement = update(table).filter_by(person_id=target.id).where(table.c.id.in_(chunk))
                db.execute(statement.values(person_id=source.id))
        # Either person may hold a link that was made while they were one.
        revoke_student_tokens(db, student_tokens.c.person_id == target.id, student_tokens.c.made_at >= record.at)
        notices = _restore_consents(change, record, source, target)
        _restore_memberships(change, record, source, target)
        restore_groups(change, record, source, target)
        notices += _restore_marks(change, record, source, target)
        restore_visits(db, record, source)
        # Otherwise the target's log would still name the other person, even after that person is erased.
        log_update = (
            update(log).filter_by(person_id=target.id, at=record.at).where(log.c.detail.startswith(MERGED_WITH))
        )
        db.execute(log_update.values(detail=f"{MERGED_WITH}another record"))
        for person in (source, target):
            change.log("person", "merge undone", person_id=person.id)
    open_site.purge_expired()
    return UnmergeResult(source, target, notices)


def _pop_merge_record(db: Connection, code: str) -> tuple[MergeRecord, Person]:
    query = select(merges, people.c.code.label("holder")).join(people).where(merges.c.code == code)
    if (merge := db.execute(query.order_by(merges.c.id.desc())).first()) is None:
        raise TallycamError(f"There is no merge of {code!r} to undo. Give the id that the merge removed.")
    target = find_person(db, merge.holder)
    if (last := last_merged_into(db, target.id)) != code:
        raise TallycamError(f"{last} was merged into {target} later than {code}. Undo that merge first.")
    if find_ignoring_case(db, people, code):
        raise TallycamError(
            f"Someone has the id {code!r} again. Give them another id first. If it is the same person, merge the two "
            "after the undo."
        )
    db.execute(delete(merges).filter_by(id=merge.id))
    return MergeRecord.model_validate(merge.record), target


def _restore_details(change: Change, record: MergeRecord, target: Person) -> Person:
    db, source_details, target_details = change.db, record.duplicate.details, record.kept.details
    current = db.execute(select(people).filter_by(id=target.id)).mappings().one()
    values: RecordRow = {
        name: None for name, value in target_details.items() if value is None and current[name] == source_details[name]
    }
    values["tags"] = " ".join(tag for tag in current["tags"].split() if tag not in source_details["tags"].split())
    if source_details["twins"] and source_details["twins"] == target_details["twins"]:
        values["twins"] = current["twins"] or source_details["twins"]
    db.execute(update(people).filter_by(id=target.id).values(values))
    details = {name: value for name, value in source_details.items() if name != "id"}
    return Person(add_row(db, people, **details), source_details["code"], source_details["name"])


def _restore_consents(change: Change, record: MergeRecord, source: Person, target: Person) -> list[str]:
    db, current = change.db, read_person_rows(change.db, consents, target.id)
    portraits, source_consents, target_consents = (
        read_portrait_digests(db, target.id),
        record.duplicate.parse_rows(consents),
        record.kept.parse_rows(consents),
    )
    is_renewed = len(current) > len(source_consents) + len(target_consents)
    # Either person may have asked for a withdrawal, so it applies to both.
    withdrawals = [row["ended_at"] for row in current if row["state"] == "withdrawn" and row["ended_at"] > record.at]
    update_rows(db, consents, [row | {"person_id": source.id} for row in source_consents])
    if not is_renewed:
        update_rows(db, consents, [row | {"person_id": target.id} for row in target_consents])
    target_consent_id = db.scalar(select(consents.c.id).filter_by(person_id=target.id, ended_at=None))
    for digest, row in portraits.items():
        if consent_id := record.duplicate.portraits.get(digest, target_consent_id):
            db.execute(update(templates).filter_by(id=row["id"]).values(consent_id=consent_id))
        else:
            db.execute(delete(templates).filter_by(id=row["id"]))
    db.execute(delete(learned))
    after_merge = lesson_templates.c.roll_call_id > record.last_roll_call
    db.execute(delete(lesson_templates).filter_by(person_id=target.id).where(after_merge))  # They may show the source.
    _apply_later_restrictions(db, source, current, record.at)
    if withdrawals:
        for person in [source] if is_renewed else [source, target]:
            end_consent(db, person.id, "withdrawn", max(withdrawals))
    return [
        f"The face data of {person} was erased by the merge or after it. Check their consent, and enrol them again."
        for person, before in ((source, record.duplicate), (target, record.kept))
        if before.portraits and not read_portrait_digests(db, person.id)
    ]


def _apply_later_restrictions(db: Connection, source: Person, history: list[RecordRow], merged_at: datetime) -> None:
    """A restriction in a consent given after the merge applies to both people, as a withdrawal does."""
    for earlier, later in pairwise(history):
        consent = db.execute(select(consents).filter_by(person_id=source.id, ended_at=None)).first()
        if consent is None or later["recorded_at"] < merged_at:
            continue
        statement = update(consents).filter_by(id=consent.id)
        if later["learning"] is False and earlier["learning"] is not False:
            db.execute(statement.values(learning=False))
        if later["expires_at"] < min(earlier["expires_at"], consent.expires_at):
            db.execute(statement.values(expires_at=later["expires_at"], last_day=later["last_day"]))
        purpose, before, after = map(
            ConsentPurpose.from_wording, (consent.purpose, earlier["purpose"], later["purpose"])
        )
        remaining_purposes = purpose & ~(before & ~after)
        if not remaining_purposes:
            end_consent(db, source.id, "withdrawn", later["recorded_at"])
        elif remaining_purposes != purpose:
            db.execute(statement.values(purpose=later["purpose"]))


def _restore_memberships(change: Change, record: MergeRecord, source: Person, target: Person) -> None:
    db = change.db
    current = read_memberships(db, record.course_codes, target.id)
    course_rows = db.execute(select(*courses.c["id", "code"]).where(courses.c.id.in_(record.course_codes)))
    course_ids = {
        row.id for row in course_rows if (row.id, target.id) in current or row.code == record.course_codes[row.id]
    }
    restored: dict[MembershipKey, Membership] = {}
    for person, before in ((source, record.duplicate), (target, record.kept)):
        restored |= {(course, person.id): Membership() for course in course_ids}
        for row in before.parse_rows(memberships):
            if membership := restored.get((row["course_id"], person.id)):
                membership.periods.append(Period(row["first_day"], row["last_day"]))
                membership.listed, membership.dropped = row["listed"], bool(row["dropped"])
    for course in course_ids:
        merged_periods = merge_periods(restored[course, target.id].periods + restored[course, source.id].periods)
        if (
            current.get((course, target.id), Membership()).periods != merged_periods
        ):  # Their dates have been changed since.
            del restored[course, target.id]
    write_memberships(change, restored)


def _restore_marks(change: Change, record: MergeRecord, source: Person, target: Person) -> list[str]:
    """Restore the findings and decisions, then compute the marks from them again."""
    db = change.db
    lesson_by_roll_call = _restore_findings(db, record, source, target)
    source_marks, target_marks = (
        {row["lesson_id"]: row for row in person_record.parse_rows(marks)}
        for person_record in (record.duplicate, record.kept)
    )
    current = {row["lesson_id"]: row for row in read_person_rows(db, marks, target.id)}
    source_courses = select(memberships.c.course_id).filter_by(person_id=source.id)
    later_lesson_ids = select(roll_calls.c.lesson_id).where(roll_calls.c.id > record.last_roll_call)
    is_later = lessons.c.id.in_(later_lesson_ids) & lessons.c.course_id.in_(source_courses)
    affected_lessons = read_lessons(db, lessons.c.id.in_({*source_marks, *lesson_by_roll_call.values()}) | is_later)
    for lesson in affected_lessons:
        roll_call_ids = set(db.scalars(select(roll_calls.c.id).filter_by(lesson_id=lesson.id)))
        before = {source.id: source_marks.get(lesson.id)}
        if lesson.id in record.marks_handed_over and _decision(current.get(lesson.id)) == _decision(
            source_marks[lesson.id]
        ):
            db.execute(delete(marks).filter_by(lesson_id=lesson.id, person_id=target.id))
            before[target.id] = target_marks.get(lesson.id)
        for person_id, row in before.items():
            db.execute(delete(marks).filter_by(lesson_id=lesson.id, person_id=person_id))
            if row and row["roll_call_id"] in roll_call_ids:
                add_rows(db, marks, [row | {"person_id": person_id}])
            elif row and not row["settled"]:  # An answer to a review is dropped with its roll call.
                add_rows(db, marks, [row | {"person_id": person_id, "roll_call_id": None}])
        refresh_marks(change, lesson, [source.id, target.id], "merge undone")
        if lesson.id not in target_marks and target.id in before:  # They may have joined the course after this lesson.
            db.execute(delete(marks).filter_by(lesson_id=lesson.id, person_id=target.id, roll_call_id=None))
    exported_rows = record.duplicate.parse_rows(exported)
    existing_ids = set(
        db.scalars(select(lessons.c.id).where(lessons.c.id.in_({row["lesson_id"] for row in exported_rows})))
    )
    add_rows(
        db, exported, [row | {"person_id": source.id} for row in exported_rows if row["lesson_id"] in existing_ids]
    )
    decided_since = {
        lesson_id
        for lesson_id, row in current.items()
        if _decision(row) not in (None, _decision(target_marks.get(lesson_id)), _decision(source_marks.get(lesson_id)))
    }
    marked_since = lessons.c.id.in_(current) & (lessons.c.id.in_(later_lesson_ids) | lessons.c.id.in_(decided_since))
    if uncertain_lessons := read_lessons(db, marked_since):
        labels = short_list(map(str, uncertain_lessons), 50)
        return [f"Marks made since the merge stay with {target}, but may be those of {source}. Check: {labels}."]
    return []


def _restore_findings(db: Connection, record: MergeRecord, source: Person, target: Person) -> dict[int, int]:
    """Returns the lessons of the duplicate's roll calls, which may have been undone or moved since."""
    source_findings, target_findings = (
        {row["roll_call_id"]: row for row in person_record.parse_rows(findings)}
        for person_record in (record.duplicate, record.kept)
    )
    current = {row["roll_call_id"]: row for row in read_person_rows(db, findings, target.id)}
    lesson_by_roll_call = {
        row.id: row.lesson_id for row in db.execute(select(roll_calls).where(roll_calls.c.id.in_(source_findings)))
    }
    for roll_call_id in lesson_by_roll_call.keys() & current.keys():
        add_rows(db, findings, [source_findings[roll_call_id] | {"person_id": source.id}])
        earlier = target_findings[roll_call_id] | {"person_id": target.id} if roll_call_id in target_findings else None
        if current[roll_call_id] != earlier and current[roll_call_id] == source_findings[roll_call_id] | {
            "person_id": target.id
        }:
            key = {"roll_call_id": roll_call_id, "person_id": target.id}
            db.execute(update(crops).filter_by(**key).values(person_id=source.id))
            db.execute(delete(findings).filter_by(**key))
            add_rows(db, findings, [earlier] if earlier else [])
    return lesson_by_roll_call


def _decision(mark: RecordRow | None) -> tuple[object, ...] | None:
    return (mark["status"], mark["decided_by"], mark["note"]) if mark and mark["decided_by"] else None
