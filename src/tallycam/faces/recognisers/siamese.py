"""A frozen embedder under a Siamese head that learns from the site's own people."""

from collections.abc import Sequence

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, normalise
from tallycam.faces.align import CROP_PX
from tallycam.faces.recogniser import Matcher, score_threshold
from tallycam.faces.recognisers.embedding import Embedder
from tallycam.learn.siamese import SAME_DISTANCE, SiameseHead
from tallycam.learn.siamese_losses import arcface, contrastive, triplet
from tallycam.media.frame import rescale

LOSSES = {"siamese": contrastive, "siamese-triplet": triplet, "siamese-arcface": arcface}
_EMBEDDING_SIZE = 128
_AUGMENTATION_SCALES = (0.28, 0.5, 0.36)  # These imitate a face at the back of the room. The last copy is held out.
_STRANGERS = 1024
_REAL_SPREAD_RATIO = 1.15  # Real strangers scatter this much more than random directions do.


class Siamese:
    def __init__(self, base: Embedder, name: str = "siamese") -> None:
        self._base, self.name, self.models = base, name, base.models
        self.head = SiameseHead.untrained(_EMBEDDING_SIZE, LOSSES[name])

    def templates(self, crops: Pixels) -> Floats:
        return self._base.templates(crops)

    def portrait_templates(self, crops: Pixels) -> Floats:
        """The embedding, followed by those of small copies, which the head trains on."""
        copies = (
            np.array([cv2.resize(rescale(crop, scale), (CROP_PX,) * 2) for crop in crops])
            for scale in _AUGMENTATION_SCALES
        )
        return np.hstack([self._base.portrait_templates(crops), *map(self._base.templates, copies)])

    def learn(self, people: Sequence[Floats], newest: int) -> bytes:
        views = [self._base.calibration.centre(templates.reshape(-1, _EMBEDDING_SIZE)) for templates in people]
        self.head = self.head.fine_tune(views, newest)
        return self.head.to_bytes()

    def load_state(self, learned: bytes) -> None:
        self.head = SiameseHead.from_bytes(learned, self.head.criterion)

    def directions(self, faces: Sequence[Floats]) -> Floats:
        return self._base.calibration.pool(_embeddings(faces))[0]

    def fit(self, people: Sequence[Floats]) -> Matcher:
        return _DistanceMatcher(self, self.directions(people), self._base.fit(_embeddings(people)))


def _embeddings(faces: Sequence[Floats]) -> list[Floats]:
    return [templates[:, :_EMBEDDING_SIZE] for templates in faces]


class _DistanceMatcher:
    """Training changes how strangers score, so that is measured for each person, with random directions."""

    def __init__(self, method: Siamese, people: Floats, base: Matcher) -> None:
        self._method, self._people, self._base = method, people, base
        strangers = normalise(np.random.default_rng(0).standard_normal((_STRANGERS, _EMBEDDING_SIZE), np.float32))
        outputs, person_outputs = method.head(strangers), method.head(people)
        self._variance = ((person_outputs @ np.cov(outputs.T)) * person_outputs).sum(axis=1)
        self._scaled_outputs = person_outputs / (_REAL_SPREAD_RATIO * np.sqrt(self._variance))[:, None]

    def scores(self, faces: Sequence[Floats]) -> Floats:
        directions, head = self._method.directions(faces), self._method.head
        # Only the embedder's score allows for people who resemble each other, so the head may not exceed it.
        scores: Floats = np.minimum(head(directions) @ self._scaled_outputs.T, self._base.scores(_embeddings(faces)))
        # Beyond the head's own limit, a match can at most go to review.
        is_far = head.distances(directions, self._people) >= SAME_DISTANCE
        scores[is_far] = scores[is_far].clip(max=score_threshold(0.01))
        return scores
