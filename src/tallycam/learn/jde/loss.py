"""How wrong the network is: about boxes, objects, classes and identities."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

_BOX_WEIGHT, _OBJECT_WEIGHT, _CLASS_WEIGHT, _IDENTITY_WEIGHT = 3.0, 1.0, 0.3, 0.15
_LOGIT_SCALE = 12.0  # Cosines times this are the identities' logits.


class JdeLoss(nn.Module):
    """As in JDE, embeddings are learned by telling the tracks apart; the classifier is thrown away afterwards."""

    def __init__(self, embedding: int, identities: int) -> None:
        super().__init__()
        self.identities = nn.Parameter(0.1 * torch.randn(identities, embedding))

    def forward(self, table: Tensor, embeddings: Tensor | None, targets: Iterable[Tensor]) -> Tensor:
        """`targets` are the fields of `Targets`. Nothing here makes the processor wait for a GPU."""
        rows, boxes, kind, ignored, cells, identity = targets
        table = table.flatten(0, 1)
        answers = table.index_select(0, rows)
        overlap, complete = _ious(answers[:, :4], boxes)
        # An object's score is taught as its box's overlap, so that the best box of each comes first.
        wanted = torch.zeros_like(table[:, 4]).index_copy_(0, rows, overlap.detach())
        weight = torch.ones_like(wanted).index_fill_(0, ignored, 0).index_fill_(0, rows, 1)
        total = _BOX_WEIGHT * (1 - complete).sum()
        total += _OBJECT_WEIGHT * functional.binary_cross_entropy_with_logits(
            table[:, 4], wanted, weight, reduction="sum"
        )
        total += _CLASS_WEIGHT * functional.cross_entropy(answers[:, 5:], kind, reduction="sum")
        total = total / max(len(rows), 32)
        if embeddings is not None and len(identity):
            looks = functional.normalize(embeddings.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, cells))
            logits = _LOGIT_SCALE * looks @ functional.normalize(self.identities).T
            total = total + _IDENTITY_WEIGHT * functional.cross_entropy(logits, identity)
        return total


def _ious(found: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """Of pairs of centres and sizes: the plain IoU, and the complete one, which also minds distance and shape."""
    apart, own, other = (found[:, :2] - true[:, :2]).abs(), found[:, 2:] + 1e-4, true[:, 2:]
    shared = torch.mul(*torch.minimum((own + other) / 2 - apart, torch.minimum(own, other)).clamp(0).T)
    overlap = shared / (torch.mul(*own.T) + torch.mul(*other.T) - shared)
    hull = torch.maximum((own + other) / 2 + apart, torch.maximum(own, other))
    shape = (2 / math.pi * (torch.atan2(*own.T) - torch.atan2(*other.T))) ** 2
    care = (shape / (1 - overlap + shape + 1e-6)).detach()
    return overlap, overlap - apart.square().sum(1) / hull.square().sum(1) - care * shape
