"""Turning the angle between embeddings into a score that means the same for any group of people.

People of one age or background resemble each other, and so do blurred faces. A score therefore counts only the
similarity beyond what a stranger would have with these particular people. That is estimated in two steps: from stored
reference embeddings, which serve even for one person, and then from the people themselves.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any, Self

import numpy as np

from tallycam.boxes import Floats, normalise

# `benchmarks/cohorts.py` shows what these constants do.
_TAIL = 3.0  # The score near which decisions fall. Strangers who reach it resemble the most similar references.
_PRIOR_PEOPLE = 10  # The stored references count as this many people beside those being compared.
_SAMPLE_SIZE = 128  # This many people are enough to show what a larger group has in common.
_SAME_PERSON = 5.0  # Faces this similar may be one person's, and so say nothing about strangers.
_BEYOND_CHANCE = 1.15  # What a group has in common must exceed chance by this factor, or it only adds noise.
_MAX_BASELINE = 2.8  # As a score. Higher misses more children, and lower names more strangers among them.
_UNFAMILIAR = 0.4  # The most that a score is lowered for a group that is unlike all references.
_REACH_NOISE = 3.0  # Divided by the number of people, it is how far their reach varies by chance.
_REACH_WEIGHT = 2.0  # The scores at which names are given rise this much faster than the reach.
_MAX_COSINE = 0.99
_POOR_PORTRAIT = 1.0  # The score that is subtracted from a match with a portrait that shows almost nothing.
_BLOCK_ROWS = 4096


def read_calibration(name: str) -> Any:
    return json.loads(resources.files(__package__).joinpath("calibration.json").read_text())[name]


def sample_indices(count: int, limit: int) -> list[int]:
    """Return at most `limit` row numbers, spread evenly over `count` rows."""
    return [row * count // min(count, limit) for row in range(min(count, limit))]


@dataclass(frozen=True)
class Calibration:
    """How strangers' embeddings are distributed for one network. `benchmarks/calibrate.py` fits it."""

    mean: Floats  # The average embedding, which is subtracted from all.
    references: Floats  # Unlabelled cluster centres of many people's centred embeddings. None is a person or a group.
    # A short embedding marks a poor view, whose true matches score low while its false ones score no higher.
    # Favouring such views, and asking more of the good ones, misses fewer people at the same stranger rate.
    lengths: tuple[float, float, float]  # of a useless view, a poor one and a good one
    handicap: float  # How much more similarity is required of a good view than of a poor one.
    # Each pair is the value for a large group, and what is added to it for a single person.
    baseline_weight: tuple[float, float] = (0.0, 0.0)
    offset: tuple[float, float] = (0.0, 0.0)
    spread: float = 0.1
    usual_reach: float = np.inf  # A group's reach is the mean plus three deviations of its members' mutual scores.

    @classmethod
    def load(cls, name: str) -> Self:
        fitted = read_calibration(name)
        return cls(**fitted | {key: np.array(fitted[key], np.float32) for key in ("mean", "references")})

    def centre(self, templates: Floats) -> Floats:
        return normalise(normalise(templates) - self.mean)

    def pool(self, faces: Sequence[Floats]) -> tuple[Floats, Floats]:
        """For each face, one direction from all its templates, and the length of the longest."""
        counts = np.array([len(face) for face in faces])
        templates, starts = np.concatenate(faces, dtype=np.float32), counts.cumsum() - counts
        length = np.linalg.norm(templates, axis=1)
        directions = normalise(np.add.reduceat(self.centre(templates) * length[:, None], starts))
        return directions, np.maximum.reduceat(length, starts)

    def reference_weights(self, directions: Floats) -> Floats:
        """(faces, references): weights that sum to 1 for each face. They are used at once and never kept."""
        fit = (directions @ self.references.T - (self.references**2).sum(axis=1) / 2) / (2 * self.spread**2)
        weights: Floats = np.exp(fit - fit.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        return weights


class CosineMatcher:
    """Scores faces against some people. One person may be among them many times, as in a folder of photos."""

    def __init__(self, calibration: Calibration, people: Sequence[Floats]) -> None:
        self._calibration = calibration
        directions, lengths = calibration.pool(people)
        reference_weights = calibration.reference_weights(directions)
        residuals = directions - reference_weights @ calibration.references
        common, distinct_people = _common_to_others(residuals, _SAME_PERSON * calibration.spread)
        self._directions = directions - common
        # Centring both sides adds this square back. A little is withheld, since an unfamiliar group has more
        # lookalikes.
        correction = ((common**2).sum(axis=1) - _UNFAMILIAR * calibration.spread).clip(0)
        self._shared = (residuals * common).sum(axis=1) - correction
        self._mixture = reference_weights.mean(axis=0)
        # The fewer the people, the less they show of their own group, and the more a score must allow for.
        size_weights = np.array([1, _PRIOR_PEOPLE / (_PRIOR_PEOPLE + distinct_people - 1)])
        self._baseline_weight = float(size_weights @ calibration.baseline_weight)
        poor_penalty = _POOR_PORTRAIT * calibration.spread * bool(calibration.handicap)
        handicaps = np.interp(lengths, calibration.lengths, (poor_penalty, 0, calibration.handicap / 2))
        self._offsets = (size_weights @ calibration.offset + handicaps + self._baselines(directions)).astype(np.float32)
        if distinct_people >= _PRIOR_PEOPLE:
            rows = sample_indices(len(people), _SAMPLE_SIZE)
            mutual_scores = self._scores(directions[rows], lengths[rows], rows)
            self._offsets += calibration.spread * _excess_reach(mutual_scores, calibration.usual_reach, distinct_people)

    def scores(self, faces: Sequence[Floats]) -> Floats:
        return self._scores(*self._calibration.pool(faces), slice(None))

    def _scores(self, directions: Floats, lengths: Floats, columns: list[int] | slice) -> Floats:
        calibration = self._calibration
        handicaps = np.interp(lengths, calibration.lengths, (0, 0, calibration.handicap))
        scores = directions @ self._directions[columns].T
        scores -= self._shared[columns]
        # After Fisher's transform, strangers scatter alike however similar they are on average.
        np.arctanh(scores.clip(-_MAX_COSINE, _MAX_COSINE, out=scores), out=scores)
        scores -= (handicaps + self._baselines(directions)).astype(np.float32)[:, None]
        scores -= self._offsets[columns]
        scores /= calibration.spread
        return scores

    def _baselines(self, directions: Floats) -> Floats:
        """Return how similar each face is to strangers like these people, as a soft maximum over the references."""
        references, spread = self._calibration.references, self._calibration.spread
        usual = np.log(np.exp(_TAIL / spread * directions @ references.T) @ self._mixture) / _TAIL
        # The more alike a group is, the less its members can differ, so the allowance levels off.
        baselines: Floats = self._baseline_weight * spread * _MAX_BASELINE * np.tanh(usual / _MAX_BASELINE)
        return baselines


def _excess_reach(mutual_scores: Floats, usual: float, people: float) -> float:
    """What to take off every score where the people score unusually high against each other, as in dim light."""
    strangers = mutual_scores[mutual_scores < _SAME_PERSON]
    if not strangers.size:
        return 0.0
    reach = strangers.mean() + _TAIL * strangers.std()
    return _REACH_WEIGHT * max(0.0, float(reach) - usual - _REACH_NOISE / people)


def _common_to_others(residuals: Floats, same_cosine: float) -> tuple[Floats, float]:
    """For each person, the mean residual of everyone else, as far as it exceeds chance; and how many people there are.

    This is what the references cannot know: the camera, the light, or a group unlike any that they were fitted on.
    """
    sample = residuals[sample_indices(len(residuals), _SAMPLE_SIZE)]
    directions, squares = normalise(sample), (sample**2).sum(axis=1)
    same_cosine = min(same_cosine, 0.8)
    shares = (1 / (directions @ directions.T >= same_cosine).sum(axis=1).clip(1)).astype(np.float32)
    common = np.empty_like(residuals)
    for start in range(0, len(residuals), _BLOCK_ROWS):
        weights = (normalise(residuals[start : start + _BLOCK_ROWS]) @ directions.T < same_cosine) * shares
        total, people = weights @ sample, weights.sum(axis=1)
        # James and Stein's shrinkage. By chance, the square of a sum is the sum of the squares.
        beyond_chance = 1 - _BEYOND_CHANCE * (weights @ squares) / (total**2).sum(axis=1).clip(1e-6)
        gain = np.minimum(beyond_chance.clip(0) / people.clip(1), 1 / (people + _PRIOR_PEOPLE))
        common[start : start + _BLOCK_ROWS] = total * gain[:, None]
    return common, float(shares.sum())
