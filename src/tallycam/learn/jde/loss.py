"""The training loss, with terms for boxes, objectness, classes and identities."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

_BOX_WEIGHT, _OBJECT_WEIGHT, _CLASS_WEIGHT, _IDENTITY_WEIGHT = 3.0, 1.0, 0.3, 0.15
_LOGIT_SCALE = 12.0  # Cosines times this are the identities' logits.


class JdeLoss(nn.Module):
    """As in JDE, embeddings are learned by classifying tracks. The classifier is discarded after training."""

    def __init__(self, embedding: int, identities: int) -> None:
        super().__init__()
        self.identities = nn.Parameter(0.1 * torch.randn(identities, embedding))

    def forward(self, table: Tensor, embeddings: Tensor | None, targets: Iterable[Tensor]) -> Tensor:
        """`targets` are the fields of `AnchorTargets`. Nothing here makes the processor wait for a GPU."""
        rows, boxes, class_id, ignored, cells, identity = targets
        table = table.flatten(0, 1)
        predictions = table.index_select(0, rows)
        overlap, ciou = _ious(predictions[:, :4], boxes)
        # The objectness target is the box's IoU, so that each object's best box ranks first.
        objectness = torch.zeros_like(table[:, 4]).index_copy_(0, rows, overlap.detach())
        weight = torch.ones_like(objectness).index_fill_(0, ignored, 0).index_fill_(0, rows, 1)
        total = _BOX_WEIGHT * (1 - ciou).sum()
        total += _OBJECT_WEIGHT * functional.binary_cross_entropy_with_logits(
            table[:, 4], objectness, weight, reduction="sum"
        )
        total += _CLASS_WEIGHT * functional.cross_entropy(predictions[:, 5:], class_id, reduction="sum")
        total = total / max(len(rows), 32)
        if embeddings is not None and len(identity):
            unit_embeddings = functional.normalize(embeddings.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, cells))
            logits = _LOGIT_SCALE * unit_embeddings @ functional.normalize(self.identities).T
            total = total + _IDENTITY_WEIGHT * functional.cross_entropy(logits, identity)
        return total


def _ious(predicted: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and the complete IoU (CIoU) of pairs of boxes, each given as a centre and a size."""
    offset, size, true_size = (predicted[:, :2] - true[:, :2]).abs(), predicted[:, 2:] + 1e-4, true[:, 2:]
    intersection = torch.mul(*torch.minimum((size + true_size) / 2 - offset, torch.minimum(size, true_size)).clamp(0).T)
    overlap = intersection / (torch.mul(*size.T) + torch.mul(*true_size.T) - intersection)
    enclosing = torch.maximum((size + true_size) / 2 + offset, torch.maximum(size, true_size))
    shape = (2 / math.pi * (torch.atan2(*size.T) - torch.atan2(*true_size.T))) ** 2
    alpha = (shape / (1 - overlap + shape + 1e-6)).detach()
    return overlap, overlap - offset.square().sum(1) / enclosing.square().sum(1) - alpha * shape
