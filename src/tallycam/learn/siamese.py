"""A Siamese head: two towers that share one projection, trained on pairs with the contrastive loss."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tallycam.boxes import Floats, unit

OUTPUTS = 64
ITERATIONS = 100
SAME_DISTANCE = 0.5
_RADIUS = 0.45  # Outputs lie on a sphere this size, on which strangers are about 0.64 apart.
_MARGINS = (0.3, 0.62)  # The loss pulls one person's pairs within the first and pushes others beyond the second.
_PEOPLE_A_STEP = 96
_LEARNING_RATE = 0.003
# Copies of one photo are far more alike than two photos of a person; noise of this length makes up the difference.
_NEW_PHOTO_NOISE = 0.8


@dataclass(frozen=True)
class SiameseHead:
    weights: Floats  # (inputs, OUTPUTS)

    @classmethod
    def untrained(cls, inputs: int) -> Self:
        """A projection that keeps angles as well as any can before it has seen a face."""
        return cls(np.linalg.qr(np.random.default_rng(0).normal(size=(inputs, OUTPUTS)))[0].astype(np.float32))

    @classmethod
    def from_bytes(cls, file: bytes) -> Self:
        return cls(np.load(io.BytesIO(file)))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.save(file, self.weights)
        return file.getvalue()

    def __call__(self, embeddings: Floats) -> Floats:
        return _RADIUS * unit(embeddings @ self.weights)

    def distances(self, first: Floats, second: Floats) -> Floats:
        return _distances(self(first), self(second))

    def loss(self, first: Floats, second: Floats) -> tuple[float, Floats]:
        """The loss over all pairs of rows, where equal row numbers are one person, and its gradient."""
        outputs = self(first), self(second)
        distance, same = _distances(*outputs), np.eye(len(first), dtype=bool)
        excess = np.where(same, (distance - _MARGINS[0]).clip(min=0), (distance - _MARGINS[1]).clip(max=0))
        # Each kind of pair weighs the same in all, and strangers more: naming one is the worse mistake.
        weight = np.where(same, 1, 8 / max(len(first) - 1, 1)) / len(first)
        pull = (2 * weight * excess / distance.clip(1e-6)).astype(self.weights.dtype)
        gradient = np.zeros_like(self.weights)
        for inputs, own, toward in (
            (first, outputs[0], -pull @ outputs[1]),
            (second, outputs[1], -pull.T @ outputs[0]),
        ):
            along_sphere = toward - own * (own * toward).sum(axis=1, keepdims=True) / _RADIUS**2
            gradient += inputs.T @ (
                along_sphere * _RADIUS / np.linalg.norm(inputs @ self.weights, axis=1, keepdims=True)
            )
        return float((weight * excess**2).sum()), gradient

    def trained(self, people: Sequence[Floats], newest: int = 0) -> Self:
        """After `ITERATIONS` steps of Adam. Each person is some unit embeddings; the `newest` are in every step."""
        random, head = np.random.default_rng(len(people)), self
        newest = min(newest, _PEOPLE_A_STEP // 2)
        older = len(people) - newest
        mean, square = np.zeros_like(self.weights), np.zeros_like(self.weights)
        for step in range(1, ITERATIONS + 1):
            drawn = random.choice(older, min(older, _PEOPLE_A_STEP - newest), replace=False)
            batch = [people[row] for row in (*drawn, *range(older, len(people)))]
            portraits = np.array([views[0] for views in batch])
            others = np.array(
                [views[int(at * len(views))] for views, at in zip(batch, random.random(len(batch)), strict=True)]
            )
            noise = _NEW_PHOTO_NOISE * unit(random.standard_normal(others.shape, np.float32))
            gradient = head.loss(portraits, unit(others + noise))[1]
            mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
            change = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
            head = type(self)(head.weights - _LEARNING_RATE * change)
        return head

    def updated(self, people: Sequence[Floats], newest: int = 0) -> Self:
        """Fine-tune on all but each person's last view, and keep the result only if it is no worse on those."""
        if len(people) < 2:
            return self
        candidate = self.trained([views[:-1] for views in people], newest)
        portraits, held_out = (np.array([views[row] for views in people[-500:]]) for row in (0, -1))
        return candidate if candidate.loss(portraits, held_out)[0] <= self.loss(portraits, held_out)[0] else self


def _distances(first: Floats, second: Floats) -> Floats:
    distances: Floats = np.sqrt((2 * _RADIUS**2 - 2 * first @ second.T).clip(0))
    return distances
