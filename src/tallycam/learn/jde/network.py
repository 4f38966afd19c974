"""The network: an EfficientNetV2 backbone, a feature pyramid, a fusion block, and heads for boxes and identities."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tallycam.boxes import Floats
from tallycam.learn.jde.examples import ANCHORS_PER_LEVEL, STRIDES

_MEAN, _DEVIATION = 114.0, 58.0
_PRIOR_LOGIT = -4.5  # the initial logit of an object at any anchor


class BlockConfig(NamedTuple):
    fused: bool
    hidden: int
    out: int
    stride: int


@dataclass(frozen=True)
class JdeConfig:
    """`benchmarks/teaching.py` measures what each part adds."""

    stem: int = 16
    # Twice this size learned no more in the same steps, and nor did starting from ImageNet's EfficientNetV2-B0.
    blocks: tuple[BlockConfig, ...] = (
        BlockConfig(fused=True, hidden=32, out=16, stride=2),
        BlockConfig(fused=True, hidden=64, out=32, stride=2),
        BlockConfig(fused=True, hidden=64, out=32, stride=1),
        BlockConfig(fused=False, hidden=128, out=64, stride=2),
        BlockConfig(fused=False, hidden=192, out=64, stride=1),
        BlockConfig(fused=False, hidden=128, out=64, stride=2),
    )
    neck: int = 32
    embedding: int = 32  # 0 for no identity head
    fusion: bool = True


DEFAULT_CONFIG = JdeConfig()


class Conv(nn.Sequential):
    def __init__(
        self,
        in_channels: int,
        out: int,
        size: int = 1,
        stride: int = 1,
        groups: int = 1,
        act: type[nn.Module] = nn.ReLU,
    ) -> None:
        convolution = nn.Conv2d(in_channels, out, size, stride, size // 2, groups=groups, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(out, momentum=0.03), act(inplace=True))


def _separable(in_channels: int, out: int) -> nn.Module:
    return nn.Sequential(Conv(in_channels, in_channels, 3, groups=in_channels), Conv(in_channels, out))


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.reduce, self.expand = nn.Conv2d(channels, squeezed, 1), nn.Conv2d(squeezed, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.expand(functional.silu(self.reduce(x.mean((2, 3), keepdim=True)))))


class MBConv(nn.Module):
    """An inverted residual block. A fused one expands and mixes in one convolution, which is faster on large maps."""

    def __init__(self, in_channels: int, block: BlockConfig) -> None:
        super().__init__()
        self.residual = block.stride == 1 and in_channels == block.out
        self.mix: nn.Module = nn.Identity()
        self.gate: nn.Module = nn.Identity()
        if block.fused:
            self.widen = Conv(in_channels, block.hidden, 3, block.stride)
        else:
            self.widen = Conv(in_channels, block.hidden, act=nn.SiLU)
            self.mix = Conv(block.hidden, block.hidden, 3, block.stride, block.hidden, nn.SiLU)
            self.gate = SqueezeExcite(block.hidden, in_channels // 4)
        self.narrow = Conv(block.hidden, block.out, act=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.narrow(self.gate(self.mix(self.widen(x))))
        return x + out if self.residual else out


class Backbone(nn.Module):
    def __init__(self, config: JdeConfig) -> None:
        super().__init__()
        self.stem = Conv(3, config.stem, 3, 2)
        widths = [config.stem, *(block.out for block in config.blocks)]
        self.blocks = nn.ModuleList(
            MBConv(in_channels, block) for in_channels, block in zip(widths, config.blocks, strict=False)
        )
        # Each level's map is the last before the next halving.
        ends = [row for row, block in enumerate(config.blocks[1:]) if block.stride == 2] + [len(config.blocks) - 1]
        self._taps = ends[-len(STRIDES) :]
        self.widths = [config.blocks[row].out for row in self._taps]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        x, maps = self.stem((pixels - _MEAN) / _DEVIATION), []
        for block in self.blocks:
            maps.append(x := block(x))
        return [maps[row] for row in self._taps]


class FeaturePyramid(nn.Module):
    """Adds the coarse maps' features to the fine ones."""

    def __init__(self, widths: list[int], out: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(Conv(width, out, act=nn.Identity) for width in widths)
        self.smooth = nn.ModuleList(_separable(out, out) for _ in widths)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        levels: list[Tensor] = []
        for x, lateral, smooth in reversed(list(zip(maps, self.lateral, self.smooth, strict=True))):
            x = lateral(x)
            levels.insert(0, smooth(x + functional.interpolate(levels[0], scale_factor=2) if levels else x))
        return levels


class Fusion(nn.Module):
    """Detection needs features that all cars share, and identity needs features that tell them apart.

    Each task therefore gets its own features, and its own gate that mixes in the shared ones by channel. The identity
    features also take the backbone's finer detail.
    """

    def __init__(self, shared: int, detail: int) -> None:
        super().__init__()
        self.for_boxes, self.for_identity = _separable(shared, shared), Conv(shared + detail, shared)
        self.gates = nn.Parameter(torch.zeros(2, shared, 1, 1))

    def forward(self, shared: Tensor, detail: Tensor) -> tuple[Tensor, Tensor]:
        boxes_gate, identity_gate = self.gates.sigmoid()
        own = self.for_identity(torch.cat([shared, detail], 1))
        return self.for_boxes(shared) + boxes_gate * shared, own + identity_gate * shared


class JdeNetwork(nn.Module):
    """Takes (n, 3, height, width) BGR values from 0 to 255, with sides that are multiples of 32.

    Gives a table with a row for each level, cell and anchor, in that order: the box's centre, from the cell's, and its
    size, in pixels, then the logits of an object and of each class. Beside it, a map of embeddings at the finest level.
    """

    anchors: Tensor

    def __init__(self, config: JdeConfig, anchors: Floats, classes: int) -> None:
        super().__init__()
        self.config, self._columns = config, 5 + classes
        self.backbone = Backbone(config)
        self.neck = FeaturePyramid(self.backbone.widths, config.neck)
        self.fusion = Fusion(config.neck, self.backbone.widths[0]) if config.fusion else None
        heads = [nn.Conv2d(config.neck, ANCHORS_PER_LEVEL * self._columns, 1) for _ in STRIDES]
        for head in heads:
            assert head.bias is not None
            head.bias.detach().view(ANCHORS_PER_LEVEL, -1)[:, 4] = _PRIOR_LOGIT
        self.heads = nn.ModuleList(heads)
        self.embed = nn.Conv2d(config.neck, config.embedding, 1) if config.embedding else None
        self.register_buffer("anchors", torch.tensor(anchors, dtype=torch.float32))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        maps = self.backbone(pixels)
        levels = self.neck(maps)
        identities = levels[0]
        if self.fusion:
            levels[0], identities = self.fusion(levels[0], maps[0])
        tables = []
        for x, head, stride, anchors in zip(levels, self.heads, STRIDES, self.anchors, strict=True):
            raw = head(x).float().permute(0, 2, 3, 1).reshape(x.shape[0], -1, ANCHORS_PER_LEVEL, self._columns)
            offset, size, logits = raw.split([2, 2, self._columns - 4], -1)
            # YOLOv5's form: a centre within a cell of this one's, and up to four times the anchor's size.
            offset, size = (offset.sigmoid() * 2 - 1) * stride, (size.sigmoid() * 2) ** 2 * anchors
            tables.append(torch.cat([offset, size, logits], -1).flatten(1, 2))
        return torch.cat(tables, 1), self.embed(identities).float() if self.embed else None
