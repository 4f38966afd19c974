"""A site's rules for its register."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import date
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from tallycam.attendance.schedule.lesson_zones import update_lesson_zones
from tallycam.clock import parse_zone
from tallycam.edits import ExpectedFields, check_unchanged
from tallycam.errors import TallycamError
from tallycam.store.changes import changing, reading
from tallycam.store.lesson_template_retention import trim_lesson_templates
from tallycam.store.rows import now, read_fact, write_fact
from tallycam.store.site import SiteFolder
from tallycam.store.tables import campuses, lessons

MAX_CONSENT_DAYS = 1096  # three years
MOODLE_IDENTITIES = ("idnumber", "username", "email")
_WEB_ADDRESS = re.compile(r"https?://([A-Za-z0-9.-]{1,253}|\[[0-9a-fA-F:]{2,45}\])(:\d{1,5})?/?")
_RANGES = {
    "grace_minutes": (0, 120),
    "consent_days": (1, MAX_CONSENT_DAYS),
    "crop_days": (0, 365),
    "photo_days": (0, 7),
    "lesson_templates": (0, 20),
    "risk_percent": (1, 100),
    "risk_run": (2, 50),
}
SETTING_DESCRIPTIONS = {
    "time_zone": "For campuses without a zone of their own",
    "grace_minutes": "Nobody is late this soon after a lesson's start",
    "consent_days": "How long a consent lasts unless it says otherwise",
    "crop_days": "How long a mark keeps its face crop",
    "photo_days": "How long a class photo with unanswered reviews is kept",
    "lesson_templates": "How many templates each person keeps from their lessons; 0 switches learning off",
    "risk_percent": "A lower attendance puts a student at risk",
    "risk_run": "A student is at risk after this many absences in a row, up to the latest lesson",
    "moodle_acronyms": "Moodle's statuses for present, late, excused and absent",
    "moodle_identity": "The column by which Moodle knows people: idnumber, username or email",
    "public_address": "Where students and staff reach this site, for links in messages",
}


@dataclass(frozen=True)
class Policy:
    time_zone: str  # the machine's when the site was made
    grace_minutes: int = 5
    consent_days: int = 365
    crop_days: int = 30
    photo_days: int = 7
    lesson_templates: int = 5
    risk_percent: int = 75
    risk_run: int = 3
    moodle_acronyms: str = "P,L,E,A"
    moodle_identity: str = "idnumber"
    public_address: str = ""  # without a slash at its end

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    @property
    def today(self) -> date:
        return now().astimezone(self.zone).date()

    def with_setting(self, name: str, text: str) -> "Policy":
        if name in _RANGES:
            least, most = _RANGES[name]
            if not (text.isdecimal() and len(text) < 9 and least <= int(text) <= most):
                raise TallycamError(
                    f"{setting_label(name)} must be a whole number from {least} to {most}, not {text!r}."
                )
            return replace(self, **{name: int(text)})  # type: ignore[arg-type]
        if name == "time_zone":
            return replace(self, time_zone=parse_zone(text).key)
        if name == "moodle_acronyms":
            acronyms = [acronym.strip() for acronym in text.split(",")]
            if len(acronyms) != 4 or not all(acronym.isalnum() for acronym in acronyms):
                raise TallycamError(
                    "Give four acronyms of letters or digits, for present, late, excused and absent: P,L,E,A."
                )
            return replace(self, moodle_acronyms=",".join(acronyms))
        if name == "moodle_identity":
            if text not in MOODLE_IDENTITIES:
                raise TallycamError(f"Moodle knows people by {', '.join(MOODLE_IDENTITIES)}; not by {text!r}.")
            return replace(self, moodle_identity=text)
        if name == "public_address":
            if text and not _WEB_ADDRESS.fullmatch(text):
                raise TallycamError(f"Write the public address as https://register.example.edu, not as {text!r}.")
            return replace(self, public_address=text.rstrip("/"))
        labels = ", ".join(map(setting_label, SETTING_DESCRIPTIONS))
        raise TallycamError(f"There is no setting {setting_label(name)!r}. Choose from: {labels}.")


def setting_label(name: str) -> str:
    return name.replace("_", "-")


def read_policy(db: Connection) -> Policy:
    return Policy(**read_fact(db, "policy"))


def read_settings(*, site: SiteFolder = None) -> Policy:
    with reading(site) as db:
        return read_policy(db)


def change_setting(name: str, value: str, *, by: str | None = None, site: SiteFolder = None) -> list[str]:
    return change_settings({name: value}, by=by, site=site)


def change_settings(
    values: Mapping[str, object], *, expected: ExpectedFields = None, by: str | None = None, site: SiteFolder = None
) -> list[str]:
    """Save all the values or none. Only those that differ are logged.

    They apply from now on: marks keep their lateness, and pictures their dates of expiry.
    Lessons in the site's time zone follow a new one, and the returned notices say how many.
    """
    with changing(site, by) as change:
        old = new = read_policy(change.db)
        for name, value in values.items():
            new = new.with_setting(name.replace("-", "_"), str(value).strip())
        changed_values = {name: value for name, value in asdict(new).items() if value != getattr(old, name)}
        if not changed_values:
            return []
        check_unchanged("the settings", expected, asdict(old))
        write_fact(change.db, "policy", read_fact(change.db, "policy") | changed_values)
        if "lesson_templates" in changed_values:
            trim_lesson_templates(change.db, new.lesson_templates)
        for name, value in changed_values.items():
            change.log("setting", f"{setting_label(name)} = {value}")
        in_old_zone = (campuses.c.zone.is_(None), lessons.c.zone == old.time_zone)
        return update_lesson_zones(change, new.zone, *in_old_zone) if new.time_zone != old.time_zone else []
