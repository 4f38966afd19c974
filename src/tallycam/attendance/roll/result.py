"""The result of a roll call, as the Python API returns it."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from tallycam.attendance.marks.absence import AbsenceVerdict
from tallycam.attendance.roll.annotate import FaceLabel
from tallycam.store.evidence import ClassPhoto


@dataclass
class Roll:
    """Lists of ids, sorted. Once recorded, they show the lesson as it now stands, earlier roll calls included."""

    present: list[str]  # on time or late
    review: list[str]
    absent: list[str]
    by_hand: list[str]  # Unmarked: the photos say too little, or the camera may not or cannot look for them.
    unknown_faces: int  # readable faces that were not marked as anyone
    unreadable_faces: int  # too small or too covered to tell
    scores: dict[str, float]  # of those present or in review: standard deviations above a stranger's
    models: dict[str, str]
    liveness: str  # "passive" or "not checked"
    suspects: list[str]  # in review because the face looks like a print or a screen
    evidence: AbsenceVerdict  # whether the photos show who is absent
    late: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)
    visitors: list[str] = field(default_factory=list)  # seen, but of another group; not marked until they are credited
    names: dict[str, str] = field(default_factory=dict)
    lesson: datetime | None = None  # when the marks were recorded, their lesson's start
    group: str | None = None  # and its group, if it is for one
    roll_call: int | None = None  # and the number by which they can be undone or moved
    advice: str | None = None  # the notice that says why absences are unconfirmed, and what to do
    question: str | None = None  # why nothing was recorded, if it is unclear which lesson is meant
    group_choices: list[str] = field(default_factory=list)  # if the question is which of these groups it shows
    pictures: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    photos: list[ClassPhoto] = field(default_factory=list, repr=False)  # with a course; for display, and not stored
    face_labels: list[FaceLabel] = field(default_factory=list, repr=False)  # for the faces in those photos

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("photos", "face_labels")} | {
            "lesson": self.lesson and self.lesson.isoformat(),
            "evidence": self.evidence.as_json(),
            "pictures": list(map(str, self.pictures)),
        }
