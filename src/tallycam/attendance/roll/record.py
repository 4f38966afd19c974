"""Storing a roll call: its findings, the photos for review and the new lesson templates."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import select

from tallycam.attendance.marks.record import PersonFinding, RollCallInfo, find_roll_calls_by_media, open_roll_call
from tallycam.attendance.marks.verdicts import record_findings
from tallycam.attendance.policy import read_policy
from tallycam.attendance.roll.annotate import encode_evidence
from tallycam.attendance.roll.capture_time import choose_start_times
from tallycam.attendance.roll.identify import Identification
from tallycam.attendance.roll.lesson_templates import learn_from_lesson
from tallycam.attendance.roll.roster import RollCall, RollRoster
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change
from tallycam.store.evidence import ClassPhoto, delete_reviewed_photos, save_photos
from tallycam.store.tables import roll_calls
from tallycam.text import short_list


@dataclass(frozen=True)
class RecordedRoll:
    lesson: Lesson
    roll_call_id: int
    notices: list[str]


def record_roll(change: Change, lesson: Lesson, when: date, roll_call: RollCall) -> RecordedRoll:
    """Store the roll call and update the lesson's marks. `when` is the time by which the lesson was chosen."""
    media, identification = roll_call.media, roll_call.identification
    starts, time_notices = choose_start_times(when, media.files, lesson)
    digests = frozenset(file.sha256 for file in media.files)
    info = RollCallInfo(min(starts), "roll", identification.roll.models, identification.roll.liveness, digests)
    roll_call_id, shift, reuse_notices = _open_or_reuse_roll_call(change, lesson, info)
    findings = build_findings(identification, roll_call.roster, [start + shift for start in starts])
    if record_findings(change, lesson, roll_call_id, findings, identification.quality):
        faces_in_review = {finding.face or 0 for finding in findings.values() if finding.outcome == "review"}
        _save_review_photos(change, lesson, roll_call_id, media.photos.with_faces(faces_in_review))
        learn_from_lesson(change, lesson, roll_call_id, roll_call)
    return RecordedRoll(lesson, roll_call_id, time_notices + reuse_notices)


def build_findings(
    identification: Identification, roster: RollRoster, starts: list[datetime]
) -> dict[int, PersonFinding]:
    """A finding for everyone on the roster and each visitor, by person id. `starts` says when each file begins."""
    members, gallery = roster.members, roster.gallery
    findings = {member.id: PersonFinding("by_hand") for member in members.values()}
    for code, score in zip(gallery.people, identification.nearest_scores, strict=True):
        findings[members[code].id] = PersonFinding("absent", round(score, 2))
    matches = [(members[gallery.people[match.person]].id, match) for match in identification.matches]
    matches += [(roster.visitor(match).id, match) for match in identification.visitors]
    # A person's best match comes last, and so replaces their others.
    for person_id, match in sorted(matches, key=lambda pair: (pair[1].outcome == "present", pair[1].score)):
        face = identification.faces[match.face]
        seen_at = min(
            starts[source] + timedelta(seconds=min(spans)[0]) for source, spans in face.spans.items() if spans
        )
        if (previous := findings.get(person_id)) and previous.outcome == match.outcome and previous.seen_at:
            seen_at = min(seen_at, previous.seen_at)
        findings[person_id] = PersonFinding(
            match.outcome, round(match.score, 2), seen_at, match.face + 1, encode_evidence(face)
        )
    return findings


def _open_or_reuse_roll_call(change: Change, lesson: Lesson, info: RollCallInfo) -> tuple[int, timedelta, list[str]]:
    """The same files again are the same roll call. Returns its id, its time less the time in `info`, and notices."""
    earlier_id, other_uses, notices = None, [], list[str]()
    for roll_call_id, used_for, digests in find_roll_calls_by_media(change.db, info.media):
        if used_for.id != lesson.id:
            other_uses.append(f"{used_for} (roll call {roll_call_id})")
        elif info.media <= digests:
            earlier_id = earlier_id or roll_call_id
    if other_uses:
        notices.append(
            Message(
                f"Warning: this media was already used for {short_list(other_uses, 3)}.",
                Hint(cli="`roll-call undo` takes one back.", web="It can be undone under Roll calls."),
            )
        )
    if earlier_id is None:
        return open_roll_call(change, lesson, info), timedelta(), notices
    notices.append(
        f"This media was already used for this lesson, in roll call {earlier_id}, and keeps that roll call's time."
    )
    taken_at: datetime = change.db.execute(select(roll_calls.c.taken_at).filter_by(id=earlier_id)).scalar_one()
    return earlier_id, taken_at - info.taken_at, notices


def _save_review_photos(change: Change, lesson: Lesson, roll_call_id: int, photos: list[ClassPhoto]) -> None:
    if days := read_policy(change.db).photo_days:
        save_photos(change.db, change.vault, roll_call_id, photos, change.at + timedelta(days=days))
        delete_reviewed_photos(change.db, lesson.id)
