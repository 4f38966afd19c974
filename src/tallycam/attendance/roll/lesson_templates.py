"""Learning how people look from their lessons, without drifting towards anyone else.

A face is added only if it matches the enrolled portraits by a clear margin, or if a person confirms it in a review.
What has been added never vouches for a further face, and cannot name a face that is unlike the portraits.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.policy import read_policy
from tallycam.attendance.roll.matching import FaceMatch, present_threshold
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.boxes import Floats
from tallycam.faces.face_clusters import FaceCluster
from tallycam.faces.liveness.passive import is_live
from tallycam.faces.recogniser import Recogniser
from tallycam.faces.recognisers.embedding import Embedder
from tallycam.settings import STRANGER_RATE
from tallycam.store.changes import Change
from tallycam.store.lesson_template_retention import sync_templates_with_marks, trim_lesson_templates
from tallycam.store.lesson_templates import add_lesson_templates
from tallycam.store.templates import Gallery

_LEARNING_MARGIN = 0.6  # above the threshold, which a tenth as many strangers reach. Higher learns too few people.
# True matches score higher against several templates, so more can be asked of them. That halves the reviews, at the
# cost of a few misses. `benchmarks/term.py` measures both.
_SCORE_PENALTY = 0.45
_MAX_GAIN = 1.5  # over the score against the portraits alone, in case a wrong face was once confirmed


class GalleryMatcher:
    """Scores faces against people's portraits together with their templates from lessons."""

    def __init__(self, recogniser: Recogniser, gallery: Gallery) -> None:
        learned = [gallery.lesson_templates.get(person, ()) for person in gallery.people]
        counts = np.array([len(more) for more in learned], np.float32)
        pooled = (np.vstack([own, *more]) for own, more in zip(gallery.templates, learned, strict=True))
        self._portraits = recogniser.fit(gallery.templates)
        self._pooled = recogniser.fit(list(pooled)) if counts.any() else None
        self._handicaps = _SCORE_PENALTY * counts / (counts + 1)

    def scores(self, faces: Sequence[Floats]) -> Floats:
        scores = self._portraits.scores(faces)
        if self._pooled:
            scores = np.minimum(self._pooled.scores(faces) - self._handicaps, scores + _MAX_GAIN)
        return scores


def _select_matches(
    recogniser: Recogniser, gallery: Gallery, faces: Sequence[FaceCluster], matches: Sequence[FaceMatch]
) -> list[FaceMatch]:
    """The sure matches, and the reviews whose answer would settle whose face it is."""
    by_portraits = recogniser.fit(gallery.templates).scores([face.templates for face in faces])
    sure_score = present_threshold(STRANGER_RATE, len(gallery.people)) + _LEARNING_MARGIN
    names_on_face, faces_for_name = Counter(pair.face for pair in matches), Counter(pair.person for pair in matches)

    def is_usable(pair: FaceMatch) -> bool:
        face = faces[pair.face]
        if gallery.twins[pair.person] or not face.readable or is_live(face.liveness_score) is False:
            return False
        if pair.outcome == "present":
            return bool(by_portraits[pair.face, pair.person] >= sure_score)
        return names_on_face[pair.face] == faces_for_name[pair.person] == 1

    return sorted(filter(is_usable, matches), key=lambda pair: pair.score)


def learn_from_lesson(
    change: Change,
    lesson: Lesson,
    roll_call_id: int,
    recogniser: Recogniser,
    gallery: Gallery,
    person_ids: Sequence[int],
    faces: Sequence[FaceCluster],
    matches: Sequence[FaceMatch],
) -> None:
    """Keep templates from a roll call that has just been recorded. `person_ids` follow the gallery's order."""
    policy = read_policy(change.db)
    if not (matches and policy.lesson_templates and isinstance(recogniser, Embedder)):
        return
    usable = _select_matches(recogniser, gallery, faces, matches)
    # A face in review may be a stranger's, so its template waits no longer than its crop.
    review_ends = change.at + timedelta(days=min(policy.crop_days, policy.photo_days))
    for outcome, waits_until in {"present": None, "review": review_ends}.items():
        chosen = (pair for pair in usable if pair.outcome == outcome)
        new = {person_ids[pair.person]: faces[pair.face].templates.mean(axis=0) for pair in chosen}
        if new and waits_until != change.at:
            add_lesson_templates(change.db, change.vault, roll_call_id, new, waits_until)
    sync_templates_with_marks(change.db, lesson.id, ATTENDED)  # A person may already have marked them absent.
    trim_lesson_templates(change.db, policy.lesson_templates, [person_ids[pair.person] for pair in usable])
