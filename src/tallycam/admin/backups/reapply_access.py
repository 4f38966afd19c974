"""Taking from a backup's register the access and the consent that have been taken away since."""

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
from tallycam.store.tables import consents, courses, lesson_templates, people
from tallycam.store.vault import Vault
from tallycam.store.web_tables import accounts, teaching, tokens

Value = TypeVar("Value")
_FLAG_HEADINGS = {"by_hand": "People who stay marked by hand", "twins": "People who stay marked as twins"}


def reapply_access_changes(db: Connection, vault: Vault, latest: AccessState) -> dict[str, list[str]]:
    """Returns the names of what differs from the backup, under a heading for each kind."""
    own_change = read_last_access_change(db)
    if latest.changed_at < own_change:  # The backup is the newer, as when it is restored over last month's trial.
        return {}
    differences: dict[str, list[str]] = {}
    for step in (_limit_accounts, _keep_an_admin, _limit_tokens, _carry_consents, _carry_flags, _carry_retention):
        for heading, name in step(db, latest):
            differences.setdefault(heading, []).append(name)
    if codes := reapply_dropped_portraits(db, vault, latest.dropped_portraits):
        differences["People whose replaced photos stay dropped, and who must be enrolled again"] = codes
    for fact, approved in latest.approvals.items():
        write_fact(db, fact, (read_fact(db, fact) or {}) | approved)
    if latest.changed_at > own_change:
        # Just before `latest`, which also knows what this backup lacks, and so stays in force for a later one.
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


def _keep_an_admin(db: Connection, latest: AccessState) -> Iterator[tuple[str, str]]:
    """If those of the backup have all gone, their successors stay."""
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
        if row.kind != "box":  # A kiosk's options change only with its course's code, which goes back too.
            continue
        # A box keeps the rooms and people that it had both then and since. Newer numbers could be given out again.
        lists = {
            key: [number for number in value if number in row.options.get(key, ())]
            for key, value in options.items()
            if isinstance(value, list)
        }
        if options | lists != row.options:
            db.execute(update(tokens).filter_by(id=row.id).values(options=options | lists))
        if any(value != row.options.get(key, []) for key, value in lists.items()):
            yield "Boxes that stay without some rooms or people", row.label


def _carry_consents(db: Connection, latest: AccessState) -> Iterator[tuple[str, str]]:
    """Later consents on other terms replace the backup's. One that has ended for good is the tombstones' matter."""
    types = {column.name: TypeAdapter(python_type(column) | None) for column in CONSENT_COLUMNS}
    by_tag = _index_by_tag(latest.consents)
    query = select(*people.c["id", "code", "tags"], consents.c.recorded_at).join_from(people, consents)
    for person in db.execute(query.where(consents.c.ended_at.is_(None)).order_by(people.c.code)).all():
        history = next(iter(_find_by_tags(person.tags, by_tag)), [])
        rows = [
            {name: kind.validate_python(row[name]) for name, kind in types.items() if name in row} for row in history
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
            # Twins who are joined by a third all get a new value, so one that is set is replaced too.
            if (found := _find_by_tags(person.tags, by_tag)) and found[0] != person.value:
                db.execute(update(people).filter_by(id=person.id).values({flag: found[0]}))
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
