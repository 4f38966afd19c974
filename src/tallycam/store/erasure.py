"""Erasing faces, on request and on expiry."""

import secrets
from collections.abc import Collection
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, delete, exists, func, or_, select, tuple_, update

from tallycam.store.rows import add_rows, in_chunks, now, read_fact, write_fact
from tallycam.store.tables import (
    consents,
    crops,
    facts,
    findings,
    learned,
    lesson_templates,
    log,
    people,
    photos,
    templates,
    tombstones,
)

TO_SCRUB = "to_scrub"  # This fact is set from an erasure until the database has been scrubbed.
_EXPIRIES = (crops.c.expires_at, photos.c.expires_at, lesson_templates.c.waits_until)


def consent_in_force() -> ColumnElement[bool]:
    # Written so that the database starts from the people asked about, not from every active consent.
    return _unended() & (consents.c.expires_at > now())


def _lapsed() -> ColumnElement[bool]:
    return (consents.c.state == "active") & (consents.c.expires_at <= now())


def remove_templates(db: Connection, person_ids: Collection[int]) -> None:
    db.execute(delete(lesson_templates).where(lesson_templates.c.person_id.in_(person_ids)))
    consent_ids = select(consents.c.id).where(consents.c.person_id.in_(person_ids))
    if db.execute(delete(templates).where(templates.c.consent_id.in_(consent_ids))).rowcount:
        db.execute(delete(learned))


def erase_people(db: Connection, person_ids: Collection[int]) -> None:
    """Erase these people and every row that refers to them."""
    _erase_faces(db, person_ids, "forgotten", now())
    for chunk in in_chunks(person_ids):
        db.execute(delete(people).where(people.c.id.in_(chunk)))


def end_consent(db: Connection, person_id: int, why: Literal["withdrawn", "expired"], at: datetime) -> None:
    """End the person's consent and erase their face."""
    latest = select(func.max(consents.c.id)).filter_by(person_id=person_id).scalar_subquery()
    ending = update(consents).filter_by(person_id=person_id).where((consents.c.id == latest) | _unended())
    # A withdrawal is recorded even if the consent has already expired.
    db.execute((ending.where(_unended()) if why == "expired" else ending).values(state=why, ended_at=at))
    _erase_faces(db, [person_id], why, at)


def supersede_consents(db: Connection, person_id: int, consent_id: int, at: datetime) -> None:
    """End the person's other consents and move their templates to this one, so that only one is in force."""
    older = (consents.c.person_id == person_id) & (consents.c.id != consent_id) & _unended()
    renewing = update(consents).where(older).values(state="renewed", ended_at=at).returning(consents.c.id)
    if renewed := db.scalars(renewing).all():
        db.execute(update(templates).where(templates.c.consent_id.in_(renewed)).values(consent_id=consent_id))
    may_learn = db.scalar(select(consents.c.learning).filter_by(id=consent_id))
    if not may_learn and db.execute(delete(lesson_templates).filter_by(person_id=person_id)).rowcount:
        request_scrub(db)


def _unended() -> ColumnElement[bool]:
    return consents.c.ended_at.is_(None)


def _erase_faces(db: Connection, person_ids: Collection[int], why: str, at: datetime) -> None:
    """Erase these people's templates and crops, what was learned from them, and class photos that may show them.

    After the commit, `Site.purge_expired` removes the remaining traces from the database's files.
    """
    for chunk in in_chunks(person_ids):
        tags = " ".join(db.scalars(select(people.c.tags).where(people.c.id.in_(chunk)))).split()
        add_rows(db, tombstones, [{"tag": tag, "why": why, "at": at} for tag in tags])
        remove_templates(db, chunk)
        # A face in review is also stored under every other candidate.
        own_findings, other_findings = findings.alias(), findings.alias()
        same_face = (other_findings.c.roll_call_id == own_findings.c.roll_call_id) & (
            other_findings.c.face == own_findings.c.face
        )
        shared = select(other_findings.c.roll_call_id, other_findings.c.person_id).join_from(
            own_findings, other_findings, same_face
        )
        shared = shared.where(own_findings.c.person_id.in_(chunk), own_findings.c.outcome == "review")
        db.execute(delete(crops).where(tuple_(crops.c.roll_call_id, crops.c.person_id).in_(shared)))
        db.execute(delete(crops).where(crops.c.person_id.in_(chunk)))
        has_finding = exists().where(findings.c.roll_call_id == photos.c.roll_call_id, findings.c.person_id.in_(chunk))
        db.execute(delete(photos).where(has_finding))
    request_scrub(db)


def request_scrub(db: Connection) -> None:
    write_fact(db, TO_SCRUB, secrets.token_hex(8))


def clear_scrub_flag(db: Connection, token: str) -> None:
    if read_fact(db, TO_SCRUB) == token:  # Otherwise more has been erased meanwhile.
        db.execute(delete(facts).filter_by(name=TO_SCRUB))


def count_tombstones(db: Connection) -> int:
    return db.execute(select(func.count()).select_from(tombstones)).scalar_one()


def is_erasure_due(db: Connection) -> bool:
    reasons = (_lapsed(), *(column <= now() for column in _EXPIRIES))
    return bool(db.scalar(select(or_(*(exists().where(reason) for reason in reasons)))))


def erase_expired(db: Connection) -> None:
    for column in _EXPIRIES:
        db.execute(delete(column.table).where(column <= now()))
    ending = update(consents).where(_lapsed()).values(state="expired", ended_at=consents.c.expires_at)
    if lapsed := set(db.scalars(ending.returning(consents.c.person_id))):
        _erase_faces(db, lapsed, "expired", now())
        entry = {"at": now(), "actor": "tallycam", "action": "consent", "detail": "expired; face data erased"}
        add_rows(db, log, [entry | {"person_id": person_id} for person_id in sorted(lapsed)])
