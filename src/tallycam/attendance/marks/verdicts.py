"""Applying the rule for absence to a lesson's roll calls, and keeping each verdict."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, exists, func, select, update

from tallycam.attendance.enrolment.blurred_portraits import find_blurred_portraits
from tallycam.attendance.marks.absence import (
    ASSUMED_TURNOUT,
    AbsenceDoubt,
    AbsenceVerdict,
    PhotoEvidence,
    PhotoQuality,
    combine_photos,
    judge_check_ins,
    judge_photos,
    select_room_photos,
)
from tallycam.attendance.marks.record import PersonFinding, add_findings, is_better, refresh_marks
from tallycam.attendance.marks.rules import ATTENDED, NOT_FOUND
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.store.changes import Change
from tallycam.store.group_tables import visits
from tallycam.store.leave import read_on_leave
from tallycam.store.tables import findings, lessons, marks, roll_calls

_RECENT_LESSONS, _MIN_LESSONS = 8, 3
_RECENT_SITE_PERIOD = timedelta(days=7)
# If a separate photo shows this many more people within this time, they sat elsewhere and were not late.
_ANOTHER_PART = 5, timedelta(minutes=15)


@dataclass
class _RollCallState:
    """A roll call that looked for everyone."""

    id: int
    taken_at: datetime
    photo: PhotoQuality | None
    verdict: AbsenceVerdict | None
    outcomes: dict[int, str] = field(default_factory=dict)  # by person

    def with_outcome(self, outcome: str) -> set[int]:
        return {person_id for person_id, actual in self.outcomes.items() if actual == outcome}


def record_findings(
    change: Change,
    lesson: Lesson,
    roll_call_id: int,
    new_findings: Mapping[int, PersonFinding],
    photo: PhotoQuality | None,
) -> bool:
    """Record what a photo showed, or a kiosk if there is no `photo`. Returns whether anything changed.

    The outcome `absent` in a finding means "not found". It becomes an absence only if the verdict has no doubt.
    """
    calls = _read_roll_calls(change.db, lesson, roll_call_id)
    call = calls[roll_call_id]
    missed = {person_id for person_id, finding in new_findings.items() if finding.outcome == "absent"}
    searched_ids = call.outcomes.keys() - call.with_outcome("by_hand")
    blurred = find_blurred_portraits(change.db, change.vault, missed - searched_ids)
    new_findings = {**new_findings, **dict.fromkeys(blurred, PersonFinding("by_hand"))}
    for person_id, finding in new_findings.items():
        if is_better(finding.outcome, call.outcomes.setdefault(person_id, "by_hand")):
            call.outcomes[person_id] = finding.outcome
    faults_changed = _photo_faults(photo) != _photo_faults(call.photo)
    # A room's camera adds to one roll call. A later, poorer scan does not replace a good one.
    if call.verdict is None or call.verdict.doubts:
        call.photo = photo
    changed = _update_verdict(change.db, lesson, list(calls.values()), call)
    findings_changed = add_findings(change, lesson, roll_call_id, new_findings)
    if changed:
        everyone = {person_id for other in calls.values() for person_id in other.outcomes}
        refresh_marks(change, lesson, everyone, f"roll call {roll_call_id}")
    return findings_changed or changed or faults_changed


def refresh_verdicts(db: Connection, lesson: Lesson) -> None:
    """Call this after a roll call is moved or undone. The caller refreshes the marks."""
    calls = list(_read_roll_calls(db, lesson).values())
    for count, call in enumerate(calls, start=1):
        _update_verdict(db, lesson, calls[:count], call)


def read_verdicts(db: Connection, lesson: Lesson) -> dict[int, AbsenceVerdict]:
    """The verdicts by roll call, in order. Doors have none, and nor have roll calls from before verdicts were kept."""
    query = select(*roll_calls.c["id", "verdict"]).filter_by(lesson_id=lesson.id).order_by(roll_calls.c.id)
    return {row.id: AbsenceVerdict.from_json(row.verdict) for row in db.execute(query) if row.verdict}


def estimate_turnout(db: Connection, lesson: Lesson) -> float:
    """The median over the course's latest lessons. A new course uses the site's, if that is higher."""
    turnouts = _read_turnouts(db, lesson, lessons.c.course_id == lesson.course_id)
    if len(turnouts) < _MIN_LESSONS:
        at_site = _read_turnouts(db, lesson, lessons.c.day.between(lesson.day - _RECENT_SITE_PERIOD, lesson.day))
        turnouts.append(max(statistics.median(at_site) if len(at_site) >= _MIN_LESSONS else 0, ASSUMED_TURNOUT))
    return statistics.median(turnouts)


def _read_turnouts(db: Connection, lesson: Lesson, among: ColumnElement[bool]) -> list[float]:
    """The turnout at the latest earlier lessons, except those with unconfirmed absences."""
    has_marks = exists().where(marks.c.lesson_id == lessons.c.id)
    earlier = select(lessons.c.id).filter_by(cancelled=None).where(among)
    earlier = earlier.where(lessons.c.starts_at < lesson.starts_at, has_marks).order_by(lessons.c.starts_at.desc())
    evidence = (findings.c.roll_call_id == marks.c.roll_call_id) & (findings.c.person_id == marks.c.person_id)
    query = select(
        func.count().filter(marks.c.status.in_(ATTENDED)),
        func.count().filter(marks.c.status == "absent"),
        func.count().filter(marks.c.status == "by_hand", findings.c.outcome.in_(NOT_FOUND)),
    )
    query = query.select_from(marks.outerjoin(findings, evidence)).group_by(marks.c.lesson_id)
    rows = db.execute(
        query.where(marks.c.lesson_id.in_(db.scalars(earlier.limit(_RECENT_LESSONS)).all()), marks.c.counts)
    )
    return [attended / (attended + absent) for attended, absent, unconfirmed in rows if attended and not unconfirmed]


def _photo_faults(photo: PhotoQuality | None) -> object:
    return photo and (photo.faults, photo.crowded_sides)


def _read_roll_calls(db: Connection, lesson: Lesson, unjudged_id: int | None = None) -> dict[int, _RollCallState]:
    calls = {}
    for row in db.execute(select(roll_calls).filter_by(lesson_id=lesson.id).order_by(roll_calls.c.id)):
        verdict = AbsenceVerdict.from_json(row.verdict) if row.verdict else None
        if verdict or row.id == unjudged_id:
            calls[row.id] = _RollCallState(row.id, row.taken_at, verdict.photo if verdict else None, verdict)
    for row in db.execute(select(findings).where(findings.c.roll_call_id.in_(calls))):
        calls[row.roll_call_id].outcomes[row.person_id] = row.outcome
    return calls


def _update_verdict(db: Connection, lesson: Lesson, calls: list[_RollCallState], call: _RollCallState) -> bool:
    """Store the verdict on one of the `calls`. Returns whether that changes who counts as absent."""
    roster = {member.id for member in read_expected(db, lesson).values()}
    excused = set(db.scalars(select(marks.c.person_id).filter_by(lesson_id=lesson.id, status="excused")))
    excused |= read_on_leave(db, lesson.id)  # A new lesson, or a campus box, has no marks for them yet.
    if lesson.group_id:  # Neither a visitor nor someone who has been to another group says how full this room is.
        excused |= set(db.scalars(select(visits.c.person_id).filter_by(own_lesson_id=lesson.id)))
        for other in calls:
            for visitor_id in other.with_outcome("present") - roster:
                del other.outcomes[visitor_id]
    expected_ids = roster - (excused - call.with_outcome("present"))
    expected, by_hand = (
        len(expected_ids - call.with_outcome("by_hand")),
        len(expected_ids & call.with_outcome("by_hand")),
    )
    turnout = estimate_turnout(db, lesson)
    if call.photo is None:
        return _store_verdict(db, call, judge_check_ins(len(call.with_outcome("present")), expected, turnout))
    photos = {other.id: PhotoEvidence(other.photo, other.with_outcome("present")) for other in calls if other.photo}
    verdict = judge_photos(photos[call.id], expected, turnout, by_hand)
    parts = select_room_photos(list(photos.values()))
    in_parts = [number for number, evidence in photos.items() if any(evidence is part for part in parts)]
    if call.id in in_parts and len(photos) > 1:
        together = judge_photos(combine_photos(list(photos.values())), expected, turnout, by_hand)
        if verdict.doubts or together.doubts:
            others = tuple(number for number in in_parts if number != call.id)
            verdict = replace(together, photo=call.photo, together_with=others)
    changes = [_store_verdict(db, call, verdict)]
    for other in calls:
        if other.verdict and not other.verdict.doubts and _shows_another_part(call, other):
            changes.append(_store_verdict(db, other, replace(other.verdict, doubts=(AbsenceDoubt.PART_OF_ROOM,))))
    return any(changes)


def _shows_another_part(later: _RollCallState, earlier: _RollCallState) -> bool:
    min_people, max_gap = _ANOTHER_PART
    present, present_earlier = later.with_outcome("present"), earlier.with_outcome("present")
    min_people = min(min_people, max(len(present_earlier) // 2, 2))  # The other part of a small class is smaller.
    return (
        earlier.photo is not None
        and later.taken_at - earlier.taken_at <= max_gap
        and len(present & earlier.with_outcome("absent")) >= min_people
        and 2 * len(present & present_earlier) < len(present_earlier)
    )


def _store_verdict(db: Connection, call: _RollCallState, verdict: AbsenceVerdict) -> bool:
    before, call.verdict = call.verdict, verdict
    db.execute(update(roll_calls).filter_by(id=call.id).values(verdict=verdict.as_json()))
    return bool(before and before.doubts) != bool(verdict.doubts)
