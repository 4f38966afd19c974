"""The roll call itself: who on the roster appears in the media."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.absence import AbsenceVerdict, PhotoQuality, judge_photos
from tallycam.attendance.roll.annotate import FaceLabel
from tallycam.attendance.roll.lesson_templates import GalleryMatcher
from tallycam.attendance.roll.matching import FaceMatch, assign_faces, present_threshold
from tallycam.attendance.roll.photo_quality import Framing, assess_photos
from tallycam.boxes import Floats
from tallycam.errors import TallycamError
from tallycam.faces.face_clusters import FaceCluster, FaceClusters
from tallycam.faces.liveness.passive import PassiveLiveness, is_live
from tallycam.faces.recogniser import Matcher
from tallycam.faces.tracks import FaceTracker, KeyFrame
from tallycam.media.frame import MediaSource
from tallycam.media.photo import Photo
from tallycam.nets.assets import model_hashes
from tallycam.settings import STRANGER_RATE
from tallycam.store.evidence import ClassPhoto
from tallycam.store.templates import Gallery

_MIRROR_MARGINS = (-0.9, 0.5)  # Around the threshold, a face is worth a second look in the mirror.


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
    names: dict[str, str] = field(default_factory=dict)
    lesson: datetime | None = None  # when the marks were recorded, their lesson's start
    roll_call: int | None = None  # and the number by which they can be undone or moved
    advice: str | None = None  # the notice that says why absences are unconfirmed, and what to do
    question: str | None = None  # why nothing was recorded, if it is unclear which lesson is meant
    pictures: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    photos: list[ClassPhoto] = field(default_factory=list, repr=False)  # with a course: to show, and not kept
    bearers: list[FaceLabel] = field(default_factory=list, repr=False)  # of their faces

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("photos", "bearers")} | {
            "lesson": self.lesson and self.lesson.isoformat(),
            "evidence": self.evidence.as_json(),
            "pictures": list(map(str, self.pictures)),
        }


@dataclass(frozen=True)
class Identification:
    faces: Sequence[FaceCluster]
    matches: Sequence[FaceMatch]
    roll: Roll
    quality: PhotoQuality
    nearest_scores: Sequence[float]  # for each person in the gallery, of the face most like theirs


class FaceIdentifier:
    """Show it each photo or video of one lesson, then ask for its decision."""

    def __init__(self, methods: FaceModels, liveness: PassiveLiveness | None = None) -> None:
        self._methods, self._liveness = methods, liveness
        self._clusters = FaceClusters(methods.recogniser)
        self._framings: list[Framing] = []

    @property
    def face_count(self) -> int:
        return len(self._clusters.faces)

    def add_source(self, source: MediaSource) -> KeyFrame:
        watch = FaceTracker(source, self._methods.detector, self._liveness)
        self._clusters.add(watch, len(self._framings))
        self._framings.append(Framing.measure(watch.key_frame, is_photo=isinstance(source, Photo)))
        return watch.key_frame

    def identify(
        self, gallery: Gallery, members: Iterable[str] = (), stranger_rate: float = STRANGER_RATE
    ) -> Identification:
        """`members` is the whole roster, including those who have no face in the `gallery`."""
        faces, people = self._clusters.faces, gallery.people
        if not faces:
            raise TallycamError(
                "No face was found, so nobody was marked. Check that this is the right file, "
                "and if it is a video that lies on its side, turn it upright."
            )
        bar = present_threshold(stranger_rate, len(people))
        matches: list[FaceMatch] = []
        all_scores: Floats = np.zeros((len(faces), 0))
        if people:
            matcher = GalleryMatcher(self._methods.recogniser, gallery)
            all_scores = self._scores(matcher, bar)
            matches = assign_faces(all_scores, faces, gallery.twins, bar)
        suspect = [match for match in matches if is_live(faces[match.face].liveness_score) is False]
        matches = [replace(match, outcome="review") if match in suspect else match for match in matches]
        present = {people[match.person] for match in matches if match.outcome == "present"}
        scores = {
            people[match.person]: round(match.score, 2) for match in sorted(matches, key=lambda match: match.score)
        }
        named = {match.face for match in matches}
        readable = [face.readable for index, face in enumerate(faces) if index not in named]
        sure = {pair.face: (pair.person, pair.score - bar) for pair in matches if pair.outcome == "present"}
        shot = assess_photos(faces, self._framings, sure)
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
            models=self._methods.models | model_hashes(self._liveness.models if self._liveness else ()),
            liveness="passive" if self._liveness else "not checked",
            suspects=sorted({people[match.person] for match in suspect} - present),
            evidence=evidence,
        )
        return Identification(faces, matches, roll, shot.quality, all_scores.max(axis=0).tolist())

    def _scores(self, matcher: Matcher, bar: float) -> Floats:
        faces = self._clusters.faces
        scores = matcher.scores([face.templates for face in faces])
        margin = scores.max(axis=1) - bar
        seen_once = np.array([len(face.views) == 1 for face in faces])
        doubtful = np.flatnonzero(seen_once & (margin > _MIRROR_MARGINS[0]) & (margin < _MIRROR_MARGINS[1]))
        if len(doubtful):
            plain = np.array([faces[row].templates for row in doubtful])
            crops = np.array([faces[row].views[0].mirror_crop(self._methods.detector) for row in doubtful])
            mirrored = self._methods.recogniser.templates(crops)
            scores[doubtful] = matcher.scores(list((plain + mirrored[:, None]) / 2))
        return scores
