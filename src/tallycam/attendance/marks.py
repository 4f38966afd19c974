"""The rules by which a lesson's roll calls add up to one mark for each person."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

DECISIONS = ("present", "late", "absent", "excused")  # What a person can decide, and an LMS can be told.
STATUSES = (*DECISIONS, "review", "by_hand")  # `by_hand` is no mark yet: the camera could not tell.
ATTENDED = ("present", "late")
TAKEN = (*ATTENDED, "absent", "review")  # Any of these shows that attendance was taken. An excuse may come in advance.
NOT_FOUND = ("absent", "turned_away")  # Outcomes of a search. The second may have tried a kiosk and failed.
_SAME_ROUND = timedelta(minutes=3)  # Photos this close are of two parts of the room, not of a latecomer.
_RETAKE = timedelta(minutes=10)  # The same after a poor photo, which takes time to look at and take again.


@dataclass(frozen=True)
class Look:
    """What one roll call made of one person."""

    roll_call_id: int
    outcome: str  # present, review, absent or by_hand
    at: datetime  # when they were seen, or else when it was taken
    late_after: datetime
    whole_room: bool = True  # A door or a kiosk sees only those who come to it.
    score: float = 0
    is_poor: bool = False  # Its evidence is too weak to show that someone was absent.
    absent_at_end: bool = False  # They have not checked in, but the lesson is still running.


@dataclass(frozen=True)
class CameraMark:
    status: str
    evidence: Look
    queued: bool = False


def camera_mark(looks: Sequence[Look]) -> CameraMark:
    """Add up one or more looks, in the order in which they came in. A later one never makes the mark worse."""
    mark = CameraMark("by_hand", max(reversed(looks), key=lambda look: (look.absent_at_end, look.is_poor)))
    for count, look in enumerate(looks):
        earlier = looks[:count]
        if look.outcome == "present":
            status = "late" if _is_late(look, earlier) else "present"
            if mark.status not in ATTENDED:
                mark = CameraMark(status, look)
            elif look.at < mark.evidence.at:  # The mark carries the first time seen.
                mark = CameraMark("present" if mark.status == "present" else status, look)
        elif look.outcome == "review" and mark.queued:
            mark = replace(mark, evidence=max(mark.evidence, look, key=lambda one: one.score))
        elif look.outcome == "review" and mark.status not in ATTENDED:
            # A doubtful face undoes no absence by itself, but someone is asked about it.
            missed = any(one.outcome == "absent" and one.whole_room for one in earlier)
            mark = CameraMark("absent" if missed else "review", look, queued=True)
        elif look.outcome == "absent" and mark.status == "by_hand":
            mark = replace(mark, status="absent", evidence=look)
    return mark


def _is_late(look: Look, earlier: Iterable[Look]) -> bool:
    if look.at <= look.late_after:
        return False
    searches = [one for one in earlier if one.whole_room and one.outcome in {"absent", "review"} and one.at < look.at]
    if not searches:
        return not look.whole_room
    round_ends = min(search.at + (_RETAKE if search.is_poor else _SAME_ROUND) for search in searches)
    if any(one.outcome == "review" and one.at <= round_ends for one in searches):
        return False  # They may well have been there all along.
    return look.at > round_ends or not look.whole_room


def in_words(status: str) -> str:
    return status.replace("_", " ")


def step_in_words(before: str | None, after: str | None) -> str:
    return (f"{in_words(before)} -> " if before else "") + in_words(after or "no mark")
