"""Telling a site's database from a copy of it, which must not repeat what the original sends."""

import hashlib
from pathlib import Path

from sqlalchemy import Connection


def database_identity(db: Connection) -> str:
    """A value that is the same for all of a site's servers, and differs once the database is copied or moved."""
    if db.dialect.name == "sqlite":
        path = Path(db.exec_driver_sql("PRAGMA database_list").all()[0].file).resolve()
        place = f"{path} {path.stat().st_ino}"
    else:
        query = "SELECT datname, oid, 'facts'::regclass::oid FROM pg_database WHERE datname = current_database()"
        place = str(tuple(db.exec_driver_sql(query).one()))
    return hashlib.sha256(ascii(place).encode()).hexdigest()[:16]
