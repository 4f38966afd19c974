"""A three-layer sigmoid network, trained by back-propagation."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from tallycam.boxes import Floats

_BATCH_SIZE = 64
_MOMENTUM = 0.9
_WEIGHT_DECAY = 1e-3


def sigmoid(values: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(values / 2))


@dataclass(frozen=True)
class BpNetwork:
    hidden_weights: Floats  # (inputs, hidden units)
    hidden_biases: Floats
    output_weights: Floats  # (hidden units,)
    output_bias: Floats  # (1,)

    @classmethod
    def untrained(cls, inputs: int, hidden: int) -> Self:
        random = np.random.default_rng(0)
        first, second = random.normal(size=(inputs, hidden)) / inputs**0.5, random.normal(size=hidden) / hidden**0.5
        return cls(*(np.asarray(part, np.float32) for part in (first / 4, np.zeros(hidden), second, np.zeros(1))))

    def hidden(self, inputs: Floats) -> Floats:
        return sigmoid(inputs @ self.hidden_weights + self.hidden_biases)

    def margins(self, inputs: Floats) -> Floats:
        """The output unit's sum before its sigmoid. It is above 0 for the target 1."""
        return self.hidden(inputs) @ self.output_weights + self.output_bias

    def loss(self, inputs: Floats, targets: Floats) -> float:
        """The mean cross-entropy, with weight decay."""
        margins = self.margins(inputs)
        decay = _WEIGHT_DECAY / 2 * ((self.hidden_weights**2).sum() + (self.output_weights**2).sum())
        return float((np.logaddexp(0, margins) - targets * margins).mean() + decay)

    def gradient(self, inputs: Floats, targets: Floats) -> list[Floats]:
        """The gradient of `loss`, for each field in order."""
        hidden = self.hidden(inputs)
        output_error = (sigmoid(hidden @ self.output_weights + self.output_bias) - targets) / len(inputs)
        hidden_error = np.outer(output_error, self.output_weights) * hidden * (1 - hidden)
        return [
            inputs.T @ hidden_error + _WEIGHT_DECAY * self.hidden_weights,
            hidden_error.sum(axis=0),
            hidden.T @ output_error + _WEIGHT_DECAY * self.output_weights,
            output_error.sum(keepdims=True),
        ]

    def train(self, inputs: Floats, targets: Floats, iterations: int, learning_rate: float) -> Self:
        """Gradient descent with momentum, at a rate that falls to 0. Each step draws equally from both targets."""
        random, parts = np.random.default_rng(0), astuple(self)
        network, velocities = type(self)(*parts), [np.zeros_like(part) for part in parts]
        groups = [np.flatnonzero(targets == target) for target in (0, 1)]
        for step in range(iterations):
            rows = np.concatenate([random.choice(group, _BATCH_SIZE // 2) for group in groups])
            gradients = network.gradient(inputs[rows], targets[rows])
            for part, velocity, gradient in zip(parts, velocities, gradients, strict=True):
                velocity *= _MOMENTUM
                velocity -= learning_rate * (1 - step / iterations) * gradient
                part += velocity
        return network
