"""Recording roll calls, and keeping each lesson's marks in step with them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Exists, Row, Table, delete, exists, select, update

from tallycam.attendance.marks.absence import AbsenceVerdict
from tallycam.attendance.marks.rules import (
    ATTENDED,
    NOT_FOUND,
    CameraMark,
    Observation,
    combine_observations,
    describe_status_change,
)
from tallycam.attendance.people.lookup import read_members
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import Lesson, lesson_by_id
from tallycam.store.changes import Change
from tallycam.store.evidence import delete_reviewed_photos, save_crops
from tallycam.store.lesson_template_retention import sync_templates_with_marks, trim_lesson_templates
from tallycam.store.rows import add_row, add_rows, update_rows
from tallycam.store.tables import crops, findings, marks, media, roll_calls

_OUTCOME_RANK = ("by_hand", "absent", "turned_away", "rejected", "review", "present")


@dataclass(frozen=True)
class PersonFinding:
    outcome: str  # as in the table of findings
    score: float | None = None
    seen_at: datetime | None = None
    face: int | None = None
    crop: bytes | None = None  # a small JPEG


@dataclass(frozen=True)
class RollCallInfo:
    """How a roll call was taken."""

    taken_at: datetime
    kind: str = "roll"
    models: Mapping[str, str] = field(default_factory=dict)
    liveness: str = "not checked"
    media: frozenset[str] = frozenset()  # each file's SHA-256


def is_better(outcome: str, than: str) -> bool:
    return _OUTCOME_RANK.index(outcome) > _OUTCOME_RANK.index(than)


def grace_period_end(db: Connection, lesson: Lesson) -> datetime:
    return lesson.starts_at + timedelta(minutes=read_policy(db).grace_minutes)


def open_roll_call(change: Change, lesson: Lesson, call: RollCallInfo) -> int:
    roll_call_id = add_row(
        change.db,
        roll_calls,
        lesson_id=lesson.id,
        kind=call.kind,
        taken_at=call.taken_at,
        late_after=grace_period_end(change.db, lesson),
        taken_by=change.by,
        models=dict(call.models),
        liveness=call.liveness,
    )
    add_rows(change.db, media, [{"roll_call_id": roll_call_id, "sha256": digest} for digest in call.media])
    lesson.log(change, "roll call", f"{roll_call_id} taken at {call.taken_at.astimezone(lesson.zone):%H:%M}")
    return roll_call_id


def find_roll_calls_by_media(db: Connection, digests: Collection[str]) -> list[tuple[int, Lesson, set[str]]]:
    """Each roll call that used any of these files, with its lesson and all its files."""
    using = select(media.c.roll_call_id).where(media.c.sha256.in_(digests))
    query = (
        select(roll_calls.c.id, roll_calls.c.lesson_id, media.c.sha256).join(media).where(roll_calls.c.id.in_(using))
    )
    files: dict[tuple[int, int], set[str]] = defaultdict(set)
    for row in db.execute(query.order_by(roll_calls.c.id)):
        files[row.id, row.lesson_id].add(row.sha256)
    return [(roll_call_id, lesson_by_id(db, lesson_id), its) for (roll_call_id, lesson_id), its in files.items()]


def add_findings(change: Change, lesson: Lesson, roll_call_id: int, new: Mapping[int, PersonFinding]) -> bool:
    """Add findings by person, or improve on the roll call's own. Returns whether any was news."""
    db, policy = change.db, read_policy(change.db)
    known = {row.person_id: row for row in db.execute(select(findings).filter_by(roll_call_id=roll_call_id))}

    def is_news(person_id: int, finding: PersonFinding) -> bool:
        if (old := known.get(person_id)) is None:
            return True
        if is_better(finding.outcome, old.outcome):
            return not (old.outcome == "rejected" and finding.outcome == "review" and finding.seen_at == old.seen_at)
        return bool(finding.outcome == old.outcome and finding.seen_at and finding.seen_at < old.seen_at)

    new = {person_id: finding for person_id, finding in new.items() if is_news(person_id, finding)}
    if not new:
        return False
    _reopen_rejections(change, lesson, new)
    for table in (findings, crops):
        db.execute(delete(table).filter_by(roll_call_id=roll_call_id).where(table.c.person_id.in_(new.keys() & known)))
    rows = [
        {"roll_call_id": roll_call_id, "person_id": person_id} | vars(finding) for person_id, finding in new.items()
    ]
    add_rows(db, findings, [{column.name: row[column.name] for column in findings.c} for row in rows])
    # A face in review may be a stranger's, and is kept no longer than the photo that it came from.
    for outcome, days in {"present": policy.crop_days, "review": min(policy.crop_days, policy.photo_days)}.items():
        jpegs = {
            person_id: finding.crop
            for person_id, finding in new.items()
            if finding.crop and finding.outcome == outcome and days
        }
        save_crops(db, change.vault, roll_call_id, jpegs, change.at + timedelta(days=days))
    refresh_marks(change, lesson, new.keys(), f"roll call {roll_call_id}")
    dispute_absences(change, lesson, [person_id for person_id, finding in new.items() if finding.outcome == "present"])
    return True


def dispute_absences(change: Change, lesson: Lesson, seen_ids: Collection[int]) -> None:
    """An absence that a person entered stands when the student is then seen, but goes to review."""
    absent = update(marks).filter_by(lesson_id=lesson.id, status="absent", queued=False)
    disputed = absent.where(marks.c.person_id.in_(seen_ids)).values(queued=True)
    for person_id in change.db.scalars(disputed.returning(marks.c.person_id)).all():
        lesson.log(change, "mark", "seen, but marked absent by hand: sent to review", person_id)


def _reopen_rejections(change: Change, lesson: Lesson, new: Mapping[int, PersonFinding]) -> None:
    """Settling a review as absent says that one face was not theirs. It does not decide about a later face."""
    db, its_calls = change.db, select(roll_calls.c.id).filter_by(lesson_id=lesson.id)
    answered = select(marks.c.person_id).filter_by(lesson_id=lesson.id, status="absent", settled=True)
    for person_id in db.scalars(answered.where(marks.c.person_id.in_(new))).all():
        theirs = (findings.c.person_id == person_id) & findings.c.roll_call_id.in_(its_calls)
        doubtful = theirs & findings.c.outcome.in_(("review", "rejected"))
        finding, rejected_at = new[person_id], db.scalars(select(findings.c.seen_at).where(doubtful)).all()
        if finding.outcome == "present" or (finding.outcome == "review" and finding.seen_at not in rejected_at):
            db.execute(update(findings).where(doubtful).values(outcome="rejected"))
            mark = update(marks).filter_by(lesson_id=lesson.id, person_id=person_id)
            db.execute(mark.values(decided_by=None, settled=False))


def refresh_marks(change: Change, lesson: Lesson, person_ids: Collection[int], cause: str) -> None:
    """Work out these people's marks afresh from the lesson's roll calls. A person's decision stands."""
    db = change.db
    looks = _read_observations(change, lesson, person_ids)
    theirs = (marks.c.lesson_id == lesson.id) & marks.c.person_id.in_(person_ids)
    old = {row.person_id: row for row in db.execute(select(marks).where(theirs))}
    roster = {member.id for member in read_members(db, lesson.course_id, lesson.day).values()}
    was_called = db.scalar(select(roll_calls.c.id).filter_by(lesson_id=lesson.id).limit(1)) is not None
    added, updated, gone = list[dict[str, Any]](), list[dict[str, Any]](), list[int]()
    for person_id in person_ids:
        before, camera = old.get(person_id), combine_observations(looks[person_id]) if looks[person_id] else None
        decided = before is not None and before.decided_by is not None
        if camera is None and not decided and not (was_called and person_id in roster):
            after = None
            gone.append(person_id)
        else:
            row = _mark_columns(before if decided else None, camera)
            row |= {"lesson_id": lesson.id, "person_id": person_id, "counts": person_id in roster}
            (added if before is None else updated).append(row)
            after = row["status"]
        if after != (status := None if before is None else before.status):
            lesson.log(change, "mark", f"{describe_status_change(status, after)} ({cause})", person_id)
    db.execute(delete(marks).filter_by(lesson_id=lesson.id).where(marks.c.person_id.in_(gone)))
    add_rows(db, marks, added)
    update_rows(db, marks, updated)
    delete_reviewed_photos(db, lesson.id)
    _drop_stranger_crops(db, lesson)
    if confirmed := sync_templates_with_marks(db, lesson.id, ATTENDED):
        trim_lesson_templates(db, read_policy(db).lesson_templates, confirmed)


def _drop_stranger_crops(db: Connection, lesson: Lesson) -> None:
    """A doubtful face may be a stranger's. Its crop stays only while it is in review, or if it was taken as theirs."""

    def of_crop(table: Table) -> Exists:
        return exists().where(table.c.roll_call_id == crops.c.roll_call_id, table.c.person_id == crops.c.person_id)

    doubtful = of_crop(findings).where(findings.c.outcome == "review")
    wanted = of_crop(marks).where(marks.c.lesson_id == lesson.id, marks.c.queued | marks.c.status.in_(ATTENDED))
    its_calls = select(roll_calls.c.id).filter_by(lesson_id=lesson.id)
    db.execute(delete(crops).where(crops.c.roll_call_id.in_(its_calls), doubtful, ~wanted))


def _mark_columns(decision: Row[Any] | None, camera: CameraMark | None) -> dict[str, Any]:
    evidence = camera and camera.evidence.roll_call_id
    if decision is not None:
        return {
            "status": decision.status,
            "roll_call_id": decision.roll_call_id if decision.settled else evidence,
            "queued": decision.queued and decision.status == "absent" and bool(camera and camera.status in ATTENDED),
            "absent_at_end": False,
        }
    return {
        "status": camera.status if camera else "by_hand",
        "roll_call_id": evidence,
        "queued": bool(camera and camera.queued),
        "absent_at_end": bool(camera and camera.status == "by_hand" and camera.evidence.absent_at_end),
    }


def _read_observations(change: Change, lesson: Lesson, person_ids: Collection[int]) -> dict[int, list[Observation]]:
    calls = {row.id: row for row in change.db.execute(select(roll_calls).filter_by(lesson_id=lesson.id))}
    verdicts = {number: AbsenceVerdict.from_json(call.verdict) for number, call in calls.items() if call.verdict}
    query = select(findings).where(findings.c.roll_call_id.in_(calls), findings.c.person_id.in_(person_ids))
    rows = change.db.execute(query.order_by(findings.c.roll_call_id)).all()
    sought = {(row.roll_call_id, row.person_id) for row in rows if row.outcome != "by_hand"}
    rejected = {(row.person_id, row.seen_at) for row in rows if row.outcome == "rejected"}
    looks = defaultdict(list)
    for row in rows:
        call, verdict, outcome = calls[row.roll_call_id], verdicts.get(row.roll_call_id), row.outcome
        is_poor = outcome == "turned_away" or (
            verdict is not None
            and outcome != "by_hand"
            and (bool(verdict.doubts) or any((other, row.person_id) not in sought for other in verdict.together_with))
        )
        waits = outcome == "absent" and not is_poor and call.kind != "roll" and change.at < lesson.ends_at
        if outcome in NOT_FOUND and (is_poor or waits):
            outcome = "by_hand"
        elif outcome in {"review", "rejected"} and (row.person_id, row.seen_at) in rejected:
            outcome = "absent"
        times = (row.seen_at or call.taken_at, call.late_after)
        looks[row.person_id].append(
            Observation(call.id, outcome, *times, call.kind == "roll", row.score or 0, is_poor, waits)
        )
    return looks
