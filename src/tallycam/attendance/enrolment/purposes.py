"""What a face may be used for."""

import re

from sqlalchemy import ColumnElement, exists

from tallycam.errors import TallycamError
from tallycam.store.erasure import consent_in_force
from tallycam.store.tables import consents, people
from tallycam.text import clean_text

ATTENDANCE = "Taking attendance by face recognition"
DOORS = "Opening doors by face recognition"
BOTH = "Taking attendance and opening doors by face recognition"
_SHORT = {"attendance": ATTENDANCE, "door": DOORS, "doors": DOORS, "both": BOTH}
_SHORT |= {words.casefold(): words for words in (ATTENDANCE, DOORS, BOTH)}
_MORE_THAN_ATTENDANCE = re.compile(
    r"\b(door\w*|access|entry|no|non|not|never|nothing|except\w*|exclud\w*|without|other than)\b|n['\u2019]t\b",
    re.IGNORECASE,
)


def purpose_in_words(text: str | None) -> str:
    """From its short name, or a form's own words if they plainly mean attendance: they name it, and deny nothing."""
    words = clean_text(text, "purpose") or ATTENDANCE
    if purpose := _SHORT.get(words.casefold().rstrip(".")):
        return purpose
    if "attendance" in words.casefold() and not _MORE_THAN_ATTENDANCE.search(words):
        return words
    raise TallycamError(
        f"The purpose {words!r} is not understood. Choose attendance, doors or both. "
        "A form's own words must name attendance, with no mention of doors and no negation; others can go in the note."
    )


def uses(purpose: str) -> set[str]:
    return {ATTENDANCE, DOORS} if purpose == BOTH else {DOORS if purpose == DOORS else ATTENDANCE}


def for_doors_only() -> ColumnElement[bool]:
    """For a query of people: no camera may take their attendance.

    Earlier versions stored any words as a consent to attendance. Those that name doors and not attendance are none.
    """
    names_doors = (" " + consents.c.purpose).icontains(" door")
    return _agreed(names_doors & ~consents.c.purpose.icontains("attendance"))


def for_attendance_only() -> ColumnElement[bool]:
    """For a query of people: no door may match their face."""
    return _agreed(consents.c.purpose.not_in([DOORS, BOTH]))


def _agreed(purpose: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(consents.c.person_id == people.c.id, consent_in_force(), purpose).correlate(people)
