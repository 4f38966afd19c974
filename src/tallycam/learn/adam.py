"""The Adam optimiser."""

import numpy as np

from tallycam.boxes import Floats


class Adam:
    """For one array of weights."""

    def __init__(self) -> None:
        self._steps, self._mean, self._square = 0, np.zeros((), np.float32), np.zeros((), np.float32)

    def direction(self, gradient: Floats) -> Floats:
        """The step to subtract from the weights, at a learning rate of 1."""
        self._steps += 1
        self._mean, self._square = 0.9 * self._mean + 0.1 * gradient, 0.99 * self._square + 0.01 * gradient**2
        change: Floats = self._mean / (1 - 0.9**self._steps) / (np.sqrt(self._square / (1 - 0.99**self._steps)) + 1e-8)
        return change
