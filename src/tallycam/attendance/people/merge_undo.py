"""Making two people again of a merge. What was changed after the merge stays with the id that it was done under."""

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
from tallycam.attendance.people.merge_record import (
    REASSIGNED_TABLES,
    MergeRecord,
    Row,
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

MERGED_WITH = "merged with "  # How the log's entry begins.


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
    opened = Site.open(site)
    with changing(opened, by) as change:
        db = change.db
        record, kept = _pop_merge_record(db, clean_code(duplicate))
        other = _restore_details(change, record, kept)
        for table in REASSIGNED_TABLES:
            for chunk in in_chunks(record.duplicate.ids[table.name]):
                theirs = update(table).filter_by(person_id=kept.id).where(table.c.id.in_(chunk))
                db.execute(theirs.values(person_id=other.id))
        notices = _restore_consents(change, record, other, kept)
        _restore_memberships(change, record, other, kept)
        notices += _restore_marks(change, record, other, kept)
        # The entry would go on naming someone who is now another person, even after they were forgotten.
        naming = update(log).filter_by(person_id=kept.id, at=record.at).where(log.c.detail.startswith(MERGED_WITH))
        db.execute(naming.values(detail=f"{MERGED_WITH}another record"))
        for person in (other, kept):
            change.log("person", "merge undone", person_id=person.id)
    opened.purge_expired()
    return UnmergeResult(other, kept, notices)


def _pop_merge_record(db: Connection, code: str) -> tuple[MergeRecord, Person]:
    query = select(merges, people.c.code.label("holder")).join(people).where(merges.c.code == code)
    if (found := db.execute(query.order_by(merges.c.id.desc())).first()) is None:
        raise TallycamError(f"There is no merge of {code!r} to undo. Give the id that the merge took away.")
    kept = find_person(db, found.holder)
    if (last := last_merged_into(db, kept.id)) != code:
        raise TallycamError(f"{last} was merged into {kept} later than {code}. Undo that merge first.")
    if find_ignoring_case(db, people, code):
        raise TallycamError(
            f"Someone has the id {code!r} again. Give them another id first. If it is the same person, merge the two "
            "after the undo."
        )
    db.execute(delete(merges).filter_by(id=found.id))
    return MergeRecord.model_validate(found.record), kept


def _restore_details(change: Change, record: MergeRecord, kept: Person) -> Person:
    db, theirs, before = change.db, record.duplicate.details, record.kept.details
    now = db.execute(select(people).filter_by(id=kept.id)).mappings().one()
    values: Row = {name: None for name, value in before.items() if value is None and now[name] == theirs[name]}
    values["tags"] = " ".join(tag for tag in now["tags"].split() if tag not in theirs["tags"].split())
    if theirs["twins"] and theirs["twins"] == before["twins"]:
        values["twins"] = now["twins"] or theirs["twins"]
    db.execute(update(people).filter_by(id=kept.id).values(values))
    details = {name: value for name, value in theirs.items() if name != "id"}
    return Person(add_row(db, people, **details), theirs["code"], theirs["name"])


def _restore_consents(change: Change, record: MergeRecord, other: Person, kept: Person) -> list[str]:
    db, now = change.db, read_person_rows(change.db, consents, kept.id)
    portraits, theirs, own = (
        read_portrait_digests(db, kept.id),
        record.duplicate.parse_rows(consents),
        record.kept.parse_rows(consents),
    )
    is_renewed = len(now) > len(theirs) + len(own)
    # Either of the two may have asked for it, so it holds for both.
    withdrawals = [row["ended_at"] for row in now if row["state"] == "withdrawn" and row["ended_at"] > record.at]
    update_rows(db, consents, [row | {"person_id": other.id} for row in theirs])
    if not is_renewed:
        update_rows(db, consents, [row | {"person_id": kept.id} for row in own])
    own_consent = db.scalar(select(consents.c.id).filter_by(person_id=kept.id, ended_at=None))
    for digest, row in portraits.items():
        if consent_id := record.duplicate.portraits.get(digest, own_consent):
            db.execute(update(templates).filter_by(id=row["id"]).values(consent_id=consent_id))
        else:
            db.execute(delete(templates).filter_by(id=row["id"]))
    db.execute(delete(learned))
    since = lesson_templates.c.roll_call_id > record.last_roll_call
    db.execute(delete(lesson_templates).filter_by(person_id=kept.id).where(since))  # They may be the other's face.
    _apply_later_restrictions(db, other, now, record.at)
    if withdrawals:
        for person in [other] if is_renewed else [other, kept]:
            end_consent(db, person.id, "withdrawn", max(withdrawals))
    return [
        f"The face data of {person} was erased by the merge or after it. Check their consent, and enrol them again."
        for person, before in ((other, record.duplicate), (kept, record.kept))
        if before.portraits and not read_portrait_digests(db, person.id)
    ]


def _apply_later_restrictions(db: Connection, other: Person, history: list[Row], merged_at: datetime) -> None:
    """What a later consent has taken away holds for both, as a withdrawal does."""
    for earlier, later in pairwise(history):
        own = db.execute(select(consents).filter_by(person_id=other.id, ended_at=None)).first()
        if own is None or later["recorded_at"] < merged_at:
            continue
        theirs = update(consents).filter_by(id=own.id)
        if later["learning"] is False and earlier["learning"] is not False:
            db.execute(theirs.values(learning=False))
        if later["expires_at"] < min(earlier["expires_at"], own.expires_at):
            db.execute(theirs.values(expires_at=later["expires_at"], last_day=later["last_day"]))
        purpose, before, after = map(ConsentPurpose.from_wording, (own.purpose, earlier["purpose"], later["purpose"]))
        left = purpose & ~(before & ~after)
        if not left:
            end_consent(db, other.id, "withdrawn", later["recorded_at"])
        elif left != purpose:
            db.execute(theirs.values(purpose=later["purpose"]))


def _restore_memberships(change: Change, record: MergeRecord, other: Person, kept: Person) -> None:
    db = change.db
    now = read_memberships(db, record.course_codes, kept.id)
    present = db.execute(select(*courses.c["id", "code"]).where(courses.c.id.in_(record.course_codes)))
    shared = {row.id for row in present if (row.id, kept.id) in now or row.code == record.course_codes[row.id]}
    restored: dict[MembershipKey, Membership] = {}
    for person, before in ((other, record.duplicate), (kept, record.kept)):
        restored |= {(course, person.id): Membership() for course in shared}
        for row in before.parse_rows(memberships):
            if membership := restored.get((row["course_id"], person.id)):
                membership.periods.append(Period(row["first_day"], row["last_day"]))
                membership.listed, membership.dropped = row["listed"], bool(row["dropped"])
    for course in shared:
        merged = merge_periods(restored[course, kept.id].periods + restored[course, other.id].periods)
        if now.get((course, kept.id), Membership()).periods != merged:  # Their dates have been changed since.
            del restored[course, kept.id]
    write_memberships(change, restored)


def _restore_marks(change: Change, record: MergeRecord, other: Person, kept: Person) -> list[str]:
    """Findings and decisions are put back, and the marks follow from them."""
    db = change.db
    calls = _restore_findings(db, record, other, kept)
    theirs, own = ({row["lesson_id"]: row for row in its.parse_rows(marks)} for its in (record.duplicate, record.kept))
    now = {row["lesson_id"]: row for row in read_person_rows(db, marks, kept.id)}
    their_courses = select(memberships.c.course_id).filter_by(person_id=other.id)
    called_since = select(roll_calls.c.lesson_id).where(roll_calls.c.id > record.last_roll_call)
    since = lessons.c.id.in_(called_since) & lessons.c.course_id.in_(their_courses)
    affected = read_lessons(db, lessons.c.id.in_({*theirs, *calls.values()}) | since)
    for lesson in affected:
        its_calls = set(db.scalars(select(roll_calls.c.id).filter_by(lesson_id=lesson.id)))
        before = {other.id: theirs.get(lesson.id)}
        if lesson.id in record.marks_handed_over and _decision(now.get(lesson.id)) == _decision(theirs[lesson.id]):
            db.execute(delete(marks).filter_by(lesson_id=lesson.id, person_id=kept.id))
            before[kept.id] = own.get(lesson.id)
        for person_id, row in before.items():
            db.execute(delete(marks).filter_by(lesson_id=lesson.id, person_id=person_id))
            if row and row["roll_call_id"] in its_calls:
                add_rows(db, marks, [row | {"person_id": person_id}])
            elif row and not row["settled"]:  # The answer to a review went with its roll call.
                add_rows(db, marks, [row | {"person_id": person_id, "roll_call_id": None}])
        refresh_marks(change, lesson, [other.id, kept.id], "merge undone")
        if lesson.id not in own and kept.id in before:  # They may have joined the course after this lesson.
            db.execute(delete(marks).filter_by(lesson_id=lesson.id, person_id=kept.id, roll_call_id=None))
    sent = record.duplicate.parse_rows(exported)
    held = set(db.scalars(select(lessons.c.id).where(lessons.c.id.in_({row["lesson_id"] for row in sent}))))
    add_rows(db, exported, [row | {"person_id": other.id} for row in sent if row["lesson_id"] in held])
    decided_since = {
        lesson_id
        for lesson_id, row in now.items()
        if _decision(row) not in (None, _decision(own.get(lesson_id)), _decision(theirs.get(lesson_id)))
    }
    marked_since = lessons.c.id.in_(now) & (lessons.c.id.in_(called_since) | lessons.c.id.in_(decided_since))
    if doubtful := read_lessons(db, marked_since):
        labels = short_list(map(str, doubtful), 50)
        return [f"Marks made since the merge stay with {kept}, but may be those of {other}. Check: {labels}."]
    return []


def _restore_findings(db: Connection, record: MergeRecord, other: Person, kept: Person) -> dict[int, int]:
    """Returns the lessons of the duplicate's roll calls, which may have been undone or moved since."""
    theirs, own = (
        {row["roll_call_id"]: row for row in its.parse_rows(findings)} for its in (record.duplicate, record.kept)
    )
    now = {row["roll_call_id"]: row for row in read_person_rows(db, findings, kept.id)}
    calls = {row.id: row.lesson_id for row in db.execute(select(roll_calls).where(roll_calls.c.id.in_(theirs)))}
    for number in calls.keys() & now.keys():
        add_rows(db, findings, [theirs[number] | {"person_id": other.id}])
        earlier = own[number] | {"person_id": kept.id} if number in own else None
        if now[number] != earlier and now[number] == theirs[number] | {"person_id": kept.id}:
            key = {"roll_call_id": number, "person_id": kept.id}
            db.execute(update(crops).filter_by(**key).values(person_id=other.id))
            db.execute(delete(findings).filter_by(**key))
            add_rows(db, findings, [earlier] if earlier else [])
    return calls


def _decision(mark: Row | None) -> tuple[object, ...] | None:
    return (mark["status"], mark["decided_by"], mark["note"]) if mark and mark["decided_by"] else None
