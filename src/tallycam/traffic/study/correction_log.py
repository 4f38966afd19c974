"""A person's corrections to a count: a log that is applied afresh to every recount."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from tallycam.traffic.study.video_times import VideoTime

NEIGHBOURS_WITHIN_S = 2.0
ROUNDING_S = 0.01  # Its times are rounded, and an excluded one must not reach into the next interval by that.

NeighbourPosition = Sequence[float]
"""Where a road user stood: the seconds after the correction on its video's clock, and x and y if they are known."""


class CorrectionAction(StrEnum):
    ADD = "add"
    REMOVE = "remove"
    CHANGE = "change"
    NOTE = "note"
    EXCLUDE = "exclude"  # of a time, a line or a leg, which is named in `from_leg`
    UNDO = "undo"


class CorrectionStatus(StrEnum):
    """What became of a correction in one count."""

    APPLIED = "applied"
    UNDONE = "undone"
    UNMATCHED = "fits nothing"
    PARTLY_MATCHED = "fits in part"  # Only some of its events were found.
    FOUND = "found by the count"  # An added road user is now counted without help.


@dataclass(frozen=True)
class Correction:
    """It names a vehicle by where it stood in which video and when, since events' numbers change with a recount.

    Lines and legs are named as they were then. Their ids, of the study's `SceneShape`s, say which they are now.
    """

    number: int
    made_at: str
    by: str
    action: str  # a `CorrectionAction`
    summary: str
    note: str = ""
    of: int | None = None  # the correction that this one undoes, or whose added event it is about
    video: str = ""
    video_id: str = ""
    video_s: float = 0.0
    label: str = ""
    x: float = 0.0
    y: float = 0.0
    line: str = ""  # empty for a movement
    line_id: int = 0
    gate: Sequence[float] = ()  # the ends of that line, or of the leg where it was timed, as they were then
    direction: str = ""
    kind: str = ""  # the class that it gives
    from_leg: str = ""
    from_id: int = 0
    to_leg: str = ""
    to_id: int = 0
    neighbours: Sequence[NeighbourPosition] = ()  # other road users counted then, which must not be taken for it
    unknown_neighbours: int = 0  # Format 1 kept only how many there were, within a second of an added one.
    parts: Sequence[dict[str, Any]] = ()  # For several events, the fields from `of` to `neighbours` that locate each.
    spans: Sequence[Sequence[Sequence[Any]]] = ()  # An excluded time's first and last `VideoTime` in each video.
    event_ids: Sequence[str] = ()  # They hold only for the count of this `count_id`.
    count_id: str = ""

    @property
    def key(self) -> tuple[int, str, str]:
        return self.number, self.made_at, self.summary

    def split(self) -> list["Correction"]:
        """Return a correction for each of its events."""
        return [replace(self, parts=(), **part) for part in self.parts] or [self]

    @property
    def video_time(self) -> VideoTime:
        return VideoTime(self.video, self.video_id, self.video_s, self.label)


def format_log(log: Sequence[Correction]) -> str:
    return "".join(json.dumps(vars(correction)) + "\n" for correction in log)


def active_corrections(log: Sequence[Correction]) -> list[Correction]:
    """Return the corrections that were not undone and are not about an added event that was undone."""
    undone = {correction.of for correction in log if correction.action == CorrectionAction.UNDO}
    return [
        entry
        for entry in log
        if entry.action != CorrectionAction.UNDO and entry.number not in undone and entry.of not in undone
    ]
