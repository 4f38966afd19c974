"""What a face may be used for."""

from sqlalchemy import ColumnElement, exists

from tallycam.attendance.codes import clean_text
from tallycam.store.erasure import in_force
from tallycam.store.tables import consents, people

ATTENDANCE = "Taking attendance by face recognition"
DOORS = "Opening doors by face recognition"
BOTH = "Taking attendance and opening doors by face recognition"
_SHORT = {"attendance": ATTENDANCE, "door": DOORS, "doors": DOORS, "both": BOTH}
_SHORT |= {words.casefold(): words for words in (DOORS, BOTH)}


def purpose_in_words(text: str | None) -> str:
    """Any other words describe a way of taking attendance."""
    words = clean_text(text, "purpose") or ATTENDANCE
    return _SHORT.get(words.casefold().rstrip("."), words)


def for_doors_only() -> ColumnElement[bool]:
    """For a query of people: no camera may take their attendance."""
    return _agreed(consents.c.purpose == DOORS)


def for_attendance_only() -> ColumnElement[bool]:
    """For a query of people: no door may match their face."""
    return _agreed(consents.c.purpose.not_in([DOORS, BOTH]))


def _agreed(purpose: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(consents.c.person_id == people.c.id, in_force(), purpose).correlate(people)
