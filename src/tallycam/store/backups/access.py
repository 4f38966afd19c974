"""The latest state of access and consent, which a restore must not undo."""

import tomllib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import AwareDatetime, BaseModel
from sqlalchemy import Connection, Select, or_, select

from tallycam.settings import CAMERAS_FILE
from tallycam.store.access_changes import read_courses_set_at, read_last_access_change
from tallycam.store.dropped_portraits import read_dropped_portraits
from tallycam.store.rows import read_fact
from tallycam.store.student_tokens import read_revoked_student_tokens
from tallycam.store.tables import consents, courses, facts, people
from tallycam.store.vault import Vault
from tallycam.store.web_tables import accounts, teaching, tokens

CONSENT_COLUMNS = [column for column in consents.c if column.name not in ("id", "person_id")]
_RETENTION = ("consent_days", "crop_days", "photo_days", "lesson_templates")
_PURPOSE = "access"


class AccountState(BaseModel):
    role: str
    password_hash: str | None
    courses: list[str]


class AccessState(BaseModel):
    """Rows are identified by names, hashes and tags, because their ids may differ between copies of a register."""

    changed_at: AwareDatetime
    accounts: dict[str, AccountState]
    courses: list[str]
    courses_set_at: dict[str, str]
    tokens: dict[str, dict[str, Any]]  # their options, by hash
    # This holds every consent of anyone whose terms have changed. It and `flags` are keyed by people's tags.
    consents: dict[str, list[dict[str, Any]]]
    flags: dict[str, dict[str, str]]  # by column of `people`
    retention: dict[str, int]  # the settings for what is kept of faces, and for how long
    approvals: dict[str, dict[str, list[str]]]  # each door's approved photos, by the name of its fact
    dropped_portraits: set[str] = set()
    revoked_student_tokens: dict[str, AwareDatetime] = {}  # when each would have expired, by its hash

    @classmethod
    def read(cls, db: Connection) -> Self:
        courses_by_account = defaultdict(list)
        for account_id, code in db.execute(select(teaching.c.account_id, courses.c.code).join(courses)):
            courses_by_account[account_id].append(code)
        histories = defaultdict(list)
        for row in db.execute(_changed_consents()).mappings():
            histories[row["tags"]].append({column.name: row[column] for column in CONSENT_COLUMNS})
        return cls(
            changed_at=read_last_access_change(db),
            accounts={
                row.name: AccountState(
                    role=row.role, password_hash=row.password_hash, courses=courses_by_account[row.id]
                )
                for row in db.execute(select(accounts))
            },
            courses=list(db.scalars(select(courses.c.code))),
            courses_set_at=read_courses_set_at(db),
            tokens={row.sha256: row.options for row in db.execute(select(tokens).where(tokens.c.kind != "session"))},
            consents=histories,
            flags={
                flag.name: dict(db.execute(select(people.c.tags, flag).where(flag.is_not(None))).all())
                for flag in people.c["by_hand", "twins"]
            },
            retention={name: days for name, days in read_fact(db, "policy").items() if name in _RETENTION},
            approvals={row.name: row.value for row in db.execute(select(facts).where(facts.c.name.like("door %")))},
            dropped_portraits=read_dropped_portraits(db),
            revoked_student_tokens=read_revoked_student_tokens(db),
        )


def _changed_consents() -> Select[Any]:
    """Select the consents of people whose terms have changed. For anyone else, no backup holds a wider consent."""
    last, earlier = consents.alias(), consents.alias()
    differs = or_(
        last.c.expires_at < earlier.c.expires_at,
        last.c.purpose != earlier.c.purpose,
        last.c.learning.is_not(True) & last.c.learning.is_distinct_from(earlier.c.learning),
        earlier.c.learning.is_(False),  # Templates learned before they refused stay erased.
    )
    changed = select(last.c.person_id).join(earlier, earlier.c.person_id == last.c.person_id)
    changed = changed.where(earlier.c.ended_at.is_not(None), last.c.ended_at.is_(None), differs)
    query = select(people.c.tags, *CONSENT_COLUMNS).join_from(people, consents).where(people.c.id.in_(changed))
    return query.order_by(consents.c.id)


class CamerasFile(BaseModel):
    """The text of the cameras' file, which holds the doors' lists and says where events go."""

    changed_ns: int
    text: str

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Return None if the file is missing or damaged, since it then cannot show who was removed from a door."""
        with suppress(OSError, ValueError, RecursionError):
            path = folder / CAMERAS_FILE
            changed_ns, text = path.stat().st_mtime_ns, path.read_text("utf-8-sig")
            tomllib.loads(text)
            return cls(changed_ns=changed_ns, text=text)
        return None


class AccessRecord(BaseModel):
    """The record of access that is stored, encrypted, in each erasure list."""

    access: AccessState
    cameras: CamerasFile | None

    @classmethod
    def unseal(cls, sealed: bytes, vault: Vault) -> Self:
        return cls.model_validate_json(vault.open(sealed, _PURPOSE))

    def seal(self, vault: Vault) -> bytes:
        return vault.seal(self.model_dump_json().encode(), _PURPOSE)

    def merge_newer(self, access: AccessState, cameras: CamerasFile | None) -> "AccessRecord":
        """Return the newer version of each part. After a restore, the stored version is the newer."""
        files = [file for file in (cameras, self.cameras) if file]
        return AccessRecord(
            access=max(access, self.access, key=lambda state: state.changed_at),
            cameras=max(files, key=lambda file: file.changed_ns, default=None),
        )
