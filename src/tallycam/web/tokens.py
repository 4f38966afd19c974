"""Random secrets that stand for someone: sessions, API tokens, one-time links, kiosks and campus boxes."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, delete, select

from tallycam.store.rows import add_row, now
from tallycam.store.web_tables import tokens

Kind = Literal["session", "api", "link", "kiosk", "box"]
SESSION_LIFE = timedelta(days=14)
_LIVES = {"session": SESSION_LIFE, "link": timedelta(days=3)}


def issue(
    db: Connection, kind: Kind, account_id: int | None, label: str = "", options: Mapping[str, object] | None = None
) -> str:
    db.execute(delete(tokens).where(tokens.c.expires_at <= now()))
    secret, expires_at = secrets.token_urlsafe(32), now() + _LIVES[kind] if kind in _LIVES else None
    about = {"kind": kind, "account_id": account_id, "label": label, "options": dict(options or {})}
    add_row(db, tokens, sha256=_hashed(secret), made_at=now(), expires_at=expires_at, **about)
    return secret


def find(db: Connection, secret: str, *kinds: Kind) -> Row[Any] | None:
    valid = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > now())
    return db.execute(select(tokens).where(is_secret(secret), tokens.c.kind.in_(kinds), valid)).first()


def listed(db: Connection, kind: Kind, account_id: int | None) -> list[dict[str, Any]]:
    rows = db.execute(select(tokens).filter_by(kind=kind, account_id=account_id).order_by(tokens.c.id))
    return [{"id": row.id, "label": row.label, "made_at": row.made_at, **row.options} for row in rows]


def revoke(db: Connection, *conditions: ColumnElement[bool], **values: object) -> bool:
    return bool(db.execute(delete(tokens).where(*conditions).filter_by(**values)).rowcount)


def is_secret(secret: str) -> ColumnElement[bool]:
    return tokens.c.sha256 == _hashed(secret)


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
