"""Random secrets that identify a sender: sessions, API tokens, one-time links, kiosks and campus boxes."""

import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, delete, select

from tallycam.store.rows import add_row, now
from tallycam.store.vault import hash_secret
from tallycam.store.web_tables import tokens

TokenKind = Literal["session", "api", "link", "kiosk", "box"]
SESSION_LIFETIME = timedelta(days=14)
_LIFETIMES = {"session": SESSION_LIFETIME, "link": timedelta(days=3)}


def issue(
    db: Connection,
    kind: TokenKind,
    account_id: int | None,
    label: str = "",
    options: Mapping[str, object] | None = None,
) -> str:
    db.execute(delete(tokens).where(tokens.c.expires_at <= now()))
    secret, expires_at = secrets.token_urlsafe(32), now() + _LIFETIMES[kind] if kind in _LIFETIMES else None
    columns = {"kind": kind, "account_id": account_id, "label": label, "options": dict(options or {})}
    add_row(db, tokens, sha256=hash_secret(secret), made_at=now(), expires_at=expires_at, **columns)
    return secret


def find(db: Connection, secret: str, *kinds: TokenKind) -> Row[Any] | None:
    is_unexpired = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > now())
    return db.execute(select(tokens).where(has_secret(secret), tokens.c.kind.in_(kinds), is_unexpired)).first()


def list_tokens(db: Connection, kind: TokenKind, account_id: int | None) -> list[dict[str, Any]]:
    rows = db.execute(select(tokens).filter_by(kind=kind, account_id=account_id).order_by(tokens.c.id))
    return [{"id": row.id, "label": row.label, "made_at": row.made_at, **row.options} for row in rows]


def revoke(db: Connection, *conditions: ColumnElement[bool], **values: object) -> bool:
    return bool(db.execute(delete(tokens).where(*conditions).filter_by(**values)).rowcount)


def has_secret(secret: str) -> ColumnElement[bool]:
    return tokens.c.sha256 == hash_secret(secret)
