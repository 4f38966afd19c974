"""The rules by which a lesson's roll calls are combined into one mark for each person."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

MANUAL_STATUSES = ("present", "late", "absent", "excused")  # What a person can decide, and an LMS can be told.
STATUSES = (*MANUAL_STATUSES, "review", "by_hand")  # `by_hand` is no mark yet: the camera could not tell.
ATTENDED = ("present", "late")
NOT_FOUND = ("absent", "turned_away")  # Outcomes of a roll call. The second may have tried a kiosk and failed.
CODE_CHECK_IN = "code"  # the kind of roll call in which students check in from their own phones
_SAME_ROUND_GAP = timedelta(minutes=3)  # Photos this close are of two parts of the room, not of a latecomer.
_RETAKE_GAP = timedelta(minutes=10)  # The same after a poor photo, which takes time to look at and take again.


@dataclass(frozen=True)
class Observation:
    """One roll call's finding about one person."""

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
    """Combine one or more observations, in the order of their recording. A later one never makes the mark worse."""
    mark = CameraMark(
        "by_hand",
        max(reversed(observations), key=lambda observation: (observation.absent_at_end, observation.is_inconclusive)),
    )
    for count, observation in enumerate(observations):
        earlier = observations[:count]
        if observation.outcome == "present":
            status = "late" if _is_late(observation, earlier) else "present"
            if mark.status not in ATTENDED:
                mark = CameraMark(status, observation)
            elif observation.at < mark.evidence.at:  # The mark carries the first time seen.
                mark = CameraMark("present" if mark.status == "present" else status, observation)
        elif observation.outcome == "review" and mark.queued:
            mark = replace(mark, evidence=max(mark.evidence, observation, key=lambda candidate: candidate.score))
        elif observation.outcome == "review" and mark.status not in ATTENDED:
            # An uncertain match does not cancel an absence, but it goes to review.
            was_absent = any(other.outcome == "absent" and other.whole_room for other in earlier)
            mark = CameraMark("absent" if was_absent else "review", observation, queued=True)
        elif observation.outcome == "absent" and mark.status == "by_hand":
            mark = replace(mark, status="absent", evidence=observation)
    return mark


def _is_late(observation: Observation, earlier: Iterable[Observation]) -> bool:
    if observation.at <= observation.late_after:
        return False
    earlier_photos = [
        other
        for other in earlier
        if other.whole_room and other.outcome in {"absent", "review"} and other.at < observation.at
    ]
    if not earlier_photos:
        return not observation.whole_room
    round_ends = min(photo.at + (_RETAKE_GAP if photo.is_inconclusive else _SAME_ROUND_GAP) for photo in earlier_photos)
    if any(photo.outcome == "review" and photo.at <= round_ends for photo in earlier_photos):
        return False  # They may well have been there all along.
    return observation.at > round_ends or not observation.whole_room


def describe_status(status: str) -> str:
    return status.replace("_", " ")


def describe_status_change(before: str | None, after: str | None) -> str:
    return (f"{describe_status(before)} -> " if before else "") + describe_status(after or "no mark")
