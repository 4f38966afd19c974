"""Training step by step, with checkpoints."""

import pickle
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tallycam.files import atomic_write
from tallycam.learn.jde.examples import TrainingExample, fit_anchors
from tallycam.learn.jde.loss import JdeLoss
from tallycam.learn.jde.mosaic import MosaicSampler
from tallycam.learn.jde.network import DEFAULT_CONFIG, JdeConfig, JdeNetwork
from tallycam.learn.jde.optimiser import MuonOptimiser
from tallycam.learn.jde.targets import assign_targets

_MOSAICS_PER_WORKER = 3
_MAX_WORKERS = 4  # More would wait for Python's lock.
_WARMUP_STEPS = 40
_DECAY_START = 0.3  # After this share of the training, the learning rate falls linearly to 0.


class JdeTrainer:
    """On a GPU if there is one.

    Each worker makes its own mosaics and finds their gradients. So small a network trains 1.4 times as fast that way as
    with two cores on each layer, and does not stall when another program takes one.
    """

    def __init__(
        self,
        examples: Sequence[TrainingExample],
        classes: int,
        cores: int,
        config: JdeConfig = DEFAULT_CONFIG,
        seed: int = 0,
    ) -> None:
        torch.manual_seed(seed)
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.steps = 0
        self._anchors, workers = fit_anchors(examples), min(cores, _MAX_WORKERS)
        self._workers = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(cores // workers,))
        self._mosaics, self._random = MosaicSampler(examples), np.random.default_rng(seed).spawn(workers)
        self.network = JdeNetwork(config, self._anchors, classes)
        self._loss = JdeLoss(config.embedding, 1 + max(int(example.identity.max(initial=0)) for example in examples))
        self._model = nn.ModuleList([self.network, self._loss])
        self._model.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._parameters, self._optimiser = list(self._model.parameters()), MuonOptimiser(self._model)

    def step(self, progress_share: float) -> None:
        """Train on one batch. `progress_share` is the share of the training that is done."""
        gradients = list(self._workers.map(self._gradients, self._random))
        self.steps += 1
        rate_factor = min(self.steps / _WARMUP_STEPS, 1, (1 - progress_share) / (1 - _DECAY_START))
        self._workers.submit(self._apply_gradients, gradients, rate_factor).result()

    def _gradients(self, random: np.random.Generator) -> Sequence[Tensor]:
        batch = [self._mosaics.sample(random) for _ in range(_MOSAICS_PER_WORKER)]
        pixels, *targets = map(
            self._to_device, (np.stack([example.pixels for example in batch]), *assign_targets(batch, self._anchors))
        )
        loss = self._loss(*self.network(pixels.permute(0, 3, 1, 2).float()), targets)
        return torch.autograd.grad(loss, self._parameters, materialize_grads=True)

    def _apply_gradients(self, gradients: Sequence[Sequence[Tensor]], rate_factor: float) -> None:
        for parameter, (first, *others) in zip(self._parameters, zip(*gradients, strict=True), strict=True):
            parameter.grad = sum(others, first)
        self._optimiser.step(rate_factor)

    def _to_device(self, values: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(values)
        if self.device.type == "cuda":  # The next batch is then made while the GPU works.
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def save(self, path: Path) -> None:
        state = {"model": self._model.state_dict(), "optimiser": self._optimiser.state_dict(), "steps": self.steps}
        with atomic_write(path) as draft, draft.open("wb") as file:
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
