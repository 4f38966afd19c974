"""Scoring faces against a gallery, and assigning them to people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import TallycamError
from tallycam.faces.face_clusters import MIN_FACE_PX, FaceCluster
from tallycam.faces.recogniser import Recogniser, score_threshold
from tallycam.store.templates import Gallery

# Nobody reviews a kiosk's marks, and a stranger may try again, so this is a quarter of the rate in the manual.
KIOSK_STRANGER_RATE = 2.5e-4
_MIN_ROSTER_SIZE = 30  # A smaller one gets no looser threshold: a few strangers would soon find a lookalike.
_MIN_ROSTER_SHARE = 0.4  # The second threshold assumes that at least this share of the roster is still missing.
_STRANGERS_IN_REVIEW = (0.02, 0.3)  # The least and the greatest share of strangers who are sent to review.
_REVIEWS_BY_CHANCE = 3  # How many strangers a roll call may send to review, if everyone else in it was recognised.
_OTHER_FACE_LEAD = 1.5  # Someone who matches another face by this much more does not compete for this one.
_AMBIGUITY_MARGIN = 0.8  # If a second person also passes, within this of the best score, both go to review.
# True matches score higher against several templates, so the threshold can be higher. That halves the reviews, at the
# cost of a few misses. `benchmarks/term.py` measures both.
_SCORE_PENALTY = 0.45
_MAX_GAIN = 1.5  # over the score against the portraits alone, in case a wrong face was once confirmed


@dataclass(frozen=True)
class FaceMatch:
    face: int
    person: int
    score: float
    outcome: Literal["present", "review"]


class GalleryMatcher:
    """Scores faces against people's portraits together with their templates from lessons."""

    def __init__(self, recogniser: Recogniser, gallery: Gallery) -> None:
        from_lessons = [gallery.lesson_templates.get(person, ()) for person in gallery.people]
        counts = np.array([len(templates) for templates in from_lessons], np.float32)
        pooled = (np.vstack([own, *added]) for own, added in zip(gallery.templates, from_lessons, strict=True))
        self.recogniser = recogniser
        self.portraits = recogniser.fit(gallery.templates)
        self._pooled = recogniser.fit(list(pooled)) if counts.any() else None
        self._penalties = _SCORE_PENALTY * counts / (counts + 1)

    def scores(self, faces: Sequence[Floats]) -> Floats:
        scores = self.portraits.scores(faces)
        if self._pooled:
            scores = np.minimum(self._pooled.scores(faces) - self._penalties, scores + _MAX_GAIN)
        return scores


def present_threshold(stranger_rate: float, people: int) -> float:
    """A stranger gets a name with the probability `stranger_rate`, whatever the roster's size."""
    if not 0 < stranger_rate <= 0.1:
        raise TallycamError(f"The stranger rate must be above 0 and at most 0.1, not {stranger_rate}.")
    return score_threshold(stranger_rate, max(people, _MIN_ROSTER_SIZE))


def assign_faces(
    scores: Floats, faces: Sequence[FaceCluster], twins: Sequence[str | None], min_score: float
) -> list[FaceMatch]:
    """Pair faces with people, highest score first. A score of `min_score` marks someone present.

    A stranger can then only be taken for someone who has not been found. With fewer of those, a slightly lower score
    keeps the same stranger rate, as in Holm's step-down test.
    """
    matched_people = {match.person for match in _assign_greedily(scores, faces, min_score)}
    share_left = max(1 - len(matched_people) / scores.shape[1], _MIN_ROSTER_SHARE)
    min_score = score_threshold(NormalDist().cdf(-min_score) / share_left)
    confident = _assign_greedily(scores, faces, min_score)
    return list(_flag_ambiguous([*confident, *_find_reviews(scores, confident)], scores, twins, min_score))


def _rank_pairs(scores: Floats, min_score: float) -> list[tuple[int, int]]:
    rows, columns = np.nonzero(scores >= min_score)
    order = np.argsort(-scores[rows, columns], kind="stable")
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))


def _assign_greedily(scores: Floats, faces: Sequence[FaceCluster], min_score: float) -> list[FaceMatch]:
    """Each face gets one person. A person gets a second face only if the two were never in view together."""
    matches: dict[int, FaceMatch] = {}
    faces_by_person: dict[int, list[FaceCluster]] = {}
    for face, person in _rank_pairs(scores, min_score):
        if face not in matches and not any(map(faces[face].overlaps_in_time, faces_by_person.get(person, []))):
            is_clear = faces[face].views[0].height_px >= MIN_FACE_PX or scores[face, person] > min_score + 1
            matches[face] = FaceMatch(face, person, float(scores[face, person]), "present" if is_clear else "review")
            faces_by_person.setdefault(person, []).append(faces[face])
    return list(matches.values())


def _find_reviews(scores: Floats, confident: list[FaceMatch]) -> list[FaceMatch]:
    """The best pairs among the unmatched faces and people. The fewer these are, the more a low score means."""
    rows = np.setdiff1d(np.arange(len(scores)), [match.face for match in confident])
    columns = np.setdiff1d(np.arange(scores.shape[1]), [match.person for match in confident])
    # Where nearly everyone was recognised, a face that is left over is probably a member's too, so it is reviewed.
    rate = np.clip(_REVIEWS_BY_CHANCE * len(confident) / len(scores) / max(len(rows), 1), *_STRANGERS_IN_REVIEW)
    min_score = score_threshold(float(rate), max(len(columns), 12))
    matches: list[FaceMatch] = []
    taken_rows, taken_columns = set(), set()
    for row, column in _rank_pairs(scores[np.ix_(rows, columns)], min_score):
        if row not in taken_rows and column not in taken_columns:
            taken_rows.add(row)
            taken_columns.add(column)
            face, person = int(rows[row]), int(columns[column])
            matches.append(FaceMatch(face, person, float(scores[face, person]), "review"))
    return matches


def _flag_ambiguous(
    matches: list[FaceMatch], scores: Floats, twins: Sequence[str | None], min_score: float
) -> Iterator[FaceMatch]:
    """Where a face could as well be someone else's, send both to review."""
    best = np.zeros(scores.shape[1])
    np.maximum.at(best, np.array([match.person for match in matches], int), [match.score for match in matches])
    for match in matches:
        row = scores[match.face]
        is_close = (row >= max(min_score, match.score - _AMBIGUITY_MARGIN)) & (row > best - _OTHER_FACE_LEAD)
        alternatives = set(np.flatnonzero(is_close).tolist())
        if groups := {twins[person] for person in (match.person, *alternatives) if twins[person]}:
            alternatives |= {person for person, group in enumerate(twins) if group in groups}
        alternatives.discard(match.person)
        yield replace(match, outcome="review") if alternatives or twins[match.person] else match
        yield from (FaceMatch(match.face, other, float(row[other]), "review") for other in sorted(alternatives))


def find_visitors(
    scores: Floats, other_scores: Floats, faces: Sequence[FaceCluster], min_score: float
) -> list[FaceMatch]:
    """The faces that clearly fit someone from another group better than anyone who is expected."""
    best_expected = scores.max(axis=1, initial=-np.inf)
    return [
        match
        for match in _assign_greedily(other_scores, faces, min_score)
        if match.outcome == "present" and match.score > best_expected[match.face] + _AMBIGUITY_MARGIN
    ]


def could_be_visitor(match: FaceMatch, other_scores: Floats, min_score: float) -> bool:
    """The face that was matched to someone who is expected fits someone from another group about as well."""
    return bool(other_scores[match.face].max() >= max(min_score, match.score - _AMBIGUITY_MARGIN))
