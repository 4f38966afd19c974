"""Training, step by step, in a form that can be stored and taken up again."""

import pickle
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tallycam.files import replacing
from tallycam.learn.jde.examples import Example, fitted_anchors
from tallycam.learn.jde.loss import Loss
from tallycam.learn.jde.mosaic import Mosaics
from tallycam.learn.jde.network import DESIGN, Design, Network
from tallycam.learn.jde.optimiser import Optimiser
from tallycam.learn.jde.targets import targets_of

_MOSAICS_A_WORKER = 3
_MAX_WORKERS = 4  # More would wait for Python's lock.
_WARMING_STEPS = 40
_STEADY = 0.3  # The share of the training after which the learning rate falls, evenly, to nothing.


class Training:
    """On a GPU if there is one.

    Each worker makes its own mosaics and finds their gradients. So small a network trains 1.4 times as fast that way as
    with two cores on each layer, and does not stall when another program takes one.
    """

    def __init__(
        self, examples: Sequence[Example], classes: int, cores: int, design: Design = DESIGN, seed: int = 0
    ) -> None:
        torch.manual_seed(seed)
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.steps = 0
        self._anchors, workers = fitted_anchors(examples), min(cores, _MAX_WORKERS)
        self._workers = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(cores // workers,))
        self._mosaics, self._random = Mosaics(examples), np.random.default_rng(seed).spawn(workers)
        self.network = Network(design, self._anchors, classes)
        self._loss = Loss(design.embedding, 1 + max(int(one.identity.max(initial=0)) for one in examples))
        self._model = nn.ModuleList([self.network, self._loss])
        self._model.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._parameters, self._optimiser = list(self._model.parameters()), Optimiser(self._model)

    def step(self, done: float) -> None:
        """Learn from one batch, when the share `done` of the training lies behind."""
        gradients = list(self._workers.map(self._gradients, self._random))
        self.steps += 1
        pace = min(self.steps / _WARMING_STEPS, 1, (1 - done) / (1 - _STEADY))
        self._workers.submit(self._learn, gradients, pace).result()

    def _gradients(self, random: np.random.Generator) -> Sequence[Tensor]:
        batch = [self._mosaics.draw(random) for _ in range(_MOSAICS_A_WORKER)]
        pixels, *targets = map(self._sent, (np.stack([one.pixels for one in batch]), *targets_of(batch, self._anchors)))
        loss = self._loss(*self.network(pixels.permute(0, 3, 1, 2).float()), targets)
        return torch.autograd.grad(loss, self._parameters, materialize_grads=True)

    def _learn(self, gradients: Sequence[Sequence[Tensor]], pace: float) -> None:
        for parameter, (first, *others) in zip(self._parameters, zip(*gradients, strict=True), strict=True):
            parameter.grad = sum(others, first)
        self._optimiser.step(pace)

    def _sent(self, values: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(values)
        if self.device.type == "cuda":  # The next batch is then made while the GPU works.
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def save(self, path: Path) -> None:
        state = {"model": self._model.state_dict(), "optimiser": self._optimiser.state_dict(), "steps": self.steps}
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save(state, file)

    def resume(self, path: Path) -> bool:
        """False if there is no checkpoint that fits, so that training starts afresh."""
        try:
            state = torch.load(path, self.device, weights_only=True)
            self._model.load_state_dict(state["model"])
            self._optimiser.load_state_dict(state["optimiser"])
        except (OSError, EOFError, RuntimeError, KeyError, ValueError, pickle.UnpicklingError):
            return False
        self.steps = state["steps"]
        self._random = np.random.default_rng(self.steps).spawn(len(self._random))
        return True
