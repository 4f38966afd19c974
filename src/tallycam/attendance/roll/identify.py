"""Finding the faces in photos and videos, and deciding which people they show. This needs no database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.absence import AbsenceVerdict, PhotoQuality, judge_photos
from tallycam.attendance.roll.matching import (
    FaceMatch,
    GalleryMatcher,
    assign_faces,
    could_be_visitor,
    find_visitors,
    present_threshold,
)
from tallycam.attendance.roll.photo_quality import Framing, assess_photos
from tallycam.attendance.roll.result import Roll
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
from tallycam.store.templates import Gallery

# If a match is this close to the threshold (below it, above it), the face is also compared as a mirror image.
_MIRROR_MARGINS = (-0.9, 0.5)


@dataclass(frozen=True)
class Identification:
    faces: Sequence[FaceCluster]
    matches: Sequence[FaceMatch]
    roll: Roll  # what these faces alone show, without the lesson's earlier marks
    quality: PhotoQuality
    nearest_scores: Sequence[float]  # for each person in the gallery, the score of the most similar face
    matcher: GalleryMatcher | None  # None if the gallery is empty
    visitors: Sequence[FaceMatch] = ()  # These refer to the gallery of the course's other groups.


class FaceIdentifier:
    """Collects the faces from each photo or video of one lesson, and then matches them against a gallery."""

    def __init__(self, models: FaceModels, liveness: PassiveLiveness | None = None) -> None:
        self._models, self._liveness = models, liveness
        self._clusters = FaceClusters(models.recogniser)
        self._framings: list[Framing] = []

    @property
    def face_count(self) -> int:
        return len(self._clusters.faces)

    def add_source(self, source: MediaSource) -> KeyFrame:
        """Detect, track and embed the source's faces, and merge them with the same faces from earlier sources."""
        tracker = FaceTracker(source, self._models.detector, self._liveness)
        self._clusters.add(tracker, len(self._framings))
        self._framings.append(Framing.measure(tracker.key_frame, is_photo=isinstance(source, Photo)))
        return tracker.key_frame

    def identify(
        self,
        gallery: Gallery,
        members: Iterable[str] = (),
        stranger_rate: float = STRANGER_RATE,
        others: Gallery | None = None,
    ) -> Identification:
        """`members` is the whole roster, including those who have no face in the `gallery`.

        `others` are the course's students who are not expected. They are reported as visitors, and never marked.
        """
        faces, people = self._clusters.faces, gallery.people
        if not faces:
            raise TallycamError(
                "No face was found, so nobody was marked. Check that this is the right file, "
                "and if it is a video that lies on its side, turn it upright."
            )
        min_score = present_threshold(stranger_rate, len(people))
        matcher = GalleryMatcher(self._models.recogniser, gallery) if people else None
        scores = self._score_faces(matcher, min_score) if matcher else np.zeros((len(faces), 0))
        visitors = list[FaceMatch]()
        if others and others.people:
            matches, visitors = self._match_with_visitors(scores, gallery, others, stranger_rate)
        else:
            matches = assign_faces(scores, faces, gallery.twins, min_score) if matcher else []
        matches = [replace(match, outcome="review") if self._is_spoof(match) else match for match in matches]
        confident = {
            match.face: (match.person, match.score - min_score) for match in matches if match.outcome == "present"
        }
        evidence = assess_photos(faces, self._framings, confident)
        roster = {*members, *people}
        verdict = judge_photos(evidence, len(people), by_hand=len(roster) - len(people))
        roll = self._summarise(matches, visitors, people, roster, verdict)
        roll.visitors = sorted({others.people[match.person] for match in visitors}) if others else []
        return Identification(faces, matches, roll, evidence.quality, scores.max(axis=0).tolist(), matcher, visitors)

    def _match_with_visitors(
        self, scores: Floats, gallery: Gallery, others: Gallery, stranger_rate: float
    ) -> tuple[list[FaceMatch], list[FaceMatch]]:
        """The matches of those who are expected, and of visitors. A visitor's face is not offered as a member's."""
        faces, min_score = self._clusters.faces, present_threshold(stranger_rate, len(gallery.people))
        min_other_score = present_threshold(stranger_rate, len(others.people))
        other_scores = self._score_faces(GalleryMatcher(self._models.recogniser, others), min_other_score)
        visitors = find_visitors(scores, other_scores, faces, min_other_score)
        remaining = scores.copy()
        remaining[[match.face for match in visitors]] = -np.inf
        matches = [
            replace(match, outcome="review") if could_be_visitor(match, other_scores, min_other_score) else match
            for match in (assign_faces(remaining, faces, gallery.twins, min_score) if gallery.people else [])
        ]
        return matches, [match for match in visitors if not self._is_spoof(match)]

    def _score_faces(self, matcher: Matcher, min_score: float) -> Floats:
        """The scores, in the shape (faces, people)."""
        faces = self._clusters.faces
        scores = matcher.scores([face.templates for face in faces])
        margin = scores.max(axis=1) - min_score
        has_one_view = np.array([len(face.views) == 1 for face in faces])
        borderline = np.flatnonzero(has_one_view & (margin > _MIRROR_MARGINS[0]) & (margin < _MIRROR_MARGINS[1]))
        if len(borderline):
            originals = np.array([faces[row].templates for row in borderline])
            crops = np.array([faces[row].views[0].mirror_crop(self._models.detector) for row in borderline])
            mirror_images = self._models.recogniser.templates(crops)
            scores[borderline] = matcher.scores(list((originals + mirror_images[:, None]) / 2))
        return scores

    def _is_spoof(self, match: FaceMatch) -> bool:
        return is_live(self._clusters.faces[match.face].liveness_score) is False

    def _summarise(
        self,
        matches: Sequence[FaceMatch],
        visitors: Sequence[FaceMatch],
        people: list[str],
        roster: set[str],
        verdict: AbsenceVerdict,
    ) -> Roll:
        present = {people[match.person] for match in matches if match.outcome == "present"}
        worst_first = sorted(matches, key=lambda match: match.score)
        best_scores = {people[match.person]: round(match.score, 2) for match in worst_first}
        absent = set() if verdict.doubts else people - best_scores.keys()
        matched_faces = {match.face for match in (*matches, *visitors)}
        is_readable = [face.readable for row, face in enumerate(self._clusters.faces) if row not in matched_faces]
        return Roll(
            present=sorted(present),
            review=sorted(best_scores.keys() - present),
            absent=sorted(absent),
            by_hand=sorted(roster - best_scores.keys() - absent),
            unknown_faces=sum(is_readable),
            unreadable_faces=len(is_readable) - sum(is_readable),
            scores=dict(sorted(best_scores.items())),
            models=self._models.hashes | model_hashes(self._liveness.models if self._liveness else ()),
            liveness="passive" if self._liveness else "not checked",
            suspects=sorted({people[match.person] for match in matches if self._is_spoof(match)} - present),
            evidence=verdict,
        )
