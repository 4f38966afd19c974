"""Students' links and sessions.

A link signs in any number of times until it expires, so a mail scanner cannot use it up. Its secret follows a `#`,
which browsers do not send, so that it reaches no proxy's log.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, select

from tallycam.attendance.people.lookup import Codes, Person, find_people, find_person
from tallycam.errors import NotFoundError
from tallycam.store.access_changes import STUDENT_ACCESS
from tallycam.store.changes import changing
from tallycam.store.rows import add_rows, now
from tallycam.store.site import Site, SiteFolder
from tallycam.store.student_tables import student_tokens
from tallycam.store.student_tokens import delete_expired_student_tokens, has_outdated_address, revoke_student_tokens
from tallycam.store.tables import people
from tallycam.store.vault import hash_secret

STUDENT = "student"  # The log's actor for what students do. The entry's person says who it was.
LINK_DAYS = 14
SESSION_LIFETIME, SHORT_SESSION_LIFETIME = timedelta(days=180), timedelta(minutes=30)
_LINK_PATH = "/my/link#"
_SECRET_BYTES = 18  # 144 bits cannot be guessed, and still make a small QR code.
_MAX_SESSIONS = 10  # for one student; the oldest is ended


class TokenKind(StrEnum):
    LINK = "link"
    SESSION = "session"


@dataclass(frozen=True)
class StudentSession:
    person: Person
    sha256: str
    device: str  # the hash of its browser's random id


@dataclass(frozen=True)
class StudentAccess:
    """How many of a student's links and sessions work now."""

    links: int
    sessions: int


def new_secret() -> str:
    return secrets.token_urlsafe(_SECRET_BYTES)


def issue_links(
    db: Connection, person_ids: Collection[int], expires_at: datetime, sent_to: str | None = None
) -> dict[int, str]:
    """The path of a new link for each person. Their earlier links go on working."""
    delete_expired_student_tokens(db)
    link_secrets = {person_id: new_secret() for person_id in person_ids}
    columns = {"kind": TokenKind.LINK, "sent_to": sent_to, "made_at": now(), "expires_at": expires_at}
    rows = [columns | {"person_id": person, "sha256": hash_secret(secret)} for person, secret in link_secrets.items()]
    add_rows(db, student_tokens, rows)
    return {person_id: _LINK_PATH + secret for person_id, secret in link_secrets.items()}


def issue_mailed_link(db: Connection, person_id: int) -> str:
    """The path of a new link, which stops working if the person's email address is changed."""
    email = db.scalar(select(people.c.email).filter_by(id=person_id))
    return issue_links(db, [person_id], now() + timedelta(days=LINK_DAYS), email)[person_id]


def sign_in(site: Site, link_secret: str, device_id: str, lifetime: timedelta, old_session_secret: str = "") -> str:
    """Return a new session's secret. It replaces the session that the browser had, and keeps that one's device."""
    with site.reading() as db:  # A wrong link must not take the write lock.
        _find_link(db, link_secret)
    with changing(site, STUDENT) as change:
        db, secret = change.db, new_secret()
        link, old_session = _find_link(db, link_secret), _find_token(db, old_session_secret, TokenKind.SESSION)
        if old_session:
            revoke_student_tokens(db, student_tokens.c.sha256 == old_session.sha256)
            if old_session.person_id != link.person_id:
                change.log(STUDENT_ACCESS, "signed out", person_id=old_session.person_id)
        sessions = select(student_tokens.c.sha256).filter_by(person_id=link.person_id, kind=TokenKind.SESSION)
        oldest = sessions.order_by(student_tokens.c.made_at.desc()).offset(_MAX_SESSIONS - 1)
        revoke_student_tokens(db, student_tokens.c.sha256.in_(oldest))
        session = {
            "sha256": hash_secret(secret),
            "person_id": link.person_id,
            "kind": TokenKind.SESSION,
            "sent_to": link.sent_to,
            "device": old_session.device if old_session else hash_secret(device_id),
            "made_at": change.at,
            "expires_at": change.at + lifetime,
        }
        add_rows(db, student_tokens, [session])
        change.log("student", "signed in", person_id=link.person_id)
    return secret


def authenticate_student(site: Site, secret: str) -> StudentSession | None:
    with site.reading() as db:
        row = _find_token(db, secret, TokenKind.SESSION)
    return StudentSession(Person(row.person_id, row.code, row.name), row.sha256, row.device) if row else None


def sign_out(site: Site, session: StudentSession, *, everywhere: bool = False) -> None:
    """Signing out `everywhere` also revokes the student's links."""
    if everywhere:
        revoke_student_access(session.person.code, by=STUDENT, site=site)
        return
    with changing(site, STUDENT) as change:
        if revoke_student_tokens(change.db, student_tokens.c.sha256 == session.sha256):
            change.log(STUDENT_ACCESS, "signed out", person_id=session.person.id)


def revoke_student_access(people: Codes, *, by: str | None = None, site: SiteFolder = None) -> None:
    """Revoke these students' links, and sign them out on every device."""
    with changing(site, by) as change:
        for person in find_people(change.db, people):
            revoke_student_tokens(change.db, student_tokens.c.person_id == person.id)
            change.log(STUDENT_ACCESS, "links revoked and signed out everywhere", person_id=person.id)


def read_student_access(db: Connection, person_id: int) -> StudentAccess:
    query = select(student_tokens.c.kind).join(people).where(people.c.id == person_id)
    kinds = list(db.scalars(query.where(student_tokens.c.expires_at > now(), ~has_outdated_address())))
    return StudentAccess(kinds.count(TokenKind.LINK), kinds.count(TokenKind.SESSION))


def count_student_access(site: Site, person: str) -> StudentAccess:
    with site.reading() as db:
        return read_student_access(db, find_person(db, person).id)


def _find_link(db: Connection, secret: str) -> Row[Any]:
    if (link := _find_token(db, secret, TokenKind.LINK)) is None:
        raise NotFoundError("This link has expired, has been revoked or is incomplete. Get a new one.")
    return link


def _find_token(db: Connection, secret: str, kind: TokenKind) -> Row[Any] | None:
    query = select(student_tokens, *people.c["code", "name"]).filter_by(sha256=hash_secret(secret), kind=kind)
    return db.execute(query.join(people).where(student_tokens.c.expires_at > now(), ~has_outdated_address())).first()
