"""Writing the taught network as an ONNX file, which runs without PyTorch."""

import copy
import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from tallycam.files import atomic_write
from tallycam.learn.jde.examples import STRIDES
from tallycam.learn.jde.network import JdeNetwork


class _Scoring(nn.Module):
    """Turns the logits in the network's output into scores."""

    def __init__(self, network: JdeNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> list[Tensor]:
        table, embeddings = self.network(pixels)
        table = torch.cat([table[..., :4], table[..., 4:5].sigmoid(), table[..., 5:].softmax(-1)], -1)
        return [table] if embeddings is None else [table, embeddings]


def export_onnx(network: JdeNetwork, path: Path, producer: str, metadata: Mapping[str, str]) -> None:
    scoring, traced = _Scoring(copy.deepcopy(network).cpu()).eval(), io.BytesIO()
    example = torch.zeros(1, 3, 2 * STRIDES[-1], 2 * STRIDES[-1])
    # The tracing exporter is deprecated, but the newer one takes many times as long, out of the user's time budget.
    with warnings.catch_warnings(action="ignore"):
        sides = {"pixels": {2: "height", 3: "width"}}
        torch.onnx.export(scoring, (example,), traced, dynamo=False, input_names=["pixels"], dynamic_axes=sides)  # type: ignore[arg-type]
    model = onnx.load_from_string(traced.getvalue())
    model.producer_name = producer
    onnx.helper.set_model_props(model, dict(metadata))
    with atomic_write(path) as draft:
        draft.write_bytes(model.SerializeToString())
