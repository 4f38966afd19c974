"""What a consent allows a face to be used for.

A consent stores the wording that the person agreed to. This is the only module that interprets that wording.
"""

import re
from enum import Flag

from sqlalchemy import ColumnElement, exists

from tallycam.errors import TallycamError
from tallycam.store.erasure import consent_in_force
from tallycam.store.tables import consents, people
from tallycam.text import clean_text


class ConsentPurpose(Flag):
    ATTENDANCE = 1
    DOORS = 2
    BOTH = ATTENDANCE | DOORS

    @property
    def wording(self) -> str:
        """The standard wording, as it is printed on forms and stored."""
        return _WORDINGS[self]

    @staticmethod
    def from_wording(wording: str) -> "ConsentPurpose":
        """A wording that is not a standard one comes from the school's own form, and covers only attendance."""
        return next((purpose for purpose in _WORDINGS if purpose.wording == wording), ConsentPurpose.ATTENDANCE)


# These sentences are in users' databases, so they must not change.
_WORDINGS = {
    ConsentPurpose.ATTENDANCE: "Taking attendance by face recognition",
    ConsentPurpose.DOORS: "Opening doors by face recognition",
    ConsentPurpose.BOTH: "Taking attendance and opening doors by face recognition",
}
_SPELLINGS = {wording.casefold(): purpose for purpose, wording in _WORDINGS.items()} | {
    "attendance": ConsentPurpose.ATTENDANCE,
    "door": ConsentPurpose.DOORS,
    "doors": ConsentPurpose.DOORS,
    "both": ConsentPurpose.BOTH,
}
_MORE_THAN_ATTENDANCE = re.compile(
    r"\b(door\w*|access|entry|no|non|not|never|nothing|except\w*|exclud\w*|without|other than)\b|n['\u2019]t\b",
    re.IGNORECASE,
)


def parse_purpose_wording(text: str | None) -> str:
    """The wording to store, from a purpose's name, or from a form's own words if they clearly mean attendance."""
    words = clean_text(text, "purpose") or "attendance"
    if purpose := _SPELLINGS.get(words.casefold().rstrip(".")):
        return purpose.wording
    if "attendance" in words.casefold() and not _MORE_THAN_ATTENDANCE.search(words):
        return words
    raise TallycamError(
        f"The purpose {words!r} is not understood. Choose attendance, doors or both. "
        "A form's own words must name attendance, with no mention of doors and no negation; others can go in the note."
    )


def for_doors_only() -> ColumnElement[bool]:
    """For a query of people: no camera may take their attendance.

    Earlier versions stored any words as a consent to attendance. Words that name only doors do not count as one.
    """
    names_doors = (" " + consents.c.purpose).icontains(" door")
    return _has_consent(names_doors & ~consents.c.purpose.icontains("attendance"))


def for_attendance_only() -> ColumnElement[bool]:
    """For a query of people: no door may match their face."""
    return _has_consent(consents.c.purpose.not_in([ConsentPurpose.DOORS.wording, ConsentPurpose.BOTH.wording]))


def _has_consent(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(consents.c.person_id == people.c.id, consent_in_force(), condition).correlate(people)
