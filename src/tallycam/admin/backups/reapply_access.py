"""Removing from a backup's register the access and consent that were revoked after the backup."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select, update

from tallycam.store.access_changes import TICK, read_courses_set_at, read_last_access_change, record_access_change
from tallycam.store.backups.access import CONSENT_COLUMNS, AccessState
from tallycam.store.dropped_portraits import reapply_dropped_portraits
from tallycam.store.erasure import supersede_consents
from tallycam.store.lesson_template_retention import trim_lesson_templates
from tallycam.store.rows import add_row, add_rows, python_type, read_fact, write_fact
from tallycam.store.student_tokens import reapply_student_revocations
from tallycam.store.tables import consents, courses, lesson_templates, people
from tallycam.store.vault import Vault
from tallycam.store.web_tables import accounts, teaching, tokens

Value = TypeVar("Value")
_FLAG_HEADINGS = {"by_hand": "People who stay marked by hand", "twins": "People who stay marked as twins"}


def reapply_access_changes(db: Connection, vault: Vault, latest: AccessState) -> dict[str, list[str]]:
    """Return the names of whatever now differs from the backup, under a heading for each type."""
    backup_changed_at = read_last_access_change(db)
    if latest.changed_at < backup_changed_at:  # The backup is newer, as when it is restored over an old trial site.
        return {}
    differences: dict[str, list[str]] = {}
    for step in (_limit_accounts, _ensure_admin, _limit_tokens, _carry_consents, _carry_flags, _carry_retention):
        for heading, name in step(db, latest):
            differences.setdefault(heading, []).append(name)
    if codes := reapply_dropped_portraits(db, vault, latest.dropped_portraits):
        differences["People whose replaced photos stay dropped, and who must be enrolled again"] = codes
    if codes := reapply_student_revocations(db, latest.revoked_student_tokens):
        differences["Students whose revoked links and sessions stay revoked"] = codes
    for fact, approvals in latest.approvals.items():
        write_fact(db, fact, (read_fact(db, fact) or {}) | approvals)
    if latest.changed_at > backup_changed_at:
        # The time is just before `latest`, which also covers rows that this backup lacks and so must still apply to a
        # later restore.
        record_access_change(db, latest.changed_at - TICK)
    return differences


def _limit_accounts(db: Connection, latest: AccessState) -> Iterator[tuple[str, str]]:
    course_ids = {row.code: row.id for row in db.execute(select(courses.c.id, courses.c.code))}
    renamed_or_deleted = {course_ids[code] for code in course_ids.keys() - set(latest.courses)}
    set_at = read_courses_set_at(db)
    for row in db.execute(select(accounts).order_by(accounts.c.name)).all():
        if (account := latest.accounts.get(row.name)) is None:
            db.execute(delete(accounts).filter_by(id=row.id))
            yield "Accounts that stay removed", row.name
            continue
        before = set(db.scalars(select(teaching.c.course_id).filter_by(account_id=row.id)))
        after = {course_ids[code] for code in account.courses if code in course_ids}
        if account.role == row.role and latest.courses_set_at.get(row.name) == set_at.get(row.name):
            after |= before & renamed_or_deleted
        if (account.role, account.password_hash, after) != (row.role, row.password_hash, before):
            db.execute(update(accounts).filter_by(id=row.id).values(account.model_dump(exclude={"courses"})))
            db.execute(delete(teaching).filter_by(account_id=row.id))
            add_rows(db, teaching, [{"account_id": row.id, "course_id": course_id} for course_id in after])
            yield "Accounts that keep their later password, role or courses", row.name


def _ensure_admin(db: Connection, latest: AccessState) -> Iterator[tuple[str, str]]:
    """If all of the backup's admins have since been removed, add the later admins."""
    if db.scalar(select(accounts.c.id).filter_by(role="admin").where(accounts.c.password_hash.is_not(None)).limit(1)):
        return
    for name, account in sorted(latest.accounts.items()):
        if account.role == "admin" and account.password_hash:
            add_row(db, accounts, name=name, role=account.role, password_hash=account.password_hash)
            yield "Later admins who stay, since the backup has no other", name


def _limit_tokens(db: Connection, latest: AccessState) -> Iterator[tuple[str, str]]:
    for row in db.execute(select(tokens).order_by(tokens.c.label)).all():
        if (options := latest.tokens.get(row.sha256)) is None:
            db.execute(delete(tokens).filter_by(id=row.id))
            yield "Tokens, kiosks and boxes that stay removed", row.label
            continue
        if row.kind != "box":  # A kiosk's options change only with its course's code, which is restored too.
            continue
        # A box keeps only the rooms and people that it has in both states, because newer row ids could be reused.
        lists = {
            key: [row_id for row_id in value if row_id in row.options.get(key, ())]
            for key, value in options.items()
            if isinstance(value, list)
        }
        if options | lists != row.options:
            db.execute(update(tokens).filter_by(id=row.id).values(options=options | lists))
        if any(value != row.options.get(key, []) for key, value in lists.items()):
            yield "Boxes that stay without some rooms or people", row.label


def _carry_consents(db: Connection, latest: AccessState) -> Iterator[tuple[str, str]]:
    """Replace the backup's consents with later ones on other terms. Tombstones handle consents that have ended."""
    types = {column.name: TypeAdapter(python_type(column) | None) for column in CONSENT_COLUMNS}
    by_tag = _index_by_tag(latest.consents)
    query = select(*people.c["id", "code", "tags"], consents.c.recorded_at).join_from(people, consents)
    for person in db.execute(query.where(consents.c.ended_at.is_(None)).order_by(people.c.code)).all():
        history = next(iter(_find_by_tags(person.tags, by_tag)), [])
        rows = [
            {name: adapter.validate_python(row[name]) for name, adapter in types.items() if name in row}
            for row in history
        ]
        later = [row for row in rows if row["recorded_at"] > person.recorded_at]
        for row in later:
            consent_id = add_row(db, consents, person_id=person.id, **row)
            if not row.get("learning"):
                db.execute(delete(lesson_templates).filter_by(person_id=person.id))
            if row["ended_at"] is None:
                supersede_consents(db, person.id, consent_id, later[0]["recorded_at"])
                yield "People whose later consent replaces the backup's", person.code


def _carry_flags(db: Connection, latest: AccessState) -> Iterator[tuple[str, str]]:
    for flag, values in latest.flags.items():
        by_tag = _index_by_tag(values)
        for person in db.execute(select(*people.c["id", "code", "tags"], people.c[flag].label("value"))).all():
            # Linking a third twin gives them all a new value, so a value that is already set is replaced too.
            if (later_values := _find_by_tags(person.tags, by_tag)) and later_values[0] != person.value:
                db.execute(update(people).filter_by(id=person.id).values({flag: later_values[0]}))
                yield _FLAG_HEADINGS[flag], person.code


def _carry_retention(db: Connection, latest: AccessState) -> Iterator[tuple[str, str]]:
    policy = read_fact(db, "policy")
    for name, days in latest.retention.items():
        if policy.get(name) != days:
            write_fact(db, "policy", policy := policy | {name: days})
            yield "Settings that keep their later values", name.replace("_", "-")
    if "lesson_templates" in latest.retention:
        trim_lesson_templates(db, latest.retention["lesson_templates"])


def _index_by_tag(by_tags: Mapping[str, Value]) -> dict[str, Value]:
    return {tag: value for tags, value in by_tags.items() for tag in tags.split()}


def _find_by_tags(tags: str, by_tag: Mapping[str, Value]) -> list[Value]:
    return [by_tag[tag] for tag in tags.split() if tag in by_tag]
