"""The roll call itself: who on the roster appears in the media."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.attendance.absence import PhotoQuality, Verdict, judge_photos
from tallycam.attendance.learning import GalleryMatcher
from tallycam.attendance.matching import Match, match, present_threshold
from tallycam.attendance.photo_quality import Framing, assess
from tallycam.attendance.roll_pictures import Bearer
from tallycam.attendance.site_methods import SiteMethods
from tallycam.boxes import Floats
from tallycam.errors import TallycamError
from tallycam.faces.crowd import Crowd, Face
from tallycam.faces.liveness.passive import PassiveCheck, verdict
from tallycam.faces.recogniser import Matcher
from tallycam.faces.sightings import FaceWatch, Still
from tallycam.media.frame import Source
from tallycam.media.photo import Photo
from tallycam.nets.assets import hashes
from tallycam.settings import STRANGER_RATE
from tallycam.store.evidence import ClassPhoto
from tallycam.store.templates import Gallery

_DOUBT = (-0.9, 0.5)  # Around the threshold, a face is worth a second look in the mirror.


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
    evidence: Verdict  # whether the photos show who is absent
    late: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    lesson: datetime | None = None  # when the marks were recorded, their lesson's start
    roll_call: int | None = None  # and the number by which they can be undone or moved
    advice: str | None = None  # the notice that says why absences are unconfirmed, and what to do
    question: str | None = None  # why nothing was recorded, if it is unclear which lesson is meant
    pictures: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    photos: list[ClassPhoto] = field(default_factory=list, repr=False)  # with a course: to show, and not kept
    bearers: list[Bearer] = field(default_factory=list, repr=False)  # of their faces

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("photos", "bearers")} | {
            "lesson": self.lesson and self.lesson.isoformat(),
            "evidence": self.evidence.as_json(),
            "pictures": list(map(str, self.pictures)),
        }


@dataclass(frozen=True)
class Decision:
    faces: Sequence[Face]
    matches: Sequence[Match]
    roll: Roll
    quality: PhotoQuality
    nearest_scores: Sequence[float]  # for each person in the gallery, of the face most like theirs


class RollCall:
    """Show it each photo or video of one lesson, then ask for its decision."""

    def __init__(self, methods: SiteMethods, liveness: PassiveCheck | None = None) -> None:
        self._methods, self._liveness = methods, liveness
        self._crowd = Crowd(methods.recogniser)
        self._framings: list[Framing] = []

    @property
    def faces(self) -> int:
        return len(self._crowd.faces)

    def look_at(self, source: Source) -> Still:
        watch = FaceWatch(source, self._methods.finder, self._liveness)
        self._crowd.add(watch, len(self._framings))
        self._framings.append(Framing.of(watch.still, is_photo=isinstance(source, Photo)))
        return watch.still

    def decide(self, gallery: Gallery, members: Iterable[str] = (), stranger_rate: float = STRANGER_RATE) -> Decision:
        """`members` is the whole roster, including those who have no face in the `gallery`."""
        faces, people = self._crowd.faces, gallery.people
        if not faces:
            raise TallycamError(
                "No face was found, so nobody was marked. Check that this is the right file, "
                "and if it is a video that lies on its side, turn it upright."
            )
        bar = present_threshold(stranger_rate, len(people))
        matches: list[Match] = []
        all_scores: Floats = np.zeros((len(faces), 0))
        if people:
            matcher = GalleryMatcher(self._methods.recogniser, gallery)
            all_scores = self._scores(matcher, bar)
            matches = match(all_scores, faces, gallery.twins, bar)
        suspect = [one for one in matches if verdict(faces[one.face].realness) is False]
        matches = [replace(one, outcome="review") if one in suspect else one for one in matches]
        present = {people[one.person] for one in matches if one.outcome == "present"}
        scores = {people[one.person]: round(one.score, 2) for one in sorted(matches, key=lambda one: one.score)}
        named = {one.face for one in matches}
        readable = [face.readable for index, face in enumerate(faces) if index not in named]
        sure = {pair.face: (pair.person, pair.score - bar) for pair in matches if pair.outcome == "present"}
        shot = assess(faces, self._framings, sure)
        roster = {*members, *people}
        evidence = judge_photos(shot, len(people), by_hand=len(roster) - len(people))
        absent = set() if evidence.doubts else people - scores.keys()
        roll = Roll(
            present=sorted(present),
            review=sorted(scores.keys() - present),
            absent=sorted(absent),
            by_hand=sorted(roster - scores.keys() - absent),
            unknown_faces=sum(readable),
            unreadable_faces=len(readable) - sum(readable),
            scores=dict(sorted(scores.items())),
            models=self._methods.models | hashes(self._liveness.models if self._liveness else ()),
            liveness="passive" if self._liveness else "not checked",
            suspects=sorted({people[one.person] for one in suspect} - present),
            evidence=evidence,
        )
        return Decision(faces, matches, roll, shot.quality, all_scores.max(axis=0).tolist())

    def _scores(self, matcher: Matcher, bar: float) -> Floats:
        faces = self._crowd.faces
        scores = matcher.scores([face.templates for face in faces])
        margin = scores.max(axis=1) - bar
        seen_once = np.array([len(face.views) == 1 for face in faces])
        doubtful = np.flatnonzero(seen_once & (margin > _DOUBT[0]) & (margin < _DOUBT[1]))
        if len(doubtful):
            plain = np.array([faces[row].templates for row in doubtful])
            crops = np.array([faces[row].views[0].in_mirror(self._methods.finder) for row in doubtful])
            mirrored = self._methods.recogniser.templates(crops)
            scores[doubtful] = matcher.scores(list((plain + mirrored[:, None]) / 2))
        return scores
