"""C2PSA with binary attention and global response normalisation.

Source: YOLOv11-MPD's GRN-BiAttn, with GRN from Woo et al., ConvNeXt V2.
Departures: the paper gives no sizes. We take 8 heads, with no position table or 8-bit rounding.
"""

import torch
from torch import Tensor, nn

from maizedet.models.blocks import C2PSA
from maizedet.models.blocks.c2psa import attend, join_heads, split_heads
from maizedet.registry import MODELS

HEADS = 8


def binarise(x: Tensor) -> Tensor:
    """Signs, scaled by the head's mean magnitude. The gradient passes straight through the sign where |x| <= 1."""
    clipped = torch.where(x.abs() <= 1, x, 0)
    signs = (x >= 0).to(x.dtype) * 2 - 1 + (clipped - clipped.detach())
    return signs * x.abs().mean(dim=(-2, -1), keepdim=True)


@MODELS.register_module()
class BinaryAttention(nn.Module):
    """Residual self-attention on one-bit queries and keys."""

    keep_float = True

    def __init__(self, channels: int, binary: bool = True) -> None:
        super().__init__()
        self.binary = binary
        self.qkv = nn.Conv2d(channels, 3 * channels, 1, bias=False)
        self.project = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = split_heads(self.qkv(x), 3 * HEADS).chunk(3, dim=1)
        if self.binary:
            query, key = binarise(query), binarise(key)
        return x + self.project(join_heads(attend(query, key, value), x))


@MODELS.register_module()
class GRN(nn.Module):
    """Lets channels compete by their energy (Woo et al., ConvNeXt V2). Starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.zeros(channels))
        self.beta = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        energy = torch.linalg.vector_norm(x.to(self.gamma.dtype), dim=(2, 3), keepdim=True)
        relative = energy / (energy.mean(dim=1, keepdim=True) + 1e-6)
        return (x * (1 + self.gamma[:, None, None] * relative) + self.beta[:, None, None]).to(x.dtype)


@MODELS.register_module()
class GRNBiAttn(C2PSA):
    def __init__(self, channels: int, binary: bool = True) -> None:
        super().__init__(channels, attention=BinaryAttention(channels // 2, binary), finish=GRN(channels // 2))
