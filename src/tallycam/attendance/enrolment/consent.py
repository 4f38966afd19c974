"""Consent to the use of a face: who gave it, when, for what, and until when."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, select

from tallycam.attendance.enrolment.purposes import ConsentPurpose, parse_purpose_wording
from tallycam.attendance.people.lookup import Codes, find_people, find_person
from tallycam.attendance.policy import MAX_CONSENT_DAYS, Policy, read_policy
from tallycam.clock import Day, end_of_day, parse_optional_day
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change, changing
from tallycam.store.erasure import consent_in_force, end_consent, supersede_consents
from tallycam.store.rows import add_row
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import consents, people
from tallycam.text import clean_text


@dataclass(frozen=True)
class Consent:
    note: str  # how it was given, such as "signed form"
    given_by: str | None = None  # a guardian; otherwise the person themselves
    given_on: Day | None = None  # by default today
    until: Day | None = None  # its last day; by default as the site's consent-days say
    purpose: str | None = None  # attendance, doors, both, or the form's words; by default as before, or attendance
    learning: bool | None = None  # whether lessons may add templates; by default yes, unless they have said no before

    def columns(self, policy: Policy) -> dict[str, object]:
        note = clean_text(self.note, "note of consent")
        if not note:
            raise TallycamError(
                "Nobody is enrolled without consent. Say how it was given, such as 'signed form, 3 May'."
            )
        given_on = parse_optional_day(self.given_on) or policy.today
        last_day = parse_optional_day(self.until) or given_on + timedelta(days=policy.consent_days - 1)
        if given_on > policy.today + timedelta(days=1):  # It may already be tomorrow on another campus.
            raise TallycamError(f"Consent cannot have been given on {given_on}, which is still to come.")
        if last_day < policy.today:
            raise TallycamError(f"This consent ran out on {last_day}. Ask for it again.")
        if (last_day - given_on).days > MAX_CONSENT_DAYS:
            raise TallycamError(
                f"Consent lasts three years at most, and {last_day} is later. Choose an earlier last day."
            )
        return {
            "note": note,
            "given_by": clean_text(self.given_by, "name"),
            "given_on": given_on,
            "purpose": parse_purpose_wording(self.purpose),
            "learning": self.learning,
            "last_day": last_day,
            "expires_at": end_of_day(last_day, policy.zone),
        }


def give_consent(people: Codes, consent: Consent, *, by: str | None = None, site: SiteFolder = None) -> None:
    """Record or renew consent. Enrolled faces pass to it, and someone who had withdrawn can be enrolled again."""
    with changing(site, by) as change:
        columns = consent.columns(read_policy(change.db))
        for person in find_people(change.db, people):
            _record_consent(change, person.id, consent, columns)


def withdraw_consent(person: str, *, note: str | None = None, by: str | None = None, site: SiteFolder = None) -> None:
    """Erase someone's face data for good. Their marks stay, and from now on they are marked by hand."""
    opened = Site.open(site)
    record_withdrawal(opened, person, note=note, by=by)
    opened.purge_expired()


def record_withdrawal(site: Site, person: str, *, note: str | None = None, by: str | None = None) -> None:
    """Delete the face data. The caller then calls `Site.purge_expired`, whose scrub takes seconds on a large site."""
    with changing(site, by) as change:
        person_row = find_person(change.db, person)
        if change.db.scalar(select(consents.c.id).filter_by(person_id=person_row.id).limit(1)) is None:
            raise TallycamError(
                Message(
                    f"{person_row} has given no consent.",
                    Hint(
                        cli=f"To go on marking them by hand, run `tallycam person by-hand {person_row.code}`.",
                        web="To go on marking them by hand, give a reason for that.",
                    ),
                )
            )
        end_consent(change.db, person_row.id, "withdrawn", change.at)
        reason = clean_text(note, "note")
        change.log("consent", f"withdrawn{f' ({reason})' if reason else ''}; face data erased", person_id=person_row.id)
    site.update_erasure_lists()


def ensure_consent(change: Change, person_id: int, consent: Consent, policy: Policy) -> int:
    """The record to enrol a face under. Citing the same note again adds photos without prolonging it."""
    columns = consent.columns(policy)
    column_names = (
        {"until": "last_day"}.get(name, name) for name, value in vars(consent).items() if value not in (None, "")
    )
    stated_terms = {name: columns[name] for name in column_names}
    existing_id = change.db.scalar(
        select(consents.c.id).filter_by(person_id=person_id, **stated_terms).where(consent_in_force())
    )
    return int(existing_id or _record_consent(change, person_id, consent, columns))


def _record_consent(change: Change, person_id: int, consent: Consent, columns: dict[str, object]) -> int:
    # A renewal keeps the earlier purpose and any refusal of learning, unless it states otherwise.
    latest = select(consents).filter_by(person_id=person_id).order_by(consents.c.id.desc()).limit(1)
    earlier, columns = change.db.execute(latest).first(), dict(columns)
    if earlier and not consent.purpose:
        columns["purpose"] = earlier.purpose
    covers_lessons = ConsentPurpose.ATTENDANCE in ConsentPurpose.from_wording(str(columns["purpose"]))
    if consent.learning is None and earlier and earlier.learning is False:
        columns["learning"] = False
    elif not covers_lessons or not read_policy(change.db).lesson_templates:  # The form did not ask.
        columns["learning"] = False if consent.learning is False else None
    elif consent.learning is None:
        columns["learning"] = True
    consent_id = add_row(
        change.db,
        consents,
        person_id=person_id,
        state="active",
        recorded_by=change.by,
        recorded_at=change.at,
        **columns,
    )
    supersede_consents(change.db, person_id, consent_id, change.at)
    change.log("consent", f"given until {columns['last_day']}: {columns['note']}", person_id=person_id)
    return consent_id


def read_withdrawn_ids(db: Connection) -> set[str]:
    """The ids of those who have withdrawn consent and not given it again."""
    later = consents.alias()
    later_consent = select(later.c.id).where(later.c.person_id == consents.c.person_id, later.c.id > consents.c.id)
    return set(
        db.scalars(select(people.c.code).join(consents).where(consents.c.state == "withdrawn", ~later_consent.exists()))
    )
