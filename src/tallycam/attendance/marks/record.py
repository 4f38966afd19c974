"""Recording roll calls, and updating each lesson's marks from them."""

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
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import Lesson, lesson_by_id
from tallycam.store.changes import Change
from tallycam.store.evidence import delete_reviewed_photos, save_crops
from tallycam.store.expected import OWN_STATUS
from tallycam.store.leave import EXCUSED_BY_LEAVE, read_on_leave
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
    roll_call_ids = select(media.c.roll_call_id).where(media.c.sha256.in_(digests))
    query = (
        select(roll_calls.c.id, roll_calls.c.lesson_id, media.c.sha256)
        .join(media)
        .where(roll_calls.c.id.in_(roll_call_ids))
    )
    files: dict[tuple[int, int], set[str]] = defaultdict(set)
    for row in db.execute(query.order_by(roll_calls.c.id)):
        files[row.id, row.lesson_id].add(row.sha256)
    return [
        (roll_call_id, lesson_by_id(db, lesson_id), file_digests)
        for (roll_call_id, lesson_id), file_digests in files.items()
    ]


def add_findings(change: Change, lesson: Lesson, roll_call_id: int, new: Mapping[int, PersonFinding]) -> bool:
    """Add findings by person, or improve on the roll call's own. Returns whether anything changed."""
    db, policy = change.db, read_policy(change.db)
    stored = {row.person_id: row for row in db.execute(select(findings).filter_by(roll_call_id=roll_call_id))}

    def is_improvement(person_id: int, finding: PersonFinding) -> bool:
        if (old := stored.get(person_id)) is None:
            return True
        if is_better(finding.outcome, old.outcome):
            return not (old.outcome == "rejected" and finding.outcome == "review" and finding.seen_at == old.seen_at)
        return bool(finding.outcome == old.outcome and finding.seen_at and finding.seen_at < old.seen_at)

    new = {person_id: finding for person_id, finding in new.items() if is_improvement(person_id, finding)}
    if not new:
        return False
    _reopen_rejections(change, lesson, new)
    for table in (findings, crops):
        db.execute(delete(table).filter_by(roll_call_id=roll_call_id).where(table.c.person_id.in_(new.keys() & stored)))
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
    """If a student who was marked absent by hand is then seen, the mark stays but goes to review."""
    absent = update(marks).filter_by(lesson_id=lesson.id, queued=False).where(OWN_STATUS == "absent")
    disputed = absent.where(marks.c.person_id.in_(seen_ids)).values(queued=True)
    for person_id in change.db.scalars(disputed.returning(marks.c.person_id)).all():
        lesson.log(change, "mark", "seen, but marked absent by hand: sent to review", person_id)


def _reopen_rejections(change: Change, lesson: Lesson, new: Mapping[int, PersonFinding]) -> None:
    """Settling a review as absent says that one face was not theirs. It does not decide about a later face."""
    db, lesson_calls = change.db, select(roll_calls.c.id).filter_by(lesson_id=lesson.id)
    answered = select(marks.c.person_id).filter_by(lesson_id=lesson.id, settled=True).where(OWN_STATUS == "absent")
    for person_id in db.scalars(answered.where(marks.c.person_id.in_(new))).all():
        their_rows = (findings.c.person_id == person_id) & findings.c.roll_call_id.in_(lesson_calls)
        is_uncertain = their_rows & findings.c.outcome.in_(("review", "rejected"))
        finding, rejected_at = new[person_id], db.scalars(select(findings.c.seen_at).where(is_uncertain)).all()
        if finding.outcome == "present" or (finding.outcome == "review" and finding.seen_at not in rejected_at):
            db.execute(update(findings).where(is_uncertain).values(outcome="rejected"))
            mark = update(marks).filter_by(lesson_id=lesson.id, person_id=person_id)
            db.execute(mark.values(decided_by=None, settled=False))


def refresh_marks(change: Change, lesson: Lesson, person_ids: Collection[int], cause: str) -> None:
    """Recompute these people's marks from the lesson's roll calls and their leave. A mark by hand is kept."""
    db = change.db
    observations = _read_observations(change, lesson, person_ids)
    their_rows = (marks.c.lesson_id == lesson.id) & marks.c.person_id.in_(person_ids)
    old = {row.person_id: row for row in db.execute(select(marks).where(their_rows))}
    roster = {member.id for member in read_expected(db, lesson).values()}
    has_roll_call = db.scalar(select(roll_calls.c.id).filter_by(lesson_id=lesson.id).limit(1)) is not None
    on_leave = read_on_leave(db, lesson.id)
    added, updated, deleted_ids = list[dict[str, Any]](), list[dict[str, Any]](), list[int]()
    for person_id in person_ids:
        before, camera = (
            old.get(person_id),
            combine_observations(observations[person_id]) if observations[person_id] else None,
        )
        is_manual = before is not None and before.decided_by is not None
        if (
            camera is None
            and not is_manual
            and not (has_roll_call and person_id in roster)
            and person_id not in on_leave
        ):
            after = None
            deleted_ids.append(person_id)
        else:
            row = _mark_columns(before if is_manual else None, camera)
            row |= {"lesson_id": lesson.id, "person_id": person_id, "counts": person_id in roster}
            is_excused = person_id in on_leave and row["status"] in EXCUSED_BY_LEAVE
            row |= {"status": "excused", "without_leave": row["status"]} if is_excused else {"without_leave": None}
            (added if before is None else updated).append(row)
            after = row["status"]
        if after != (status := None if before is None else before.status):
            lesson.log(change, "mark", f"{describe_status_change(status, after)} ({cause})", person_id)
    db.execute(delete(marks).filter_by(lesson_id=lesson.id).where(marks.c.person_id.in_(deleted_ids)))
    add_rows(db, marks, added)
    update_rows(db, marks, updated)
    delete_reviewed_photos(db, lesson.id)
    _drop_stranger_crops(db, lesson)
    if confirmed := sync_templates_with_marks(db, lesson.id, ATTENDED):
        trim_lesson_templates(db, read_policy(db).lesson_templates, confirmed)


def _drop_stranger_crops(db: Connection, lesson: Lesson) -> None:
    """A doubtful face may be a stranger's. Its crop stays only while it is in review, or if it was confirmed."""

    def has_row_for_crop(table: Table) -> Exists:
        return exists().where(table.c.roll_call_id == crops.c.roll_call_id, table.c.person_id == crops.c.person_id)

    is_uncertain = has_row_for_crop(findings).where(findings.c.outcome == "review")
    is_needed = has_row_for_crop(marks).where(
        marks.c.lesson_id == lesson.id, marks.c.queued | marks.c.status.in_(ATTENDED)
    )
    lesson_calls = select(roll_calls.c.id).filter_by(lesson_id=lesson.id)
    db.execute(delete(crops).where(crops.c.roll_call_id.in_(lesson_calls), is_uncertain, ~is_needed))


def _mark_columns(decision: Row[Any] | None, camera: CameraMark | None) -> dict[str, Any]:
    evidence = camera and camera.evidence.roll_call_id
    if decision is not None:
        status = decision.without_leave or decision.status
        return {
            "status": status,
            "roll_call_id": decision.roll_call_id if decision.settled else evidence,
            "queued": decision.queued and status == "absent" and bool(camera and camera.status in ATTENDED),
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
    searched = {(row.roll_call_id, row.person_id) for row in rows if row.outcome != "by_hand"}
    rejected = {(row.person_id, row.seen_at) for row in rows if row.outcome == "rejected"}
    observations = defaultdict(list)
    for row in rows:
        call, verdict, outcome = calls[row.roll_call_id], verdicts.get(row.roll_call_id), row.outcome
        is_inconclusive = outcome == "turned_away" or (
            verdict is not None
            and outcome != "by_hand"
            and (bool(verdict.doubts) or any((other, row.person_id) not in searched for other in verdict.together_with))
        )
        absent_at_end = (
            outcome == "absent" and not is_inconclusive and call.kind != "roll" and change.at < lesson.ends_at
        )
        if outcome in NOT_FOUND and (is_inconclusive or absent_at_end):
            outcome = "by_hand"
        elif outcome in {"review", "rejected"} and (row.person_id, row.seen_at) in rejected:
            outcome = "absent"
        times = (row.seen_at or call.taken_at, call.late_after)
        observations[row.person_id].append(
            Observation(call.id, outcome, *times, call.kind == "roll", row.score or 0, is_inconclusive, absent_at_end)
        )
    return observations
