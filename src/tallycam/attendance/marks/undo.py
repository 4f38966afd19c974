"""Undoing a change to a lesson's marks by hand.

The change returns a token that holds the earlier decisions. It is sealed with the site's key, so nothing is stored,
any server of the site can use it, and nobody can make one that puts a decision under someone else's name.
"""

import base64
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import Connection, delete, select, update

from tallycam.attendance.marks.record import refresh_marks
from tallycam.attendance.marks.rules import describe_status_change
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.errors import FileError, TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.erasure import count_tombstones
from tallycam.store.rows import add_rows, update_rows
from tallycam.store.site import SiteFolder
from tallycam.store.tables import crops, findings, marks, people, roll_calls

_VALID_FOR = timedelta(hours=1)


class _Decision(BaseModel):
    status: str
    decided_by: str
    note: str | None
    settled_call: int | None  # the roll call whose review it answered
    queued: bool  # An absence by hand goes to review when the student is then seen.
    imported: bool


class _StoredCrop(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    roll_call_id: int
    person_id: int
    expires_at: datetime
    sealed: bytes


class _UndoState(BaseModel):
    lesson_id: int
    expires_at: datetime
    steps: dict[int, tuple[_Decision | None, _Decision | None]]  # by person: before and after
    crops: list[_StoredCrop]  # "No, absent" erases the face, without which the reopened review could not be answered.
    erasures: int


@dataclass
class UndoToken:
    """Filled in when the block ends. It stays None if no decision has changed."""

    text: str | None = None


@contextmanager
def undoable(site: SiteFolder, by: str | None, lesson: Lesson) -> Iterator[tuple[Change, UndoToken]]:
    """Like `changing`, with a token for `undo_marks` that takes back the block's decisions in this lesson."""
    with changing(site, by) as change:
        db, result = change.db, UndoToken()
        before, in_review = _read_decisions(db, lesson), _read_review_crops(db, lesson)
        yield change, result
        after = _read_decisions(db, lesson)
        steps = {person: (before.get(person), after.get(person)) for person in before | after}
        if steps := {person: (old, new) for person, (old, new) in steps.items() if old != new}:
            token = _UndoState(
                lesson_id=lesson.id,
                expires_at=change.at + _VALID_FOR,
                steps=steps,
                crops=[crop for crop in in_review if crop.person_id in steps],
                erasures=count_tombstones(db),
            )
            sealed = change.vault.seal(zlib.compress(token.model_dump_json().encode()), "undo")
            result.text = base64.b64encode(sealed).decode()


def undo_marks(lesson: Lesson, token: str, *, by: str | None = None, site: SiteFolder = None) -> list[str]:
    """Put the earlier decisions back. Returns the ids of those who keep a mark that was changed again since."""
    with changing(site, by) as change:
        db, state = change.db, _open_token(change, lesson, token)
        # A mark that has only been sent to review since then does not count as changed.
        current = {
            person: decision.model_copy(update={"queued": False})
            for person, decision in _read_decisions(db, lesson).items()
        }
        codes = {row.id: row.code for row in db.execute(select(people).where(people.c.id.in_(state.steps)))}
        earlier = {
            person: before
            for person, (before, after) in state.steps.items()
            if person in codes and current.get(person) == after
        }
        _restore_decisions(change, lesson, earlier)
        if count_tombstones(db) == state.erasures:  # Otherwise a face may be that of someone who has withdrawn.
            _restore_crops(db, [crop for crop in state.crops if crop.person_id in earlier])
        refresh_marks(change, lesson, earlier.keys(), "undone")
        return sorted(code for person, code in codes.items() if current.get(person) not in state.steps[person])


def _open_token(change: Change, lesson: Lesson, text: str) -> _UndoState:
    try:
        token = _UndoState.model_validate_json(zlib.decompress(change.vault.open(base64.b64decode(text), "undo")))
    except (FileError, ValueError):
        token = None
    if token is None or token.lesson_id != lesson.id or token.expires_at < change.at:
        raise TallycamError("This can no longer be undone in one step. Change the marks on the lesson's sheet.")
    return token


def _read_decisions(db: Connection, lesson: Lesson) -> dict[int, _Decision]:
    rows = db.execute(select(marks).filter_by(lesson_id=lesson.id).where(marks.c.decided_by.is_not(None)))
    return {
        row.person_id: _Decision(
            **{**row._mapping, "status": row.without_leave or row.status},
            settled_call=row.roll_call_id if row.settled else None,
        )
        for row in rows
    }


def _read_review_crops(db: Connection, lesson: Lesson) -> list[_StoredCrop]:
    evidence = (marks.c.roll_call_id == crops.c.roll_call_id) & (marks.c.person_id == crops.c.person_id)
    query = select(crops).join(marks, evidence).where(marks.c.lesson_id == lesson.id, marks.c.queued)
    return [_StoredCrop(**row) for row in db.execute(query).mappings()]


def _restore_decisions(change: Change, lesson: Lesson, earlier: dict[int, _Decision | None]) -> None:
    db = change.db
    calls = {None, *db.scalars(select(roll_calls.c.id).filter_by(lesson_id=lesson.id))}
    # The answer to a review is not restored if its roll call has been undone.
    decisions = {
        person: decision for person, decision in earlier.items() if decision and decision.settled_call in calls
    }
    statuses = {row.person_id: row.status for row in db.execute(select(marks).filter_by(lesson_id=lesson.id))}
    their_marks = update(marks).filter_by(lesson_id=lesson.id).where(marks.c.person_id.in_(earlier))
    db.execute(their_marks.values(decided_by=None, settled=False, note=None))
    rows = {
        person: decision.model_dump(exclude={"settled_call"})
        | {"lesson_id": lesson.id, "person_id": person, "without_leave": None}
        | {"settled": decision.settled_call is not None, "roll_call_id": decision.settled_call}
        for person, decision in decisions.items()
    }
    update_rows(db, marks, [row for person, row in rows.items() if person in statuses])
    add_rows(db, marks, [row for person, row in rows.items() if person not in statuses])
    for person in sorted(earlier):
        log_text = (
            f"{describe_status_change(statuses.get(person), decisions[person].status)} (undone)"
            if person in decisions
            else None
        )
        lesson.log(change, "mark", log_text or "decision undone", person)


def _restore_crops(db: Connection, earlier: list[_StoredCrop]) -> None:
    for crop in earlier:
        key = {"roll_call_id": crop.roll_call_id, "person_id": crop.person_id}
        if db.scalar(select(findings.c.outcome).filter_by(**key)) == "review":
            db.execute(delete(crops).filter_by(**key))
            add_rows(db, crops, [crop.model_dump()])
