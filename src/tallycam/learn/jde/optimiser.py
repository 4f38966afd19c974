"""Muon for the full convolutions, and AdamW for the rest."""

from typing import Any

import torch
from torch import Tensor, nn

from tallycam.learn.jde.network import Conv

_MUON_RATE, _ADAM_RATE = 0.02, 0.004
_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.775, 2.0315)  # A few rounds of this polynomial bring all singular values near 1.


class MuonOptimiser:
    """PyTorch's own Muon takes no convolutions, and computes in bfloat16, which most processors only emulate."""

    def __init__(self, model: nn.Module) -> None:
        normalised = (conv.get_parameter("0.weight") for conv in model.modules() if isinstance(conv, Conv))
        self._kernels = [parameter for parameter in normalised if parameter.shape[1] > 1]
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]
        other_parameters = [
            parameter for parameter in model.parameters() if not any(parameter is kernel for kernel in self._kernels)
        ]
        self._adam = torch.optim.AdamW(other_parameters, betas=(0.9, 0.98), weight_decay=0, foreach=True)

    @torch.no_grad()
    def step(self, rate_factor: float) -> None:
        """Apply and clear the gradients. `rate_factor` is the share of the full learning rate."""
        self._adam.param_groups[0]["lr"] = _ADAM_RATE * rate_factor
        self._adam.step()
        self._adam.zero_grad()
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            if kernel.grad is not None:
                momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
                direction = _orthogonalise(kernel.grad.lerp_(momentum, _MOMENTUM).flatten(1))
                # Batch normalisation follows, so a kernel keeps its norm. If it grew, it would overflow in a long run.
                length = kernel.norm()
                kernel.sub_(
                    direction.view(kernel.shape) * (length * _MUON_RATE * rate_factor / min(direction.shape) ** 0.5)
                )
                kernel.mul_(length / kernel.norm())
                kernel.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self._adam.state_dict(), "momenta": self._momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adam.load_state_dict(state["adam"])
        self._momenta = list(state["momenta"])


def _orthogonalise(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T.contiguous()
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        square = matrix @ matrix.T
        matrix = matrix.addmm(square.addmm(square, square, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
