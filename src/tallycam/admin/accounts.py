"""Who may use the web app. Nobody is given a password: each sets their own through a one-time link."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, Row, delete, select, update

from tallycam.admin import tokens
from tallycam.attendance.mail.smtp import parse_address
from tallycam.attendance.people.lookup import find_course
from tallycam.attendance.search import search_condition
from tallycam.edits import ExpectedFields, check_unchanged
from tallycam.errors import NotFoundError, TallycamError
from tallycam.store.access_changes import record_courses_set
from tallycam.store.changes import Change, changing, reading
from tallycam.store.rows import add_row, add_rows
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import courses
from tallycam.store.web_tables import accounts, teaching
from tallycam.text import clean_code

ROLES = {
    "admin": "Everything, including accounts, kiosks and cameras",
    "registrar": "Every course, person and report",
    "teacher": "The lessons and reports of the given courses",
    "analyst": "Traffic studies",
}
MIN_PASSWORD_LENGTH, MAX_PASSWORD_LENGTH = 10, 1024
_HASHER = PasswordHasher()
_HASH_SLOTS = threading.Semaphore(2)  # Each hash takes 64 MB.


@dataclass(frozen=True)
class User:
    """The sender of a request. A kiosk or a campus box has the role "kiosk" or "box", its token's id and a `place`."""

    id: int
    name: str
    role: str
    course_ids: frozenset[int] = frozenset()
    place: Mapping[str, Any] = field(default_factory=dict)

    @property
    def sees_all_courses(self) -> bool:
        return self.role in ("admin", "registrar")

    @property
    def sees_studies(self) -> bool:
        return self.role in ("admin", "analyst")

    @property
    def visible_course_ids(self) -> frozenset[int] | None:
        """None means every course."""
        return None if self.sees_all_courses else self.course_ids


def authenticate(site: Site, secret: str, *kinds: tokens.TokenKind) -> User | None:
    with site.reading() as db:
        if (token := tokens.find(db, secret, *kinds)) is None:
            return None
        if token.kind in ("kiosk", "box"):
            return User(token.id, token.label, token.kind, place=token.options)
        account = db.execute(select(accounts).filter_by(id=token.account_id)).one()
        course_ids = db.scalars(select(teaching.c.course_id).filter_by(account_id=account.id))
        return User(account.id, account.name, account.role, frozenset(course_ids))


def list_accounts(search: str = "", limit: int | None = None, *, site: SiteFolder = None) -> list[dict[str, Any]]:
    account_query = (
        select(accounts)
        .where(search_condition(search, *accounts.c["name", "role"]))
        .order_by(accounts.c.name)
        .limit(limit)
    )
    course_query = select(teaching.c.account_id, courses.c.code).join(courses).order_by(courses.c.code)
    with reading(site) as db:
        courses_by_account = defaultdict(list)
        for row in db.execute(
            course_query.where(teaching.c.account_id.in_(account_query.with_only_columns(accounts.c.id)))
        ):
            courses_by_account[row.account_id].append(row.code)
        return [
            {
                "name": row.name,
                "role": row.role,
                "courses": courses_by_account[row.id],
                "email": row.email,
                "has_password": bool(row.password_hash),
            }
            for row in db.execute(account_query)
        ]


def add_account(
    name: str, role: str, course_codes: Iterable[str] = (), *, by: str | None = None, site: SiteFolder = None
) -> str:
    """Returns the path of the one-time link by which they set their password."""
    with changing(site, by) as change:
        return _issue_link(change.db, _insert_account(change, name, role, course_codes))


def set_role(
    name: str,
    role: str,
    course_codes: Iterable[str] = (),
    *,
    expected: ExpectedFields = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> None:
    with changing(site, by) as change:
        account = _find_account(change.db, name)
        course_query = select(courses.c.code).join(teaching).filter_by(account_id=account.id).order_by(courses.c.code)
        check_unchanged(
            account.name, expected, {"role": account.role, "courses": list(change.db.scalars(course_query))}
        )
        if role != "admin":
            _refuse_last_admin(change.db, account)
        _assign_role(change, account.id, account.name, role, course_codes)


def set_email(name: str, email: str | None, *, by: str | None = None, site: SiteFolder = None) -> None:
    """Set or clear the address to which a teacher's reminders go."""
    with changing(site, by) as change:
        account, address = _find_account(change.db, name), parse_address(email) if email else None
        change.db.execute(update(accounts).filter_by(id=account.id).values(email=address))
        change.log("mail", f"{account.name}: address {'set' if address else 'cleared'}")


def remove_account(name: str, *, by: str | None = None, site: SiteFolder = None) -> None:
    with changing(site, by) as change:
        account = _find_account(change.db, name)
        _refuse_last_admin(change.db, account)
        change.db.execute(delete(accounts).filter_by(id=account.id))
        change.log("account", f"{account.name} removed")


def issue_reset_link(name: str, *, by: str | None = None, site: SiteFolder = None) -> str:
    """Issue a link for someone who has forgotten their password. The old one works until the link is used."""
    with changing(site, by) as change:
        account = _find_account(change.db, name)
        change.log("account", f"{account.name} was given a link to set a password")
        return _issue_link(change.db, account.id)


def issue_first_admin_link(site: Site) -> str | None:
    """Returns the path of a link that makes an admin, unless one can sign in already. It revokes earlier ones."""
    with site.writing() as db:
        return None if _read_admin_ids(db) else _issue_link(db, None)


def find_invited_name(site: Site, secret: str) -> str | None:
    """The name of the account that a link is for: "" for the first admin, and None if the link is invalid."""
    with site.reading() as db:
        return _find_invited_name(db, secret)


def accept_link(site: Site, secret: str, name: str, password: str) -> str:
    """Set the password and use the link up. Returns a session's secret. Only the first admin chooses a `name`."""
    password_hash = _hash_password(password)
    with changing(site, "tallycam") as change:
        if (invited_name := _find_invited_name(change.db, secret)) is None:
            raise TallycamError("This link has been used or has run out. Ask an admin for a new one.")
        account_id = (
            _find_account(change.db, invited_name).id if invited_name else _insert_account(change, name, "admin", ())
        )
        tokens.revoke(change.db, tokens.has_secret(secret))
        return _set_password(change, account_id, invited_name or normalise_account_name(name), password_hash)


def sign_in(site: Site, name: str, password: str) -> str | None:
    """A new session's secret, if the password is right."""
    if (account_id := _verify_password(site, name, password)) is None:
        return None
    with site.writing() as db:
        return tokens.issue(db, "session", account_id)


def sign_out(site: Site, session_secret: str) -> None:
    with site.writing() as db:
        tokens.revoke(db, tokens.has_secret(session_secret), kind="session")


def list_api_tokens(site: Site, user: User) -> list[dict[str, Any]]:
    with site.reading() as db:
        return tokens.list_tokens(db, "api", user.id)


def add_api_token(site: Site, user: User, label: str) -> str:
    label = clean_code(label, "token's name")
    with changing(site, user.name) as change:
        change.log("account", f"API token {label} made")
        return tokens.issue(change.db, "api", user.id, label)


def revoke_api_token(site: Site, user: User, token_id: int) -> None:
    with changing(site, user.name) as change:
        if not tokens.revoke(change.db, id=token_id, kind="api", account_id=user.id):
            raise NotFoundError("You have no such token.")
        change.log("account", "an API token was revoked")


def change_password(site: Site, name: str, old: str, new: str) -> str | None:
    """A new session's secret, if the `old` password is right."""
    if (account_id := _verify_password(site, name, old)) is None:
        return None
    password_hash = _hash_password(new)
    with changing(site, name) as change:
        return _set_password(change, account_id, name, password_hash)


def normalise_account_name(name: str) -> str:
    return clean_code(name, "account's name").casefold()


def _find_account(db: Connection, name: str) -> Row[Any]:
    if account := db.execute(select(accounts).filter_by(name=normalise_account_name(name))).first():
        return account
    raise TallycamError(f"There is no account called {name!r}.")


def _insert_account(change: Change, name: str, role: str, course_codes: Iterable[str]) -> int:
    if change.db.scalar(select(accounts.c.id).filter_by(name=normalise_account_name(name))):
        raise TallycamError(f"There already is an account called {name!r}.")
    account_id = add_row(change.db, accounts, name=normalise_account_name(name), role=role)
    _assign_role(change, account_id, normalise_account_name(name), role, course_codes)
    return account_id


def _assign_role(change: Change, account_id: int, name: str, role: str, course_codes: Iterable[str]) -> None:
    if role not in ROLES:
        raise TallycamError(f"There is no role {role!r}. Choose from: {', '.join(ROLES)}.")
    assigned_courses = {find_course(change.db, code) for code in course_codes} if role == "teacher" else set()
    change.db.execute(update(accounts).filter_by(id=account_id).values(role=role))
    change.db.execute(delete(teaching).filter_by(account_id=account_id))
    add_rows(change.db, teaching, [{"account_id": account_id, "course_id": course.id} for course in assigned_courses])
    record_courses_set(change.db, name)
    change.log("account", f"{name}: {role} {', '.join(sorted(course.code for course in assigned_courses))}".strip())


def _read_admin_ids(db: Connection) -> set[int]:
    return set(db.scalars(select(accounts.c.id).filter_by(role="admin").where(accounts.c.password_hash.is_not(None))))


def _refuse_last_admin(db: Connection, account: Row[Any]) -> None:
    if _read_admin_ids(db) == {account.id}:
        raise TallycamError(f"{account.name} is the only admin who can sign in. Add another first.")


def _issue_link(db: Connection, account_id: int | None) -> str:
    tokens.revoke(db, kind="link", account_id=account_id)
    return f"/welcome?token={tokens.issue(db, 'link', account_id)}"


def _find_invited_name(db: Connection, secret: str) -> str | None:
    if (token := tokens.find(db, secret, "link")) is None:
        return None
    if token.account_id is None:
        return None if _read_admin_ids(db) else ""
    name: str | None = db.scalar(select(accounts.c.name).filter_by(id=token.account_id))
    return name


def _set_password(change: Change, account_id: int, name: str, password_hash: str) -> str:
    """Whoever knew the old password loses the sessions and tokens that they made with it."""
    change.db.execute(update(accounts).filter_by(id=account_id).values(password_hash=password_hash))
    tokens.revoke(change.db, account_id=account_id)
    change.log("account", f"{name} set a password")
    return tokens.issue(change.db, "session", account_id)


def _hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise TallycamError(f"A password needs from {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters.")
    with _HASH_SLOTS:
        return _HASHER.hash(password.encode(errors="replace"))


@cache
def _dummy_hash() -> str:
    """An unknown name is checked against this, so that it takes as long as a known one."""
    return _hash_password("no account has this password")


def _verify_password(site: Site, name: str, password: str) -> int | None:
    with site.reading() as db:
        account = db.execute(select(accounts).filter_by(name=normalise_account_name(name))).first()
    dummy_hash, stored_hash = _dummy_hash(), account and account.password_hash
    try:
        with _HASH_SLOTS:
            _HASHER.verify(stored_hash or dummy_hash, password.encode(errors="replace"))
    except VerificationError:
        return None
    return account.id if account and stored_hash else None
