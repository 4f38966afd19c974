"""The rules by which a lesson's roll calls add up to one mark for each person."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

MANUAL_STATUSES = ("present", "late", "absent", "excused")  # What a person can decide, and an LMS can be told.
STATUSES = (*MANUAL_STATUSES, "review", "by_hand")  # `by_hand` is no mark yet: the camera could not tell.
ATTENDED = ("present", "late")
TAKEN = (*ATTENDED, "absent", "review")  # Any of these shows that attendance was taken. An excuse may come in advance.
NOT_FOUND = ("absent", "turned_away")  # Outcomes of a search. The second may have tried a kiosk and failed.
_SAME_ROUND_GAP = timedelta(minutes=3)  # Photos this close are of two parts of the room, not of a latecomer.
_RETAKE_GAP = timedelta(minutes=10)  # The same after a poor photo, which takes time to look at and take again.


@dataclass(frozen=True)
class Observation:
    """What one roll call made of one person."""

    roll_call_id: int
    outcome: str  # present, review, absent or by_hand
    at: datetime  # when they were seen, or else when it was taken
    late_after: datetime
    whole_room: bool = True  # A door or a kiosk sees only those who come to it.
    score: float = 0
    is_inconclusive: bool = False  # Its evidence is too weak to show that someone was absent.
    absent_at_end: bool = False  # They have not checked in, but the lesson is still running.


@dataclass(frozen=True)
class CameraMark:
    status: str
    evidence: Observation
    queued: bool = False


def combine_observations(observations: Sequence[Observation]) -> CameraMark:
    """Add up one or more looks, in the order in which they came in. A later one never makes the mark worse."""
    mark = CameraMark(
        "by_hand", max(reversed(observations), key=lambda look: (look.absent_at_end, look.is_inconclusive))
    )
    for count, look in enumerate(observations):
        earlier = observations[:count]
        if look.outcome == "present":
            status = "late" if _is_late(look, earlier) else "present"
            if mark.status not in ATTENDED:
                mark = CameraMark(status, look)
            elif look.at < mark.evidence.at:  # The mark carries the first time seen.
                mark = CameraMark("present" if mark.status == "present" else status, look)
        elif look.outcome == "review" and mark.queued:
            mark = replace(mark, evidence=max(mark.evidence, look, key=lambda observation: observation.score))
        elif look.outcome == "review" and mark.status not in ATTENDED:
            # A doubtful face undoes no absence by itself, but someone is asked about it.
            missed = any(observation.outcome == "absent" and observation.whole_room for observation in earlier)
            mark = CameraMark("absent" if missed else "review", look, queued=True)
        elif look.outcome == "absent" and mark.status == "by_hand":
            mark = replace(mark, status="absent", evidence=look)
    return mark


def _is_late(look: Observation, earlier: Iterable[Observation]) -> bool:
    if look.at <= look.late_after:
        return False
    searches = [
        observation
        for observation in earlier
        if observation.whole_room and observation.outcome in {"absent", "review"} and observation.at < look.at
    ]
    if not searches:
        return not look.whole_room
    round_ends = min(search.at + (_RETAKE_GAP if search.is_inconclusive else _SAME_ROUND_GAP) for search in searches)
    if any(searche.outcome == "review" and searche.at <= round_ends for searche in searches):
        return False  # They may well have been there all along.
    return look.at > round_ends or not look.whole_room


def describe_status(status: str) -> str:
    return status.replace("_", " ")


def describe_status_change(before: str | None, after: str | None) -> str:
    return (f"{describe_status(before)} -> " if before else "") + describe_status(after or "no mark")
