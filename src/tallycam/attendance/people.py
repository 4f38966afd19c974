"""People: their details, and merging two records of one."""

import secrets

from sqlalchemy import Connection, Table, delete, func, select, update

from tallycam.attendance.codes import clean_code, clean_text
from tallycam.attendance.consent import supersede
from tallycam.attendance.lessons import read_lessons
from tallycam.attendance.lms_history import send_again
from tallycam.attendance.lookup import Person, find_campus, find_person, in_any_case
from tallycam.attendance.merge_preview import find_two
from tallycam.attendance.register import is_better, refresh_marks
from tallycam.attendance.stays import Membership, read_memberships, united, write_memberships
from tallycam.errors import TallycamError
from tallycam.store.changes import Change, changing
from tallycam.store.erasure import end_consent
from tallycam.store.rows import add_row
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import consents, crops, findings, learned, lessons, log, marks, memberships, people

_WORTH = ("by_hand", "absent", "review", "excused", "late", "present")


def set_person(
    person: str,
    *,
    new_id: str | None = None,
    name: str | None = None,
    email: str | None = None,
    username: str | None = None,
    campus: str | None = None,
    by_hand: str | None = None,
    add: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
) -> None:
    """Change someone's details, or with `add` make a new person. None leaves a detail as it is, and "" clears it.

    `by_hand` is a standing reason, such as a veil, why they are always listed for marking by hand.
    """
    details = {"name": name, "email": email, "username": username, "by_hand": by_hand}
    values: dict[str, object] = {key: clean_text(text, key) for key, text in details.items() if text is not None}
    with changing(site, by) as change:
        if add:
            _check_free(change.db, clean_code(person))
            add_person(change, clean_code(person))
        who = find_person(change.db, person)
        if new_id is not None and (code := clean_code(new_id)) != who.code:
            _check_free(change.db, code, who.id)
            values["code"] = code
            change.newly_named.add(who.id)
        old = change.db.execute(select(people).filter_by(id=who.id)).mappings().one()
        for key, value in values.items():
            if value != old[key]:
                change.log("person", detail_changed(key, old[key], value), person_id=who.id)
        if any(values.get(key, old[key]) != old[key] for key in ("code", "email", "username")):
            send_again(change.db, who.id)
        if campus is not None:
            values["campus_id"] = find_campus(change.db, campus) if campus else None
            change.log("person", f"campus: {campus or 'none'}", person_id=who.id)
        if values:
            change.db.execute(update(people).filter_by(id=who.id).values(values))


def detail_changed(column: str, old: object, new: object) -> str:
    return f"{'id' if column == 'code' else column.replace('_', ' ')}: {f'{old} -> ' if old else ''}{new or 'none'}"


def _check_free(db: Connection, code: str, own_id: int | None = None) -> None:
    if taken := [row.code for row in in_any_case(db, people, code) if row.id != own_id]:
        held = repr(code) if code in taken else f"{taken[0]!r}, which differs from {code!r} only in case"
        raise TallycamError(f"Someone already has the id {held}. If it is the same person, use `person merge`.")


def add_person(change: Change, code: str) -> int:
    person_id = add_row(change.db, people, code=code)
    change.newly_named.add(person_id)
    change.log("person", "added", person_id=person_id)
    return person_id


def link_twins(db: Connection, codes: list[str]) -> None:
    groups = select(people.c.twins).where(people.c.code.in_(codes))
    linked = people.c.code.in_(codes) | people.c.twins.in_(db.scalars(groups).all())
    db.execute(update(people).where(linked).values(twins=secrets.token_hex(8)))


def merge_people(duplicate: str, into: str, *, by: str | None = None, site: SiteFolder = None) -> None:
    """Make one person of two records. `into` keeps its id and details; for each lesson, the better mark stands."""
    opened = Site.of(site)
    with changing(opened, by) as change:
        db = change.db
        other, kept = find_two(db, duplicate, into)
        marked = read_lessons(db, lessons.c.id.in_(select(marks.c.lesson_id).filter_by(person_id=other.id)))
        tags = db.scalar(select(people.c.tags).filter_by(id=other.id))
        db.execute(update(people).filter_by(id=kept.id).values(tags=people.c.tags + f" {tags}"))
        _merge_evidence(db, other, kept)
        _merge_consents(change, other, kept)
        _merge_memberships(change, other, kept)
        for lesson in marked:
            refresh_marks(change, lesson, [kept.id], "merged")
        db.execute(update(log).filter_by(person_id=other.id).values(person_id=kept.id))
        _merge_details(db, other, kept)
        change.log("person", f"merged with {other}", person_id=kept.id)
    opened.tidy()


def _merge_evidence(db: Connection, other: Person, kept: Person) -> None:
    def hand_over(table: Table, **row: int) -> None:
        db.execute(delete(table).filter_by(person_id=kept.id, **row))
        db.execute(update(table).filter_by(person_id=other.id, **row).values(person_id=kept.id))

    outcomes = {row.roll_call_id: row.outcome for row in db.execute(select(findings).filter_by(person_id=kept.id))}
    for row in db.execute(select(findings).filter_by(person_id=other.id)).all():
        if row.roll_call_id not in outcomes or is_better(row.outcome, outcomes[row.roll_call_id]):
            hand_over(findings, roll_call_id=row.roll_call_id)
            hand_over(crops, roll_call_id=row.roll_call_id)
    statuses = {row.lesson_id: row.status for row in db.execute(select(marks).filter_by(person_id=kept.id))}
    for row in db.execute(select(marks).filter_by(person_id=other.id)).all():
        if row.lesson_id not in statuses or _WORTH.index(row.status) > _WORTH.index(statuses[row.lesson_id]):
            hand_over(marks, lesson_id=row.lesson_id)


def _merge_consents(change: Change, other: Person, kept: Person) -> None:
    """The person's last word, under either id, holds for all their faces."""
    db = change.db
    db.execute(update(consents).filter_by(person_id=other.id).values(person_id=kept.id))
    db.execute(delete(learned))
    theirs = db.execute(select(consents).filter_by(person_id=kept.id).order_by(consents.c.id)).all()
    active = [row for row in theirs if row.state == "active"]
    refusals = [row.ended_at for row in theirs if row.state == "withdrawn"]
    if refusals and max(refusals) > (active or theirs)[-1].recorded_at:
        end_consent(db, kept.id, "withdrawn", max(refusals))
    elif active:
        supersede(change, kept.id, active[-1].id)


def _merge_memberships(change: Change, other: Person, kept: Person) -> None:
    course_ids = change.db.scalars(select(memberships.c.course_id).filter_by(person_id=other.id)).all()
    own, merged = read_memberships(change.db, course_ids, kept.id), {}
    for (course_id, _), extra in read_memberships(change.db, course_ids, other.id).items():
        before = own.get((course_id, kept.id), Membership())
        merged[course_id, kept.id] = Membership(united(before.stays + extra.stays), before.listed or extra.listed)
    write_memberships(change, merged)


def _merge_details(db: Connection, other: Person, kept: Person) -> None:
    extra = db.execute(delete(people).filter_by(id=other.id).returning(people)).mappings().one()
    blanks = ("name", "email", "username", "campus_id", "source_id", "canvas_id", "by_hand", "twins")
    db.execute(update(people).filter_by(id=kept.id).values({n: func.coalesce(people.c[n], extra[n]) for n in blanks}))
    if extra["twins"] and db.scalar(select(func.count()).where(people.c.twins == extra["twins"])) == 1:
        db.execute(update(people).filter_by(twins=extra["twins"]).values(twins=None))  # They were their own twin.
