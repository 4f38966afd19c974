"""A Siamese head: two towers that share one projection, trained on pairs of faces."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tallycam.boxes import Floats, normalise
from tallycam.learn.adam import Adam
from tallycam.learn.siamese_losses import RADIUS, SiameseLoss, contrastive, distances

OUTPUTS = 64
ITERATIONS = 100
SAME_DISTANCE = 0.5
_PEOPLE_PER_STEP = 96
_LEARNING_RATE = 0.003
# Copies of one photo are far more alike than two photos of a person; noise of this length makes up the difference.
_NEW_PHOTO_NOISE = 0.8


@dataclass(frozen=True)
class SiameseHead:
    weights: Floats  # (inputs, OUTPUTS)
    criterion: SiameseLoss = contrastive

    @classmethod
    def untrained(cls, inputs: int, criterion: SiameseLoss = contrastive) -> Self:
        """A random orthogonal projection, which roughly preserves angles."""
        return cls(
            np.linalg.qr(np.random.default_rng(0).normal(size=(inputs, OUTPUTS)))[0].astype(np.float32), criterion
        )

    @classmethod
    def from_bytes(cls, file: bytes, criterion: SiameseLoss = contrastive) -> Self:
        return cls(np.load(io.BytesIO(file)), criterion)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.save(file, self.weights)
        return file.getvalue()

    def __call__(self, embeddings: Floats) -> Floats:
        return RADIUS * normalise(embeddings @ self.weights)

    def distances(self, first: Floats, second: Floats) -> Floats:
        return distances(self(first) @ self(second).T / RADIUS**2)

    def loss(self, first: Floats, second: Floats) -> tuple[float, Floats]:
        """The loss over all pairs of rows, where equal row numbers are one person, and its gradient."""
        outputs = normalise(first @ self.weights), normalise(second @ self.weights)
        loss, cosine_gradient = self.criterion(outputs[0] @ outputs[1].T)
        cosine_gradient, gradient = cosine_gradient.astype(self.weights.dtype), np.zeros_like(self.weights)
        for inputs, unit_outputs, output_gradient in (
            (first, outputs[0], cosine_gradient @ outputs[1]),
            (second, outputs[1], cosine_gradient.T @ outputs[0]),
        ):
            along_sphere = output_gradient - unit_outputs * (unit_outputs * output_gradient).sum(axis=1, keepdims=True)
            gradient += inputs.T @ (along_sphere / np.linalg.norm(inputs @ self.weights, axis=1, keepdims=True))
        return loss, gradient

    def train(self, people: Sequence[Floats], newest: int = 0) -> Self:
        """The head after `ITERATIONS` steps of Adam.

        Each person is an array of unit embeddings. The last `newest` people are in every batch.
        """
        random, head = np.random.default_rng(len(people)), self
        newest = min(newest, _PEOPLE_PER_STEP // 2)
        older = len(people) - newest
        adam = Adam()
        for _ in range(ITERATIONS):
            older_rows = random.choice(older, min(older, _PEOPLE_PER_STEP - newest), replace=False)
            batch = [people[row] for row in (*older_rows, *range(older, len(people)))]
            portraits = np.array([views[0] for views in batch])
            others = np.array(
                [
                    views[int(position * len(views))]
                    for views, position in zip(batch, random.random(len(batch)), strict=True)
                ]
            )
            noise = _NEW_PHOTO_NOISE * normalise(random.standard_normal(others.shape, np.float32))
            gradient = head.loss(portraits, normalise(others + noise))[1]
            head = replace(head, weights=head.weights - _LEARNING_RATE * adam.direction(gradient))
        return head

    def fine_tune(self, people: Sequence[Floats], newest: int = 0) -> Self:
        """Fine-tune on all but each person's last view, and keep the result only if it is no worse on those."""
        if len(people) < 2:
            return self
        candidate = self.train([views[:-1] for views in people], newest)
        portraits, held_out = (np.array([views[row] for views in people[-500:]]) for row in (0, -1))
        return candidate if candidate.loss(portraits, held_out)[0] <= self.loss(portraits, held_out)[0] else self
