"""Adding face templates from lessons to a person's portraits, without letting in anyone else's face.

A face is added only if it matches the enrolled portraits by a clear margin, or if a person confirms it in a review.
Added templates play no part in that test, and cannot identify a face that is unlike the portraits.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.policy import read_policy
from tallycam.attendance.roll.matching import FaceMatch, GalleryMatcher, present_threshold
from tallycam.attendance.roll.roster import RollCall
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.faces.face_clusters import FaceCluster
from tallycam.faces.liveness.passive import is_live
from tallycam.faces.recognisers.embedding import Embedder
from tallycam.settings import STRANGER_RATE
from tallycam.store.changes import Change
from tallycam.store.lesson_template_retention import sync_templates_with_marks, trim_lesson_templates
from tallycam.store.lesson_templates import add_lesson_templates
from tallycam.store.templates import Gallery

# How far above the threshold a match must score. A tenth as many strangers reach that. Higher learns too few people.
_LEARNING_MARGIN = 0.6


def learn_from_lesson(change: Change, lesson: Lesson, roll_call_id: int, roll_call: RollCall) -> None:
    """Store templates from a roll call that has just been recorded."""
    policy, identification = read_policy(change.db), roll_call.identification
    faces, matches, matcher = identification.faces, identification.matches, identification.matcher
    if not (matches and policy.lesson_templates and matcher and isinstance(matcher.recogniser, Embedder)):
        return
    usable = _select_matches(matcher, roll_call.roster.gallery, faces, matches)
    person_ids = [member.id for member in roll_call.gallery_members]
    # A face in review may be a stranger's, so its template is kept no longer than its crop.
    review_ends = change.at + timedelta(days=min(policy.crop_days, policy.photo_days))
    for outcome, expires_at in {"present": None, "review": review_ends}.items():
        with_outcome = (match for match in usable if match.outcome == outcome)
        templates = {person_ids[match.person]: faces[match.face].templates.mean(axis=0) for match in with_outcome}
        if templates and expires_at != change.at:
            add_lesson_templates(change.db, change.vault, roll_call_id, templates, expires_at)
    sync_templates_with_marks(change.db, lesson.id, ATTENDED)  # A teacher may already have marked them absent.
    trim_lesson_templates(change.db, policy.lesson_templates, [person_ids[match.person] for match in usable])


def _select_matches(
    matcher: GalleryMatcher, gallery: Gallery, faces: Sequence[FaceCluster], matches: Sequence[FaceMatch]
) -> list[FaceMatch]:
    """The confident matches, and the reviews whose answer would show whose face it is."""
    portrait_scores = matcher.portraits.scores([face.templates for face in faces])
    min_score = present_threshold(STRANGER_RATE, len(gallery.people)) + _LEARNING_MARGIN
    people_per_face = Counter(match.face for match in matches)
    faces_per_person = Counter(match.person for match in matches)

    def is_usable(match: FaceMatch) -> bool:
        face = faces[match.face]
        if gallery.twins[match.person] or not face.readable or is_live(face.liveness_score) is False:
            return False
        if match.outcome == "present":
            return bool(portrait_scores[match.face, match.person] >= min_score)
        return people_per_face[match.face] == faces_per_person[match.person] == 1

    return sorted(filter(is_usable, matches), key=lambda match: match.score)
