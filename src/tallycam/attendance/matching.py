"""Deciding which face is whose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import TallycamError
from tallycam.faces.crowd import MIN_FACE_PX, Face
from tallycam.faces.recogniser import threshold

# Nobody looks over a kiosk's marks, and a stranger may try again, so this is a quarter of the rate in the manual.
KIOSK_STRANGER_RATE = 2.5e-4
_SMALLEST_ROSTER = 30  # A smaller one gets no looser threshold: a few strangers would soon find a lookalike.
_SMALLEST_SHARE = 0.4  # of the roster, that the threshold for those not yet found is set for
_STRANGERS_IN_REVIEW = (0.02, 0.3)  # The least and the greatest share of strangers who are sent to review.
_REVIEWS_BY_CHANCE = 3  # How many strangers a roll call may send to review, if everyone else in it was recognised.
_SETTLED = 1.5  # Someone who matches another face by this much more is no rival for this one.
_CLOSE_CALL = 0.8  # A rival who also passes, and comes this near in score, makes it a person's call.


@dataclass(frozen=True)
class Match:
    face: int
    person: int
    score: float
    outcome: Literal["present", "review"]


def present_threshold(stranger_rate: float, people: int) -> float:
    """A stranger gets a name with the probability `stranger_rate`, whatever the roster's size."""
    if not 0 < stranger_rate <= 0.1:
        raise TallycamError(f"The stranger rate must be above 0 and at most 0.1, not {stranger_rate}.")
    return threshold(stranger_rate, max(people, _SMALLEST_ROSTER))


def match(scores: Floats, faces: Sequence[Face], twins: Sequence[str | None], bar: float) -> list[Match]:
    """Pair faces with people, surest first. A score of `bar` marks someone present.

    A stranger can then only be taken for someone who has not been found. With fewer of those, a slightly lower score
    keeps the same stranger rate, as in Holm's step-down test.
    """
    found = {pair.person for pair in _surest_first(scores, faces, bar)}
    share_left = max(1 - len(found) / scores.shape[1], _SMALLEST_SHARE)
    bar = threshold(NormalDist().cdf(-bar) / share_left)
    sure = _surest_first(scores, faces, bar)
    return list(_with_rivals([*sure, *_doubtful(scores, sure)], scores, twins, bar))


def _ranked(scores: Floats, least: float) -> list[tuple[int, int]]:
    rows, columns = np.nonzero(scores >= least)
    order = np.argsort(-scores[rows, columns], kind="stable")
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))


def _surest_first(scores: Floats, faces: Sequence[Face], bar: float) -> list[Match]:
    """One name to a face. A name goes to a second face only if the two were never in view together."""
    matches: dict[int, Match] = {}
    bearers: dict[int, list[Face]] = {}
    for face, person in _ranked(scores, bar):
        if face not in matches and not any(map(faces[face].seen_beside, bearers.get(person, []))):
            clear = faces[face].views[0].height_px >= MIN_FACE_PX or scores[face, person] > bar + 1
            matches[face] = Match(face, person, float(scores[face, person]), "present" if clear else "review")
            bearers.setdefault(person, []).append(faces[face])
    return list(matches.values())


def _doubtful(scores: Floats, sure: list[Match]) -> list[Match]:
    """The likeliest pairs among the faces and people left over. The fewer these are, the more a weak likeness means."""
    rows = np.setdiff1d(np.arange(len(scores)), [one.face for one in sure])
    columns = np.setdiff1d(np.arange(scores.shape[1]), [one.person for one in sure])
    # Where nearly everyone was recognised, a face that is left over is probably a member's too, and worth a question.
    rate = np.clip(_REVIEWS_BY_CHANCE * len(sure) / len(scores) / max(len(rows), 1), *_STRANGERS_IN_REVIEW)
    least = threshold(float(rate), max(len(columns), 12))
    matches: list[Match] = []
    taken_rows, taken_columns = set(), set()
    for row, column in _ranked(scores[np.ix_(rows, columns)], least):
        if row not in taken_rows and column not in taken_columns:
            taken_rows.add(row)
            taken_columns.add(column)
            face, person = int(rows[row]), int(columns[column])
            matches.append(Match(face, person, float(scores[face, person]), "review"))
    return matches


def _with_rivals(matches: list[Match], scores: Floats, twins: Sequence[str | None], bar: float) -> Iterator[Match]:
    """Where a face could as well be someone else's, send both to review."""
    best = np.zeros(scores.shape[1])
    np.maximum.at(best, np.array([one.person for one in matches], int), [one.score for one in matches])
    for one in matches:
        row = scores[one.face]
        close = (row >= max(bar, one.score - _CLOSE_CALL)) & (row > best - _SETTLED)
        rivals = set(np.flatnonzero(close).tolist())
        if groups := {twins[person] for person in (one.person, *rivals) if twins[person]}:
            rivals |= {person for person, group in enumerate(twins) if group in groups}
        rivals.discard(one.person)
        yield replace(one, outcome="review") if rivals or twins[one.person] else one
        yield from (Match(one.face, rival, float(row[rival]), "review") for rival in sorted(rivals))
